"""The passes that change copies, allocations and launches on the host, on the stand-ins."""

import os
import shutil

import numpy as np
import pytest

from gridwright.formats.schedule import Batching, GridMode, Match, Rule, Sizes, Staging, Tracing
from gridwright.trace.model import MemoryKind

MIB = 1 << 20
STAGING = {"staging": Staging(threads=3, chunk_bytes=64 << 10)}
CACHE = {"cache_bytes": 64 * MIB}
both_vendors = pytest.mark.parametrize("vendor", ["cuda", "hip"])


@pytest.fixture
def vendor():
    return "cuda"


@pytest.fixture
def host(start, standin, on_standin, vendor):
    """Runs the stand-in's `host` program through the given steps."""
    stand = standin.hip if vendor == "hip" else standin

    def run(steps, *rules, env=None, before=(), **options):
        added = {"HOST_PLUGIN": str(standin.folder / "libhost_plugin.so"), **(env or {})}
        if options.get("batching"):
            added.setdefault("HOST_TRIES", "300")
        command = [*before, stand.host, *steps.split()]
        return start(command, *rules, env={**on_standin, **stand.env, **added}, **options)

    return run


@pytest.fixture
def batching(host, vendor):
    if vendor == "hip":
        return {}
    return {"batching": Batching(host("churn", tracing=Tracing.FULL).report.driver_clients)}


def results(run):
    return [line for line in run.lines if not line.startswith("time")]


@both_vendors
@pytest.mark.parametrize("seed", [1, 2])
def test_random_work_of_several_threads_keeps_its_results(host, batching, seed):
    steps = f"random {seed} {2 * seed} {120 // seed}"
    plain = host(steps, hash_copies=True)
    everything = STAGING | CACHE | batching | {"small_copies": bool(batching)}
    for options in [STAGING, CACHE, batching, everything | {"guard": True, "hash_copies": True}]:
        run = host(steps, **options)
        assert run.lines == plain.lines
        assert not run.report.warnings
    shared = {1200: None}  # the buffer that threads take turns with, in any order
    assert run.report.copy_hashes | shared == plain.report.copy_hashes | shared
    assert run.report.counters["staged copies"] and run.report.counters["reused allocations"]
    assert run.report.zones_checked and not run.report.overruns


@both_vendors
@pytest.mark.parametrize("step", ["reset", "fork", "exit", "fault"])
def test_the_ends_of_contexts_and_processes_are_as_untuned(host, batching, step):
    steps = f"copies churn {step}" + " copies churn launches" * (step != "fault")
    tuned = host(steps, **STAGING, **CACHE, **batching)
    assert results(tuned) == results(host(steps))
    assert tuned.report.counters["staged copies"] == (12 if step in ("reset", "fork") else 6)


# Staged copies


@both_vendors
@pytest.mark.parametrize("chunk_bytes", [4 << 10, 1_000_003, 16 * MIB])
def test_large_pageable_copies_are_staged(host, chunk_bytes):
    staged = host("copies small-copies", staging=Staging(2, chunk_bytes))
    assert results(staged) == results(host("copies small-copies"))
    assert staged.report.counters["staged copies"] == 6


def test_staging_takes_no_more_threads_than_cores(host):
    if not shutil.which("taskset"):
        pytest.skip("needs taskset")
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    counters = host("copies", staging=Staging(8), before=one_core).report.counters
    assert (counters["staging threads"], counters["staged copies"]) == (1, 6)


@both_vendors
def test_staging_steps_aside_without_pinned_memory(host):
    run = host("copies", env={"STANDIN_DRIVER": "no-pinned"}, **STAGING)
    assert results(run) == results(host("copies"))
    assert run.report.counters["staged copies"] == 0
    assert "no pinned memory" in run.report.warnings[0]


# Small copies


@pytest.mark.parametrize(
    ("steps", "made"),
    [
        ("converge", 400),
        ("small-results", 7 * 4 * 4 * 4),  # sizes, two offsets, and the four ways that block
        ("unsuited-results", 0),
        ("result-of-a-fault", 0),  # the stand-in refuses the kernel, as it has the error at once
        ("converge reset converge", 800),
    ],
)
def test_a_kernel_makes_the_small_copies_that_follow_a_launch(host, batching, steps, made):
    plain = host(steps, hash_copies=True)
    for more in ({}, batching):
        tuned = host(steps, small_copies=True, hash_copies=True, **more)
        assert results(tuned) == results(plain) and not tuned.report.warnings
        assert tuned.report.copy_hashes == plain.report.copy_hashes
        assert tuned.report.counters["small copies"] == made


def test_the_kernel_that_copies_is_not_traced(host):
    run = host("converge", small_copies=True, tracing=Tracing.FULL)
    assert (len(run.trace.kernels), run.report.bypassing) == (400, 0)


@pytest.mark.parametrize(
    ("vendor", "driver", "cause"), [("cuda", "no-pinned", "no pinned"), ("hip", "", "only CUDA")]
)
def test_small_copies_are_left_to_a_driver_that_cannot(host, driver, cause):
    run = host("converge", env={"STANDIN_DRIVER": driver}, small_copies=True)
    assert results(run) == results(host("converge"))
    assert cause in run.report.warnings[0]


# Cached allocations


@both_vendors
@pytest.mark.parametrize(
    ("step", "line", "reused"),
    [
        ("free-memory", "free-memory right", 0),
        ("larger", "too large 2", 0),
        ("twice", "twice 1", 0),
        ("zeros", "word 0", 1),
        ("free-waits", "free-waits 1010101", 0),
    ],
)
def test_the_cache_does_not_show(host, step, line, reused):
    run = host(step, env={"STANDIN_MEMORY": str(16 * MIB)}, **CACHE)
    assert run.lines == [line]
    assert run.report.counters["reused allocations"] == reused


def test_the_cache_gives_way_to_other_kinds_of_memory(host):
    assert host("create", env={"STANDIN_MEMORY": str(16 * MIB)}, **CACHE).lines == ["create 0"]


@both_vendors
@pytest.mark.parametrize(
    ("steps", "most_bytes", "reused"),
    [("churn", MIB, 49), ("shared", 64 * MIB, 0), ("sizes", 9 * MIB, 3), ("sizes", 7 * MIB, 2)],
)
def test_what_the_cache_keeps(host, steps, most_bytes, reused):
    assert host(steps, cache_bytes=most_bytes).report.counters["reused allocations"] == reused


def test_the_cache_steps_aside_for_a_second_context(host):
    report = host("second-context churn", **CACHE).report
    assert report.counters["reused allocations"] == 0
    assert "several GPUs or contexts" in report.warnings[0]


# Compressible memory

SMALL_GPU = {"STANDIN_DRIVER": "compression", "STANDIN_MEMORY": str(16 * MIB)}


@pytest.mark.parametrize("more", [{}, CACHE, CACHE | {"guard": True}])
@pytest.mark.parametrize(
    "steps",
    [
        *("free-memory", "larger", "twice", "zeros", "free-waits", "range", "free-async"),
        *("kept reset kept", "silent-copies", "sizes sizes fault"),
        *("free-async-info", "free-wrongly"),
    ],
)
def test_compressible_memory_does_not_show(host, steps, more):
    run = host(steps, env=SMALL_GPU, compress=True, **more)
    assert results(run) == results(host(steps, env=SMALL_GPU))
    assert run.report.counters["compressible allocations"] and not run.report.warnings


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({}, "this GPU cannot"),
        (SMALL_GPU | {"STANDIN_DEVICES": "2"}, "CUDA_VISIBLE_DEVICES"),
        (SMALL_GPU | {"HOST_PLUGIN": "libnccl.so.2"}, "libnccl may share it"),
    ],
)
def test_compression_steps_aside(host, standin, tmp_path, env, cause):
    if name := env.get("HOST_PLUGIN"):
        renamed = shutil.copy(standin.folder / "libhost_plugin.so", tmp_path / name)
        env = env | {"HOST_PLUGIN": str(renamed)}
    report = host("plugin shared", env=env, compress=True).report
    assert report.counters["compressible allocations"] == 0
    assert cause in report.warnings[0]


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("begin-capture free-waits free-waits", "during a stream capture"),
        ("free-waits second-context free-waits", "several contexts"),
    ],
)
def test_compression_stops_where_a_free_is_hard_to_wait_for(host, steps, cause):
    run = host(steps, env=SMALL_GPU, compress=True)
    assert run.lines == ["free-waits 1010101"] * 2
    assert run.report.counters["compressible allocations"] == 1
    assert cause in run.report.warnings[0]


def test_a_compressible_block_is_free_when_its_thread_goes_on(host):
    assert host("free-in-threads", env=SMALL_GPU, compress=True).lines == ["refused 0"]


def test_sharing_compressed_memory_fails_with_the_cause(host):
    run = host("shared", env=SMALL_GPU, compress=True, status=3)
    assert "--skip compressible-memory" in run.report.warnings[0]


# Batched launches


@pytest.mark.parametrize("step", ["linked", "copied", "dlsym", "looked-up", "unload", "poll"])
def test_nothing_overtakes_held_launches(host, batching, step):
    run = host(step, **batching)
    assert run.lines == [f"{step} right"]
    assert run.report.counters["batches"] and not run.report.warnings, run.report.counters
    assert step != "poll" or run.report.counters["batches sent by the timer"]


@pytest.mark.parametrize(("step", "client"), [("plugin", "libhost_plugin"), ("private", "table")])
def test_batching_stops_for_a_client_that_tuning_did_not_see(host, batching, step, client):
    run = host(f"{step} launches", **batching)
    assert run.lines[0] == f"{step} right"
    assert run.report.counters["batched operations"] < 8000
    assert client in run.report.warnings[0]


def test_a_library_that_tuning_saw_may_be_loaded_late(host):
    clients = host("plugin churn", tracing=Tracing.FULL).report.driver_clients
    run = host("plugin plugin", batching=Batching(clients))
    assert run.lines == ["plugin right"] * 2
    assert run.report.counters["batches"] and not run.report.warnings


def test_a_bad_launch_fails_at_once(host, batching):
    assert host("bad-launch", **batching).lines == host("bad-launch").lines


def test_work_that_is_held_at_exit_still_runs(host, batching):
    run = host("exit", tracing=Tracing.KERNELS, **batching)
    assert run.report.counters["batches"]
    assert len(run.trace.kernels) % 100 == 0 and not run.report.dropped


@pytest.mark.parametrize("env", [{"STANDIN_DRIVER": "no-graphs"}, {"STANDIN_VERSION": "12020"}])
def test_launches_go_one_by_one_where_graphs_fail(host, batching, env):
    run = host("launches", env=env, **batching)
    assert results(run) == results(host("launches"))
    assert run.report.counters["batches"] == 0


def test_batches_hold_resized_launches_and_trace_them(host, batching):
    sizes = [Sizes((block, 1, 1), GridMode.FIXED, (block // 16, 1, 1)) for block in (32, 128)]
    rule = Rule(Match("mix_a"), tuple(sizes))
    run = host("poll launches", rule, tracing=Tracing.FULL, guard=True, **batching)
    assert results(run) == results(host("poll launches"))
    kernels = run.trace.kernels
    resized = kernels.take((kernels.rule == 0) & (kernels.graph_node > 0))
    assert len(resized) and not run.report.warnings
    assert np.array_equal(resized.block[:, 0], np.where(resized.tick % 2, 128, 32))


# Copy hashes and the trace


@both_vendors
def test_copy_hashes_follow_the_content(host):
    def hashes(**options):
        return host("silent-copies free-waits", hash_copies=True, **options).report.copy_hashes

    plain = hashes()
    assert {size: copies for size, (copies, _) in plain.items()} == {4: 1, 4 * MIB: 3}
    assert hashes(**STAGING) == plain
    other = hashes(env={"HOST_SALT": "1"})
    assert other[4] == plain[4] and other[4 * MIB] != plain[4 * MIB]


@both_vendors
def test_a_full_trace_has_allocations_and_frees(host):
    table = host("sizes free-waits", tracing=Tracing.FULL).trace.allocations
    table = table.take(np.argsort(table.start))
    assert (table.size // MIB)[:12].tolist() == [2, 2, 3, 3, 4, 4, 4, 4, 3, 3, 2, 2]
    assert table.freed[:12].tolist() == [0, 1] * 6
    assert table.memory[12:].tolist() == [MemoryKind.DEVICE, MemoryKind.PINNED, MemoryKind.DEVICE]
    assert (table.duration > 0).all()


@pytest.mark.parametrize(("step", "bypassing"), [("linked", 0), ("private", 1)])
def test_a_full_trace_counts_work_that_bypasses_the_probe(host, step, bypassing):
    report = host(f"copies {step}", tracing=Tracing.FULL).report
    assert report.bypassing == bypassing
    assert report.counters["bytes of large pageable copies"] == 24 * MIB
