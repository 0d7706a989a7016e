"""A trace's kernels: their table, their shares as bars, and which of them overlap."""

from collections.abc import Sequence

from gridwright.analysis.results import Kernel, Summary
from gridwright.analysis.wording import counted, listed, percent
from gridwright.formats.cost import Costs
from gridwright.output.analysis_sections import NO_OVERLAP, size_lines
from gridwright.output.report.blocks import (
    Bar,
    Bars,
    Block,
    Cell,
    Column,
    Missing,
    Text,
    table,
)
from gridwright.output.report.cells import name_cell, number, share_cells, time_cell
from gridwright.output.report.colours import OTHER, Colours, colour_kernels
from gridwright.output.report.cost_part import cost_column
from gridwright.vendors.terms import terms_of

_BARS = 7
_NAMES = 6


def summary_colours(summary: Summary) -> Colours:
    groups = [kernels for kernels, _ in _ranked_groups(summary)]
    return colour_kernels(groups, [kernel.name for kernel in summary.kernels])


def share_bars(title: str, shares: dict[str, float], colours: Colours) -> Bars:
    ranked = sorted(shares.items(), key=lambda entry: -entry[1])
    shown = ranked if len(ranked) <= _BARS + 1 else ranked[:_BARS]
    bars = [Bar(name, share, percent(share, 100), colours.of(name)) for name, share in shown]
    if rest := [share for _, share in ranked[len(shown) :]]:
        others = counted(len(rest), "other kernel")
        bars.append(Bar(others, sum(rest), percent(sum(rest), 100), OTHER))
    return Bars(title=title, bars=bars)


def kernel_blocks(summary: Summary, colours: Colours, costs: Sequence[Costs]) -> list[Block]:
    kernels = summary.kernels
    if not kernels:
        return []
    timed = _time_columns(kernels) if summary.kernel_time_ns is not None else []
    sizes = [Cell("\n".join(size_lines(kernel.sizes))) for kernel in kernels]
    blocks: list[Block] = [
        table(
            "kernels",
            Column(
                "Kernel",
                "name",
                [name_cell(k.name, k.full_name, colours.of(k.name)) for k in kernels],
            ),
            *timed,
            Column("Launches", "number", [number(k.launches, "{:,}") for k in kernels]),
            cost_column(kernels, costs),
            *_counter_columns(summary),
            Column("Grid × block", "number", sizes, "blocks in the grid × threads in a block"),
            Column("Registers", "number", [number(k.registers, "{}") for k in kernels]),
            Column(
                "Shared memory",
                "number",
                [number(k.shared_bytes or None, "{:,} B") for k in kernels],
            ),
        )
    ]
    if summary.resource_metric is None and summary.lockstep is None:
        recording = terms_of(summary.vendor).counter_recording
        blocks.append(Missing("Resource share and lockstep need hardware counters:", recording))
    if not costs:
        words = "True cost needs a measurement of its own; give its folder beside the trace:"
        blocks.append(Missing(words, "gridwright cost -o DIR -- PROGRAM"))
    return blocks


def overlap_blocks(summary: Summary, colours: Colours) -> list[Block]:
    if summary.serialised or not summary.groups or len(summary.kernels) < 2:
        return []
    joint = [(kernels, busy) for kernels, busy in _ranked_groups(summary) if kernels[1:]]
    if not joint:
        return [Text(NO_OVERLAP)]
    own_time = {kernel.name: kernel.time_ns for kernel in summary.kernels}
    at_once = [sum(map(own_time.__getitem__, kernels)) / max(busy, 1) for kernels, busy in joint]
    names = [_group_cell(kernels, colours) for kernels, _ in joint]
    alone = len(summary.groups) - len(joint)
    return [
        Text(
            "The kernels of a group run at the same time and compete for the GPU, so they must be "
            "tuned together." + (f" Running alone: {counted(alone, 'kernel')}." if alone else "")
        ),
        table(
            "groups",
            Column("Group", "name", names),
            Column("Busy", "number", [time_cell(busy) for _, busy in joint]),
            Column(
                "At once",
                "number",
                [number(count, "{:.1f}") for count in at_once],
                "the group's kernels that are running while it is busy, on average",
            ),
        ),
    ]


def _group_cell(kernels: Sequence[str], colours: Colours) -> Cell:
    colour = colours.of(kernels[0]) if colours.by_group else ""
    more = "\n".join(kernels) if len(kernels) > _NAMES else ""
    return Cell(listed(kernels, _NAMES), colour=colour, more=more)


def _ranked_groups(summary: Summary) -> list[tuple[list[str], int]]:
    rank = {kernel.name: place for place, kernel in enumerate(summary.kernels)}
    groups = sorted(summary.groups, key=lambda group: -group.busy_ns)
    return [(sorted(group.kernels, key=rank.__getitem__), group.busy_ns) for group in groups]


def _time_columns(kernels: Sequence[Kernel]) -> list[Column]:
    return [
        Column("Share of time", "number", share_cells([k.time_percent for k in kernels])),
        Column("Time", "number", [time_cell(kernel.time_ns) for kernel in kernels]),
        Column("Mean", "number", [time_cell(k.time_ns / k.launches) for k in kernels]),
    ]


def _counter_columns(summary: Summary) -> list[Column]:
    kernels = summary.kernels
    return [
        Column(
            "Resource share",
            "number",
            share_cells([kernel.resource_percent for kernel in kernels]),
            f"of {summary.resource_metric}, over all launches",
        ),
        Column(
            "Lockstep",
            "number",
            [number(kernel.lockstep, "{:.0%}") for kernel in kernels],
            f"the share of a {terms_of(summary.vendor).warp}'s lanes that are active",
        ),
    ]
