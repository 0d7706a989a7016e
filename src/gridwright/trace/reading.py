"""Turning the paths that a user names into one trace."""

import os
from pathlib import Path

from gridwright.trace.model import Trace
from gridwright.trace.readers import delimited, ncu_text, nsys_sqlite
from gridwright.trace.readers.database import open_database
from gridwright.trace.source import NotATraceError, Source


def read_trace(*paths: str | os.PathLike[str]) -> Trace:
    """Read an Nsight Systems SQLite export."""
    (path,) = paths
    source = Source(Path(path))
    if not source.head.startswith(b"SQLite format 3"):
        drafts = delimited.read(source)
        found = drafts[0] if drafts else ncu_text.read(source)
        if found is None:
            raise NotATraceError(f"{path}: not a trace of a known format")
        return found.finish().trace
    with open_database(source) as database:
        if not nsys_sqlite.recognises(database):
            raise NotATraceError(f"{path}: not a trace of a known format")
        draft = nsys_sqlite.read(source, database)
        draft.warnings += database.faults()
    return draft.finish().trace
