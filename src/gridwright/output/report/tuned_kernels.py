"""What tuning made of each kernel."""

from collections import defaultdict
from collections.abc import Sequence

from gridwright.formats.result import KernelResult
from gridwright.output.report.blocks import Block, Cell, Column, table
from gridwright.output.report.cells import name_cell, number, share_cells, time_cell
from gridwright.output.report.colours import Colours, colour_kernels

_FREEDOMS = {
    "free": "grid and block",
    "cover": "block; the grid follows",
    "block": "block",
    "grid": "grid",
    "fixed": "nothing",
}


def kernel_colours(kernels: Sequence[KernelResult]) -> Colours:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[kernel.group].append(kernel)
    ranked = sorted(groups.values(), key=lambda group: -sum(kernel.share for kernel in group))
    return colour_kernels([[k.name for k in group] for group in ranked], [k.name for k in kernels])


def changed_kernels(kernels: Sequence[KernelResult], colours: Colours) -> list[Block]:
    changed = [kernel for kernel in kernels if kernel.after]
    follows = any(kernel.before.grid is None for kernel in changed)
    columns = (
        *_leading_columns(changed, colours),
        Column("May change", "text", [Cell(_FREEDOMS.get(k.launch_class, "")) for k in changed]),
        Column(
            "Size before",
            "number",
            [Cell(str(kernel.before)) for kernel in changed],
            "blocks in the grid × threads in a block" + "; * follows the data" * follows,
        ),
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
            "from one traced run of each. Kernels that overlap are tuned as a group, in which one "
            "may get slower to let the others finish sooner",
        ),
    )
    return [table("kernels", *columns)] if changed else []


def left_kernels(kernels: Sequence[KernelResult], colours: Colours) -> list[Block]:
    left = [kernel for kernel in kernels if not kernel.after]
    columns = (
        *_leading_columns(left, colours),
        Column("Grid × block", "number", [Cell(str(kernel.before)) for kernel in left]),
        Column("Why it was left", "text", [Cell(kernel.reason) for kernel in left]),
    )
    return [table("kernels", *columns)] if left else []


def _leading_columns(kernels: Sequence[KernelResult], colours: Colours) -> list[Column]:
    return [
        Column("Kernel", "name", [name_cell(k.name, k.full_name, colours) for k in kernels]),
        Column("Untuned share", "number", share_cells([100 * k.share or None for k in kernels])),
    ]
