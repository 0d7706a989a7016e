"""A summary as Markdown, for a pull request or a CI job's page."""

import re

from gridwright.analysis.results import Summary
from gridwright.output.analysis_sections import Grid, Item, sections
from gridwright.output.text import printable

# What could become markup, a link or a mention. An underscore inside a word cannot.
_MARKUP = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")


def escaped(text: str) -> str:
    """Text that Markdown shows as it is, on one line."""
    return _MARKUP.sub(r"\\\g<0>", " ".join(printable(text).split()))


def summary_markdown(summary: Summary, top: int) -> str:
    blocks = []
    for title, parts in sections(summary, top):
        blocks += [f"## {title}"] if title else []
        for part in parts:
            if isinstance(part, Grid):
                blocks.append(_table(part))
            elif isinstance(part, Item):
                blocks += [f"- {escaped(part.text)}", *(f"  {escaped(d)}" for d in part.details)]
            else:
                blocks.append(escaped(part))
    return "\n\n".join(blocks)


def _table(grid: Grid) -> str:
    rows = [
        [heading.removeprefix(">") for heading in grid.headings],
        ["---:" if heading.startswith(">") else "---" for heading in grid.headings],
        *(
            [escaped(name), *(cell.replace("\n", ", ") for cell in rest)]
            for name, *rest in grid.rows
        ),
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
