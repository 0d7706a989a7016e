"""A summary in the terminal."""

import re
import textwrap

from rich.cells import cell_len
from rich.console import Console

from gridwright.analysis.results import Summary
from gridwright.output.analysis_sections import DEFAULT_TOP, Grid, Item, sections
from gridwright.output.terminal import say, table
from gridwright.output.text import printable

_WIDEST_PROSE = 100
_NARROWEST_NAME = 16
_NAME_PIECES = re.compile(r"(?<=[_ ])(?=[^_])|(?=[<(])")
_UNIT = re.compile(r"(?<=\d) (?=[nµm]?s\b)")
_GLUE = "\0"  # `printable` leaves none of these in a text


def show_summary(out: Console, summary: Summary, top: int = DEFAULT_TOP) -> None:
    for title, parts in sections(summary, top):
        if title:
            say(out)
            say(out, title, "bold underline")
        for part in parts:
            if isinstance(part, Grid):
                _show_grid(out, part)
            elif isinstance(part, Item):
                _show_prose(out, part.text, "- ", "bold" if title == "Findings" else None)
                for detail in part.details:
                    _show_prose(out, detail, "  ")
            else:
                _show_prose(out, part)


def _show_prose(out: Console, text: str, lead: str = "", style: str | None = None) -> None:
    lines = textwrap.wrap(
        _UNIT.sub(_GLUE, printable(text)),
        max(min(out.width, _WIDEST_PROSE), _NARROWEST_NAME),
        initial_indent=lead,
        subsequent_indent=" " * len(lead),
        break_on_hyphens=False,
    )
    say(out, "\n".join(lines).replace(_GLUE, " "), style)


def _show_grid(out: Console, grid: Grid) -> None:
    columns = list(zip(grid.headings, *grid.rows, strict=True))[1:]
    widths = [max(cell_len(line) for cell in c for line in cell.split("\n")) for c in columns]
    room = max(out.width - sum(widths) - 2 * len(widths), _NARROWEST_NAME)
    out.print(table(grid.headings, ([_folded(name, room), *rest] for name, *rest in grid.rows)))


def _folded(name: str, width: int) -> str:
    """A name over several lines, broken between its words and indented after the first."""
    lines = [""]
    for piece in _NAME_PIECES.split(" ".join(printable(name).split())):
        for start in range(0, len(piece), width - 2):
            part = piece[start : start + width - 2]
            if len(lines[-1] + part.rstrip()) > width:
                lines.append("  ")
            lines[-1] += part
    return "\n".join(line.rstrip() for line in lines)
