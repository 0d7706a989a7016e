import numpy as np
import pytest

from gridwright import GridwrightError, Space


def test_a_product_holds_what_its_constraint_allows():
    space = Space({"a": range(3), "b": ["x", None]}, allowed=lambda c: c["a"] != 1 or c["b"])
    assert space.size == len(list(space)) == 5
    assert {"a": 1, "b": "x"} in space
    assert {"a": 1, "b": None} not in space
    assert {"a": 1} not in space


def test_rows_are_kept_in_order_and_once():
    space = Space.from_rows(["a", "b"], iter([(2, "x"), (1, "y"), (2, "x")]))
    assert list(space) == [{"a": 2, "b": "x"}, {"a": 1, "b": "y"}]


def test_true_is_not_one_and_zero_is_not_false():
    values = [config["a"] for config in Space({"a": [0, 1, False, True, "1"]})]
    assert list(map(repr, values)) == ["0", "1", "False", "True", "'1'"]


def test_numpy_values_become_plain_ones():
    (config,) = Space.from_rows(np.array(["a"]), np.array([[4]]))
    assert repr(config) == "{'a': 4}"


def test_a_large_product_is_not_listed():
    knobs = {name: range(100) for name in "abcdefghijkl"}
    assert Space(knobs).size == 100**12
    assert Space(knobs, allowed=lambda _: pytest.fail("was listed")).size is None


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Space({}), "needs knobs"),
        (lambda: Space({"a": []}), "'a' has no values"),
        (lambda: Space({"a": "abc"}), "Give a list"),
        (lambda: Space({"a": 3}), "Give a list"),
        (lambda: Space({"a": {"x", "y"}}), "Give a list"),
        (lambda: Space({1: [1]}), "Use a string"),
        (lambda: Space({"a": [float("nan")]}), "finite number"),
        (lambda: Space({"a": [[1]]}), "finite number"),
        (lambda: Space({"a": [1]}, allowed=lambda _: False), "No configuration meets"),
        (lambda: Space({"a": [1]}, allowed="a > 1"), "function"),
        (lambda: Space.from_rows(["a"], []), "no rows"),
        (lambda: Space.from_rows(["a", "a"], [(1, 2)]), "named twice"),
        (lambda: Space.from_rows(["a", "b"], [(1, 2), (1,)]), "Row 2"),
        (lambda: Space.from_rows(["a"], [{"a": 1}]), "Row 1"),
    ],
)
def test_nonsense_is_refused_with_its_cause(make, cause):
    with pytest.raises(GridwrightError, match=cause):
        make()
