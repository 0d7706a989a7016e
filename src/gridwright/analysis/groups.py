"""Which kernels compete for a GPU, and so must be tuned together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gridwright.analysis.intervals import at_least, union_by_label
from gridwright.analysis.labels import distinct_rows, rows_by, sum_by_label
from gridwright.trace.model import Ints, Kernels

REAL_SHARE = 0.1  # of the shorter one's time; below it, their sizes barely affect each other
_MANY_LAUNCHES = 10  # from here on, one overlap is chance however long it lasts
_NEIGHBOURS = 2  # followers compared with each launch, which keeps the work linear


class _Runs(NamedTuple):
    """The stretches in which each group is busy on one device, sorted by start."""

    start: Ints
    end: Ints
    group: Ints


def find_groups(kernels: Kernels, label: Ints) -> list[list[int]]:
    """Split the labels into groups that overlap on a device for a real share of their time.

    `label` gives each row's kernel. Groups, and the labels in each, come in order of first start.
    """
    example, dense = distinct_rows(label)
    labels = label[example]
    devices = [rows for _, rows in rows_by(kernels.device)]
    crowded = any(at_least(2, kernels.start[rows], kernels.end[rows]).length for rows in devices)
    group = np.arange(len(labels))
    # Among many streams a kernel is never alone, yet meets no single other for long. So groups
    # grow in rounds, each one joining the group that it meets most.
    while crowded and np.ptp(group):
        runs = [_runs(kernels, rows, group[dense[rows]]) for rows in devices]
        links = _links(runs, len(labels))
        if not links:
            break
        group = _components(links, len(labels))[group]

    first_start = np.full(len(labels), np.iinfo(np.int64).max)
    np.minimum.at(first_start, dense, kernels.start)
    members: dict[int, list[int]] = {}
    for index in np.argsort(first_start, kind="stable").tolist():
        members.setdefault(int(group[index]), []).append(int(labels[index]))
    return list(members.values())


def _runs(kernels: Kernels, rows: Ints, group: Ints) -> _Runs:
    start, end, group = union_by_label(kernels.start[rows], kernels.end[rows], group)
    order = np.argsort(start, kind="stable")
    return _Runs(start[order], end[order], group[order])


def _links(devices: list[_Runs], count: int) -> list[tuple[int, int]]:
    """Pairs of groups that belong together."""
    busy, shared, stretches = np.zeros((3, count), np.int64)
    for start, end, group in devices:
        busy += sum_by_label(end - start, group, count)
        shared += sum_by_label(at_least(2, start, end).within(start, end), group, count)
        stretches += np.bincount(group, minlength=count)
    contended = (shared > 0) & (shared >= REAL_SHARE * busy)
    if not contended.any():
        return []

    one, other, overlap, meetings = _overlaps(devices)
    # One meeting is chance for a kernel that mostly runs alone, but not for one that never does.
    met = sum_by_label(meetings, one, count)
    aloof = (stretches >= _MANY_LAUNCHES) & ((met == 1) | ~contended)
    kept = contended[one] & ~((meetings == 1) & (aloof[one] | aloof[other]))
    one, other, overlap = one[kept], other[kept], overlap[kept]
    longest = np.zeros(count, np.int64)
    np.maximum.at(longest, one, overlap)
    linked = (overlap >= REAL_SHARE * busy[one]) | (overlap == longest[one])
    return list(zip(one[linked].tolist(), other[linked].tolist(), strict=True))


def _overlaps(devices: list[_Runs]) -> tuple[Ints, Ints, Ints, Ints]:
    """For pairs of groups, in both orders: how long they overlap, and how often."""
    meetings = [
        (runs.group[earlier], runs.group[later], _overlap(runs, earlier, later))
        for runs in devices
        for earlier, later in _overlapping_rows(runs.start, runs.end)
    ]
    one, other, length = map(np.concatenate, zip(*meetings, strict=True))
    one, other = np.minimum(one, other), np.maximum(one, other)
    example, pair = distinct_rows(one, other)
    low, high = one[example], other[example]
    overlap, times = sum_by_label(length, pair, len(example)), np.bincount(pair)
    return np.append(low, high), np.append(high, low), np.tile(overlap, 2), np.tile(times, 2)


def _overlap(runs: _Runs, earlier: Ints, later: Ints) -> Ints:
    length: Ints = np.minimum(runs.end[earlier], runs.end[later]) - runs.start[later]
    return length


def _overlapping_rows(start: Ints, end: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Each row with its next few, and with the earlier row that outlasts all others."""
    rows = np.arange(len(start))
    for step in range(1, _NEIGHBOURS + 1):
        earlier = np.flatnonzero(end[:-step] > start[step:])
        yield earlier, earlier + step
    outlasting = np.maximum.accumulate(np.where(end == np.maximum.accumulate(end), rows, 0))[:-1]
    far = (rows[1:] - outlasting > _NEIGHBOURS) & (end[outlasting] > start[1:])
    yield outlasting[far], rows[1:][far]


def _components(links: list[tuple[int, int]], count: int) -> Ints:
    parent = list(range(count))

    def root(node: int) -> int:
        while parent[node] != node:
            parent[node] = parent[parent[node]]
            node = parent[node]
        return node

    for one, other in links:
        parent[root(one)] = root(other)
    return np.array([root(node) for node in range(count)])
