"""How many whole runs a change gets, on a simulated GPU."""

from dataclasses import dataclass

import pytest
from msgspec.structs import replace
from simulated_gpu import Kernel, SimulatedGpu, tune
from tuning.toy_optimization import Gear

from gridwright.tuning.optimization import Optimization, Proposal


class OneGear(Optimization):
    def propose(self):
        return [Proposal(Gear.kind, bound=0.5, changes=(Gear(2),))]


@dataclass
class GearedGpu(SimulatedGpu):
    gain: float = 1.0

    def run(self, spec, folder):
        outcome = super().run(spec, folder)
        gain = self.gain if spec.job.environment.get("GEAR") else 1.0
        return replace(outcome, value=outcome.value / gain)


def tuned(folder, **more):
    folder.mkdir()
    gpu = GearedGpu({"main": [Kernel("k", 16, 128)]}, frames=2, noise=0.0, **more)
    return tune(gpu, folder, optimizations=[OneGear], budget=60)[0].choice


def test_one_unlucky_run_does_not_lose_a_gain_where_runs_are_quick(tmp_path):
    results = [tuned(tmp_path / str(n), gain=1.1, run_noise=0.06, seed=n) for n in range(80)]
    assert all(result.search_starts > 1 for result in results)
    # Where one run may decide, 62 of these seeds find the gain.
    assert sum(result.verdict == "faster" for result in results) >= 66


def test_a_steady_program_gives_a_useless_change_one_run(tmp_path):
    assert tuned(tmp_path / "steady", run_noise=0.0005).search_starts == 1


class Clutch(Gear, frozen=True):
    def apply(self, setup):
        setup.environment["CLUTCH"] = "1"


class GearAndClutch(Optimization):
    def propose(self):
        return [Proposal(Gear.kind, 0.5, changes=(each,)) for each in (Gear(2), Clutch(1))]


@pytest.mark.parametrize(("saved", "kept"), [(0.05, range(30, 41)), (0.0, range(3))])
def test_a_small_saving_is_tried_again_beside_a_large_one(tmp_path, saved, kept):
    class Gpu(SimulatedGpu):
        def run(self, spec, folder):
            outcome, on = super().run(spec, folder), spec.job.environment
            left = 1 - 0.8 * ("GEAR" in on) - saved * ("CLUTCH" in on)
            return replace(outcome, value=outcome.value * left)

    both = 0
    for seed in range(40):
        (folder := tmp_path / str(seed)).mkdir()
        gpu = Gpu({"main": [Kernel("k", 16, 128)]}, frames=2, noise=0.0, run_noise=0.06, seed=seed)
        result = tune(gpu, folder, optimizations=[GearAndClutch], budget=60)[0].choice
        both += len(result.changes) == 2
    assert both in kept
