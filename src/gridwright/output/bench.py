"""What is said about repeated runs."""

from collections.abc import Iterator

from gridwright.analysis.wording import roughly
from gridwright.formats.bench import Bench
from gridwright.output.parts import Block, Headline, number_text
from gridwright.output.text import duration


def bench_blocks(bench: Bench) -> Iterator[Block]:
    for name, measurement in bench.workloads.items():
        values, timed = measurement.values, measurement.objective.is_elapsed_time
        figures = measurement.mean.value, *measurement.mean.interval, min(values), max(values)
        mean, low, high, least, most = map(duration if timed else number_text, figures)
        label = name or ("Time" if timed else "Objective")
        yield Headline(f"{label}: {mean} (95% interval {low} to {high})")
        noise = f"{roughly(measurement.noise_percent)}%"
        yield f"{len(values)} runs, from {least} to {most}; the noise of one is {noise}."
