"""Runs the untuned program, to learn its noise, a time limit and its right output."""

from collections.abc import Sequence
from dataclasses import dataclass

from gridwright.errors import GridwrightError, ProgramError
from gridwright.formats.job import Job
from gridwright.formats.schedule import Schedule
from gridwright.running.checking.check import OutputCheck
from gridwright.running.outcome import Outcome, Status
from gridwright.running.start import Start
from gridwright.stats import relative_noise
from gridwright.tuning.journal import Purpose, Trial
from gridwright.tuning.trials import Trials

# A run counts as hung after this many times its usual length, plus an allowance for the delays of
# starting up, which do not shrink with the program.
_SLOW_FACTOR = 3.0
_START_UP_SECONDS = 2.0


@dataclass(frozen=True)
class Baseline:
    job: Job
    check: OutputCheck
    values: tuple[float, ...]  # of the objective, with no probe
    time_limit: float

    @property
    def noise(self) -> float:
        return relative_noise(self.values)

    def start(self, schedule: Schedule | None = None, extra_seconds: float = 0.0) -> Start:
        return Start(self.job, schedule, self.time_limit + extra_seconds)


def run_untuned(trials: Trials, purpose: Purpose, start: Start) -> Trial:
    """A run that has to succeed, since nothing was changed."""
    trial = trials.run(purpose, start, None)
    if not trial.outcome.ok:
        raise untuned_failure(start, trial.outcome)
    return trial


def learn_baseline(
    job: Job, plain: Sequence[Trial], traced: Sequence[Trial] = (), timeout: float | None = None
) -> Baseline:
    """Traced runs teach the check and the time limit, but the probe makes their times differ."""
    outcomes = [trial.outcome for trial in (*plain, *traced)]
    figures = [outcome.value for outcome in outcomes if outcome.value is not None]
    check = OutputCheck(job.check, [outcome.evidence for outcome in outcomes], figures)
    limit = (
        timeout or _SLOW_FACTOR * max(outcome.seconds for outcome in outcomes) + _START_UP_SECONDS
    )
    return Baseline(job, check, tuple(figures[: len(plain)]), limit)


def untuned_failure(start: Start, outcome: Outcome) -> GridwrightError:
    name, pattern = start.job.argv[0], start.job.objective.pattern
    warm_up = start.job.objective.warm_up
    if outcome.status is Status.BUILD_FAILED and start.job.build:
        return ProgramError(
            f"with the default knobs, the build failed ({outcome.detail}). All that it printed is "
            f"in {start.job.build.folder}/build.log"
        )
    if outcome.status is Status.NO_OBJECTIVE and warm_up:
        then = f", and then a positive number that {pattern} matches" if pattern else ""
        return GridwrightError(
            f"{name} has to print a line that {warm_up.end} matches{then}, but it did not "
            f"({outcome.detail}). Compare [objective] with its output"
        )
    if outcome.status is Status.NO_OBJECTIVE:
        return GridwrightError(
            f"the objective pattern {pattern} matches no positive number in the output of {name} "
            f"({outcome.detail}). Put the number in parentheses, as in 'took ([\\d.]+) ms'"
        )
    if start.schedule is not None:
        return ProgramError(
            f"{name} runs alone, but while being recorded it {outcome.describe()}. Check that it "
            "passes every time, and that no other profiler is attached"
        )
    return ProgramError(f"untuned, {name} {outcome.describe()}. Make it pass alone first")
