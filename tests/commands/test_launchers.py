"""Programs on the stand-in for CUDA, behind launchers. Every rank runs on this machine."""

import json
import shutil
import time

import pytest

FRAME = r"ms per frame ([\d.]+)"
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_oob_tcp_if_include": "127.0.0.1/8",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
needs_mpi = pytest.mark.skipif(not shutil.which("ompi_info"), reason="needs Open MPI")
# Rank 1 has twice the work, and so another checksum.
RANK = "exec ./frames 20 $((4096 * (1 + OMPI_COMM_WORLD_RANK)))"


def script(path, text):
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return f"./{path.name}"


@pytest.fixture
def env(standin, tmp_path):
    shutil.copy(standin.frames, tmp_path)
    return {**standin.env, **OPEN_MPI}


def checksums(done):
    return sorted(line for line in done.stdout.splitlines() if line.startswith("checksum"))


@needs_mpi
def test_two_ranks_are_tuned_and_run_under_one_plan(gridwright, env, tmp_path):
    program = "mpirun", "-n", "2", script(tmp_path / "rank", RANK)
    options = "-o", "out", "--json", "--kernels", "summarise", "--starts", "2", "--objective", FRAME
    done = gridwright("tune", *options, "--", *program, env=env)
    result = json.loads(done.stdout)
    assert result["launches"].keys() == {"summarise"}
    assert result["speedup"] > 1.04  # two short starts cannot tell its best few blocks apart
    assert len(list((tmp_path / "out" / result["recording_after"]).glob("*.gwrec"))) == 2

    plain = gridwright("profile", "-o", "recorded", "--", *program, env=env)
    assert len(list((tmp_path / "recorded").glob("*.gwrec"))) == 2
    where = script(tmp_path / "where", f'echo "$GRIDWRIGHT_FOLDER" >&2; {RANK}')
    planned = gridwright("run", "--plan", "out", "mpirun", "-x", "HOME", "-n", "2", where, env=env)
    assert checksums(planned) == checksums(plain)
    assert len(set(checksums(planned))) == 2
    assert planned.stderr.count(f"{tmp_path}/.gridwright-") == 2
    assert "never matched" not in planned.stderr
    assert not list(tmp_path.glob(".gridwright-*"))


@needs_mpi
def test_the_slowest_rank_decides_and_a_failing_one_ends_the_trial(gridwright, env, tmp_path):
    script(
        tmp_path / "rank",
        """case $MODE$OMPI_COMM_WORLD_RANK in
        even0) sleep 0.1; took=10;; even1) took=10;;
        lopsided0) took=30;; lopsided1) sleep 0.1; took=1;;
        broken0) exit 3;; broken1) sleep 100;;
        swapped0) took=5;; swapped1) sleep 0.1; took=5;;
        esac
        echo "sum $OMPI_COMM_WORLD_RANK"; echo took $took""",
    )
    (tmp_path / "study.toml").write_text(
        """command = ["mpirun", "-n", "2", "./rank"]
        timeout = 200
        objective.pattern = 'took (\\d+)'
        [knobs.mode]
        env = "MODE"
        values = ["even", "lopsided", "broken", "swapped"]
        default = "even"
        """
    )
    began = time.monotonic()
    result = json.loads(gridwright("tune", "study.toml", "--json", env=env).stdout)
    cells = {row["knobs"]["mode"]: row["cells"][""] for row in result["settings"]}
    assert cells["lopsided"]["value"] == pytest.approx(30)
    assert cells["broken"]["status"] == "failed"
    assert time.monotonic() - began < 100
    assert (result["knobs"], result["speedup"]) == ({"mode": "swapped"}, pytest.approx(2))


def test_a_login_node_needs_no_gpu(gridwright, env, tmp_path):
    """A stand-in for srun, whose node has the driver, and only the variables in --export."""
    srun = script(
        tmp_path / "srun",
        f"""for name in $(echo "${{1#--export=}}" | tr , ' '); do
            kept="$kept $name=$(printenv "$name")"
        done
        shift; exec env -i LD_LIBRARY_PATH={env.pop("LD_LIBRARY_PATH")} $kept "$@" """,
    )
    options = "--json", "--kernels", "summarise", "--objective", FRAME
    env["CUDA_VISIBLE_DEVICES"] = ""
    done = gridwright("tune", *options, "--", srun, "--export=NONE", "./frames", "20", env=env)
    assert json.loads(done.stdout)["verdict"] == "faster"
