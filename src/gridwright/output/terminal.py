"""Consoles and tables that never read users' text as markup."""

import os
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table

from gridwright.output.text import printable


def console(*, stderr: bool = False) -> Console:
    plain = os.environ.get("NO_COLOR")  # rich would still send the codes for bold
    return Console(
        stderr=stderr,
        color_system=None if plain else "auto",
        markup=False,
        highlight=False,
        emoji=False,
    )


def say(out: Console, text: str = "", style: str | None = None) -> None:
    """Print a line unbroken, so that a path or a command in it can be copied."""
    out.print(printable(text), style=style, soft_wrap=True)


def warn(text: str) -> None:
    say(console(stderr=True), f"warning: {text}", "yellow")


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """A plain table. A heading that starts with `>` marks a column of numbers."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for heading in headings:
        numeric = heading.startswith(">")
        result.add_column(
            printable(heading.removeprefix(">")),
            justify="right" if numeric else "left",
            no_wrap=numeric,
            overflow="fold",
        )
    for row in rows:
        result.add_row(*map(printable, row))
    return result
