"""The search for one group of kernels, where each start measures a batch of settings."""

from collections.abc import Sequence
from statistics import fmean

import numpy as np
from numpy.typing import NDArray

Setting = tuple[int, ...]  # an option index for each member


class JointSearch:
    """Finds the setting with the lowest mean cost. The same seed and calls give the same answers.

    `options[m]` has a row for each option of member `m`: blocks in the grid, threads in a block.
    """

    def __init__(self, options: Sequence[NDArray[np.float64]], default: Setting, seed: int):
        self._allowed = [list(range(len(sizes))) for sizes in options]
        self._default = default
        self._costs: dict[Setting, list[float]] = {}
        self._rng = np.random.default_rng(abs(seed))

    def propose(self, frames: int, rounds_left: int) -> list[Setting]:
        """A setting for each of `frames` frames, shuffled. `rounds_left` is 1 on the last round."""
        leaders = self._ranked()[: 5 if rounds_left == 1 else 12]
        repeats = frames if rounds_left == 1 else frames // 2
        batch = [leaders[i % len(leaders)] for i in range(repeats)] if self._costs else []
        if frames and self._default not in self._costs:
            batch[:1] = [self._default]
        while len(batch) < frames:
            batch.append(self._vary(leaders[self._rng.integers(len(leaders))]))
        return [batch[i] for i in self._rng.permutation(frames)]

    def tell(self, setting: Setting, cost: float) -> None:
        """Records one observation, in any positive unit, whether or not it was proposed."""
        self._costs.setdefault(setting, []).append(cost)

    def ban(self, member: int, option: int) -> None:
        """Never proposes or chooses this option again. A member's default cannot be banned."""
        if option != self._default[member] and option in self._allowed[member]:
            self._allowed[member].remove(option)

    def best(self) -> Setting:
        """The setting with the lowest expected mean."""
        return self._ranked()[0]

    def mean(self, setting: Setting) -> float | None:
        """The mean of this setting's own observations."""
        return fmean(self._costs[setting]) if setting in self._costs else None

    def _ranked(self) -> list[Setting]:
        bounds = {
            setting: fmean(costs) * (1 + 0.03 / len(costs) ** 0.5)
            for setting, costs in self._costs.items()
            if all(map(list.__contains__, self._allowed, setting))
        }
        return sorted(bounds, key=bounds.__getitem__) or [self._default]

    def _vary(self, setting: Setting) -> Setting:
        share = 1.5 / len(setting) if self._costs else 1
        return tuple(
            int(self._rng.choice(allowed)) if self._rng.random() < share else option
            for option, allowed in zip(setting, self._allowed, strict=True)
        )
