"""Which host call asked for each piece of GPU work."""

import numpy as np

from gridwright.trace.columns import call_keys, looked_up
from gridwright.trace.model import UNKNOWN, Calls, Ints, Work


def calls_of(work: Work, calls: Calls | None) -> Ints:
    """For each row of `work`, its row of `calls`, or UNKNOWN."""
    if not calls or not work:
        return np.full(len(work), UNKNOWN)
    known = np.flatnonzero(calls.correlation != UNKNOWN)
    keys = call_keys(calls, calls.correlation)[known]
    return looked_up(call_keys(work, work.correlation), keys, known)


def at(column: Ints, rows: Ints) -> Ints:
    """`column[rows]`, where an UNKNOWN row gives UNKNOWN."""
    return np.where(rows == UNKNOWN, UNKNOWN, column[rows]) if len(column) else rows
