"""Intervals for speed-ups, and how many runs they need."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

CONFIDENCE = 0.95
# Standard errors beyond the interval's edge that a real gain should stand, to be missed 1% of
# the time.
_POWER_MARGIN = 2.33


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def t_quantile(degrees: float) -> float:
    """How many standard errors a 95% interval reaches to each side."""
    from scipy.special import stdtrit  # slow to import, and most commands never get here

    return float(stdtrit(degrees, (1 + CONFIDENCE) / 2))


def mean_estimate(values: Sequence[float]) -> Estimate:
    """Student's interval. It holds only if the number of values was fixed before seeing them."""
    mean = statistics.fmean(values)
    reach = t_quantile(len(values) - 1) * statistics.stdev(values) / math.sqrt(len(values))
    return Estimate(mean, mean - reach, mean + reach)


def ratio_estimate(ratios: Sequence[float]) -> Estimate:
    """The geometric mean of ratios from paired runs. Pairing cancels slow drift."""
    return Estimate(*map(math.exp, mean_estimate([math.log(ratio) for ratio in ratios])))


def relative_noise(values: Sequence[float]) -> float:
    """The standard deviation of one run, as a share of the value; 0 when there is only one."""
    return statistics.stdev(map(math.log, values)) if len(values) > 1 else 0.0


def pairs_needed(speedup: float, noise: float, least: int, most: int) -> int:
    """The fewest pairs of runs, within bounds, that would almost surely show such a speed-up."""
    gain = abs(math.log(speedup))
    for pairs in range(least, most):
        if gain >= (t_quantile(pairs - 1) + _POWER_MARGIN) * noise * math.sqrt(2 / pairs):
            return pairs
    return most
