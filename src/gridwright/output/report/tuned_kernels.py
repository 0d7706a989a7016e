"""What tuning made of each kernel."""

import re
from collections import defaultdict
from collections.abc import Sequence

from gridwright.analysis.wording import listed
from gridwright.formats.result import KernelResult
from gridwright.output.report.blocks import Bar, Bars, Block, Cell, Column, table
from gridwright.output.report.cells import name_cell, number, share_cells, time_cell
from gridwright.output.report.colours import Colours, colour_kernels

_BARS = 12
_SHAPE = re.compile(r"@[^@<>]*$")
_FREEDOMS = {
    "free": "grid and block",
    "cover": "block; the grid follows",
    "block": "block",
    "grid": "grid",
    "fixed": "nothing",
}


def kernel_colours(kernels: Sequence[KernelResult]) -> Colours:
    """By the names in a trace, where a kernel is one at all of its shapes."""
    shares: dict[int, float] = defaultdict(float)
    homes: dict[str, int] = {}
    for kernel in kernels:
        shares[homes.setdefault(_traced_name(kernel), kernel.group)] += kernel.share
    ranked = sorted(shares, key=lambda group: -shares[group])
    groups = [[name for name in homes if homes[name] == group] for group in ranked]
    return colour_kernels(groups, list(homes))


def group_gains(kernels: Sequence[KernelResult], colours: Colours) -> list[Block]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[kernel.group].append(kernel)
    bars = [
        Bar(
            listed([k.name for k in group], 4),
            gain,
            f"{gain:.2f}×",
            colours.of(_traced_name(group[0])),
        )
        for group in groups.values()
        if (gain := group[0].group_gain) and any(kernel.after for kernel in group)
    ]
    bars = sorted(bars[:_BARS], key=lambda bar: -bar.value)
    title = "Speed-up of each group of kernels that run together"
    return [Bars(title=title, bars=bars)] if bars[1:] else []


def changed_kernels(kernels: Sequence[KernelResult], colours: Colours) -> list[Block]:
    changed = [kernel for kernel in kernels if kernel.after]
    columns = (
        *_leading_columns(changed, kernels, colours),
        Column("May change", "text", [Cell(_FREEDOMS.get(k.launch_class, "")) for k in changed]),
        _size_column("Size before", changed),
        Column("Size after", "number", [Cell(str(kernel.after)) for kernel in changed]),
        Column(
            "Time before",
            "number",
            [time_cell(k.time_before_ns) for k in changed],
            "of one launch, on average",
        ),
        Column("Time after", "number", [time_cell(k.time_after_ns) for k in changed]),
        Column(
            "Group's gain",
            "number",
            [number(kernel.group_gain, "{:.2f}×") for kernel in changed],
            "in GPU time, from few runs. Kernels that overlap are tuned as a group, in which one "
            "may get slower to let the others finish sooner",
        ),
    )
    return [table("kernels", *columns)] if changed else []


def left_kernels(kernels: Sequence[KernelResult], colours: Colours) -> list[Block]:
    left = [kernel for kernel in kernels if not kernel.after]
    columns = (
        *_leading_columns(left, kernels, colours),
        _size_column("Size", left),
        Column("Why it was left", "text", [Cell(kernel.reason) for kernel in left]),
    )
    return [table("kernels", *columns)] if left else []


def _traced_name(kernel: KernelResult) -> str:
    return _SHAPE.sub("", kernel.name)


def _size_column(heading: str, kernels: Sequence[KernelResult]) -> Column:
    follows = any(kernel.before.grid is None for kernel in kernels)
    meaning = "blocks in the grid × threads in a block" + "; * follows the data" * follows
    return Column(heading, "number", [Cell(str(kernel.before)) for kernel in kernels], meaning)


def _leading_columns(
    shown: Sequence[KernelResult], kernels: Sequence[KernelResult], colours: Colours
) -> list[Column]:
    names = [name_cell(k.name, k.full_name, colours.of(_traced_name(k))) for k in shown]
    largest = 100 * max((kernel.share for kernel in kernels), default=0)
    return [
        Column("Kernel", "name", names),
        Column(
            "Untuned share", "number", share_cells([100 * k.share or None for k in shown], largest)
        ),
    ]
