"""Measures a candidate against the untuned program, in fresh runs that had no part in choosing."""

import random
from dataclasses import dataclass
from typing import Literal

from msgspec.structs import replace

from gridwright.formats.result import Pair
from gridwright.running.start import Start
from gridwright.stats import Estimate, pairs_needed, ratio_estimate
from gridwright.tuning.baseline import Baseline, run_untuned
from gridwright.tuning.journal import Purpose, Trial
from gridwright.tuning.resuming import digest
from gridwright.tuning.trials import OutOfTimeError, Trials

FEWEST_PAIRS = 2
USUAL_PAIRS = 6
MOST_PAIRS = 20
NO_CHANGE = Estimate(1.0, 1.0, 1.0)
UNCONFIRMED = "another size looked faster, but the program's gain was not confirmed"
# A few baseline runs often understate the noise, and a search overstates its winner.
_CAUTION = 2.0


@dataclass(frozen=True)
class Confirmation:
    pairs: tuple[Pair, ...] = ()
    speedup: Estimate = NO_CHANGE
    failure: Trial | None = None  # the candidate's run that went wrong

    @property
    def verdict(self) -> Literal["faster", "no-gain"]:
        return "faster" if self.failure is None and self.speedup.low > 1 else "no-gain"


def plan_pairs(trials: Trials, baseline: Baseline, expected_speedup: float) -> int:
    """The number of pairs is fixed beforehand: stopping at a good look would call noise a gain."""
    wanted = pairs_needed(expected_speedup, _CAUTION * baseline.noise, USUAL_PAIRS, MOST_PAIRS)
    return max(trials.affordable(2 * wanted) // 2, FEWEST_PAIRS)


def confirm(
    trials: Trials, baseline: Baseline, candidate: Start, purpose: Purpose, pairs: int, seed: int
) -> Confirmation:
    """Run pairs, each in random order. `purpose` describes the candidate."""
    label = digest([candidate.job, candidate.schedule])[:8]
    order = random.Random(f"{seed} {label}")
    check, measured = baseline.check, list[Pair]()
    trials.expected = 2 * pairs
    try:
        for number in range(1, pairs + 1):
            note = f"pair {number} of candidate {label}"
            tuned_first = order.random() < 0.5
            values = {}
            for tuned in (tuned_first, not tuned_first):
                if tuned:
                    trial = trials.run(replace(purpose, note=f"{note}, tuned"), candidate, check)
                else:
                    untuned = Purpose(purpose.stage, f"{note}, untuned", purpose.workload)
                    trial = run_untuned(trials, untuned, baseline.start())
                outcome = trial.outcome
                if not outcome.ok or outcome.value is None:
                    return Confirmation(tuple(measured), failure=trial)
                if not tuned and check.difference(outcome.evidence):
                    # The program varies more than its first few runs showed.
                    check = check.widened(outcome.evidence, outcome.value)
                values[tuned] = outcome.value
            measured.append(Pair(values[False], values[True], tuned_first))
    except OutOfTimeError:
        pass  # the clock stopped it, not a look at the result, so the interval still holds
    if len(measured) < FEWEST_PAIRS:
        return Confirmation(tuple(measured))
    ratios = [baseline.job.objective.speedup(pair.before, pair.after) for pair in measured]
    return Confirmation(tuple(measured), ratio_estimate(ratios))
