"""Confirms changes to kernels inside one run, where there is no time for fresh pairs of runs."""

from dataclasses import replace

from gridwright.running.budget import Budget, OutOfTimeError
from gridwright.trace.model import UNKNOWN
from gridwright.tuning.candidate import Candidate
from gridwright.tuning.change import KernelChange
from gridwright.tuning.confirmation import Confirmation, PairedRuns
from gridwright.tuning.exploration import Explorer
from gridwright.tuning.few_runs import Thrift
from gridwright.tuning.in_run.blocks import BlockPairs
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.sites import label_rows
from gridwright.tuning.trials.journal import Stage, Trial
from gridwright.tuning.verify import Changes, Gate

_RUNS_FOR_PAIRS = 7  # one to verify, and three pairs


def suits_one_run(explorer: Explorer, budget: Budget) -> bool:
    """Whether the best changes can be confirmed this way, and fresh pairs would cost too much."""
    program = explorer.program
    too_costly = budget.runs(program.run_cost, _RUNS_FOR_PAIRS) < _RUNS_FOR_PAIRS
    can_switch = all(isinstance(change, KernelChange) for change in explorer.best)
    # A bias in a noisy result shows only in the mean of several runs, or else in replay.
    replayed = explorer.gate.checked_in_memory.issuperset(explorer.gate.allowed(explorer.best))
    return (
        program.can_compare_steps
        and can_switch
        and (replayed or not program.baseline.check.has_noise)
        and (too_costly or program.thrift is Thrift.NO_PAIRS)
    )


def confirm_in_run(
    program: ProfiledProgram,
    gate: Gate,
    changes: Changes,
    blank: Confirmation,
    seed: int,
    budget: Budget,
) -> Confirmation:
    """Where replay has checked every change, the same run is also the one that verifies them."""
    needs_own_run = not gate.checked_in_memory.issuperset(changes)
    try:
        while True:
            changes = gate.verify(changes, budget) if needs_own_run else gate.allowed(changes)
            changes = gate.sanitize(changes, budget) if program.spec.sanitize else changes
            if not changes:
                return Confirmation()
            trial, runs = _alternate(
                program, changes, seed + 2 * blank.attempt + blank.repeated, budget
            )
            if gate.accepts(changes, trial):
                break
            if needs_own_run:
                gate.distrust(changes, trial)
            needs_own_run = True  # which finds the change at fault
    except OutOfTimeError:
        return Confirmation(cut_short=True)
    found = replace(
        blank,
        candidate=Candidate(changes=changes),
        runs={program.baseline: runs},
        in_one_run=True,
        cut_short=runs.speedup is None,
    )
    if not found.is_marginal:
        return found
    again = confirm_in_run(program, gate, changes, replace(blank, repeated=True), seed, budget)
    return replace(found, cut_short=True) if again.cut_short else again


def _alternate(
    program: ProfiledProgram, changes: Changes, seed: int, budget: Budget
) -> tuple[Trial, PairedRuns]:
    trace, steady = program.traces[0], program.steady
    assert steady, "only a program with steps is confirmed this way"
    sites = [site for change in changes if (site := program.site_of(change))]
    changed = (label_rows(trace, sites) != UNKNOWN) & (trace.kernels.process == steady.process)
    blocks = BlockPairs.laid_out(trace.kernels.start[changed], steady, seed)
    rotations = blocks.rotations([each for each in changes if isinstance(each, KernelChange)])
    trial = program.run_traced(Stage.CONFIRM, rotations, budget)
    if not trial.outcome.ok:
        return trial, PairedRuns()
    return trial, blocks.compare(program.trials.recording(trial))
