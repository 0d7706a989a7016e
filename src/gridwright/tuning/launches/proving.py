"""Puts the search's winner to the test, and takes out of it any unit that fails."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from gridwright.errors import ProgramError
from gridwright.formats.plan import LaunchRule
from gridwright.formats.schedule import GridMode, Schedule, Sizes
from gridwright.running.start import Start
from gridwright.tuning.confirm import Confirmation, confirm_gain, plan_pairs
from gridwright.tuning.culprits import bisect
from gridwright.tuning.journal import Trial
from gridwright.tuning.launches.searching import LaunchSearch
from gridwright.tuning.launches.shapes import describe
from gridwright.tuning.launches.subject import Subject, held
from gridwright.tuning.launches.units import Unit

Winner = Mapping[Unit, Sizes]
SANITIZER = "compute-sanitizer"
_SANITIZER_SLOWDOWN = 100


def plan_rule(unit: Unit, sizes: Sizes, *, may_grow: bool) -> LaunchRule:
    """A rule is for any grid unless, on another, it could give more threads than was tested."""
    keeps_bounds = sizes.grid_mode is GridMode.KEEP or sizes.block is None
    general = sizes.grid_mode is not GridMode.FIXED and (may_grow or keeps_bounds)
    return LaunchRule(
        kernel=unit.name,
        symbol=unit.facts.symbol,
        file=unit.facts.holder.path,
        identity=unit.facts.holder.identity,
        block=unit.block,
        grid=None if unit.varies or (unit.sole and general) else unit.grid,
        sizes=sizes,
    )


def verify(subject: Subject, search: LaunchSearch) -> Trial | None:
    """Hold the winner for a whole traced run. None if nothing of it is left."""
    return _until_it_passes(subject, search, lambda winner: subject.run("verify", held(winner)))


def sanitize(subject: Subject, search: LaunchSearch) -> None:
    """Run the winner under the vendor's memory checker, which also sees stray reads."""
    job = subject.baseline.job
    checked = replace(job, argv=(SANITIZER, "--error-exitcode", "1", "--quiet", *job.argv))
    limit = _SANITIZER_SLOWDOWN * subject.baseline.time_limit

    def run(winner: Winner) -> Trial:
        purpose = subject.explain("verify", f"under {SANITIZER}", held(winner))
        schedule = Schedule(tuple(held(winner).values()))
        return subject.trials.run(purpose, Start(checked, schedule, limit), subject.baseline.check)

    if not (untuned := run({})).outcome.ok:
        raise ProgramError(
            f"under {SANITIZER}, even the untuned program {untuned.outcome.describe()}. "
            "Mend that, or leave out --sanitize; the trials so far are kept"
        )
    _until_it_passes(subject, search, run)


def confirm_winner(
    subject: Subject,
    search: LaunchSearch,
    rules: Callable[[Winner], Sequence[LaunchRule]],
    expected_speedup: float,
    seed: int,
) -> Confirmation:
    """Time the winner as `run --plan` would run it. After a failure, what is left starts afresh."""
    trials, baseline = subject.trials, subject.baseline

    def start(winner: Winner) -> Start:
        architecture = subject.device.architecture
        return baseline.start(Schedule(tuple(r.for_probe(architecture) for r in rules(winner))))

    def run(winner: Winner) -> Trial:
        purpose = subject.explain("blame", "", held(winner))
        return trials.run(purpose, start(winner), baseline.check)

    while search.winner:
        purpose = subject.explain("confirm", "", held(search.winner))
        pairs = plan_pairs(trials, baseline, expected_speedup)
        confirmation = confirm_gain(trials, baseline, start(search.winner), purpose, pairs, seed)
        if confirmation.failure is None:
            return confirmation
        if not _drop_culprit(subject, search, confirmation.failure, run):
            # A failure that does not repeat could come from any of them, so none can be trusted.
            for unit in list(search.winner):
                failure = confirmation.failure
                search.drop(unit, failure, f"one run of the winner {failure.outcome.describe()}")
    return Confirmation()


def _until_it_passes(
    subject: Subject, search: LaunchSearch, run: Callable[[Winner], Trial]
) -> Trial | None:
    while search.winner:
        trial = run(search.winner)
        if trial.outcome.ok:
            return trial
        _drop_culprit(subject, search, trial, run)
    return None


def _drop_culprit(
    subject: Subject, search: LaunchSearch, failed: Trial, run: Callable[[Winner], Trial]
) -> bool:
    """Returns whether the unit that was dropped also fails by itself."""
    winner = dict(search.winner)

    def fails(units: Sequence[Unit]) -> Trial | None:
        trial = run({unit: winner[unit] for unit in units})
        return None if trial.outcome.ok else trial

    unit, trial, alone = bisect(list(winner), failed, fails)
    sizes = describe(unit, winner[unit], subject.device)
    search.drop(unit, trial, f"with {sizes}, its fastest, it {trial.outcome.describe()}")
    return alone or fails([unit]) is not None
