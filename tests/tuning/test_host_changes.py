"""Host-side changes from `tune` to `run --plan`, on the stand-ins for CUDA and for HIP."""

import json

import pytest
from analysis.made_up import IN, Program

from gridwright.formats.job import Objective
from gridwright.optimizations.batched_launches.optimization import gaps_in_runs
from gridwright.optimizations.cached_allocations.optimization import reuse_of
from gridwright.optimizations.runtime_settings.optimization import may_last
from gridwright.running.outcome import RunOutcome, Status
from gridwright.trace.model import Allocations, CallKind, Calls, MemoryKind

HOST_KINDS = "staged-copies,small-copies,cached-allocations,batched-launches,runtime-settings"
TIME = "--objective", r"time ([\d.]+) ms"
SLOW_ALLOCATIONS = {"STANDIN_DRIVER": "slow-allocations"}
SLOW_LAUNCHES = {"STANDIN_DRIVER": "slow-launches"}


@pytest.fixture
def tune(gridwright, tmp_path):
    def run(stand, *steps, env=None, only=HOST_KINDS, objective=TIME, program=None):
        command = "--", program or stand.host, *steps
        env = {**stand.env, **(env or {})}
        done = gridwright(
            "tune", "-o", "out", "--only", only, *objective, "--json", *command, env=env
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout) | {"log": done.stderr}

    return run


def read_trials(folder):
    entries = map(json.loads, (folder / "journal.jsonl").read_text().splitlines())
    return [entry for entry in entries if entry.get("entry") == "trial"]


def kinds(result):
    return [change["kind"] for change in result["changes"]]


@pytest.mark.parametrize(
    ("vendor", "step", "kind"),
    [
        ("cuda", "copies", "staged-copies"),
        ("cuda", "churn", "cached-allocations"),
        ("hip", "copies", "staged-copies"),
        ("hip", "churn", "cached-allocations"),
    ],
)
def test_a_change_is_found_kept_and_applied(
    tune, gridwright, standin, tmp_path, vendor, step, kind
):
    stand = standin.hip if vendor == "hip" else standin
    result = tune(stand, step, env=SLOW_ALLOCATIONS)
    assert (result["verdict"], kinds(result), result["complete"]) == ("faster", [kind], True)
    assert not result["rejected"]
    assert f"also {kind}" in (tmp_path / "out/report.html").read_text()

    env = stand.env | SLOW_ALLOCATIONS
    done = gridwright("run", "--plan", "out/plan.json", "--", stand.host, step, env=env)
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout.split()[1]) < 0.95 * result["pairs"][0]["before"]


@pytest.mark.parametrize(
    ("salted", "verdict", "hashed"),
    [
        ("false", "faster", True),
        ('grep -qs staged-copies "$GRIDWRIGHT_FOLDER/schedule"', "no-gain", False),
        ("rm turn || ! touch turn", "faster", False),  # they differ by themselves
    ],
)
def test_copies_are_compared_behind_a_banner(tune, standin, tmp_path, salted, verdict, hashed):
    script = tmp_path / "app.sh"
    salting = f"if ({salted}) 2>/dev/null; then export HOST_SALT=1; fi"
    script.write_text(f'#!/bin/sh\necho size 4096\n{salting}\nexec {standin.host} "$@"\n')
    script.chmod(0o755)
    result = tune(standin, "silent-copies", program=script)
    assert result["verdict"] == verdict
    assert any("hashes of 3 of its copies" in each for each in result["check"]["also"]) == hashed
    assert ("also vary without the changes" in result["log"]) == ("turn" in salted)
    refusals = [each["reason"] for each in result["rejected"]]
    assert any("from the GPU differ" in each for each in refusals) == (verdict == "no-gain")


def test_nothing_is_tried_where_nothing_can_pay(tune, standin):
    result = tune(standin, "small-copies")
    assert (result["verdict"], result["search_starts"], result["complete"]) == ("no-gain", 0, True)


def test_small_copies_are_kept_where_they_gain(tune, gridwright, standin):
    slow = {"STANDIN_DRIVER": "slow-copies"}
    result = tune(standin, "converge", env=slow)
    assert (result["verdict"], kinds(result)) == ("faster", ["small-copies"])
    command = "run", "--plan", "out/plan.json", "--", standin.host, "converge"
    done = gridwright(*command, env=standin.env | slow)
    assert (done.returncode, done.stderr) == (0, "")
    assert float(done.stdout.split()[1]) < 0.8 * result["pairs"][0]["before"]


def test_batching_is_tried_where_launches_leave_gaps(tune, standin, tmp_path):
    """Whether it gains here depends on the load, since it pauses by the real clock."""
    tune(standin, "launches", env=SLOW_LAUNCHES)
    tried = [t for t in read_trials(tmp_path / "out") if t["purpose"]["stage"] == "search"]
    assert {trial["outcome"]["status"] for trial in tried} == {"ok"}
    assert "sent as graphs" in json.dumps(tried[0]["purpose"])


def test_batching_is_refused_where_work_bypasses_the_probe(tune, standin):
    result = tune(standin, "private", "launches", env=SLOW_LAUNCHES)
    assert result["search_starts"] == 0
    [rejection] = result["rejected"]
    assert "1 GPU operation did not pass the probe" in rejection["reason"]


def test_run_warns_when_a_change_steps_aside(tune, gridwright, standin, tmp_path):
    tune(standin, "copies")
    command = "run", "--plan", "out/plan.json", "--", standin.host, "copies"
    done = gridwright(*command, env=standin.env | {"STANDIN_DRIVER": "no-pinned"})
    assert done.returncode == 0 and "no pinned memory" in " ".join(done.stderr.split())

    plan = tmp_path / "out/plan.json"
    plan.write_text(plan.read_text().replace('"threads": 8', '"threads": 0'))
    done = gridwright(*command, env=standin.env)
    assert done.returncode == 2 and "threads" in done.stderr


@pytest.mark.parametrize(
    ("vendor", "variable", "value"),
    [("cuda", "CUDA_MODULE_LOADING", "EAGER"), ("hip", "HIP_ENABLE_DEFERRED_LOADING", "0")],
)
def test_eager_loading_is_kept_and_exported(tune, gridwright, standin, vendor, variable, value):
    stand = standin.hip if vendor == "hip" else standin
    env = {"STANDIN_DRIVER": "slow-loading"}
    [change] = tune(stand, "small-copies", env=env)["changes"]
    assert change["description"].startswith(f"{variable}={value}")
    done = gridwright(
        "run", "--plan", "out/plan.json", "--", stand.host, "small-copies", env=stand.env | env
    )
    assert float(done.stdout.split()[1]) < 1
    assert f"{variable}={value}" in gridwright("export", "out", "--format", "env").stdout


@pytest.mark.parametrize(
    ("printed", "expected"), [(0.7, True), (700, True), (7e5, True), (0.2, False), (5e3, False)]
)
def test_only_a_long_printed_time_may_include_making_the_context(printed, expected):
    outcome = RunOutcome(Status.OK, 1.0, value=printed)
    assert may_last(0.5, Objective(r"took (\S+)"), outcome) == expected
    assert not may_last(0.5, Objective(r"rate (\S+)", maximize=True), outcome)
    assert may_last(0.5, Objective(), outcome)


def test_only_gaps_inside_long_runs_of_one_stream_count():
    def gaps(length, between=None, streams=1, in_call=6):
        program = Program()
        for turn in range(60):
            time = 10 * turn
            if between and turn % length == 0:
                between(program, time)
            program.kernel("step", time + 6, time + 10, stream=turn % streams)
            program.rows[Calls][-1]["end"] += 1000 * (in_call - 1)
        return gaps_in_runs(program.trace()).tolist()

    def wait(program, time):
        program.call(CallKind.HOST_WAIT, time, time + 0.5)

    assert gaps(60) == [6000] * 59
    assert gaps(60, in_call=2) == []  # the host's own work takes the rest
    assert gaps(10, wait) == [6000] * 54
    assert gaps(5, wait) == gaps(60, streams=2) == []
    assert gaps(5, lambda program, time: program.copy(IN, time + 1, time + 2)) == []


def test_only_a_size_and_kind_that_was_freed_can_be_reused():
    device, pinned, pooled = MemoryKind.DEVICE, MemoryKind.PINNED, MemoryKind.STREAM_ORDERED
    calls = [(100, device, 0), (100, device, 0), (100, device, 1), (100, device, 1)]
    calls += [(100, pinned, 0), (101, device, 0), (7, pooled, 0), (7, pooled, 1), (7, pooled, 0)]
    calls += [(100, device, 0)] * 3
    size, memory, freed = zip(*calls, strict=True)
    start = range(0, 10 * len(calls), 10)
    end = [time + 5 for time in start]
    table = Allocations.of(start=start, end=end, size=size, memory=memory, freed=freed)
    assert reuse_of(table) == (2, 20, 200)
