"""Tells gridwright's own results from traces, by content, and makes a part of each."""

import re
from collections.abc import Sequence
from pathlib import Path

from gridwright.analysis.wording import listed
from gridwright.errors import GridwrightError
from gridwright.formats.result import read_result
from gridwright.formats.text import encoding_of
from gridwright.output.report.blocks import Part
from gridwright.output.report.trace_part import trace_part
from gridwright.output.report.tuning_part import tuning_part
from gridwright.trace.reading import read_trace

_KINDS = ("result",)
_STAMP = re.compile(r'"format"\s*:\s*"gridwright-(\w+)"')
_LARGEST_DOCUMENT = 64 << 20


def read_parts(paths: Sequence[Path], *, quick: bool) -> list[Part]:
    """Results come in the order given. All traces are combined into one last part."""
    if not paths:
        raise GridwrightError("nothing to report on; name a trace or a folder of results")
    parts, traces = [], []
    for path in dict.fromkeys(paths):
        documents = _documents_at(path)
        parts += [tuning_part(read_result(file), file.parent, quick=quick) for _, file in documents]
        if not documents:
            traces.append(path)
    if traces:
        subject = listed([path.resolve().name for path in traces])
        parts.append(trace_part(read_trace(*traces), subject))
    return parts


def _documents_at(path: Path) -> list[tuple[str, Path]]:
    if path.is_dir():
        found = [(kind, file) for kind in _KINDS if (file := path / f"{kind}.json").is_file()]
        if not found and (path / "journal.jsonl").is_file():
            raise GridwrightError(
                f"{path}: its tuning has not finished. Give the same tune command to resume it"
            )
        return found
    kind = _kind_of(path)
    if kind and kind not in _KINDS:
        raise GridwrightError(f"{path}: a {kind} has no report; name the folder that it is in")
    return [(kind, path)] if kind else []


def _kind_of(path: Path) -> str | None:
    if not path.is_file() or path.stat().st_size > _LARGEST_DOCUMENT:
        return None
    with path.open("rb") as file:
        head = file.read(64)
        encoding = encoding_of(head)
        if not head.decode(encoding, "ignore").lstrip().startswith("{"):
            return None
        stamp = _STAMP.search((head + file.read()).decode(encoding, "ignore"))
    return stamp and stamp[1]
