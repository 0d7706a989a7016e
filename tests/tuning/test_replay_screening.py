"""What the tuner makes of replay, on a simulated GPU whose kernels have real PTX."""

import contextlib
from pathlib import Path

import pytest
from msgspec.structs import replace
from simulated_gpu import DEVICE, Kernel, per_element, tune
from simulated_replay import ReplayingGpu, write_ptx
from tuning.toy_optimization import Gear, Gears

from gridwright.formats.c_header import c_header
from gridwright.formats.job import LaunchSpec
from gridwright.formats.plan import SiteKey
from gridwright.formats.schedule import Schedule
from gridwright.formats.shell import shell_script
from gridwright.formats.variant import RewriteRecipe
from gridwright.optimizations.early_launch.change import EarlyLaunch
from gridwright.optimizations.launch_sizes.optimization import LaunchSizes
from gridwright.optimizations.registry import load
from gridwright.running.evidence import CheckedOutput
from gridwright.tuning.change import RunSetup, SiteSteps, Step
from gridwright.tuning.optimization import Proposal
from gridwright.tuning.trials.journal import Stage

ON_KERNELS = load(["launch-sizes", "recompile", "early-launch"])


def rigid(name="rigid", **more):
    def result(grid, block):
        return "right" if (grid[0], block[0]) == (512, 128) else "wrong"

    return Kernel(name, 512, 128, result, lambda grid, block: 1e6, **more)


def gains_by_constants(variant):
    return 0.5 if variant and variant.guard.constants and not variant.mapping else 1.0


def gpu_with(folder, *kernels, **more):
    file = write_ptx(folder, *(kernel.name for kernel in kernels))
    more = {"file": file, "device": replace(DEVICE, architecture="sm_90"), **more}
    return ReplayingGpu({"main": kernels}, **more)


def test_sizes_are_screened_with_no_runs_but_the_capture(tmp_path):
    def scratch(grid, block):
        return "right" if grid[0] * block[0] <= 2048 else "overrun"

    kernels = Kernel("strided", 16, 128), per_element("elements", 1 << 18), rigid()
    gpu = gpu_with(tmp_path, *kernels, Kernel("scratch", 16, 128, scratch))
    tuned, trials = tune(gpu, tmp_path)
    assert set(tuned.choice.launches) == {"strided", "elements"}
    assert (trials.count(Stage.CAPTURE), trials.count(Stage.SCREEN)) == (1, 0)
    reasons = {kernel.name: kernel.reason for kernel in tuned.choice.kernels}
    assert "left different memory" in reasons["rigid"]
    assert "outside every allocation" in reasons["scratch"]
    assert (
        "byte for byte, after replayed launches of strided (3 of 60" in tuned.choice.check.also[0]
    )


def test_a_block_that_crashed_a_kernel_is_not_tried_at_its_other_sites(tmp_path):
    def result(grid, block):
        return "crash" if block[0] > 128 else "right"

    gpu = gpu_with(tmp_path, Kernel("reduce", 16, 128, result))
    gpu.programs["main"] += (Kernel("reduce", 32, 128, result),)
    tuned, _ = tune(gpu, tmp_path)
    blocks = [test.sizes.block for _, test, _ in gpu.replayed if test.sizes.block]
    fatal = [block for block in blocks if block[0] > 128]
    assert len(fatal) == len(set(fatal)) > 0
    assert [size.block <= 128 for size in tuned.choice.launches.values()] == [True, True]


def test_a_kernel_that_the_output_does_not_show_is_tuned_where_its_memory_was_checked(tmp_path):
    kernels = rigid(), Kernel("unprinted", 16, 128, printed=False)
    assert set(tune(gpu_with(tmp_path, *kernels), tmp_path)[0].choice.launches) == {"unprinted"}


def test_what_cannot_be_replayed_is_screened_by_whole_runs_and_says_why(tmp_path):
    kernels = Kernel("plain", 16, 128), Kernel("textured", 16, 128, variant_time=gains_by_constants)
    gpu = gpu_with(tmp_path, *kernels, unreplayable=("textured",))
    tuned, trials = tune(gpu, tmp_path, optimizations=ON_KERNELS)
    assert set(tuned.choice.launches) == {"plain", "textured"}
    screened = {
        name for t in trials.done if t.label.stage is Stage.SCREEN for name in t.label.launches
    }
    assert screened == {"textured"}
    assert any("textured" in text and "reads a texture" in text for text in tuned.choice.check.also)


def test_a_variant_is_found_stored_as_a_recipe_and_explained(tmp_path):
    gpu = gpu_with(tmp_path, rigid(variant_time=gains_by_constants))
    tuned, _ = tune(gpu, tmp_path, optimizations=ON_KERNELS)
    [change], [stored], [kernel] = tuned.choice.changes, tuned.plan.changes, tuned.choice.kernels
    assert (change.kind, change.kernel, tuned.choice.launches) == ("recompile", "rigid", {})
    assert (round(tuned.choice.speedup), tuned.choice.complete) == (2, True)
    assert "argument 3 is always 4096" in change.in_source
    assert stored.settings["recipe"]["constants"] == [{"offset": 16, "value": "00100000"}]
    assert stored.settings["recipe"].keys() == {"block", "grid", "constants"}
    [chosen] = [variant for variant in kernel.variants if variant.chosen]
    assert (chosen.relative_time, len(kernel.variants) > 10) == (0.5, True)


@pytest.mark.parametrize("harm", ["wrong", "overrun", "crash", "hang"])
def test_a_faster_variant_that_fails_in_replay_never_reaches_the_program(tmp_path, harm):
    def result(variant, request):
        return harm if variant.guard.constants else "right"

    gpu = gpu_with(tmp_path, rigid(variant_time=gains_by_constants), variant_result=result)
    tuned, _ = tune(gpu, tmp_path, optimizations=ON_KERNELS)
    assert (tuned.choice.verdict, tuned.choice.complete) == ("no-gain", True)
    assert any(variant.refused for variant in tuned.choice.kernels[0].variants)
    assert not any(spec.schedule and spec.schedule.rules for spec in gpu.starts)


def test_exports_offer_the_best_plain_size_or_the_bounds_and_name_the_rest(tmp_path):
    def far_faster(variant):
        return 0.01 if variant and variant.guard.constants and not variant.mapping else 1.0

    kernels = Kernel("strided", 16, 128, variant_time=far_faster), rigid(variant_time=far_faster)
    plan = tune(gpu_with(tmp_path, *kernels), tmp_path, optimizations=ON_KERNELS)[0].plan
    assert ([each.kind for each in plan.changes], plan.rules) == (["recompile"] * 2, ())
    header, notes = c_header([plan])
    assert b"GRIDWRIGHT_KERNEL_STRIDED_BLOCK " in header
    assert b"GRIDWRIGHT_KERNEL_RIGID_LAUNCH_BOUNDS 128" in header
    for texts in (notes, shell_script(plan).notes):
        assert sum("left out recompile of" in text for text in texts) == 2


def test_a_variant_may_have_the_best_size_compiled_in(tmp_path):
    gpu = gpu_with(tmp_path, Kernel("strided", 16, 128, variant_time=gains_by_constants))
    tuned, _ = tune(gpu, tmp_path, optimizations=ON_KERNELS)
    assert tuned.choice.speedup == pytest.approx(32, rel=0.05)
    [rule] = next(spec for spec in reversed(gpu.starts) if spec.schedule).schedule.rules
    [sizes], [variant], [stored] = rule.steps, rule.variants, tuned.plan.changes
    assert (rule.match.grid, rule.match.block, variant.guard.grid) == (
        (16, 1, 1),
        (128, 1, 1),
        None,
    )
    assert [list(sizes.grid), list(sizes.block)] == [
        stored.settings["recipe"][k] for k in ("grid", "block")
    ]


def test_with_no_ptx_sizes_are_still_tuned(tmp_path):
    gpu = gpu_with(tmp_path, Kernel("strided", 16, 128), file="")
    result = tune(gpu, tmp_path, optimizations=ON_KERNELS)[0].choice
    assert [change.kind for change in result.changes] == ["launch-sizes"]
    assert "cannot be recompiled" in next(
        r.reason for r in result.rejected if r.kind == "recompile"
    )


def test_early_launch_joins_a_kernels_own_change(tmp_path):
    def time(variant):
        return gains_by_constants(variant) * (0.7 if variant and variant.early_launch else 1.0)

    short = [rigid(name, variant_time=time) for name in ("first", "second")]
    for kernel in short:
        kernel.time = lambda grid, block: 5e3
    gpu = gpu_with(tmp_path, *short)
    result = tune(gpu, tmp_path, optimizations=ON_KERNELS)[0].choice
    assert sorted(change.kind for change in result.changes) == ["early-launch", *["recompile"] * 2]
    assert result.speedup == pytest.approx(1 / 0.35, rel=0.05)


def test_early_launch_covers_other_grids_and_leaves_read_only_loads_alone():
    key = SiteKey("k", "k", "file", "id", "sm_90", (128, 1, 1), None)
    sized, marked = replace(key, grid=(8, 1, 1)), RewriteRecipe(read_only_loads=True)
    for own, step, early in [
        (sized, Step(), {sized: True, key: True}),
        (key, Step(), {key: True}),
        (key, Step(recipe=marked), {key: False}),
    ]:
        setup = RunSetup(Schedule(), sites={own: SiteSteps((step,))})
        EarlyLaunch((key,)).apply(setup)
        found = [(each, site.steps[0].recipe.early_launch) for each, site in setup.sites.items()]
        assert found == list(early.items())


@pytest.mark.parametrize(("exclude", "grids"), [(None, [None]), ("k@32", [(512, 1, 1)])])
def test_early_launch_is_for_any_grid_unless_one_is_excluded(tmp_path, exclude, grids):
    def time(variant):
        return 0.7 if variant and variant.early_launch else 1.0

    gpu = gpu_with(tmp_path, Kernel("k", 512, 128, time=lambda *_: 5e3, variant_time=time))
    gpu.programs["main"] += (Kernel("k", 32, 128, time=lambda *_: 5e3, variant_time=time),)
    tuned, _ = tune(gpu, tmp_path, LaunchSpec(exclude=exclude), load(["early-launch"]))
    [change] = tuned.plan.changes
    assert [site["grid"] and tuple(site["grid"]) for site in change.settings["sites"]] == grids


def test_minor_kernels_get_no_whole_runs_and_nearly_empty_ones_no_replays(tmp_path):
    minor = Kernel("minor", 16, 128, time=lambda *_: 3500)
    empty = Kernel("empty", 16, 128, time=lambda *_: 2000)
    major = Kernel("major", 16, 128, time=lambda *_: 5e5)
    gpu = gpu_with(tmp_path, major, minor, empty, unreplayable=("minor",))
    tuned, trials = tune(gpu, tmp_path)
    reasons = {kernel.name: kernel.reason for kernel in tuned.choice.kernels}
    assert "too small a share to spend whole runs on" in reasons["minor"]
    assert "hardly longer than an empty kernel" in reasons["empty"]
    assert trials.count(Stage.SCREEN) == 0
    assert {name for name, _, _ in gpu.replayed} == {"major"}


def test_a_kernel_that_polls_memory_gets_no_more_threads(tmp_path):
    gpu = gpu_with(tmp_path, Kernel("barrier", 16, 128))
    ptx = Path(gpu.file)
    ptx.write_text(ptx.read_text().replace("ld.global.u32", "ld.volatile.global.u32"))
    assert tune(gpu, tmp_path)[0].choice.launches == {}


def test_sanitize_checks_replayed_launches_and_not_the_whole_program(tmp_path):
    def result(variant, request):
        return "crash" if request.sanitize else "right"

    kernels = Kernel("strided", 16, 128), rigid(variant_time=gains_by_constants)
    gpu = gpu_with(tmp_path, *kernels, variant_result=result)
    tuned, _ = tune(gpu, tmp_path, LaunchSpec(sanitize=True), ON_KERNELS)
    assert [change.kernel for change in tuned.choice.changes] == ["strided"]
    assert "under compute-sanitizer" in next(k.reason for k in tuned.choice.kernels if k.reason)
    assert {spec.job.argv[0] for spec in gpu.starts} == {"main"}


@pytest.mark.parametrize("stop_after", [3, 30, 10**6])
def test_resuming_repeats_no_finished_replay(tmp_path, stop_after):
    class Interrupted(ReplayingGpu):
        def replay(self, request):
            if len(self.replayed) >= stop_after and not self.noise < 0.01:
                self.noise = 0.009
                raise KeyboardInterrupt
            return super().replay(request)

    kernels = Kernel("strided", 16, 128), rigid(variant_time=gains_by_constants)
    gpu = Interrupted(**vars(gpu_with(tmp_path, *kernels)))
    with contextlib.suppress(KeyboardInterrupt):
        tune(gpu, tmp_path, optimizations=ON_KERNELS)
    assert not list(tmp_path.rglob("capture-*"))
    tuned, _ = tune(gpu, tmp_path, optimizations=ON_KERNELS)
    assert {change.kind for change in tuned.choice.changes} == {"launch-sizes", "recompile"}
    assert len(gpu.replayed) == len(set(gpu.replayed))
    captures = sum(bool(spec.schedule and spec.schedule.capture) for spec in gpu.starts)
    assert captures == (1 if stop_after > 1000 else 2)


def test_a_capture_that_moves_a_noisy_figure_is_still_replayed(tmp_path):
    class HeldUp(ReplayingGpu):
        def run(self, spec, folder):
            outcome = super().run(spec, folder)
            if spec.schedule and spec.schedule.capture:
                output = CheckedOutput("output", "noisy sum 90.5")
                return replace(outcome, evidence=(output,))
            return outcome

    gpu = HeldUp({"main": [Kernel("noisy", 16, 128, scatter=0.01)]})
    found, _ = tune(gpu, tmp_path)
    assert (found.choice.verdict, bool(gpu.replayed)) == ("faster", True)


class SlightGears(Gears):
    def propose(self):
        return [Proposal(Gear.kind, 0.01, changes=(Gear(n),)) for n in range(1, 5)]


@pytest.mark.parametrize("budget", [28, 30])
def test_nominees_are_searched_although_screening_ran_out_of_time(tmp_path, budget):
    rigids = [rigid(f"k{n}") for n in range(16)]
    strided = Kernel("strided", 16, 128, time=lambda g, b: 3e10 / g[0] / b[0])
    unreplayable = tuple(each.name for each in rigids)
    gpu = gpu_with(
        tmp_path, strided, *rigids, unreplayable=unreplayable, seconds_a_ns=5e-10, stopping=0.05
    )
    trials = tune(gpu, tmp_path, optimizations=[LaunchSizes, SlightGears], budget=budget)[1]
    first = next(trial.label for trial in trials.done if trial.label.stage is Stage.SEARCH)
    assert not any("gear" in change for change in first.changes)


@pytest.mark.parametrize(
    ("each_ns", "rivals", "options", "first"),
    [
        (1e5, [SlightGears], {"budget": 30}, Stage.SEARCH),
        (1.5e6, [SlightGears], {"budget": 30}, Stage.SCREEN),
        (1e5, [SlightGears], {"budget": 300}, Stage.SCREEN),
        (1e5, [SlightGears], {"budget": 30, "runs": 6}, Stage.SCREEN),
        (1e5, [], {"budget": 30}, Stage.SCREEN),
    ],
)
def test_a_short_budget_puts_off_a_minor_kernel_that_needs_whole_runs(
    tmp_path, each_ns, rivals, options, first
):
    strided = Kernel("strided", 16, 128, time=lambda g, b: 4e9 / g[0] / b[0])
    textured = Kernel("textured", 16, 128, time=lambda g, b: each_ns)
    gpu = gpu_with(tmp_path, strided, textured, unreplayable=("textured",), seconds_a_ns=1e-9)
    trials = tune(gpu, tmp_path, optimizations=[LaunchSizes, *rivals], **options)[1]
    stages = [trial.label.stage for trial in trials.done]
    assert stages[stages.index(Stage.CAPTURE) + 1] is first
    assert Stage.SCREEN in stages
