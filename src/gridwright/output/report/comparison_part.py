"""A comparison: whether the new version is slower, and which kernels account for it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from gridwright.analysis.wording import listed, time_text
from gridwright.formats import comparison as stored
from gridwright.formats.comparison import Comparison, KernelChange, KernelSide
from gridwright.output.comparison import gate_text, main_causes
from gridwright.output.parts import change_text, number_text
from gridwright.output.report.blocks import (
    Bar,
    Bars,
    Block,
    Cell,
    Column,
    Fact,
    Facts,
    Key,
    Missing,
    Part,
    Section,
    Table,
    Text,
    table,
    warnings,
)
from gridwright.output.report.cells import change_cell, number, time_cell

_BARS = 10
_MEASURES = {
    "objective": "the objective",
    "wall-time": "wall time",
    "elapsed": "elapsed time on the GPU",
    "kernel-time": "kernel time",
}


def comparison_part(comparison: Comparison) -> Part:
    parts = comparison.parts
    several = len(parts) > 1
    return Part(
        kind="Comparison",
        subject=f"{Path(comparison.old).name} (old) against {Path(comparison.new).name} (new)",
        headline=_headline(comparison),
        lead=_lead(comparison),
        opening=[_overview(parts)] if several else [b for part in parts for b in _details(part)],
        sections=[Section(part.name, _details(part)) for part in parts if several],
    )


def _headline(comparison: Comparison) -> str:
    change, verdict = comparison.change_percent, comparison.verdict
    failed = [part.name for part in comparison.parts if part.failed]
    if failed and verdict != "slower":
        return f"Slower on {listed(failed)}"
    if change and verdict in ("slower", "faster"):
        more = "more" if change.value > 0 else "less"
        return f"{verdict.capitalize()}: the new version takes {abs(change.value):.1f}% {more} time"
    return "No change beyond the limit" if verdict == "same" else "The data cannot tell"


def _lead(comparison: Comparison) -> str:
    if not (change := comparison.change_percent):
        return gate_text(comparison)
    low, high = change.interval
    return f"95% interval of the change: {low:+z.1f}% to {high:+z.1f}%. {gate_text(comparison)}"


def _overview(parts: Sequence[stored.Part]) -> Table:
    return table(
        "parts",
        Column("Device or workload", "name", [Cell(part.name) for part in parts]),
        Column("Verdict", "text", [_verdict_cell(p.verdict, failed=p.failed) for p in parts]),
        Column("Old", "number", [Cell(_amount(part, part.old), part.old) for part in parts]),
        Column("New", "number", [Cell(_amount(part, part.new), part.new) for part in parts]),
        Column("Change in time", "number", [change_cell(part.change_percent) for part in parts]),
        Column("Limit", "number", [number(part.limit_percent, "{:.3g}%") for part in parts]),
        Column("Weight", "number", [number(part.weight, "{:g}") for part in parts]),
    )


def _details(part: stored.Part) -> list[Block]:
    measure = _MEASURES[part.measure]
    scaled = ", scaled to the old amount of work" * (part.work_ratio != 1)
    facts = [
        Fact("Old", _amount(part, part.old), ", ".join(filter(None, [measure, part.old_device]))),
        Fact(
            "New",
            _amount(part, part.new),
            ", ".join(filter(None, [measure, part.new_device])) + scaled,
        ),
        Fact(
            "Change in time", change_text(part.change_percent) or "unknown", "± is a 95% interval"
        ),
        Fact("Limit", f"{part.limit_percent:.3g}%", "exceeded" if part.failed else "of slowdown"),
    ]
    blocks: list[Block] = [*warnings(part.warnings), Facts(facts)]
    if part.reason:
        blocks.append(Text(f"Why it cannot be told: {part.reason}."))
    if part.verdict in ("slower", "faster") and (causes := main_causes(part)):
        blocks.append(Text(f"Mostly from {listed(causes, 4)}."))
    if not part.kernels:
        words = "To see which kernels changed, compare two recordings made with"
        return [*blocks, Missing(words, "gridwright profile -- PROGRAM")]
    return [*blocks, _shares(part), _kernels(part.kernels)]


def _amount(part: stored.Part, value: float | None) -> str:
    if value is None:
        return "unknown"
    return number_text(value) if part.measure == "objective" else time_text(value)


def _shares(part: stored.Part) -> Bars:
    shares = [(k.name, k.program_percent, k.verdict) for k in part.kernels[:_BARS]]
    bars = [_bar(name, share, clear=v not in ("same", "cannot-tell")) for name, share, v in shares]
    if rest := part.kernels[_BARS:]:
        bars.append(_bar("All other kernels", sum(kernel.program_percent for kernel in rest)))
    if part.between_kernels_percent is not None:
        bars.append(_bar("Time between kernels", part.between_kernels_percent))
    keys = (
        Key("Adds time", "orange"),
        Key("Saves time", "blue"),
        Key("No clear change of its own", "other"),
    )
    return Bars(
        title="Where the change comes from, in % of the old time",
        legend=[key for key in keys if any(bar.colour == key.colour for bar in bars)],
        bars=bars,
    )


def _bar(name: str, percent: float, *, clear: bool = False) -> Bar:
    colour = "other" if not clear else "orange" if percent > 0 else "blue"
    return Bar(name, percent, f"{percent:+z.1f}%", colour)


def _kernels(kernels: Sequence[KernelChange]) -> Table:
    names = [Cell(k.name + (f" (was {k.old_name})" if k.old_name else "")) for k in kernels]
    sides = {"Old": [kernel.old for kernel in kernels], "New": [kernel.new for kernel in kernels]}

    def both(heading: str, cell: Callable[[KernelSide], Cell]) -> list[Column]:
        return [
            Column(f"{age} {heading}", "number", [cell(s) if s else Cell("") for s in side])
            for age, side in sides.items()
        ]

    return table(
        "kernels",
        Column("Kernel", "name", names),
        Column("Verdict", "text", [_verdict_cell(kernel.verdict) for kernel in kernels]),
        *both("mean", lambda side: time_cell(side.mean_ns)),
        *both("launches", lambda side: number(side.launches, "{:,}")),
        *both("resources", lambda side: number(side.resource_percent, "{:.1f}%")),
        Column("Own time", "number", [change_cell(kernel.change_percent) for kernel in kernels]),
        Column(
            "Program's time",
            "number",
            [number(kernel.program_percent, "{:+z.1f}%") for kernel in kernels],
            "its part of the program's change. Kernels that run at once share each moment, so this "
            "also grows when they overlap less",
        ),
    )


def _verdict_cell(verdict: str, *, failed: bool = False) -> Cell:
    text = verdict.replace("-", " ") + ", beyond its limit" * failed
    return Cell(text, tone="bad" if verdict == "slower" else "good" if verdict == "faster" else "")
