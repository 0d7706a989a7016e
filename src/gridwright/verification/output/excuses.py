"""Decides on one value that has left its band: a changed result, or a time after all."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gridwright.formats.job import CheckSpec
from gridwright.running.units import seconds_in
from gridwright.verification.output.columns import (
    COARSE_DIGITS,
    LEAST_JITTER,
    FieldColumn,
    Mask,
    Reason,
)
from gridwright.verification.output.cues import TIMES, Cue
from gridwright.verification.output.findings import MANY_RUNS, SOME_RUNS, CheckFinding
from gridwright.verification.output.lines import (
    NOT_FINITE,
    Numbers,
    last_digit,
    number,
    quantity,
    significant_digits,
)
from gridwright.verification.output.pace import Move, Pace

_FAR = 10  # reaches of a band, beyond which more runs cannot widen it enough
# One tick of such a clock is no more than a busy machine adds to any step.
_FINEST_TICK, _COARSEST_TICK = 1e-3, 0.1


@dataclass(frozen=True)
class Judging:
    """What a comparison needs besides the text."""

    spec: CheckSpec
    pace: Pace
    source: int  # which of the run's outputs it is
    deviations: float = 0.0  # the reach of a band
    figure: float | None = None  # the run's objective. None: whatever may be a time passes
    knobs_changed: bool = False

    def allowed(self, usual: Numbers | float) -> Numbers:
        """How far each value may move by the tolerances alone."""
        return np.maximum(self.spec.tolerance * np.abs(usual), self.spec.absolute_tolerance)


def may_be_time(column: FieldColumn, row: int, pace: Pace) -> bool:
    """For a value that is compared. Many digits that never varied are no measured time."""
    cue = column.cues[row]
    if cue == Cue.WEAK:
        return bool(column.jitters[row] > LEAST_JITTER)
    coarse = significant_digits(column.texts[row]) <= COARSE_DIGITS
    timed = cue in (Cue.TIME, Cue.HINTED, Cue.SHARE) and (coarse or column.varied[row])
    timed = timed or (cue == Cue.TIME and not pace.range)  # then all may be from one coarse clock
    return bool((timed or cue == Cue.RATE) and column.centres[row] >= 0)


def judge_value(
    column: FieldColumn, row: int, text: str, reach: float, key: Hashable, judging: Judging
) -> CheckFinding:
    usual, centre, cue = column.texts[row], column.centres[row], column.cues[row]
    value, time_like = number(text, usual), may_be_time(column, row, judging.pace)
    # The probe takes memory itself, and a launch size cannot change what a program asks for.
    if (time_like and judging.figure is None) or (cue == Cue.MACHINE and not judging.knobs_changed):
        return CheckFinding()
    if column.is_short_timer and value >= 0 and abs(value - centre) < 2.5 * column.steps[row]:
        return CheckFinding()
    wanted = f"{centre:.10g} ± {reach:.2g}" if reach else usual
    difference = f"{text} instead of {wanted}"
    if time_like and judging.figure is not None:
        if value >= 0 and _gains_like_a_kernel(column, row, value, judging, judging.figure):
            return CheckFinding()
        passes = value >= 0 and _keeps_pace(column, row, text, key, judging, judging.figure)
        return CheckFinding(None if passes else difference, SOME_RUNS, slowed=True)
    if row in column.choices:
        return CheckFinding(difference, SOME_RUNS)
    if math.isnan(gap := abs(value - centre)):
        return CheckFinding(difference)
    unnamed, step = bool(cue != Cue.RESULT and value > 0 and centre > 0), column.steps[row]
    if column.noisy[row]:
        # It may yet be a time with no label, or a process id.
        unnamed = unnamed and bool(column.jitters[row] > LEAST_JITTER or step >= 1)
        runs = MANY_RUNS if gap < _FAR * reach else SOME_RUNS if unnamed else 0
        return CheckFinding(difference, runs, slowed=unnamed)
    if judging.figure is None:
        return CheckFinding(difference)
    if cue in TIMES:
        return CheckFinding(difference, SOME_RUNS, slowed=unnamed)
    if gap < 2.5 * step and (step < 1 or column.varied.any() or judging.deviations):
        # A sum in any order may round the other way only now and then.
        rare = significant_digits(usual) >= COARSE_DIGITS
        return CheckFinding(difference, MANY_RUNS if rare else SOME_RUNS, slowed=unnamed)
    coarse = significant_digits(usual) < COARSE_DIGITS and step < 1
    return CheckFinding(difference, slowed=unnamed and bool(coarse or cue == Cue.WEAK))


def impossible(column: FieldColumn, texts: Sequence[str], changed: Mask) -> Iterator[int]:
    """Lines whose ignored value is nothing that a clock gives. A rate may be infinite."""
    rows = changed & ~column.compared & ~np.isin(column.reasons, (Reason.OBJECTIVE, Reason.SHARE))
    for row in np.flatnonzero(rows).tolist():
        text, cue = texts[row], column.cues[row]
        if text[0] in "123456789" or NOT_FINITE.match(column.texts[row]):
            continue
        if NOT_FINITE.match(text):
            if not (cue == Cue.RATE and text[0] in "iI"):
                yield row
        elif cue == Cue.TIME and text[0] == "-" and column.jitters[row] < 0.5:
            yield row


def _gains_like_a_kernel(
    column: FieldColumn, row: int, value: float, judging: Judging, figure: float
) -> bool:
    """Each kernel gains by a factor of its own, and no slowed run moves the GPU's clocks.

    A knob gets no such benefit of the doubt, since it may leave work undone.
    """
    cue, centre = column.cues[row], float(column.centres[row])
    if judging.knobs_changed or cue == Cue.WEAK or (cue == Cue.HINTED and not column.varied[row]):
        return False
    vanished = not value and centre > _FAR * column.steps[row]
    move = Move(centre, value, 0.0, cue == Cue.RATE, None)
    return bool(cue == Cue.SHARE or (judging.pace.same_way(move, figure) and not vanished))


def _keeps_pace(
    column: FieldColumn, row: int, text: str, key: Hashable, judging: Judging, figure: float
) -> bool:
    usual, centre, pace = column.texts[row], float(column.centres[row]), judging.pace
    cue, step, value = column.cues[row], float(column.steps[row]), number(text, usual)
    seconds = seconds_in((quantity(usual) or (0, ""))[1])
    ticks = seconds and (_FINEST_TICK <= step * seconds <= _COARSEST_TICK or ":" in usual)
    if ticks and cue == Cue.TIME and 0 < value - centre < 1.5 * step:
        return True
    own_step = last_digit(text) * (value / (number(text, text) or 1) or 1)
    noise = 2 * centre * float(column.jitters[row] if column.varied[row] else 0)
    move = Move(centre, value, max(step, own_step) / 2 + noise, cue == Cue.RATE, seconds)
    # A multiple of the objective would have varied with it, unless rounding hid that.
    as_multiple = bool(column.varied[row]) or step >= 0.8 * pace.range * centre
    either = cue in (Cue.WEAK, Cue.HINTED) and not seconds
    moves = (move, move._replace(is_rate=True)) if either else (move,)
    return cue != Cue.SHARE and any(
        pace.explains(key, each, figure, as_multiple=as_multiple) for each in moves
    )
