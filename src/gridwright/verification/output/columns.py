"""Learns one field of the lines of one shape: which values are results, and how they vary."""

from collections.abc import Sequence
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridwright.running.evidence import SKIPPED
from gridwright.running.stamps import STAMP
from gridwright.verification.output.bands import ROUNDING, follows, in_proportion
from gridwright.verification.output.cues import TIMES, Cue
from gridwright.verification.output.findings import SOME_RUNS
from gridwright.verification.output.lines import Numbers, last_digit, numbers, significant_digits
from gridwright.verification.output.random_names import NAME

Mask = NDArray[np.bool_]
# Measured times waver by more than this share, and sums in another order by less.
LEAST_JITTER = 1e-4
COARSE_DIGITS = 4
_CLEARLY_SLOWER = 1.25
_SCATTERED = 0.2


class Reason(IntEnum):
    """Why a value is not compared."""

    COMPARED = 0
    OBJECTIVE = 1
    STAMP = 2
    NAME = 3
    TIME = 4
    FOLLOWS = 5
    SLOWED = 6
    SHARE = 7
    MACHINE = 8
    ID = 9
    RISES = 10
    SIBLING = 11
    MULTIPLE = 12
    REPETITION = 13

    def __str__(self) -> str:
        return _REASONS[self]


_REASONS = {
    Reason.COMPARED: "",
    Reason.OBJECTIVE: "the objective",
    Reason.STAMP: "the date or time of the run",
    Reason.NAME: "a word that differed in every untuned run",
    Reason.TIME: "a time or rate that varied untuned",
    Reason.FOLLOWS: "in proportion to the objective in the untuned runs",
    Reason.SLOWED: "moved when the untuned program was slowed",
    Reason.SHARE: "the spread or share of a measured time",
    Reason.MACHINE: "the machine's state, which varied untuned",
    Reason.ID: "an id that differed in every untuned run",
    Reason.RISES: "rose from each untuned run to the next, as a clock or a process id does",
    Reason.SIBLING: "printed like others that were shown to be times",
    Reason.MULTIPLE: "in proportion to a measured time in the untuned runs",
    Reason.REPETITION: "one of a list whose median was a measured time in the untuned runs",
}
_MEASURED = (
    Reason.OBJECTIVE,
    Reason.TIME,
    Reason.FOLLOWS,
    Reason.SLOWED,
    Reason.SIBLING,
    Reason.MULTIPLE,
    Reason.REPETITION,
)


class Samples(NamedTuple):
    runs: Sequence[Sequence[str]]  # for each untuned run, the field of each line
    slowed: Sequence[str] | None
    cues: Sequence[Cue]
    figures: Sequence[float] | None  # of the objective; None where no number may be ignored


class FieldColumn:
    """Each array has an entry for each line."""

    def __init__(self, samples: Samples) -> None:
        self.texts, self.cues = samples.runs[0], np.array(samples.cues, np.int8)
        self.reasons = np.zeros(len(self.texts), np.int8)
        self.varied = np.zeros(len(self.texts), bool)
        for run in samples.runs[1:]:
            if run != self.texts:
                self.varied |= self.changed(run)
        self.choices: dict[int, set[str]] = {}  # for words that took a few values
        self.noisy = np.zeros(len(self.texts), bool)  # results with a band
        self.is_short_timer = False  # of one digit, in a table of timers
        self.samples = np.empty((0, 0))  # a row for each run
        self._mark_placeholders(samples.runs)
        if (self.varied & self.compared).any():
            self._learn_variation(samples)
        if samples.slowed and samples.slowed != self.texts and samples.figures is not None:
            self._learn_from_slowed(samples.slowed)
        self.noisy &= self.compared

    @property
    def compared(self) -> Mask:
        return np.asarray(self.reasons == Reason.COMPARED)

    @property
    def measured(self) -> Mask:
        """Shown to be times or rates."""
        return np.isin(self.reasons, _MEASURED)

    def changed(self, texts: Sequence[str]) -> Mask:
        return np.array([own != usual for own, usual in zip(texts, self.texts, strict=True)])

    @cached_property
    def centres(self) -> Numbers:
        return self.samples.mean(axis=0) if len(self.samples) else numbers(self.texts, self.texts)

    @cached_property
    def steps(self) -> Numbers:
        return np.array(list(map(last_digit, self.texts)))

    @cached_property
    def jitters(self) -> Numbers:
        """The range of the untuned values, as a share of the largest. NaN if any is negative."""
        if not len(self.samples):
            return np.zeros(len(self.texts))
        least, most = self.samples.min(axis=0), self.samples.max(axis=0)
        return np.where(least >= 0, (most - least) / most, np.nan)

    def reaches(self, deviations: float) -> Numbers:
        """Of the bands; 0 for a value that has to stay as it is."""
        if not self.noisy.any():
            return np.zeros(len(self.texts))
        spreads = self.samples.std(axis=0, ddof=1)
        seen = np.abs(self.samples - self.centres).max(axis=0) * (1 + ROUNDING)
        least = np.maximum(1.5 * self.steps, ROUNDING * np.abs(self.centres))
        bands = np.maximum(np.maximum(deviations * spreads, seen), least)
        return np.where(self.noisy, bands, self._by_chance(spreads))

    def _by_chance(self, spreads: Numbers) -> Numbers:
        """Among many noisy decimals, some round alike in every run. They get the others' noise."""
        count, digits = self.noisy.sum(), float(np.median((spreads / self.steps)[self.noisy]))
        likely = max(digits, 1.0) ** (1 - len(self.samples)) * count > 0.1
        if count < max(3, len(self.texts) / 10) or not likely:
            return np.zeros(len(self.texts))
        return np.where(self.steps < 1, max(1.5, 10 * digits) * self.steps, 0.0)

    def ignore(self, where: Mask, reason: Reason) -> None:
        self.reasons[where & self.compared] = reason
        self.noisy &= self.compared

    def ignore_if_following(self, times: "FieldColumn") -> None:
        """A rate under any name is worked out from a time, which is often printed beside it."""
        if self.samples.shape != times.samples.shape:
            return
        rows = self.noisy & ~self.has(Cue.RESULT) & times.measured
        rows &= (self.jitters > LEAST_JITTER) & (times.samples > 0).all(axis=0)
        if rows.any() and in_proportion(self.samples[:, rows], times.samples[:, rows]):
            self.ignore(~self.has(Cue.RESULT) & times.measured, Reason.MULTIPLE)

    def has(self, *cues: Cue) -> Mask:
        return np.isin(self.cues, cues)

    def _mark_placeholders(self, runs: Sequence[Sequence[str]]) -> None:
        for run in runs if self.varied.any() else runs[:1]:
            joined = "".join(run)
            for mark, reason in (
                (SKIPPED, Reason.OBJECTIVE),
                (STAMP, Reason.STAMP),
                (NAME, Reason.NAME),
            ):
                if mark in joined:
                    self.ignore(np.array([text.startswith(mark) for text in run]), reason)

    def _learn_variation(self, samples: Samples) -> None:
        self.samples = values = np.array([numbers(run, self.texts) for run in samples.runs])
        self.noisy = self.varied & np.isfinite(values).all(axis=0)
        for row in np.flatnonzero(self.varied & ~self.noisy & self.compared).tolist():
            seen = {run[row] for run in samples.runs}
            if len(seen) == len(samples.runs):
                self.reasons[row] = Reason.NAME
            else:
                self.choices[row] = seen
        if samples.figures is None:
            return
        timed = self.has(*TIMES, Cue.SHARE)
        wavered = timed & self.varied & ((self.jitters > LEAST_JITTER) | ~self.noisy)
        if wavered.sum() > 3 and 3 * wavered.sum() >= timed.sum():
            wavered = timed  # the rest were the same by chance
        elif wavered.any():
            wavered |= timed & [significant_digits(text) < COARSE_DIGITS for text in self.texts]
        self.ignore(wavered, Reason.TIME)
        self.ignore(self.varied & self.has(Cue.MACHINE), Reason.MACHINE)
        if not (unnamed := self.noisy & ~self.has(Cue.RESULT)).any():
            return
        moves = np.diff(values, axis=0)
        distinct = (np.diff(np.sort(values, axis=0), axis=0) > 0).all(axis=0)
        # Ids are handed out in turn or at random. A noisy count stays near its mean.
        scattered = ((moves > 0).mean(axis=0) > 0.7) | (self.jitters > _SCATTERED)
        self.ignore(unnamed & distinct & scattered & self.has(Cue.ID), Reason.ID)
        self.ignore(unnamed & follows(values, np.array(samples.figures)), Reason.FOLLOWS)
        if len(values) >= SOME_RUNS:
            self.ignore(unnamed & (moves > 0).all(axis=0), Reason.RISES)

    def _learn_from_slowed(self, slowed: Sequence[str]) -> None:
        """A slowed run may harm a result too, so a value has to move as a time would."""
        values, centres = numbers(slowed, self.texts), self.centres
        least, most = (
            (self.samples.min(axis=0), self.samples.max(axis=0))
            if len(self.samples)
            else (centres, centres)
        )
        beyond = 2 * (most - least)
        longer = values > np.maximum(most + beyond, _CLEARLY_SLOWER * most)
        lower = (values >= 0) & (values < least / _CLEARLY_SLOWER) & (values < least**2 / most)
        self.ignore(self.has(Cue.TIME) & (values > most * (1 + LEAST_JITTER)), Reason.SLOWED)
        self.ignore(self.has(Cue.RATE) & (values < least * (1 - LEAST_JITTER)), Reason.SLOWED)
        self.ignore(self.has(Cue.WEAK, Cue.HINTED) & (least >= 0) & (longer | lower), Reason.SLOWED)
        self.ignore(
            self.has(Cue.NONE) & (least > 0) & (longer | (lower & self.varied)), Reason.SLOWED
        )
