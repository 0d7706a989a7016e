"""Cells that several tables have."""

from collections.abc import Sequence

from gridwright.analysis.wording import time_text
from gridwright.formats.figure import Figure
from gridwright.output.parts import change_text
from gridwright.output.report.blocks import Cell
from gridwright.output.report.colours import Colours
from gridwright.vendors.names import demangled


def number(value: float | None, template: str) -> Cell:
    return Cell("") if value is None else Cell(template.format(value), value)


def time_cell(nanoseconds: float | None) -> Cell:
    if nanoseconds is None:
        return Cell("")
    return Cell("-" * (nanoseconds < 0) + time_text(abs(nanoseconds)), nanoseconds)


def change_cell(percent: Figure | None) -> Cell:
    return Cell(change_text(percent), percent.value if percent else None)


def name_cell(name: str, full_name: str, colours: Colours | None = None) -> Cell:
    full = demangled(full_name)
    return Cell(name, colour=colours.of(name) if colours else "", more="" if full == name else full)


def share_cells(percents: Sequence[float | None]) -> list[Cell]:
    largest = max(filter(None, percents), default=1)
    return [
        Cell("") if share is None else Cell(f"{share:.1f}%", share, max(share / largest, 0))
        for share in percents
    ]
