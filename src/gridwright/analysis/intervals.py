"""Arithmetic on half-open intervals of time, in exact integers and without Python loops."""

from typing import NamedTuple

import numpy as np

from gridwright.analysis.labels import order_by, sum_by_label
from gridwright.trace.model import Ints, Mask


class Spans(NamedTuple):
    """A set of moments, as intervals that are sorted, apart and not empty."""

    start: Ints
    end: Ints

    @property
    def length(self) -> int:
        return int((self.end - self.start).sum())

    def within(self, start: Ints, end: Ints) -> Ints:
        """How much of each given interval the set covers."""
        if not len(self.start):
            return np.zeros(len(start), np.int64)
        lengths = self.end - self.start
        earlier = np.cumsum(lengths) - lengths

        def covered_before(time: Ints) -> Ints:
            last = np.maximum(np.searchsorted(self.start, time, "right") - 1, 0)
            covered: Ints = earlier[last] + np.clip(time - self.start[last], 0, lengths[last])
            return covered

        return covered_before(end) - covered_before(start)

    def where(self, chosen: Mask) -> "Spans":
        return Spans(self.start[chosen], self.end[chosen])

    def longest(self) -> tuple[int, int]:
        index = np.argmax(self.end - self.start)
        return int(self.start[index]), int(self.end[index])

    def both(self, other: "Spans") -> "Spans":
        if not len(other.start):
            return other
        if len(other.start) == 1 and self._lies_in(other.start[0], other.end[0]):
            return self
        return at_least(2, np.append(self.start, other.start), np.append(self.end, other.end))

    def either(self, other: "Spans") -> "Spans":
        return union(np.append(self.start, other.start), np.append(self.end, other.end))

    def without(self, other: "Spans") -> "Spans":
        if not len(self.start) or not len(other.start):
            return self
        gaps = np.append(self.start[0], other.end), np.append(other.start, self.end[-1])
        return Spans(*gaps).where(gaps[0] < gaps[1]).both(self)

    def _lies_in(self, start: int, end: int) -> bool:
        return bool((self.start[:1] >= start).all() and (self.end[-1:] <= end).all())


def union(start: Ints, end: Ints) -> Spans:
    return at_least(1, start, end)


def at_least(count: int, start: Ints, end: Ints) -> Spans:
    """The moments at which `count` or more of the intervals are open."""
    # Which end closes which start makes no difference to how many are open, so the two are sorted
    # apart. Then `count` are open from start number i + count - 1 until end number i.
    opens = _sorted(start)[count - 1 :]
    closes = _sorted(end)[: len(opens)]
    if not (real := opens < closes).all():
        opens, closes = opens[real], closes[real]
    first = np.ones(len(opens), bool)
    first[1:] = opens[1:] > closes[:-1]
    return Spans(opens[first], closes[np.roll(first, -1)])


def max_concurrency(start: Ints, end: Ints) -> int:
    """The most intervals that are open at once."""
    closed = np.searchsorted(_sorted(end), _sorted(start), "right")
    return int((np.arange(1, len(start) + 1) - closed).max(initial=0))


def levels(start: Ints, end: Ints, weight: Ints) -> tuple[Ints, Ints, Ints]:
    """The starts and ends of the stretches between changes, and the weight open in each."""
    times = np.append(start, end)
    order = np.argsort(times, kind="stable")
    times = times[order]
    return times[:-1], times[1:], np.cumsum(np.append(weight, -weight)[order])[:-1]


def union_by_label(start: Ints, end: Ints, label: Ints) -> tuple[Ints, Ints, Ints]:
    """The starts, ends and labels of each label's union, sorted by label and then by time."""
    order = order_by(label, start)
    start, end, label = start[order], end[order], label[order]
    if ((end[1:] < end[:-1]) & (label[1:] == label[:-1])).any():
        end = end[order_by(label, end)]
    first = np.ones(len(start), bool)
    first[1:] = (start[1:] >= end[:-1]) | (label[1:] != label[:-1])
    return start[first], end[np.roll(first, -1)], label[first]


def busy_by_label(start: Ints, end: Ints, label: Ints, count: int) -> Ints:
    """For each label below `count`, the length of the union of its intervals."""
    if (start[1:] < end[:-1]).any():  # else they are in order and apart, as on one stream
        start, end, label = union_by_label(start, end, label)
    return sum_by_label(end - start, label, count)


def _sorted(times: Ints) -> Ints:
    return np.sort(times, kind="stable")  # a merge sort, and times come nearly in order
