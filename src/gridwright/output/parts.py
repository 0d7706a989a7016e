"""A short result, made of sentences and tables, in a terminal or as Markdown."""

from collections.abc import Iterable

from rich.console import Console

from gridwright.formats.figure import Figure
from gridwright.output.analysis_markdown import escaped
from gridwright.output.analysis_sections import Grid
from gridwright.output.terminal import say, table
from gridwright.output.text import printable


class Headline(str):
    """A sentence that stands out."""


Block = str | Grid


def show_blocks(out: Console, blocks: Iterable[Block]) -> None:
    for block in blocks:
        if isinstance(block, Grid):
            out.print(table(*block))
            say(out)
        else:
            out.print(printable(block), style="bold" if isinstance(block, Headline) else None)


def blocks_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_markdown, blocks))


def filled_grid(columns: dict[str, list[str]]) -> Grid:
    """A table of the columns that have anything in them."""
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    return Grid(list(columns), [list(row) for row in zip(*columns.values(), strict=True)])


def reach(figure: Figure) -> float:
    """How far the interval goes from the value, on its longer side."""
    low, high = figure.interval
    return max(figure.value - low, high - figure.value)


def change_text(percent: Figure | None) -> str:
    return f"{percent.value:+z.1f}% ±{reach(percent):.1f}" if percent else ""


def number_text(value: float) -> str:
    """Four significant digits, and no exponent for a large figure."""
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:z.4g}"


def _markdown(block: Block) -> str:
    if not isinstance(block, Grid):
        return f"**{escaped(block)}**" if isinstance(block, Headline) else escaped(block)
    lines = [
        "|".join(escaped(heading.removeprefix(">")) for heading in block.headings),
        "|".join("--:" if heading.startswith(">") else "---" for heading in block.headings),
        *("|".join(map(escaped, row)) for row in block.rows),
    ]
    return "\n".join(f"|{line}|" for line in lines)
