"""True costs: what launching each kernel twice adds to the program's time."""

from collections.abc import Sequence

from gridwright.analysis.results import Kernel
from gridwright.analysis.wording import counted
from gridwright.formats.cost import Costs, KernelCost
from gridwright.output.parts import change_text
from gridwright.output.report.blocks import Bar, Bars, Block, Cell, Column, Part, table, warnings
from gridwright.output.report.cells import change_cell, name_cell, number, share_cells, time_cell
from gridwright.output.report.colours import OTHER, PALETTE
from gridwright.output.report.privacy import subject_text

_BARS = 12
_MEANING = "what launching the kernel twice adds to the program's time, ± a 95% interval"


def cost_part(costs: Costs) -> Part:
    measured = [kernel for kernel in costs.kernels if kernel.added_percent]
    bars = [
        Bar(k.name, added.value, change_text(added), PALETTE[0] if _clear(k) else OTHER)
        for k in measured[:_BARS]
        if (added := k.added_percent)
    ]
    top = next((bar for bar in bars if bar.colour != OTHER), None)
    chart: list[Block] = [
        Bars(
            title="What a second launch adds to the program's time",
            caption="Grey is within the noise, or unreliable. ± is a 95% interval.",
            bars=bars,
        )
    ]
    return Part(
        kind="True cost",
        subject=subject_text(costs.command, costs.device),
        headline=f"{top.name} costs the most: {top.value:.0f}% of the program's time"
        if top
        else "No kernel's cost stands out from the noise",
        lead=f"Measured by launching each kernel twice, in {counted(costs.starts, 'start')}. "
        "Unlike time in a trace, this leaves out waiting for neighbours.",
        opening=[*warnings(costs.warnings), *(chart if bars else []), _table(costs.kernels)],
        sections=[],
    )


def cost_column(kernels: Sequence[Kernel], costs: Sequence[Costs]) -> Column:
    """For a trace's kernels. Short names depend on their company, so full ones are tried first."""
    known = {key: k for each in costs for k in each.kernels for key in (k.name, k.full_name)}
    found = [known.get(kernel.full_name) or known.get(kernel.name) for kernel in kernels]
    return Column("True cost", "number", list(map(_cost_cell, found)), _MEANING)


def _clear(kernel: KernelCost) -> bool:
    added = kernel.added_percent
    return kernel.status == "measured" and added is not None and added.interval[0] > 0


def _cost_cell(kernel: KernelCost | None) -> Cell:
    if kernel and kernel.status == "unreliable":
        return Cell("unreliable", more=f"{change_text(kernel.added_percent)}: {kernel.reason}")
    return change_cell(kernel.added_percent if kernel else None)


def _table(kernels: Sequence[KernelCost]) -> Block:
    notes = [k.reason or "mostly waits for its neighbours" * k.waiting for k in kernels]
    return table(
        "kernels",
        Column("Kernel", "name", [name_cell(k.name, k.full_name) for k in kernels]),
        Column("True cost", "number", list(map(_cost_cell, kernels)), _MEANING),
        Column("Share in trace", "number", share_cells([k.time_percent for k in kernels])),
        Column("Resource share", "number", share_cells([k.resource_percent for k in kernels])),
        Column("Launches", "number", [number(kernel.launches, "{:,}") for kernel in kernels]),
        Column(
            "Adds", "number", [time_cell(k.added_ns.value if k.added_ns else None) for k in kernels]
        ),
        Column("In trace", "number", [time_cell(kernel.trace_ns) for kernel in kernels]),
        Column(
            "Alone",
            "number",
            [time_cell(kernel.alone_ns) for kernel in kernels],
            "with the GPU to itself; like Adds and In trace, it is for one launch",
        ),
        Column("Note", "text", list(map(Cell, notes))),
    )
