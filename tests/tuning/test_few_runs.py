"""Programs that are slow to start, on a simulated GPU."""

import pytest
from drifting_steps import is_called_faster
from simulated_gpu import Kernel, per_element, tune
from simulated_replay import ReplayingGpu

from gridwright.formats.job import LaunchSpec
from gridwright.tuning.few_runs import RUNS_WITH_PAIRS
from gridwright.tuning.trials.journal import Stage

KERNELS = Kernel("strided", 16, 128), per_element("elements", 1 << 18)


def slow_gpu(*kernels, frames=120, **more):
    return ReplayingGpu(
        {"main": kernels or KERNELS}, frames, start_up=15, seconds_a_ns=1e-9, **more
    )


def stages(trials):
    return [trial.label.stage.value for trial in trials.done]


@pytest.mark.parametrize("budget", [110, None])
def test_six_runs_give_what_fresh_pairs_would(tmp_path, budget):
    (usual := tmp_path / "usual").mkdir()
    expected, _ = tune(slow_gpu(), usual, budget=3000)
    found, trials = tune(slow_gpu(), tmp_path, budget=budget)
    assert (len(trials.done), stages(trials)[-1], found.choice.complete) == (6, "confirm", True)
    assert (found.choice.in_one_run, expected.choice.in_one_run) == (True, False)
    assert found.choice.verdict == "faster"
    assert found.choice.speedup == pytest.approx(expected.choice.speedup, rel=0.03)
    assert found.choice.launches.keys() == expected.choice.launches.keys()


def test_what_replay_did_not_check_gets_a_whole_run_of_its_own(tmp_path):
    found, trials = tune(slow_gpu(KERNELS[0], unreplayable=("strided",)), tmp_path)
    assert (found.choice.verdict, stages(trials)[-2:]) == ("faster", ["verify", "confirm"])


@pytest.mark.parametrize("harm", ["wrong", "overrun"])
def test_the_confirming_run_also_verifies(tmp_path, harm):
    gpu = slow_gpu(
        Kernel("late", 16, 128, lambda g, b: harm if is_late() and g[0] != 16 else "right")
    )

    def is_late():
        return len(gpu.starts) >= 6

    found, trials = tune(gpu, tmp_path, budget=150)
    assert (found.choice.verdict, found.rules) == ("no-gain", ())
    assert not trials.done[5].outcome.ok and stages(trials)[5] == "confirm"


@pytest.mark.parametrize("name", ["loop_add_fusion_1", "triton_poi_fused_add_0"])
def test_a_compilers_kernel_that_cannot_be_replayed_costs_no_run(tmp_path, name):
    found, trials = tune(slow_gpu(Kernel(name, 16, 128), unreplayable=(name,)), tmp_path)
    assert "screen" not in stages(trials)
    assert found.choice.complete and "for this one size" in found.choice.kernels[0].reason


def test_a_noisy_result_needs_fresh_pairs_unless_replay_checked_the_change(tmp_path):
    for name, unreplayable in {"replayed": (), "not": ("noisy",)}.items():
        (folder := tmp_path / name).mkdir()
        gpu = slow_gpu(Kernel("noisy", 16, 128, scatter=0.01), unreplayable=unreplayable)
        found, _ = tune(gpu, folder, LaunchSpec(classes={"noisy": "free"} if unreplayable else {}))
        assert (found.choice.verdict, found.choice.in_one_run) == ("faster", not unreplayable)


def test_a_bias_that_one_run_cannot_show_is_not_kept(tmp_path):
    def result(grid, block):
        return "right" if (grid[0], block[0]) == (16, 128) else "wrong"

    gpu = slow_gpu(Kernel("noisy", 16, 128, result, scatter=0.35), unreplayable=("noisy",))
    found, _ = tune(gpu, tmp_path, LaunchSpec(classes={"noisy": "free"}))
    assert (found.choice.verdict, found.rules) == ("no-gain", ())


def test_the_budget_that_is_advised_for_fresh_pairs_gives_them(tmp_path):
    found, _ = tune(slow_gpu(), tmp_path, budget=RUNS_WITH_PAIRS * 15.1)
    assert (found.choice.verdict, found.choice.in_one_run) == ("faster", False)


def test_a_kernel_of_the_start_up_gets_no_budget(tmp_path):
    once = Kernel("set_up", 16, 128, time=lambda grid, block: 3e7, only_in=range(1))
    gpu = slow_gpu(once, *KERNELS)
    found, _ = tune(gpu, tmp_path, budget=110)
    assert "set_up" not in {name for name, _, _ in gpu.replayed}
    [kernel] = [each for each in found.choice.kernels if each.name == "set_up"]
    assert kernel.reason == "it runs only outside the steady state"


def test_too_small_a_budget_says_what_is_needed_and_keeps_its_runs(tmp_path):
    gpu = slow_gpu()
    first, _ = tune(gpu, tmp_path, budget=40)
    assert not first.choice.complete
    assert any("needs --budget 104s" in warning for warning in first.warnings)
    found, trials = tune(gpu, tmp_path, budget=120)
    assert found.choice.verdict == "faster"
    assert len(gpu.starts) == len(trials.done) == 6


def test_the_search_ends_its_runs_early_only_where_replay_checked_everything(tmp_path):
    for name, unreplayable in {"replayed": (), "not": ("slow",)}.items():
        (folder := tmp_path / name).mkdir()
        slow = Kernel("slow", 16, 128, time=lambda grid, block: 16 * KERNELS[0].time(grid, block))
        gpu = slow_gpu(slow, frames=6000, unreplayable=unreplayable)
        found, trials = tune(gpu, folder, runs=2)
        ended = {
            t.label.stage
            for t, s in zip(trials.done, gpu.starts, strict=True)
            if s.stop_when_recorded
        }
        assert (found.choice.verdict, ended) == (
            "faster",
            set() if unreplayable else {Stage.SEARCH},
        )


def test_drifting_steps_are_rarely_called_a_gain_and_a_real_one_is_found():
    assert sum(is_called_faster(seed, 1.0, 100) for seed in range(500)) <= 5
    assert sum(is_called_faster(seed, 1.1, 400) for seed in range(50)) >= 35


@pytest.mark.parametrize(("share", "is_kept"), [(0.005, False), (0.3, True)])
def test_steps_cannot_gain_more_than_the_changed_kernel_takes(share, is_kept):
    found = [is_called_faster(seed, 1.3, 400, share=share) for seed in range(30)]
    assert sum(found) >= 27 if is_kept else not any(found)


def test_a_gain_beyond_the_changed_kernels_time_is_measured_again(tmp_path):
    last_sizes = []

    def small_time(grid, block):
        last_sizes[:] = grid[0], block[0]
        return KERNELS[0].time(grid, block)

    def large_time(grid, block):
        is_disturbed = len(gpu.starts) == 6 and last_sizes == [16, 128]
        return 6e6 if is_disturbed else 4e6

    small = Kernel("small", 16, 128, time=small_time)
    gpu = slow_gpu(small, Kernel("large", 16, 128, time=large_time, pinned="cooperative"))
    found, trials = tune(gpu, tmp_path)
    assert stages(trials)[5:] == ["confirm", "confirm"]
    assert found.choice.verdict == "faster"
    assert found.choice.speedup == pytest.approx(4.16 / 4.01, abs=0.01)
