"""Lays a result out in the terminal."""

import re
import textwrap
from collections.abc import Iterable

from rich.cells import cell_len, chop_cells
from rich.console import Console

from gridwright.output.parts import Block, Grid, Headline, Item, Title
from gridwright.output.terminal import say, table
from gridwright.output.text import printable

_WIDEST_PROSE = 100
_NARROWEST_NAME = 16
_NAME_PIECES = re.compile(r"(?<=[_ ])(?=[^_])|(?=[<(@])")
_UNIT = re.compile(r"(?<=\d) (?=[nµm]?s\b)")
_STYLES: dict[type[str], str] = {Title: "bold underline", Headline: "bold"}
_GLUE = "\0"  # `printable` leaves none of these in a text


def show_blocks(out: Console, blocks: Iterable[Block]) -> None:
    previous: Block | None = None
    for block in blocks:
        if previous is not None and (isinstance(block, Title) or isinstance(previous, Grid)):
            say(out)
        if isinstance(block, Grid):
            _show_grid(out, block)
        elif isinstance(block, Item):
            _show_prose(out, block.text, "- ")
            for detail in block.details:
                _show_prose(out, detail, "  ")
        else:
            _show_prose(out, block)
        previous = block


def _show_prose(out: Console, text: str, lead: str = "") -> None:
    lines = textwrap.wrap(
        _UNIT.sub(_GLUE, printable(text)),
        max(min(out.width, _WIDEST_PROSE), _NARROWEST_NAME),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )
    say(out, "\n".join(lines).replace(_GLUE, " "), _STYLES.get(type(text)))


def _show_grid(out: Console, grid: Grid) -> None:
    columns = list(zip(grid.headings, *grid.rows, strict=True))[1:]
    widths = [max(cell_len(line) for cell in c for line in cell.split("\n")) for c in columns]
    room = max(out.width - sum(widths) - 2 * len(widths), _NARROWEST_NAME)
    out.print(table(grid.headings, ([_folded(name, room), *rest] for name, *rest in grid.rows)))


def _folded(name: str, width: int) -> str:
    """A name over several lines, broken between its words and indented after the first."""
    lines = [""]
    for piece in _NAME_PIECES.split(" ".join(printable(name).split())):
        for part in chop_cells(piece, width - 2):
            if cell_len(lines[-1] + part.rstrip()) > width:
                lines.append("  ")
            lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)
