"""Repeated runs of a program: their mean, and each run."""

from gridwright.analysis.wording import counted, roughly
from gridwright.formats.bench import Bench, Measurement
from gridwright.output.report.blocks import (
    Block,
    Chart,
    Fact,
    Facts,
    Missing,
    Part,
    Section,
    Series,
    numbered,
    warnings,
)
from gridwright.output.report.objective import measure_of
from gridwright.output.report.privacy import subject_text

_ENDINGS = {
    "precision": "as many as the noise called for",
    "max-runs": "ended by --max-runs",
    "budget": "ended by --budget",
}


def bench_part(bench: Bench) -> Part:
    first, *others = bench.workloads.values()
    measure = measure_of(first.objective)
    mean = f"{measure.name}: {measure.text(first.mean.value)}"
    hint = Missing("To judge a change, measure it too, and then:", "gridwright compare OLD NEW")
    return Part(
        kind="Benchmark",
        subject=subject_text(first.command[:1] if others else first.command, None),
        headline=f"{counted(len(bench.workloads), 'workload')} measured" if others else mean,
        lead="The geometric mean of runs with nothing attached. Their output was not checked.",
        opening=[*warnings(bench.warnings), *([] if others else _runs(first)), hint],
        sections=[Section(name, _runs(each)) for name, each in bench.workloads.items() if others],
    )


def _runs(measurement: Measurement) -> list[Block]:
    measure, values, mean = measure_of(measurement.objective), measurement.values, measurement.mean
    low, high = map(measure.text, mean.interval)
    facts = [
        Fact("Mean", measure.text(mean.value), f"95% interval {low} to {high}"),
        Fact("Noise", f"{roughly(measurement.noise_percent)}%", "standard deviation of one run"),
        Fact("Runs", f"{len(values):,}", _ENDINGS[measurement.stopped_by]),
    ]
    label, scale = measure.axis(values)
    chart = Chart(
        title="Each run, in order",
        caption=f"{measure.direction} Warm-up runs are left out.",
        x_label="Run",
        y_label=label,
        places=numbered(len(values)),
        series=[
            Series("Run", "blue", "points", [value / scale for value in values]),
            Series("Mean", "ink", "level", [mean.value / scale] * len(values)),
        ],
    )
    return [Facts(facts), chart]
