"""The search for launch sizes: each round tries a batch of settings of every group at once."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

from gridwright.formats.result import Launch, Tried
from gridwright.search.joint import JointSearch, Setting
from gridwright.tuning.trials import OutOfTimeError

USUAL_ROUNDS = 12

# From each group's settings, a frame each, to their costs. NaN marks a frame that was lost.
Measure = Callable[[Sequence[Sequence[Setting]]], Sequence[Sequence[float]]]


class GroupSearch:
    """One group's search, and what it has seen."""

    def __init__(
        self, options: Sequence[Sequence[tuple[int, int]]], default: Setting, frames: int, seed: int
    ) -> None:
        """`options` has each member's sizes, as blocks in the grid and threads in a block."""
        self.default, self.frames = default, frames
        self.search = JointSearch([np.array(sizes, np.float64) for sizes in options], default, seed)
        self._costs: dict[tuple[int, int], list[float]] = defaultdict(list)
        self._failures: dict[tuple[int, int], str] = {}

    def tell(self, settings: Sequence[Setting], costs: Sequence[float]) -> None:
        for setting, cost in zip(settings, costs, strict=True):
            if math.isfinite(cost) and self._failures.keys().isdisjoint(enumerate(setting)):
                self.search.tell(setting, cost)
                for choice in enumerate(setting):
                    self._costs[choice].append(cost)

    def ban(self, member: int, option: int, reason: str) -> None:
        self._failures[member, option] = reason
        self.search.ban(member, option)

    def relative_cost(self) -> float:
        """Of the leader, with 1 for the default."""
        best, default = self.search.mean(self.search.best()), self.search.mean(self.default)
        return best / default if best and default else 1.0

    def tried(self, member: int, launches: Sequence[Launch]) -> tuple[Tried, ...]:
        default = self.search.mean(self.default) or 1.0
        tried = []
        for option, launch in enumerate(launches):
            costs = self._costs.get((member, option), [])
            if reason := self._failures.get((member, option)):
                tried.append(Tried(launch, len(costs), None, reason))
            elif costs:
                tried.append(Tried(launch, len(costs), round(statistics.fmean(costs) / default, 4)))
        return tuple(tried)


def search_in_rounds(
    groups: Sequence[GroupSearch], shares: Sequence[float], rounds: int, measure: Measure
) -> list[float]:
    """Returns the gain in GPU time expected after each round; `shares` are the groups' of it."""
    progress = []
    for rounds_left in range(rounds, 0, -1):
        proposals = [group.search.propose(group.frames, rounds_left) for group in groups]
        try:
            costs = measure(proposals)
        except OutOfTimeError:
            break
        saved = 0.0
        for group, share, settings, measured in zip(groups, shares, proposals, costs, strict=True):
            group.tell(settings, measured)
            saved += share * (1 - group.relative_cost())
        progress.append(round(1 / (1 - saved), 4))
    return progress
