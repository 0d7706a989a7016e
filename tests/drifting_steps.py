"""Made-up runs whose steps drift, resemble their neighbours and now and then stall."""

import numpy as np

from gridwright.analysis.steps import SteadyState
from gridwright.trace.model import Kernels, Trace
from gridwright.tuning.confirmation import Confirmation
from gridwright.tuning.in_run.blocks import BlockPairs

STEP_NS = 1e6


def step_times(random, steps, noise, likeness):
    wander = np.zeros(steps)
    for step, shock in enumerate(random.normal(0, noise, steps)[1:], 1):
        wander[step] = likeness * wander[step - 1] + shock * np.sqrt(1 - likeness**2)
    drift = random.normal(0, 0.1) * np.linspace(0, 1, steps)
    throttling = 0.1 * (np.arange(steps) > random.integers(steps))
    logging = 0.5 * (np.arange(steps) % random.integers(2, 20) == 0)
    stalls = 5.0 * (random.random(steps) < 0.005)
    return STEP_NS * (
        np.exp(wander + drift + throttling) + logging * (random.random() < 0.3) + stalls
    )


def is_called_faster(seed, gain, steps, noise=0.03, likeness=0.9, share=1.0):
    """By the product's own blocks and rule. The changed kernel takes `share` of each step."""
    random, starts = np.random.default_rng(seed), np.arange(steps) * 1000
    steady = SteadyState(np.arange(steps + 1) * 1000, 1, 0, 0, 0, False, 0, 0, np.zeros(0, bool))
    for repeated in (False, True):
        blocks = BlockPairs.laid_out(starts, steady, 2 * seed + repeated)
        is_tuned = np.repeat(blocks.tuned(), blocks.length)[:steps]
        times = step_times(random, steps, noise, likeness) / np.where(is_tuned, gain, 1)
        start = np.cumsum(np.append(0, times[:-1])).astype(np.int64)
        end = start + (share * times).astype(np.int64)
        kernels = Kernels.of(start=start, end=end, tick=np.arange(steps), process=0 * start)
        runs = blocks.compare(Trace(("made up",), kernels=kernels))
        found = Confirmation(runs={OneWorkload(): runs}, repeated=repeated, in_one_run=True)
        if not found.is_marginal:
            break
    return found.is_faster


class OneWorkload:
    weight = 1.0
