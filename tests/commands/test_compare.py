import json
import shutil

import pytest

from gridwright.cli import main
from gridwright.formats.comparison import read_comparison

HEADER = "Kernel_Name,Agent_Id,Queue_Id,Dispatch_Id,Start_Timestamp,End_Timestamp\n"


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, arguments)))
        return ended.value.code, *capsys.readouterr()

    return run


def write_trace(path, solve_ns):
    rows, clock = [], 1000
    for number, (name, time) in enumerate([("load", 50_000), ("solve", solve_ns)] * 40):
        rows.append(f"{name},1,1,{number + 1},{clock},{clock + time + number % 7}\n")
        clock += time + 500
    path.parent.mkdir(exist_ok=True)
    path.write_text(HEADER + "".join(rows))


def bench(run, folder, figure):
    return run(
        "bench", "-o", folder, "--json", "--objective", r"(\d+) ms", "--", "echo", figure, "ms"
    )


def test_a_slowdown_exits_1_and_leaves_its_result(run, tmp_path):
    write_trace(tmp_path / "old.csv", 50_000)
    write_trace(tmp_path / "new.csv", 55_000)
    status, out, err = run("compare", "old.csv", "new.csv", "--json", "-o", "out")
    assert (status, json.loads(out)["verdict"]) == (1, "slower")
    assert "Mostly from solve" in err
    assert read_comparison(tmp_path / "out").failed
    page = (tmp_path / "out" / "comparison.md").read_text()
    assert run("compare", "old.csv", "new.csv", "--markdown")[:2] == (1, page)
    assert run("compare", "old.csv", "new.csv", "--max-slowdown", "6%")[0] == 0
    assert run("compare", "new.csv", "old.csv")[0] == 0


def test_devices_are_found_by_name(run, tmp_path):
    for path, time in {"old/a": 50, "old/b": 50, "new/a": 48, "new/b": 60}.items():
        write_trace(tmp_path / f"{path}.csv", time * 1000)
    assert run("compare", "old", "new", "--device", "a", "--device", "b=0.5")[0] == 0
    status, out, _ = run("compare", "old", "new", "--device", "a=4", "--device", "b")
    assert (status, "own limit on b (7.5%)" in " ".join(out.split())) == (1, True)
    assert "one file c.*" in run("compare", "old", "new", "--device", "c")[2]


def test_benchmarks_decide_and_traces_beside_them_name_the_kernels(run, tmp_path):
    for folder, figure in ("old", 100), ("new", 110):
        status, out, _ = bench(run, folder, figure)
        assert (status, json.loads(out)["workloads"][""]["values"]) == (0, [figure] * 6)
        write_trace(tmp_path / folder / "trace.csv", figure * 500)
    part = json.loads(run("compare", "old", "new", "--json")[1])["parts"][0]
    assert (part["measure"], part["failed"]) == ("objective", True)
    assert part["kernels"][0]["name"] == "solve"
    shutil.copy("old/bench.json", "renamed")
    assert run("compare", "renamed", "new")[0] == 1
    assert "two of a kind" in run("compare", "renamed", "new/trace.csv")[2]


STUDY = """
command = ["echo", "{figure}", "ms", "{streams}"]
objective.pattern = '(\\d+) ms'
check.pattern = "ms"
knobs.streams = { values = [1, 2], default = 1 }
workloads.small.figure = %d
workloads.large.figure = %d
"""


def test_a_study_is_benched_and_compared_by_workload(run, tmp_path):
    for folder, figures in ("old", (100, 1000)), ("new", (110, 900)):
        (tmp_path / "study.toml").write_text(STUDY % figures)
        status, _, err = run("bench", "study.toml", "-o", folder, "--max-runs", 2)
        assert status == 0, err
    status, out, _ = run("compare", "old", "new", "--json")
    parts = {p["name"]: (p["verdict"], p["limit_percent"]) for p in json.loads(out)["parts"]}
    assert (status, parts) == (1, {"small": ("slower", 7.5), "large": ("faster", 7.5)})


@pytest.mark.parametrize(
    "arguments",
    [
        ["old.csv", "absent"],
        ["old.csv", "empty.csv"],
        ["bench.json", "bench.json"],
        ["old.csv", "old.csv", "--max-slowdown", "nan"],
        [".", ".", "--device", "old=0"],
    ],
)
def test_bad_input_exits_2_so_that_no_gate_passes_on_it(run, tmp_path, arguments):
    write_trace(tmp_path / "old.csv", 50_000)
    (tmp_path / "empty.csv").write_text(HEADER)
    (tmp_path / "bench.json").write_text('{"format": "gridwright-bench", "version": 1}')
    assert run("compare", *arguments)[:2] == (2, "")
