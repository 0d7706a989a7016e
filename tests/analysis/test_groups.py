from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from gridwright.analysis import intervals
from gridwright.analysis.groups import find_groups
from gridwright.trace.model import Kernels


def groups(launches):
    """Launches are (label, start, end) or (label, start, end, device)."""
    label, start, end, device = np.array([(*row, 0)[:4] for row in launches]).reshape(-1, 4).T
    kernels = Kernels.of(start=start, end=end, device=device, name=label)
    return find_groups(kernels, kernels.name)


def frames(*launches, count=50):
    return [(n, a + f * 10**5, b + f * 10**5) for f in range(count) for n, a, b in launches]


def test_groups_come_in_order_of_first_start():
    frame = frames((9, 0, 100), (4, 200, 900), (2, 250, 400), (7, 1000, 1100))
    assert groups(frame) == [[9], [4, 2], [7]]


def test_graph_nodes_that_touch_stay_apart():
    assert groups(frames((0, 0, 2030), (1, 2000, 4030), (2, 4000, 6000))) == [[0], [1], [2]]


def test_one_chance_overlap_is_no_share_however_long():
    regular = frames((0, 0, 100), (1, 200, 300))
    assert groups([*regular, (0, -9000, -10), (1, -8000, -10)]) == [[0], [1]]


def test_a_stray_launch_does_not_bridge_two_kernels():
    assert groups([*frames((0, 0, 100), (1, 100, 200)), (2, 50, 150)]) == [[0], [2], [1]]


def test_single_launches_that_overlap_belong_together():
    assert groups([(0, 0, 100), (1, 10, 90), (2, 100, 200)]) == [[0, 1], [2]]


def test_a_long_kernel_gathers_all_that_run_under_it():
    under = [(n, 10 * n, 10 * n + 5) for n in range(1, 40)]
    assert groups([(0, 0, 1000), *under]) == [list(range(40))]


def test_a_chain_of_overlaps_is_one_group():
    chain = [(n, 80 * n, 80 * n + 100) for n in range(30)]
    assert groups(frames(*chain)) == [list(range(30))]


def test_devices_do_not_compete():
    assert groups([(0, 0, 100, 0), (1, 0, 100, 1)]) == [[0], [1]]


def test_many_streams_of_many_kernels_are_one_group():
    random = np.random.default_rng(0)
    end = random.integers(500, 1500, (100, 200)).cumsum(axis=1)
    kernels = Kernels.of(start=end.ravel() - 450, end=end.ravel())
    assert len(find_groups(kernels, random.integers(0, 1000, end.size))) == 1


@given(st.lists(st.tuples(*(st.integers(0, top) for top in (6, 99, 40, 1))), max_size=40))
def test_every_label_is_in_exactly_one_group(drawn):
    found = groups([(label, start, start + length, gpu) for label, start, length, gpu in drawn])
    assert sorted(label for group in found for label in group) == sorted({r[0] for r in drawn})


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 999), st.integers(1, 40)), min_size=20))
def test_working_in_pieces_finds_the_same_groups(drawn):
    launches = [(label, start, start + length) for label, start, length in drawn]
    whole = groups(launches)
    with mock.patch.object(intervals, "PIECE_ROWS", 1):
        assert groups(launches) == whole
