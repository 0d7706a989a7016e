"""What the tuner asks for, and whom it tells."""

from typing import NamedTuple, Protocol

from gridwright.formats.result import CheckSummary
from gridwright.formats.schedule import Tracing
from gridwright.running.checking.check import OutputCheck
from gridwright.running.start import Start
from gridwright.tuning.journal import Purpose, Trial, digest


class OutOfTimeError(Exception):
    """The budget has no room for the start that was asked for."""


class Listener(Protocol):
    def starting(self, purpose: Purpose, seconds_left: float | None) -> None: ...

    def finished(self, trial: Trial) -> None: ...

    def learnt(self, check: CheckSummary) -> None: ...

    def tell(self, text: str) -> None: ...


class Request(NamedTuple):
    """Without a check, the outcome keeps the evidence that one can be learnt from."""

    purpose: Purpose
    start: Start
    check: OutputCheck | None = None

    @property
    def key(self) -> str:
        return digest([self.purpose, self.start.job, self.start.schedule])

    @property
    def is_traced(self) -> bool:
        return self.start.schedule is not None and self.start.schedule.tracing is not Tracing.OFF

    @property
    def is_baseline(self) -> bool:
        return self.check is None and self.purpose.stage == "baseline"
