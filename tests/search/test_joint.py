from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gridwright.formats.landscape import read_landscape
from gridwright.search.joint import JointSearch

SIZES = np.array([(g, b) for g in (32, 64, 128, 256, 1024) for b in (64, 128, 256, 512)], float)
DEFAULT = 6  # 64 blocks of 256


def bowl(option, best):
    grid, block = np.log2(SIZES[option] / SIZES[best])
    return 1 + 0.15 * abs(grid + block) + 0.08 * abs(block)


def play(search, cost, frames, rounds):
    batches = []
    for left in range(rounds, 0, -1):
        batches.append(search.propose(frames, left))
        for setting in batches[-1]:
            search.tell(setting, cost(setting))
    return batches


def noisy(cost, noise, seed=0):
    rng = np.random.default_rng(seed)
    return lambda setting: cost(setting) * rng.lognormal(0, noise)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_finds_the_optimum_of_a_group_in_any_unit(unit):
    optimum = (13, 3, 9)
    search = JointSearch([SIZES] * 3, (DEFAULT,) * 3, seed=0)
    play(search, noisy(lambda s: unit * sum(map(bowl, s, optimum)), 0.02), frames=50, rounds=6)
    assert search.best() == optimum


def test_a_steady_setting_beats_one_that_is_usually_faster_but_worse_on_average():
    rng = np.random.default_rng(0)
    costs = {(13,): lambda: 3.0 if rng.random() < 0.25 else 0.6, (9,): lambda: 0.8}
    search = JointSearch([SIZES], (DEFAULT,), seed=0)
    play(search, noisy(lambda s: costs.get(s, lambda: 1.0)(), 0.01), frames=100, rounds=6)
    assert search.best() == (9,)


def test_noise_alone_seldom_moves_a_group():
    moved = 0
    for seed in range(10):
        search = JointSearch([SIZES] * 2, (DEFAULT,) * 2, seed)
        play(search, noisy(lambda _: 1, 0.05, seed), frames=30, rounds=4)
        moved += search.best() != (DEFAULT,) * 2
    assert moved <= 2


def test_members_that_do_not_matter_seldom_leave_their_defaults():
    idle = []
    for seed in range(5):
        search = JointSearch([SIZES] * 6, (DEFAULT,) * 6, seed)
        play(search, noisy(lambda s: bowl(s[0], 16), 0.03, seed), frames=30, rounds=6)
        assert search.best()[0] == 16
        idle += search.best()[1:]
    assert idle.count(DEFAULT) >= 18  # 22 on average over many seeds, and 1 by chance


def test_terrible_options_are_not_measured_again_but_the_default_is():
    search = JointSearch([SIZES], (DEFAULT,), seed=0)
    batches = play(search, noisy(lambda s: bowl(*s, 13) ** 6, 0.02), frames=100, rounds=4)
    later = Counter(option for batch in batches[1:] for (option,) in batch)
    assert all((DEFAULT,) in batch for batch in batches)
    assert not [option for option in later if bowl(option, 13) ** 6 > 4 and option != DEFAULT]


def test_options_of_equal_size_are_told_apart():
    search = JointSearch([np.full((4, 2), 256.0)], (0,), seed=0)
    play(search, noisy(lambda s: 0.9 if s == (2,) else 1, 0.01), frames=10, rounds=3)
    assert search.best() == (2,)


def test_one_frame_a_round_starts_at_the_default_and_improves():
    search = JointSearch([SIZES], (DEFAULT,), seed=0)
    batches = play(search, noisy(lambda s: bowl(*s, 17), 0.01), frames=1, rounds=10)
    assert batches[0] == [(DEFAULT,)]
    assert search.best() == (17,)


def test_asking_for_the_best_does_not_change_what_is_proposed():
    plain, watched = (JointSearch([SIZES] * 2, (DEFAULT,) * 2, seed=-3) for _ in range(2))

    def cost(setting):
        return bowl(setting[0], 3) + bowl(setting[1], 9)

    assert play(plain, cost, 6, 3) == play(watched, lambda s: watched.best() and cost(s), 6, 3)


def test_the_best_that_is_left_wins_once_the_leaders_are_banned():
    search = JointSearch([SIZES], (DEFAULT,), seed=0)
    for option, cost in [(DEFAULT, 1.0), (1, 0.5), (2, 0.5), (3, 0.5), (17, 0.7)] * 5:
        search.tell((option,), cost)
    for option in (1, 2, 3):
        search.ban(0, option)
    assert search.best() == (17,)


def test_the_mean_is_of_a_settings_own_observations():
    search = JointSearch([SIZES], (DEFAULT,), seed=0)
    for cost in (1, 2, 6):
        search.tell((3,), cost)
    assert (search.mean((3,)), search.mean((4,))) == (3, None)
    with pytest.raises(ValueError, match="positive"):
        search.tell((3,), float("nan"))


def test_what_helps_most_members_of_a_large_group_is_applied_to_the_rest():
    def cost(setting):
        return sum(bowl(option, 17) for option in setting) / len(setting)

    search = JointSearch([SIZES] * 30, (DEFAULT,) * 30, seed=0)
    play(search, noisy(cost, 0.03), frames=20, rounds=5)
    assert cost(search.best()) < 1.15  # the default costs 1.53


def test_many_observations_still_give_the_optimum():
    optimum = (13, 3, 9)
    cost = noisy(lambda s: sum(map(bowl, s, optimum)), 0.02)
    search = JointSearch([SIZES] * 3, (DEFAULT,) * 3, seed=0)
    play(search, cost, frames=3000, rounds=2)
    assert search.best() == optimum


@settings(max_examples=30)
@given(st.lists(st.integers(1, 6), min_size=1, max_size=5), st.data())
def test_batches_are_full_and_never_hold_a_banned_option(counts, data):
    default = tuple(data.draw(st.integers(0, count - 1)) for count in counts)
    search = JointSearch([SIZES[:count] for count in counts], default, seed=0)
    allowed = [set(range(count)) for count in counts]
    for left in (3, 2, 1):
        frames = data.draw(st.integers(0, 12))
        batch = search.propose(frames, left)
        assert len(batch) == frames
        for setting in [*batch, search.best()]:
            assert all(map(set.__contains__, allowed, setting))
        for setting in batch[: data.draw(st.integers(0, 12))]:
            search.tell(setting, data.draw(st.floats(1e-6, 1e9)))
        for member, option in enumerate(search.best()):
            if data.draw(st.booleans()):
                search.ban(member, option)
                allowed[member] -= {option} - {default[member]}


def test_a_thousand_frames_come_close_to_the_measured_limit(shared):
    rng = np.random.default_rng(0)
    chosen = limit = 0
    for group in read_landscape(shared / "landscapes" / "pipeline_16").groups:
        search = JointSearch([np.array(sizes, float) for sizes in group.options], group.default, 0)
        play(search, lambda s, spans=group.observations: rng.choice(spans[s]), 100, 10)
        chosen += group.observations[search.best()].mean()
        limit += min(spans.mean() for spans in group.observations.values())
    assert limit / chosen > 0.97
