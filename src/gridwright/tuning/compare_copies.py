"""Compares what a program copies back, with and without the changes that reorder its work.

Replay cannot see such changes, and all that the program prints may be a banner.
"""

from collections.abc import Sequence

from gridwright.running.budget import Budget
from gridwright.trace.model import Direction
from gridwright.tuning.bisect import Culprit, bisect
from gridwright.tuning.change import Change
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.trials.journal import Trial
from gridwright.verification.copy_hashes import CopyHashCheck

_LEAST_RUNS = 8  # two for this, and three pairs to confirm
_RUNS_IN_DOUBT = 2


def is_worth_comparing(program: ProfiledProgram, changes: Sequence[Change], budget: Budget) -> bool:
    """Not where the user has named the results, or lets them move."""
    check, copies = program.baseline.job.check, program.traces[0].copies
    return (
        any(change.reorders_work for change in changes)
        and check.is_learnt
        and not check.has_tolerance
        and program.prints_results  # otherwise every verifying run has compared them
        and bool(copies and (copies.direction == Direction.TO_HOST).any())
        and budget.runs(program.run_cost, _LEAST_RUNS) == _LEAST_RUNS
    )


def compare_copies(
    program: ProfiledProgram, changes: Sequence[Change], budget: Budget
) -> CopyHashCheck | Culprit[Change] | None:
    """The check that they passed, or the one at fault. None if no copy is the same in every run."""
    suspects = [change for change in changes if change.reorders_work]
    others = [change for change in changes if not change.reorders_work]
    references: list[Trial] = []

    def learn(runs: int) -> CopyHashCheck | None:
        references.extend(program.run_hashed(others, None, budget) for _ in range(runs))
        if not all(trial.outcome.ok for trial in references):
            return None
        return CopyHashCheck.learnt([trial.outcome.probe for trial in references])

    def fails(some: Sequence[Change]) -> Trial | None:
        trial = program.run_hashed([*others, *some], check, budget)
        return None if trial.outcome.ok else trial

    if (check := learn(1)) is None or (failed := fails(suspects)) is None:
        return check
    if check.difference(failed.outcome.probe):  # those copies may vary by themselves
        check = learn(_RUNS_IN_DOUBT)
        if check is None or not check.difference(failed.outcome.probe):
            if all(trial.outcome.ok for trial in references):
                program.trials.listener.tell("Those copies also vary without the changes")
            return check
    return bisect(suspects, failed, fails)
