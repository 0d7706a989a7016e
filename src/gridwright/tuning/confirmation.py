"""The one rule by which a candidate is called faster."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal

from gridwright.formats.result import Pair, Verdict
from gridwright.stats import CONFIDENCE, NO_CHANGE, Estimate, LogMean
from gridwright.tuning.baseline import Baseline
from gridwright.tuning.candidate import Candidate
from gridwright.tuning.problem import weights
from gridwright.tuning.trials.journal import Trial

# A candidate that gains nothing passes one set of pairs this often. A second set, which only a
# marginal gain gets, adds 2.5% of 2.5%. That keeps false gains well under 1 in 100.
_FALSE_GAINS = 0.004
_MARGINAL = (1 - CONFIDENCE) / 2


@dataclass(frozen=True)
class PairedRuns:
    """Fresh runs of a candidate and of the untuned program, on one workload."""

    pairs: tuple[Pair, ...] = ()
    speedup: LogMean | None = None  # None with too few pairs
    steady: LogMean | None = None  # the speed-up after warm-up, where there is one
    failure: Trial | None = None  # the candidate's run that went wrong
    default_reused: bool = False
    implausible: bool = False  # the pairs show more gain than the changes can give


@dataclass(frozen=True)
class Confirmation:
    candidate: Candidate = field(default_factory=Candidate)
    runs: Mapping[Baseline, PairedRuns] = field(default_factory=dict)
    tests: int = 1  # made side by side, each of which is a chance to mistake noise
    attempt: int = 0  # each candidate after the first has to pass a test twice as strict
    repeated: bool = False  # these pairs follow others that showed a marginal gain
    cut_short: bool = False  # the budget allowed fewer pairs than the verdict needed
    in_one_run: bool = False  # the pairs are blocks of steps

    @property
    def verdict(self) -> Verdict:
        if any(runs.implausible for runs in self.runs.values()):
            return "no-gain"
        level = _MARGINAL if self.repeated else _FALSE_GAINS
        return (
            "faster" if self._chance_of_luck() < level / self.tests / 2**self.attempt else "no-gain"
        )

    @property
    def is_faster(self) -> bool:
        return self.verdict == "faster"

    @property
    def is_marginal(self) -> bool:
        """True if the interval excludes 1 but does not convince, as with most false positives."""
        total = self._total([runs.speedup for runs in self.runs.values()])
        hopeful = total is not None and total.chance_of_luck() < _MARGINAL
        return hopeful and not self.is_faster and not self.repeated

    @property
    def speedup(self) -> Estimate:
        """The weighted geometric mean over the workloads."""
        total = self._total([_as_printed(runs) for runs in self.runs.values()])
        estimate = total.estimate(self.tests) if total else NO_CHANGE
        # Rounding blurs how much a figure has fallen, but cannot turn a rise into a fall.
        low = max(estimate.low, 1.0) if self.is_faster else estimate.low
        return Estimate(estimate.value, (low, estimate.high))

    @property
    def steady(self) -> Estimate | None:
        total = self._total([runs.steady for runs in self.runs.values()])
        return total.estimate() if total else None

    @property
    def failure(self) -> tuple[Baseline, Trial] | None:
        return next(((on, runs.failure) for on, runs in self.runs.items() if runs.failure), None)

    def on(self, baseline: Baseline, tests: int = 1) -> "Confirmation":
        """What it shows of one workload."""
        runs = {baseline: self.runs[baseline]}
        return replace(self, runs=runs, tests=tests, repeated=False)

    def _total(self, parts: Sequence[LogMean | None]) -> LogMean | None:
        known = [part for part in parts if part]
        if not parts or len(known) < len(parts):
            return None
        return LogMean.weighted(known, weights(list(self.runs)))

    def _chance_of_luck(self) -> float:
        total = self._total([_allowing_for_rounding(runs) for runs in self.runs.values()])
        return total.chance_of_luck() if total else 1.0


def _allowing_for_rounding(runs: PairedRuns) -> LogMean | None:
    """A figure printed with few digits can differ by its last digit in every pair, by chance."""
    if runs.speedup is None:
        return None
    rounding = _rounding_error(_sides(runs), runs) / math.sqrt(len(runs.pairs))
    return runs.speedup._replace(error=max(runs.speedup.error, rounding))


def _as_printed(runs: PairedRuns) -> LogMean | None:
    """Where a figure is the same in every run, so is its rounding, and no more pairs lessen it."""
    if runs.speedup is None:
        return None
    rounding = _rounding_error([side for side in _sides(runs) if len(set(side)) == 1], runs)
    return runs.speedup._replace(error=math.hypot(runs.speedup.error, rounding))


def _sides(runs: PairedRuns) -> list[list[float]]:
    return [[pair.before for pair in runs.pairs], [pair.after for pair in runs.pairs]]


def _rounding_error(sides: Sequence[Sequence[float]], runs: PairedRuns) -> float:
    """The deviation that rounding these sides gives to the logarithm of one pair's ratio."""
    last_digit = min(_last_digit(value) for side in _sides(runs) for value in side)
    return math.hypot(*(last_digit / min(side) for side in sides)) / math.sqrt(12)


def _last_digit(value: float) -> float:
    """Its place value. Trailing zeros after the point are not known, so 36.0 gives 1."""
    return 10.0 ** min(int(Decimal(repr(value)).normalize().as_tuple().exponent), 0)
