"""A result as Markdown, for a merge request or a CI job's page."""

import re
from collections.abc import Iterable

from gridwright.output.parts import Block, Grid, Headline, Item, Title
from gridwright.output.text import printable

# What could become markup, a link or a mention. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def blocks_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(map(_block, blocks))


def _block(block: Block) -> str:
    if isinstance(block, Grid):
        return _table(block)
    if isinstance(block, Item):
        return "\n\n  ".join([f"- {escaped(block.text)}", *map(escaped, block.details)])
    if isinstance(block, Title):
        return f"## {escaped(block)}"
    return f"**{escaped(block)}**" if isinstance(block, Headline) else escaped(block)


def _table(grid: Grid) -> str:
    rows = [
        [escaped(heading.removeprefix(">")) for heading in grid.headings],
        ["---:" if heading.startswith(">") else "---" for heading in grid.headings],
        *(
            [escaped(name), *(escaped(cell.replace("\n", ", ")) for cell in rest)]
            for name, *rest in grid.rows
        ),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
