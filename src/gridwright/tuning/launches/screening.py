"""Answers the units' questions with as few starts as it can, costliest unit first."""

import math
from collections import Counter
from collections.abc import Sequence

from gridwright.running.outcome import Outcome, Status
from gridwright.tuning.culprits import bisect
from gridwright.tuning.journal import Trial
from gridwright.tuning.launches.examination import Examination
from gridwright.tuning.launches.freedom import Freedom
from gridwright.tuning.launches.questions import NO_SLOWER, Answer, Asking, Question, Test
from gridwright.tuning.launches.shapes import grows
from gridwright.tuning.launches.subject import Subject, held
from gridwright.tuning.launches.units import Unit, mean_durations
from gridwright.tuning.requests import OutOfTimeError

# A start tells the most when it is about as likely to pass as to fail.
_EVEN_ODDS = 0.45
_WEIGHT_OF_FIRST_GUESS = 4
_STARTS_A_UNIT = 3


def screen(subject: Subject, units: Sequence[Unit], *, may_grow: bool) -> dict[Unit, Freedom]:
    """Units that the budget did not reach are missing from the result."""
    screening = _Screening(subject)
    for unit in units:
        screening.admit(unit, Examination(unit, subject.device, may_grow=may_grow).run())
    try:
        while screening.questions:
            screening.settle(screening.next_batch())
    except OutOfTimeError:
        pass
    return screening.found


class _Screening:
    def __init__(self, subject: Subject) -> None:
        self.questions: dict[Unit, Question] = {}
        self.found: dict[Unit, Freedom] = {}
        self._subject, self._trials = subject, subject.trials
        self._asking: dict[Unit, Asking[Freedom]] = {}
        self._later_starts = self._trials.expected
        self._asked, self._passed = Counter[Test](), Counter[Test]()

    def admit(self, unit: Unit, asking: Asking[Freedom]) -> None:
        self._asking[unit] = asking
        self._answer(unit, None)

    def next_batch(self) -> list[Unit]:
        """One unit that must be tested alone, or as many as are likely to pass together."""
        self._trials.expected = self._later_starts + len(self.questions) + _STARTS_A_UNIT
        # Only as many units as can be finished: a half-screened one is of no use.
        affordable = self._trials.left / self._subject.seconds / _STARTS_A_UNIT
        active = list(self.questions)[: max(int(min(affordable, len(self.questions))), 1)]
        for unit in active:
            if self.questions[unit].test is Test.LESS_WORK:
                return [unit]
        batch, chance = [active[0]], self._chance(active[0])
        for unit in active[1:]:
            if chance * self._chance(unit) >= _EVEN_ODDS:
                batch.append(unit)
                chance *= self._chance(unit)
        return batch

    def settle(self, batch: Sequence[Unit]) -> None:
        """A pass clears every unit in the batch; a failure is traced to one."""
        if failed := self._fails(batch):
            if self._drop_those_that_skipped_work(batch, failed):
                return
            unit, trial, alone = bisect(batch, failed, self._fails)
            self._trials.blame(trial, unit.name)
            self._answer(unit, Answer(False, failure=trial.outcome, alone=alone))

    def _fails(self, batch: Sequence[Unit]) -> Trial | None:
        questions = {unit: self.questions[unit] for unit in batch}
        delay = sum(unit.time_ns * asked.slowdown for unit, asked in questions.items()) / 1e9
        changes = {unit: asked.sizes for unit, asked in questions.items()}
        trial = self._subject.run("screen", held(changes), extra_seconds=2 * delay)
        if trial.outcome.went_wrong:
            return trial
        probe = trial.outcome.probe
        refused = {refusal.rule for refusal in probe.refusals}
        for rule, (unit, slowdown) in enumerate(self._slowdowns(batch, trial).items()):
            if rule in refused:
                self._trials.blame(trial, unit.name)
                self._answer(unit, Answer(False, failure=Outcome(Status.REFUSED, 0)))
            elif probe.zones_unchecked and grows(unit, changes[unit], self._subject.device):
                self._answer(unit, Answer(False))  # it may have overrun unseen
            else:
                applied = probe.matched[rule] > 0
                self._answer(unit, Answer(applied, slowdown, applied=applied))
        return None

    def _drop_those_that_skipped_work(self, batch: Sequence[Unit], failed: Trial) -> bool:
        """The trace shows which kernels do not stride, and so saves a bisection for each."""
        if len(batch) == 1:
            return False
        dropped = False
        for unit, slowdown in self._slowdowns(batch, failed).items():
            if self.questions[unit].test is Test.FEWER_BLOCKS and slowdown < NO_SLOWER:
                self._trials.blame(failed, unit.name)
                self._answer(unit, Answer(False, failure=failed.outcome), surprise=False)
                dropped = True
        return dropped

    def _slowdowns(self, batch: Sequence[Unit], trial: Trial) -> dict[Unit, float]:
        means = mean_durations(self._trials.recording(trial), batch)
        return {unit: means.get(unit, math.nan) / unit.mean_ns for unit in batch}

    def _chance(self, unit: Unit) -> float:
        question = self.questions[unit]
        passes = _WEIGHT_OF_FIRST_GUESS * question.chance + self._passed[question.test]
        return min(passes / (_WEIGHT_OF_FIRST_GUESS + self._asked[question.test]), question.chance)

    def _answer(self, unit: Unit, answer: Answer | None, *, surprise: bool = True) -> None:
        """Hand a unit its answer, or None to begin, and take its next question or its freedom."""
        if answer is not None and surprise:
            self._asked[self.questions[unit].test] += 1
            self._passed[self.questions[unit].test] += answer.passed
        asking = self._asking[unit]
        try:
            self.questions[unit] = next(asking) if answer is None else asking.send(answer)
        except StopIteration as end:
            self.found[unit] = end.value
            self.questions.pop(unit, None)
