import csv
import gzip
import math
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridwright import GridwrightError, Search, Space

STRATEGIES = ["grid", "random", "bayes"]
SMALL = Space({"a": [1, 2, 3], "b": ["x", None]})
MIXED = Space(
    {
        "workers": [1, 2, 4, 8, 16, 32],
        "memory": ["paged", "pinned", "managed"],
        "fused": [False, True],
        "queues": [None, 1, 4, 16],
    }
)
VALUES = st.one_of(
    st.integers(),
    st.floats(allow_nan=False, allow_infinity=False),
    st.booleans(),
    st.none(),
    st.sampled_from(["x", "y"]),
)


def mixed_cost(config):
    overlap = min(config["workers"], config["queues"] or 2)
    copies = {"paged": 5, "pinned": 0, "managed": 1}[config["memory"]]
    return 2 + 4 / overlap + 0.01 * config["workers"] + copies + 0.3 * config["fused"]


def play(search, cost, tries):
    asked = []
    while len(asked) < tries and (config := search.ask()):
        asked.append(config)
        search.tell(config, cost(config))
    return asked


def distinct(configs):
    return {repr(config) for config in configs}


@given(
    st.lists(st.lists(VALUES, min_size=1, max_size=4), min_size=1, max_size=2),
    st.sampled_from(STRATEGIES),
    st.data(),
)
def test_everything_is_asked_once_whatever_is_told(values, strategy, data):
    space = Space({f"k{at}": own for at, own in enumerate(values)})
    search = Search(space, strategy=strategy)
    results = st.one_of(st.none(), st.floats(-1e300, 1e300))
    asked = []
    while config := search.ask():
        asked.append(config)
        for result in data.draw(st.lists(results, max_size=2)):
            search.tell(config, result)
    assert len(asked) == space.size
    assert distinct(asked) == distinct(space)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_the_first_goes_first_and_what_was_told_is_not_asked(strategy):
    search = Search(SMALL, strategy=strategy, first={"a": 2, "b": None})
    search.tell({"b": "x", "a": 1}, 0)
    asked = play(search, lambda c: -c["a"], 99)
    assert asked[0] == {"a": 2, "b": None}
    assert distinct(asked) == distinct(SMALL) - distinct([{"a": 1, "b": "x"}])


def test_the_best_is_by_the_mean_and_has_never_failed():
    search = Search(SMALL)
    lucky, steady, flaky = list(SMALL)[:3]
    search.tell(flaky, None)
    assert search.best is None
    for config, result in [(lucky, -5), (lucky, 9), (steady, 0), (flaky, -9)]:
        search.tell(config, result)
    assert search.best == (steady, 0)


@pytest.mark.parametrize(("budget", "strategy"), [(None, "bayes"), (5, "bayes"), (6, "grid")])
def test_auto_walks_the_grid_only_if_the_budget_covers_it(budget, strategy):
    assert Search(SMALL, budget=budget).strategy == strategy


def test_a_seed_decides_the_order_and_the_unit_and_sign_do_not():
    def run(seed, cost):
        return play(Search(MIXED, seed), cost, 12)

    assert run(1, mixed_cost) == run(1, lambda c: -1e9 / mixed_cost(c)) != run(-1, mixed_cost)


def test_a_sixth_of_a_small_mixed_space_is_enough():
    for seed in range(5):
        search = Search(MIXED, seed)
        play(search, mixed_cost, 24)
        assert search.best[1] < 1.05 * min(map(mixed_cost, MIXED))


def test_parallel_workers_get_different_configurations_and_still_learn():
    search = Search(MIXED)
    asked = []
    for _ in range(5):
        batch = [search.ask() for _ in range(6)]
        asked += batch
        for config in reversed(batch):
            search.tell(config, mixed_cost(config))
    assert len(distinct(asked)) == 30
    assert search.best[1] < 1.05 * min(map(mixed_cost, MIXED))


def test_failures_teach_where_not_to_look():
    space = Space({"x": range(20), "y": range(20), "z": range(20)})

    def cost(config):
        return None if config["x"] >= 8 else (config["y"] - 7) ** 2 + (config["z"] - 12) ** 2

    late = [config for seed in range(3) for config in play(Search(space, seed), cost, 50)[20:]]
    assert fmean(config["x"] >= 8 for config in late) < 0.3  # at random, 0.6


def test_a_space_too_large_to_list_is_searched():
    space = Space({name: range(-50, 50) for name in "abcde"}, lambda c: c["a"] + c["b"] < 20)
    search = Search(space)
    asked = play(search, lambda c: sum((value - 7) ** 2 for value in c.values()), 80)
    assert all(config["a"] + config["b"] < 20 for config in asked)
    assert search.best[1] < 100  # at random, about 700


@pytest.mark.parametrize("strategy", ["random", "bayes"])
def test_a_chain_of_tight_constraints_is_met(strategy):
    def chained(config):
        return all(config[f"k{at}"] == config[f"k{at + 1}"] for at in range(0, 16, 2))

    space = Space({f"k{at}": range(10) for at in range(16)}, chained)
    asked = play(Search(space, strategy=strategy), lambda c: sum(c.values()), 12)
    assert len(distinct(asked)) == 12
    assert all(map(chained, asked))


def test_a_tiny_allowed_region_is_explored_from_the_first_and_then_ends():
    space = Space({name: range(1000) for name in "abcd"}, lambda c: sum(c.values()) <= 1)
    with pytest.raises(GridwrightError, match="`first`"):
        Search(space, strategy="random").ask()
    asked = play(Search(space, first=dict.fromkeys("abcd", 0)), lambda c: c["a"], 99)
    assert len(asked) == 5


def test_a_large_product_with_few_allowed_is_asked_whole():
    space = Space({"a": range(300), "b": range(200)}, lambda c: c["a"] * c["b"] == 299)
    assert distinct(play(Search(space), lambda c: c["a"], 99)) == distinct(space)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Search({"a": [1]}), "needs a Space"),
        (lambda: Search(SMALL, strategy="best"), "Choose from"),
        (lambda: Search(SMALL, seed=0.5), "seed"),
        (lambda: Search(SMALL, budget=-1), "budget"),
        (lambda: Search(SMALL, first={"a": 9, "b": "x"}), "'a' has no value 9"),
        (lambda: Search(SMALL).tell({"a": 1}, 1), "each of a, b"),
        (lambda: Search(SMALL).tell(None, 1), "not a configuration"),
        (lambda: Search(SMALL).tell({"a": True, "b": "x"}, 1), "no value True"),
        (lambda: Search(SMALL).tell({"a": 1, "b": "x"}, math.nan), "None for a failure"),
        (lambda: Search(SMALL).tell({"a": 1, "b": "x"}, "1.5"), "None for a failure"),
    ],
)
def test_nonsense_is_refused_with_its_cause(call, cause):
    with pytest.raises(GridwrightError, match=cause):
        call()


def test_fifty_tries_come_close_on_a_measured_space(shared):
    with gzip.open(shared / "spaces" / "dedispersion_MI250X.csv.gz", "rt") as file:
        (*names, _), *rows = csv.reader(file)
    times = {tuple(map(int, row[:-1])): float(row[-1]) for row in rows}
    search = Search(Space.from_rows(names, times))
    play(search, lambda config: times[tuple(config.values())], 50)
    assert min(times.values()) / search.best[1] > 0.95  # at random, 0.78
