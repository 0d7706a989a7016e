"""Finds the figure to improve in a program's output."""

import math
import re
import statistics
from collections.abc import Callable

from gridwright.formats.job import Objective
from gridwright.running.process import Finished

_NUMBER = re.compile(
    r"[-+]?(?:\d{1,3}(?:[,_']\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?"
)
_LONGEST_NUMBER = 40
_REDUCERS: dict[str, Callable[[list[float]], float]] = {
    "last": lambda values: values[-1],
    "mean": statistics.fmean,
    "sum": math.fsum,
    "max": max,
}


def find_matches(pattern: str, finished: Finished) -> list[re.Match[str]]:
    """The matches in standard output or, where it has none, in standard error."""
    compiled = re.compile(pattern, re.MULTILINE)
    return list(compiled.finditer(finished.stdout)) or list(compiled.finditer(finished.stderr))


def read_objective(objective: Objective, finished: Finished) -> float | None:
    """None when the output has no positive, finite figure to take a ratio of."""
    if objective.pattern is None:
        return finished.seconds
    numbers = [_number_at(found) for found in find_matches(objective.pattern, finished)]
    values = [number for number in numbers if number is not None]
    if not values or (objective.reduce == "last" and numbers[-1] is None):
        return None
    value = _REDUCERS[objective.reduce](values)
    return value if 0 < value < math.inf else None


def number_span(found: re.Match[str]) -> tuple[int, int] | None:
    """The whole number that a match touches: `[\\d.]+` catches only part of 81,234 or 1.2e+06."""
    groups = range(1, found.re.groups + 1) if found.re.groups else [0]
    start, end = next((found.span(group) for group in groups if found[group]), (0, 0))
    # What the pattern spells out around its group is no part of the number.
    first = start if found.start() < start else max(start - _LONGEST_NUMBER, 0)
    last = end if found.string[end : found.end()][:1] == "," else end + _LONGEST_NUMBER
    for number in _NUMBER.finditer(found.string, first, last):
        if number.end() > start and number.start() < end:
            return number.span()
    return None


def _number_at(found: re.Match[str]) -> float | None:
    span = number_span(found)
    return float(re.sub("[,_']", "", found.string[slice(*span)])) if span else None
