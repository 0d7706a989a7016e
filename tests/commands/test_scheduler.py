"""`--scheduler`: a real Dask scheduler and worker processes, all on the loopback interface."""

import json
import shutil
from pathlib import Path

import pytest
from loopback_cluster import LoopbackCluster
from sleeping_study import (
    begin,
    finish,
    held_start,
    is_running,
    starts,
    trials,
    wait_for,
    write_study,
)

pytest.importorskip("distributed")


@pytest.fixture
def cluster(tmp_path):
    with LoopbackCluster(tmp_path / "dask") as started:
        yield started


def listening_sockets(process):
    own = {path.readlink().name for path in Path(f"/proc/{process}/fd").iterdir() if path.exists()}
    tables = [path for name in ("tcp", "tcp6") if (path := Path("/proc/net", name)).exists()]
    rows = [line.split() for path in tables for line in path.read_text().splitlines()[1:]]
    return [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]


def test_a_study_outlives_a_worker_and_then_its_tuner(cluster, tmp_path):
    write_study(tmp_path)
    (tmp_path / "slowness-91").write_text("3")
    (tmp_path / "hold-5").touch()
    workers = {card: cluster.add_worker(CUDA_VISIBLE_DEVICES=str(card)) for card in (90, 91, 92)}
    cluster.wait_for_workers()
    tuner = begin(tmp_path, "--scheduler", cluster.address, env={"SECRET": "1"})
    _, card, first = held_start(tmp_path, 5)
    assert listening_sockets(cluster.scheduler.pid)
    assert not listening_sockets(tuner.pid)

    workers[card].kill()
    again = wait_for(lambda: [start for start in starts(tmp_path) if start[0] == 5][1:])[0]
    assert again[1] != card
    wait_for(lambda: not is_running(first))

    tuner.kill()
    tuner.communicate()
    wait_for(lambda: not is_running(again[2]))
    kept = trials(tmp_path)
    (tmp_path / "hold-5").unlink()
    result, _ = finish(begin(tmp_path, "--scheduler", cluster.address, env={"SECRET": "1"}))
    assert (result["knobs"], result["speedup"]) == ({"size": 5}, pytest.approx(2.6))
    assert trials(tmp_path)[: len(kept)] == kept
    assert {trial["status"] for trial in result["trials"]} == {"ok"}
    assert {len(start) for start in starts(tmp_path)} == {3}, "the secret reached a worker"


def test_launches_are_tuned_from_a_node_with_no_gpu(cluster, gridwright, standin, tmp_path):
    shutil.copy(standin.frames, tmp_path)
    cluster.add_worker(**standin.env)
    options = "--scheduler", cluster.address, "--kernels", "scale", "--objective", r"me ([\d.]+)"
    done = gridwright("tune", "--json", *options, "./frames", "20")
    result = json.loads(done.stdout)
    assert (result["launches"]["scale"]["block"], result["device"]["architecture"]) == (
        256,
        "sm_90",
    )


def test_no_worker_or_no_scheduler_is_named(cluster, gridwright, tmp_path):
    write_study(tmp_path)
    for address, message in ((cluster.address, "with no worker"), ("none://x", "--scheduler none")):
        done = gridwright("tune", "study.toml", "--budget", "0.5s", "--scheduler", address)
        assert (done.returncode, message in done.stderr) == (2, True), done.stderr
        assert "Traceback" not in done.stderr
