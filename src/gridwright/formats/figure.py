"""A measurement as the stored formats hold it."""

from collections.abc import Callable
from typing import Self

from msgspec import Struct

from gridwright.stats import Estimate


class Figure(Struct, frozen=True):
    """A value with its 95% interval."""

    value: float
    interval: tuple[float, float]

    @classmethod
    def of(cls, estimate: Estimate, convert: Callable[[float], float] = float) -> Self:
        """`convert` changes the unit, and may turn the interval round."""
        low, high = sorted([convert(estimate.low), convert(estimate.high)])
        return cls(convert(estimate.value), (low, high))
