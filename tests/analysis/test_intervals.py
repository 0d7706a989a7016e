from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gridwright.analysis import intervals

ORIGIN = 2**60  # far beyond what a float holds exactly
rows = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12), st.integers(0, 3)), max_size=14)


def columns(drawn):
    start, length, label = np.array(drawn, np.int64).reshape(-1, 3).T
    return ORIGIN + start, ORIGIN + start + length, label


def depth(start, end):
    return np.array([((start <= t) & (t < end)).sum() for t in range(ORIGIN, ORIGIN + 60)])


@given(rows, st.integers(1, 3))
def test_at_least_matches_counting_each_moment(drawn, count):
    start, end, _ = columns(drawn)
    spans = intervals.at_least(count, start, end)
    assert (depth(*spans) == (depth(start, end) >= count)).all()
    assert (spans.start[1:] > spans.end[:-1]).all()
    assert intervals.max_concurrency(start, end) == depth(start, end).max()


@given(rows)
def test_busy_by_label_is_each_labels_union(drawn):
    start, end, label = columns(drawn)
    expected = [(depth(start[label == n], end[label == n]) > 0).sum() for n in range(5)]
    assert intervals.busy_by_label(start, end, label, 5).tolist() == expected


@given(rows, rows)
def test_sets_combine_like_their_moments(first, second):
    start, end, _ = columns(second)
    one, other = intervals.union(*columns(first)[:2]), intervals.union(start, end)
    assert (depth(*one.both(other)) == depth(*one) & depth(*other)).all()
    assert (depth(*one.either(other)) == depth(*one) | depth(*other)).all()
    assert (depth(*one.without(other)) == depth(*one) & ~depth(*other)).all()
    expected = [depth(*one)[a - ORIGIN : b - ORIGIN].sum() for a, b in zip(start, end, strict=True)]
    assert one.within(start, end).tolist() == expected


@given(rows, rows, st.integers(1, 4))
def test_working_in_pieces_changes_nothing(first, second, size):
    start, end, label = columns(first)
    spans = intervals.union(*columns(second)[:2])

    def figures():
        busy = intervals.busy_by_label(start, end, label, 5).tolist()
        return busy, spans.within(start, end).tolist(), intervals.max_concurrency(start, end)

    whole = figures()
    with mock.patch.object(intervals, "PIECE_ROWS", size):
        assert figures() == whole
        assert (np.diff(intervals.union_by_label(start, end, label)[0]) >= 0).all()


@given(rows)
def test_levels_add_up_the_weights_that_are_open(drawn):
    start, end, weight = columns(drawn)
    for low, high, level in zip(*intervals.levels(start, end, weight), strict=True):
        assert low == high or level == weight[(start <= low) & (low < end)].sum()
