"""Chooses among sets of changes by the objective, with a whole untraced run for each try."""

import math
import statistics
from collections.abc import Sequence
from contextlib import suppress

from gridwright.running.budget import Budget, OutOfTimeError
from gridwright.stats import pooled_deviation, t_quantile
from gridwright.tuning.baseline import USUAL_RUNS
from gridwright.tuning.profile import ProfiledProgram
from gridwright.tuning.trials.journal import Stage, Trial
from gridwright.tuning.verify import Changes

_MOST_RUNS = 3  # of each side of a comparison
_SURE, _LIKELY = 3.0, 1.5  # standard errors: to stop early, and to accept after all runs
_LOOKS = 5  # at the runs so far, in one comparison
_NEGLIGIBLE = 0.005
_QUICK_SECONDS, _PLENTY = 1.0, 30  # with room for so many runs this short, twice as many are made


class WholeRunSearch:
    """A cost is the logarithm of the objective, signed so that lower is better."""

    def __init__(self, program: ProfiledProgram, most_runs: int | None) -> None:
        """`most_runs` bounds all of the search on this workload, as `--starts` does."""
        self.failures: dict[Changes, str] = {}
        self.failed_runs: dict[Changes, Trial] = {}  # of the failures, those where a run went wrong
        self._program, self._most_runs = program, most_runs
        self._values: dict[Changes, list[float]] = {}

    @property
    def measured_noise(self) -> float:
        """Of one run, over all that were tried more than once; 0 if none was."""
        repeated = any(len(costs) > 1 for costs in self._all_costs())
        return pooled_deviation(self._all_costs()) if repeated else 0.0

    def runs_left(self, most: int) -> int:
        if self._most_runs is None:
            return most
        used = self._program.trials.count(Stage.SEARCH, self._program.baseline.workload)
        return max(min(self._most_runs - used, most), 0)

    def speedup(self, changes: Changes, rival: Changes = ()) -> float | None:
        """None unless both have been measured, and neither has failed."""
        lead = self._cost(rival) - self._cost(changes)
        return math.exp(lead) if math.isfinite(lead) else None

    def may_help(self, changes: Changes) -> bool:
        """Whether its runs alone leave room for a gain."""
        if self.speedup(changes) is None:
            return False
        lead, error = self._lead(changes, ())
        return lead + error > 2 * _NEGLIGIBLE

    def beats(
        self, changes: Changes, rival: Changes, budget: Budget, *, surely: bool = False
    ) -> bool:
        """Runs both until noise cannot decide. Raises `OutOfTimeError` if either never ran."""
        for each in (changes, rival):
            if not self._costs(each) and each not in self.failures:
                self._measure(each, budget)
        with suppress(OutOfTimeError):
            if self._care > 1:  # or the noise would be a guess
                self._program.baseline.run_plain(USUAL_RUNS, budget)
            sides = {changes, rival}
            while sides.isdisjoint(self.failures) and self._is_open(changes, rival, surely):
                self._measure(min(changes, rival, key=lambda each: len(self._costs(each))), budget)
        if changes in self.failures or rival in self.failures:
            return changes not in self.failures
        lead, error = self._lead(changes, rival)
        return lead > max((self._strictly_sure if surely else _LIKELY) * error, _NEGLIGIBLE)

    def best_of(self, finalists: Sequence[Changes], budget: Budget) -> Changes:
        """After equally many runs of each. One that fails even once is out."""
        with suppress(OutOfTimeError):
            for changes in list(finalists) * _MOST_RUNS:
                if changes not in self.failures:
                    self._measure(changes, budget)
        return min(finalists, key=self._cost)

    def _is_open(self, changes: Changes, rival: Changes, surely: bool) -> bool:
        lead, error = self._lead(changes, rival)
        runs = min(len(self._costs(each)) for each in (changes, rival))
        care = self._care
        # One that is not ahead at all gets a second chance only where noise could hide much.
        hopeless = lead + care * error < _NEGLIGIBLE or (runs > care and lead < _NEGLIGIBLE)
        # One lucky run would also make confirmation expect too much, and take too few pairs.
        is_sure = runs >= care and lead >= (self._strictly_sure if surely else _SURE) * error
        return runs < care * _MOST_RUNS and not (is_sure or hopeless)

    @property
    def _strictly_sure(self) -> float:
        """In standard errors, allowing for a noise that is known from only a few runs."""
        degrees = sum(len(costs) - 1 for costs in self._all_costs() if costs)
        return max(t_quantile(degrees, tests=_LOOKS), _SURE) if degrees else _SURE

    @property
    def _care(self) -> int:
        cost, budget = self._program.run_cost, self._program.trials.budget
        is_cheap = cost <= _QUICK_SECONDS and budget.runs(cost, _PLENTY) == _PLENTY
        return 2 if is_cheap and self._most_runs is None else 1

    def _lead(self, changes: Changes, rival: Changes) -> tuple[float, float]:
        """How much lower their cost is, and the standard error of that."""
        noise = pooled_deviation(self._all_costs())
        spread = math.sqrt(sum(1 / len(self._costs(each)) for each in (changes, rival)))
        return self._cost(rival) - self._cost(changes), noise * spread

    def _all_costs(self) -> list[list[float]]:
        return [self._costs(changes) for changes in dict.fromkeys([(), *self._values])]

    def _costs(self, changes: Changes) -> list[float]:
        baseline = self._program.baseline
        values = self._values.get(changes, []) if changes else baseline.values
        return [math.log(baseline.job.objective.speedup(value, 1.0)) for value in values]

    def _cost(self, changes: Changes) -> float:
        costs = self._costs(changes)
        return statistics.fmean(costs) if costs and changes not in self.failures else math.inf

    def _measure(self, changes: Changes, budget: Budget) -> None:
        baseline = self._program.baseline
        if not changes:
            baseline.run_plain(len(baseline.plain) + 1, budget)
            return
        if not self.runs_left(1):
            raise OutOfTimeError
        trial = self._program.run_untraced(Stage.SEARCH, changes, budget)
        outcome = trial.outcome
        if not (outcome.ok and outcome.value):
            self.failures[changes] = f"it {outcome.describe()}"
            self.failed_runs[changes] = trial
        elif not all(change.took_effect(outcome.probe) for change in changes):
            why = " ".join(("it did not apply.", *outcome.probe.warnings))
            self.failures[changes] = why.rstrip(".")
        else:
            self._values.setdefault(changes, []).append(outcome.value)
