"""Every start of the program goes through here, to be judged, journalled and paid for.

The tuner's decisions depend only on its seed and on what this class returns, its clock included.
Resuming is therefore running the tuner again, with finished trials answered from the journal.
"""

import math
import shutil
import statistics
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from gridwright.formats.result import CheckSummary
from gridwright.formats.schedule import Tracing
from gridwright.running.checking.check import OutputCheck
from gridwright.running.outcome import Outcome, Status
from gridwright.running.start import Runner, Start
from gridwright.trace.model import Trace
from gridwright.tuning.journal import Blame, Journal, Purpose, Trial
from gridwright.tuning.resuming import digest

# Kept back from a budget for ending a last trial and writing the results.
_CLOSING_SECONDS = 2.0


class OutOfTimeError(Exception):
    """The budget has no room for the start that was asked for."""


class Listener(Protocol):
    def starting(self, purpose: Purpose, seconds_left: float | None) -> None: ...

    def finished(self, trial: Trial) -> None: ...

    def learnt(self, check: CheckSummary) -> None: ...

    def tell(self, text: str) -> None: ...


class Request(NamedTuple):
    purpose: Purpose
    start: Start
    check: OutputCheck | None


class Trials:
    width = 1  # how many trials can be under way at once

    def __init__(
        self,
        runner: Runner,
        journal: Journal,
        listener: Listener,
        budget: float | None = None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self.listener = listener
        self.done: list[Trial] = []
        self.spent = 0.0
        self.reserve = 0.0  # seconds that later stages need, and that `run` will not touch
        self.expected = 0  # starts still to come, for showing the time left
        self._runner, self._journal, self._clock = runner, journal, clock
        self._budget = math.inf if budget is None else budget - min(_CLOSING_SECONDS, budget / 10)
        self._mark = clock()
        self._earlier: dict[str, deque[Trial]] = defaultdict(deque)
        self._numbered = 0
        for entry in journal.entries:
            if isinstance(entry, Trial):
                self._earlier[entry.key].append(entry)
                self._numbered = max(self._numbered, entry.number)

    @property
    def left(self) -> float:
        """Seconds that the present stage may still use."""
        return self._budget - self.reserve - self.spent

    @property
    def start_cost(self) -> float:
        """Seconds that a start usually takes, with gridwright's own work around it."""
        starts = [0.0, *(trial.at for trial in self.done)]
        costs = [
            trial.at - start - trial.outcome.build_seconds
            for start, trial in zip(starts, self.done, strict=False)
            if trial.purpose.stage != "screen"  # those are slowed on purpose, or on a short input
        ]
        return max(statistics.median(costs), 1e-3) if costs else 0.0

    def affordable(self, most: int) -> int:
        """How many usual starts, up to `most`, the present stage has time for."""
        return int(max(min(self.left / (self.start_cost or 1e-3), most), 0))

    def count(self, stage: str) -> int:
        return sum(trial.purpose.stage == stage for trial in self.done)

    def run(self, purpose: Purpose, start: Start, check: OutputCheck | None) -> Trial:
        """Without a check, the outcome keeps the evidence that one can be learnt from."""
        key = digest([purpose, start.job, start.schedule])
        earlier = self._earlier[key]
        while earlier and check is None and not earlier[0].outcome.ok:
            earlier.popleft()  # the user may have mended what made the untuned program fail
        if earlier:
            trial = earlier.popleft()
            trial = replace(trial, at=max(trial.at, self.spent + trial.outcome.seconds))
        else:
            trial = self._measure(key, purpose, start, check)
        self.done.append(trial)
        self.spent, self._mark = trial.at, self._clock()
        self.expected = max(self.expected - 1, 0)
        return trial

    def run_batch(self, requests: Sequence[Request]) -> Iterator[Trial]:
        """Trials that do not depend on each other, answered in the order asked."""
        for request in requests:
            yield self.run(*request)

    def blame(self, trial: Trial, kernel: str) -> None:
        if (entry := Blame(trial.number, kernel)) not in self._journal.entries:
            self._journal.append(entry)

    def recording(self, trial: Trial) -> Trace:
        return self._runner.recording(self._journal.path.parent / self.folder(trial.number))

    @staticmethod
    def folder(number: int) -> Path:
        """Where a trial's recording is, within the results' folder."""
        return Path("recordings", f"{number:04}")

    def _measure(
        self, key: str, purpose: Purpose, start: Start, check: OutputCheck | None
    ) -> Trial:
        left = self.left - (self._clock() - self._mark)
        if left <= 0:
            raise OutOfTimeError
        cut_short = left < (start.timeout or math.inf)
        estimate = min(self.expected * self.start_cost, self._budget - self.spent)
        self.listener.starting(purpose, estimate or None)
        number = self._numbered + 1
        folder = self._journal.path.parent / self.folder(number)
        if left < math.inf:
            start = replace(start, timeout=left if cut_short else start.timeout, allowance=left)
        outcome = self._runner.run(start, folder)
        at = self.spent + self._clock() - self._mark
        if start.schedule is not None and start.schedule.tracing is Tracing.OFF:
            shutil.rmtree(folder, ignore_errors=True)
        if (cut_short or at >= self.spent + self.left) and outcome.status is Status.TIMED_OUT:
            self.spent, self._mark = at, self._clock()
            raise OutOfTimeError  # the budget's doing, and no fault of the trial's
        if outcome.status is Status.NO_OBJECTIVE and start.schedule is None:
            outcome = replace(outcome, evidence=())  # the missing line is all that would differ
        trial = Trial(number, key, purpose, _judged(outcome, check) if check else outcome, at)
        self._journal.append(trial)
        self._numbered = number
        self.listener.finished(trial)
        return trial


def _judged(outcome: Outcome, check: OutputCheck) -> Outcome:
    """Compare the evidence, then drop it: it would make the journal as long as all the output."""
    if outcome.evidence and (difference := check.difference(outcome.evidence)):
        outcome = replace(outcome, status=Status.WRONG_OUTPUT, value=None, detail=difference)
    return replace(outcome, evidence=(), probe=replace(outcome.probe, kernels=()))
