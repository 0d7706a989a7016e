"""Compares changes with the untuned kernels inside one run, in pairs of blocks of steps.

The order within each pair is random, so neither drift nor the likeness of neighbouring steps can
favour one side.
"""

import random
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gridwright.analysis.labels import rows_by
from gridwright.analysis.steps import SteadyState
from gridwright.formats.result import Pair
from gridwright.stats import LogMean
from gridwright.trace.model import UNKNOWN, Ints, Kernels, Trace
from gridwright.tuning.change import KernelChange, Step
from gridwright.tuning.confirm import USUAL_PAIRS
from gridwright.tuning.confirmation import PairedRuns
from gridwright.tuning.in_run.rotation import Rotation

_MOST_PAIRS = 30
# A block's first step follows the other side's work, and its last one ends in it.
_STEPS_LEFT_OUT = 2
_SHORTEST_BLOCK = _STEPS_LEFT_OUT + 1
# A launch can save its own time and the gap before it, and as much again for its neighbours.
_GAP_NS, _WITH_NEIGHBOURS = 5_000, 2


@dataclass(frozen=True)
class BlockPairs:
    """The changed launches share a clock, and each block is a stretch of its ticks."""

    per_step: int  # ticks
    length: int  # of a block, in steps
    first: int  # the block that the first pair starts with
    tuned_first: tuple[bool, ...]  # for each pair
    ticks: int  # in the whole run

    @classmethod
    def laid_out(cls, starts: Ints, steady: SteadyState, seed: int) -> "BlockPairs":
        """`starts` are those of the untuned launches that will change, in the steps' process."""
        ticks = np.searchsorted(np.sort(starts), steady.boundaries[:-1])  # of each step's first
        per_step = max(int(np.median(np.diff(ticks))), 1)
        length = max(int(ticks[-1] - ticks[0]) // per_step // (2 * _MOST_PAIRS), _SHORTEST_BLOCK)
        hold = length * per_step
        first = -(-int(ticks[0]) // hold)
        pairs, order = max(int(ticks[-1]) // hold - first, 0) // 2, random.Random(seed)
        tuned_first = tuple(order.random() < 0.5 for _ in range(pairs))
        return cls(per_step, length, first, tuned_first, len(starts))

    def tuned(self) -> list[bool]:
        """For each block. Outside the pairs the changes are on, so they are checked there too."""
        untuned = set(self._untuned())
        blocks = self.ticks // (self.length * self.per_step) + 1
        return [block not in untuned for block in range(blocks)]

    def rotations(self, changes: Sequence[KernelChange]) -> list[Rotation]:
        tuned = self.tuned()
        return [
            Rotation(
                change.key,
                tuple(change.step if is_tuned else Step() for is_tuned in tuned),
                self.length * self.per_step,
                clock=0,
            )
            for change in changes
        ]

    def compare(self, trace: Trace) -> PairedRuns:
        kernels = self._changed_launches(trace)
        pairs = tuple(self._pairs(kernels))
        if len(pairs) < USUAL_PAIRS:
            return PairedRuns(pairs)
        speedup = LogMean.of_series([pair.before / pair.after for pair in pairs])
        step = statistics.geometric_mean(pair.before for pair in pairs)
        least_saved = step * (1 - 1 / speedup.estimate().low)
        return PairedRuns(pairs, speedup, implausible=least_saved > self._most_saved(kernels))

    def _pairs(self, kernels: Kernels) -> list[Pair]:
        """Seconds a step. A pair whose records are missing is left out."""
        starts = dict(zip(kernels.tick.tolist(), kernels.start.tolist(), strict=True))

        def step_time(block: int) -> float:
            steps = block * self.length + 1, (block + 1) * self.length - 1
            began, ended = (starts.get(step * self.per_step) for step in steps)
            if began is None or ended is None:
                return 0.0
            return float(ended - began) / (self.length - _STEPS_LEFT_OUT) / 1e9

        found = (
            Pair(
                step_time(self._block(at, tuned=False)),
                step_time(self._block(at, tuned=True)),
                tuned_first,
            )
            for at, tuned_first in enumerate(self.tuned_first)
        )
        return [pair for pair in found if pair.before > 0 and pair.after > 0]

    def _most_saved(self, kernels: Kernels) -> float:
        """Seconds a step that any change to these launches could save."""
        untuned = np.isin(kernels.tick // (self.length * self.per_step), self._untuned())
        each = float(kernels.duration[untuned].mean()) + _GAP_NS
        return _WITH_NEIGHBOURS * self.per_step * each / 1e9

    def _changed_launches(self, trace: Trace) -> Kernels:
        kernels = trace.kernels.take(trace.kernels.tick != UNKNOWN)
        # Process ids change from run to run, so the one that launches as much is taken.
        processes = [rows for _, rows in rows_by(kernels.process)] or [np.zeros(0, np.int64)]
        return kernels.take(min(processes, key=lambda rows: abs(len(rows) - self.ticks)))

    def _untuned(self) -> list[int]:
        return [self._block(pair, tuned=False) for pair in range(len(self.tuned_first))]

    def _block(self, pair: int, *, tuned: bool) -> int:
        return self.first + 2 * pair + (tuned != self.tuned_first[pair])
