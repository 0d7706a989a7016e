"""The passes that change copies, allocations and launches on the host, on NVIDIA's driver."""

import subprocess
from pathlib import Path

import pytest

from gridwright.formats.schedule import Batching, GridMode, Match, Rule, Sizes, Staging, Tracing
from gridwright.formats.variant import RewriteRecipe
from gridwright.ptx.lookup import find_kernel
from gridwright.ptx.variants import write_variant
from gridwright.vendors.cuda import visible_devices

pytestmark = pytest.mark.gpu

ROOT = Path(__file__).resolve().parent.parent.parent
STANDIN = ROOT / "tests/standin"
MIX = "_Z3mixPjjj"
VERIFYING = {"tracing": Tracing.KERNELS, "guard": True, "poison": True, "hash_copies": True}


def can_compress():
    return [each.architecture for each in visible_devices()] in (["sm_80"], ["sm_90"])


@pytest.fixture(scope="module")
def built(tmp_path_factory, standin):
    folder = tmp_path_factory.mktemp("host")
    architecture = f"-arch={visible_devices()[0].architecture}"
    # The stand-in only serves the linker. The loader finds the real driver.
    random = ["c++", "-std=c++17", "-O1", "-DREAL_GPU", f"-I{ROOT / 'probe'}", f"-I{STANDIN}"]
    random += [STANDIN / f"host/{name}.cpp" for name in ("main", "random", "results", "steps")]
    random += [standin.folder / "libcuda.so.1", "-pthread", "-ldl"]
    hazards = ["nvcc", architecture, ROOT / "examples/host_hazards.cu", "-ldl"]
    builds = [
        subprocess.Popen([*command, "-o", folder / name])
        for name, command in {"host": random, "hazards": hazards}.items()
    ]
    assert {build.wait() for build in builds} == {0}
    return folder


@pytest.fixture
def compare(start, built, standin, monkeypatch):
    """Runs a program untuned, then with every pass and with what a verifying run adds."""
    monkeypatch.setenv("GRIDWRIGHT_PROBE", str(standin.probe))

    def run(line, *rules):
        name, *arguments = line.split()
        command = [built / name, *arguments]
        plain = start(command, tracing=Tracing.FULL, hash_copies=True)
        assert plain.report.bypassing == 0
        batching = Batching(plain.report.driver_clients)
        passes = {"staging": Staging(), "cache_bytes": 256 << 20, "batching": batching}
        passes |= {"small_copies": True, "compress": can_compress()}
        tuned = start(command, *rules, **passes, **VERIFYING)
        report = tuned.report
        assert report.counters["staged copies"] and report.counters["reused allocations"]
        assert not (report.warnings or report.overruns)
        return plain, tuned

    return run


def test_random_work_of_several_threads_keeps_its_results(compare):
    plain, tuned = compare("host random 3 4 80")
    assert tuned.lines == plain.lines


def test_small_copies_are_as_the_drivers(start, built, standin, monkeypatch):
    monkeypatch.setenv("GRIDWRIGHT_PROBE", str(standin.probe))
    command = [built / "host", "small-results", "unsuited-results", "result-of-a-fault"]
    tuned = start(command, small_copies=True)
    assert tuned.lines == start(command).lines
    assert tuned.report.counters["small copies"] >= 7 * 4 * 4 * 4 and not tuned.report.warnings


@pytest.mark.parametrize("cache_bytes", [0, 64 << 20])
def test_compressible_memory_does_not_show(start, built, standin, monkeypatch, cache_bytes):
    if not can_compress():
        pytest.skip("needs one GPU that can compress memory")
    monkeypatch.setenv("GRIDWRIGHT_PROBE", str(standin.probe))
    steps = "free-memory larger twice zeros free-waits range free-async kept reset zeros"
    steps += " free-in-threads"
    command = [built / "host", *steps.split()]
    tuned = start(command, compress=True, cache_bytes=cache_bytes)
    assert tuned.lines == start(command).lines
    assert tuned.report.counters["compressible allocations"] > 8 and not tuned.report.warnings


def test_a_compressible_block_is_freed_beside_a_stream_capture(start, built, standin, monkeypatch):
    if not can_compress():
        pytest.skip("needs one GPU that can compress memory")
    monkeypatch.setenv("GRIDWRIGHT_PROBE", str(standin.probe))
    command = [built / "host", "begin-capture", "free-waits"]
    tuned = start(command, compress=True)
    assert tuned.lines == start(command).lines
    assert tuned.report.counters["compressible allocations"] == 1


def test_the_hazards_keep_their_results_with_early_launches_too(compare, built):
    architecture = visible_devices()[0].architecture
    kernel = find_kernel(built / "hazards", MIX, architecture)
    recipe = RewriteRecipe(early_launch="early-launch" in kernel.rewrites)
    sizes = Sizes((128, 1, 1), GridMode.COVER)
    rule = Rule(Match(MIX, (256, 1, 1)), (sizes,), variants=(write_variant(kernel, recipe, built),))
    plain, tuned = compare("hazards 6", rule)
    assert tuned.lines[:-1] == plain.lines[:-1]
    assert tuned.report.copy_hashes == plain.report.copy_hashes != {}
    kernels = tuned.trace.kernels
    assert (kernels.block[kernels.graph_node > 0, 0] == 128).sum() > 1000
    assert tuned.report.guard_misses == (0,)
