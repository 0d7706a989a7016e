"""Runs that have to succeed, since nothing in them was changed."""

from gridwright.errors import GridwrightError, ProgramError
from gridwright.formats.job import Job
from gridwright.running.outcome import Outcome, Status


def plain_value(job: Job, outcome: Outcome) -> float:
    """The objective, or an error that says why there is none."""
    if outcome.ok and outcome.value is not None:
        return outcome.value
    if outcome.status is Status.NO_OBJECTIVE:
        raise GridwrightError(
            f"{job.argv[0]} printed no positive number that matches {job.objective.pattern} "
            f"({outcome.detail}). Give a pattern such as 'took ([\\d.]+) ms'"
        )
    raise ProgramError(
        f"with nothing changed, {job.argv[0]} {outcome.describe()}. Make it pass every time first"
    )
