"""The search for when each try is costly: ask for a configuration, then tell its result."""

import math
from collections.abc import Mapping
from numbers import Integral, Real
from statistics import fmean
from typing import Literal, get_args

import numpy as np

from gridwright.errors import GridwrightError
from gridwright.search.bayes import Bayes
from gridwright.search.points import Point
from gridwright.search.space import Config, Space, Value

Strategy = Literal["auto", "grid", "random", "bayes"]


class Search:
    """Proposes the configurations of a space, each at most once, to find the lowest result.

    >>> search = Search(Space({"block": [64, 128, 256]}))
    >>> while config := search.ask():
    ...     search.tell(config, abs(config["block"] - 100))
    >>> search.best
    ({'block': 128}, 28.0)

    `first` is asked first. `budget` is the number of tries that the caller means to make: "auto"
    walks the grid if they cover the space, and is otherwise Bayesian. It does not stop `ask`.
    The same seed and the same calls give the same configurations.
    """

    def __init__(
        self,
        space: Space,
        seed: int = 0,
        strategy: Strategy = "auto",
        budget: int | None = None,
        first: Mapping[str, Value] | None = None,
    ):
        _check_arguments(space, seed, strategy, budget)
        if strategy == "auto":
            covered = budget is not None and space.size is not None and space.size <= budget
            strategy = "grid" if covered else "bayes"
        self.strategy = strategy
        self._space = space
        self._first = None if first is None else space.point_of(first)
        self._measurements: dict[Point, list[float]] = {}  # empty while a try is outstanding
        self._means: dict[Point, float] = {}  # infinite after a failure
        rng = np.random.default_rng(int(seed) % 2**64)
        self._bayes = Bayes(space, self._measurements, rng) if strategy == "bayes" else None
        self._untried = (
            (point for point in space.points if point not in self._measurements)
            if strategy == "grid"
            else space.points.shuffled(rng, self._measurements)
        )

    def ask(self) -> Config | None:
        """A configuration that was neither asked nor told before; None when all are tried."""
        point = self._next_point()
        if point is None:
            if not self._measurements:
                raise GridwrightError(
                    "No configuration that meets the constraints was found. Loosen them, or give "
                    "one that does as `first`."
                )
            return None
        self._measurements[point] = []
        return self._space.config_at(point)

    def tell(self, config: Mapping[str, Value], result: float | None) -> None:
        """Records a measurement, asked for or not. Lower is better, and None is a failure.

        Several measurements of one configuration count by their mean; one failure fails it.
        """
        point, value = self._space.point_of(config), _checked_result(result)
        measurements = self._measurements.setdefault(point, [])
        measurements.append(value)
        self._means[point] = fmean(measurements)

    @property
    def best(self) -> tuple[Config, float] | None:
        """The configuration with the lowest mean among those that never failed, and that mean."""
        point = min(self._means, key=self._means.__getitem__, default=None)
        if point is None or self._means[point] == math.inf:
            return None
        return self._space.config_at(point), self._means[point]

    def _next_point(self) -> Point | None:
        if self._first is not None and self._first not in self._measurements:
            return self._first
        suggested = self._bayes.suggest(self._means) if self._bayes else None
        return suggested or next(self._untried, None)


def _check_arguments(space: object, seed: object, strategy: object, budget: object) -> None:
    if not isinstance(space, Space):
        raise GridwrightError(f"A search needs a Space, not a {type(space).__name__}.")
    if not isinstance(seed, Integral):
        raise GridwrightError(f"The seed is {seed!r}. Give a whole number.")
    if strategy not in get_args(Strategy):
        raise GridwrightError(
            f"There is no strategy {strategy!r}. Choose from {', '.join(get_args(Strategy))}."
        )
    if budget is not None and not (isinstance(budget, Integral) and int(budget) >= 0):
        raise GridwrightError(f"The budget is {budget!r}. Give a number of tries, or None.")


def _checked_result(result: object) -> float:
    if result is None:
        return math.inf
    if isinstance(result, Real) and not isinstance(result, bool) and math.isfinite(result):
        return float(result)
    raise GridwrightError(f"A result is {result!r}. Give a finite number, or None for a failure.")
