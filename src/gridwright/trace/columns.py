"""Whole-column operations that several readers need."""

from collections.abc import Mapping

import numpy as np

from gridwright.trace.model import UNKNOWN, Ints, Table


def translated(column: Ints, meanings: Mapping[int, int], default: int = UNKNOWN) -> Ints:
    values, places = np.unique(column, return_inverse=True)
    return np.array([meanings.get(v, default) for v in values.tolist()], np.int64)[places]


def looked_up(keys: Ints, known_keys: Ints, values: Ints) -> Ints:
    """For each key, the value beside the same key in `known_keys`, or UNKNOWN."""
    if not len(known_keys):
        return np.full(len(keys), UNKNOWN)
    order = np.argsort(known_keys, kind="stable")
    places = order[np.searchsorted(known_keys, keys, sorter=order).clip(max=len(order) - 1)]
    return np.where(known_keys[places] == keys, values[places], UNKNOWN)


def call_keys(table: Table, correlation: Ints) -> Ints:
    """One number for a host call among all processes. A process id takes at most 24 bits."""
    return table.process << 39 ^ correlation


def blocks(work_items: Ints, workgroup: Ints) -> Ints:
    """An AMD grid in blocks. The last block of an axis may be partly filled."""
    known = (work_items >= 0) & (workgroup > 0)
    return np.where(known, -(-work_items // np.maximum(workgroup, 1)), UNKNOWN)
