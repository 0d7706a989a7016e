"""The search for when each try is costly: ask for a configuration, then tell its result."""

from collections.abc import Mapping
from statistics import fmean
from typing import Literal

import numpy as np

from gridwright.search.space import Config, Point, Space, Value

Strategy = Literal["auto", "grid", "random", "bayes"]


class Search:
    """Proposes the configurations of a space, each at most once, to find the lowest result."""

    def __init__(
        self,
        space: Space,
        seed: int = 0,
        strategy: Strategy = "auto",
        budget: int | None = None,
        first: Mapping[str, Value] | None = None,
    ):
        self._space = space
        self._results: dict[Point, list[float | None]] = {}
        self._queue = list(space._walk())
        if strategy != "grid":
            order = np.random.default_rng(abs(seed)).permutation(len(self._queue))
            self._queue = [self._queue[at] for at in order]
        if first is not None:
            self._queue.insert(0, space._point(first))

    def ask(self) -> Config | None:
        """A configuration that was neither asked nor told before; None when all are tried."""
        point = next((point for point in self._queue if point not in self._results), None)
        if point is None:
            return None
        self._results[point] = []
        return self._space._config(point)

    def tell(self, config: Mapping[str, Value], result: float | None) -> None:
        """Records one measurement: lower is better, and None is a failure."""
        self._results.setdefault(self._space._point(config), []).append(result)

    @property
    def best(self) -> tuple[Config, float] | None:
        """The configuration with the lowest mean among those that never failed, and that mean."""
        means = {
            point: fmean(result for result in results if result is not None)
            for point, results in self._results.items()
            if results and None not in results
        }
        if not means:
            return None
        point = min(means, key=means.__getitem__)
        return self._space._config(point), means[point]
