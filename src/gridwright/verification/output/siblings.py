"""Shares evidence among values that one print statement wrote, such as each test's time.

A short time may round alike in every run, and fall between the pauses of a slowed one.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import groupby

import numpy as np

from gridwright.verification.output.alike import AlikeLines
from gridwright.verification.output.bands import follows
from gridwright.verification.output.columns import LEAST_JITTER, FieldColumn, Reason
from gridwright.verification.output.cues import TIMES, Cue, names_a_result
from gridwright.verification.output.lines import MARK

_MOST_TICKS = 100  # a measured time of more would have varied
_MOST_TIMES = 20  # the last ones, where a summary stands
_FEWEST_REPETITIONS, _SAME_TIME = 4, 0.01
_FEWEST_TIMERS, _COARSEST_STEP = 4, 5e-6  # six decimals or more
_DIGITS = re.compile(r"\d+(?:\.(\d+))?")


def share_evidence(everything: Sequence[AlikeLines]) -> None:
    groups: dict[Hashable, list[FieldColumn]] = defaultdict(list)
    for lines in everything:
        for at, column in enumerate(lines.special_columns):
            _spread_over([column])
            if (column.cues[0] in TIMES) and (key := _statement(lines.shape, at, column.texts[0])):
                groups[key].append(column)
    for columns in groups.values():
        _spread_over(columns)
    once = [[own for own in lines.special_columns if len(own.texts) == 1] for lines in everything]
    _find_short_timers(everything)
    varying = [own for line in once for own in line if own.jitters[0] > LEAST_JITTER]
    times = [column for column in varying if column.measured[0]][-_MOST_TIMES:]
    for line in once:
        _find_repetitions([column for column in line if column.cues[0] != Cue.RESULT], times)
    _find_multiples([own for own in varying if own.noisy[0] and own.cues[0] != Cue.RESULT], times)


def _find_short_timers(everything: Sequence[AlikeLines]) -> None:
    """In a table of timers, each with its own label, the shortest have only their last digit."""
    for form, rows in groupby(map(_timer, everything), lambda own: own and _form(own.texts[0])):
        table = [column for column in rows if column] if form else []
        if sum(bool(column.measured[0]) for column in table) >= _FEWEST_TIMERS:
            for column in table:
                step = column.steps[0]
                column.is_short_timer = step < _COARSEST_STEP and column.centres[0] < 10 * step


def _timer(lines: AlikeLines) -> FieldColumn | None:
    """The time that ends a line which is printed once."""
    if lines.count != 1 or not lines.special_columns or names_a_result(lines.shape):
        return None
    last = lines.special_columns[-1]
    return last if last.cues[0] == Cue.TIME else None


def _find_repetitions(line: Sequence[FieldColumn], times: Sequence[FieldColumn]) -> None:
    """A benchmark may list the time of each repetition, and label only their average."""
    noisy = [column.samples for column in line if column.noisy[0]]
    if len(noisy) < _FEWEST_REPETITIONS:
        return
    medians = np.median(np.hstack(noisy), axis=1)
    if any(np.allclose(medians, time.samples[:, 0], rtol=_SAME_TIME, atol=0) for time in times):
        for column in line:  # some round alike in every run
            alike = np.isclose(column.centres, medians.mean(), rtol=_SAME_TIME, atol=0)
            column.ignore(column.noisy | alike, Reason.REPETITION)


def _find_multiples(unnamed: Sequence[FieldColumn], times: Sequence[FieldColumn]) -> None:
    """A summary often gives one time in several forms, of which only some are labelled."""
    if not unnamed:
        return
    values = np.hstack([column.samples for column in unnamed])
    for time in times:
        for at in np.flatnonzero(follows(values, time.samples[:, 0], len(times))).tolist():
            unnamed[at].ignore(unnamed[at].varied, Reason.MULTIPLE)


def _form(field: str) -> str:
    """Its decimals and its unit."""
    return _DIGITS.sub(lambda number: "0" * len(number[1] or ""), field)


def _statement(shape: str, at: int, field: str) -> Hashable:
    """What lines that differ in a name have in common. None if the name is the value's label."""
    words = shape.split(MARK)
    form = _form(field)
    before, after = words[at], words[at + 1]
    start = words[0].partition(" ")[0] if words[0][:1].isalpha() else words[0][:1]
    if before[-1:] + after[:1] in ("()", "[]"):
        return form, start, before[-1]
    if before in ("", "]") and after[:1].isalpha():
        return form, after.partition(" ")[0]
    is_numbered = at > 0 and not start.isalpha() and before[-1:] not in (":", "=")
    return (form, start, after) if is_numbered and at == len(words) - 2 else None


def _spread_over(columns: Sequence[FieldColumn]) -> None:
    shown = sum(int(column.measured.sum()) for column in columns)
    slowed = sum(int((column.reasons == Reason.SLOWED).sum()) for column in columns)
    count = sum(len(column.texts) for column in columns)
    if shown < 2 or shown == count:
        return
    for column in columns:
        varies = column.varied & (column.jitters > LEAST_JITTER) & ~column.has(Cue.RESULT)
        coarse = (column.centres >= 0) & (column.centres < _MOST_TICKS * column.steps)
        if 4 * shown >= count:
            column.ignore(column.has(*TIMES) & (varies | coarse), Reason.SIBLING)
        if slowed > 2 and 2 * slowed >= count:
            column.ignore(varies, Reason.SIBLING)
