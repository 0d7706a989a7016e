"""Vendors' own files, and faults that users have reported, against figures computed elsewhere."""

import json

import pytest
from click.testing import CliRunner

from gridwright.commands.analyze import command

FIGURES = ("launches", "kernel_names", "kernel_time_ns", "busy_ns", "max_concurrency", "copies")


def analyze(*paths):
    result = CliRunner().invoke(command, [*map(str, paths), "--json"], catch_exceptions=False)
    return json.loads(result.stdout)


def check(path, expected):
    found = analyze(path)
    stated = FIGURES if "launches" in expected else ("copies",)
    assert {key: found[key] for key in stated} == {key: expected.get(key) for key in stated}, path
    for share in expected.get("allen_share", ()):
        (kernel,) = (k for k in found["kernels"] if k["full_name"] == share["kernel"])
        assert kernel["resource_percent"] == pytest.approx(share["percent"], abs=5e-4), path
    return found


def test_every_public_file_gives_its_figures(shared):
    folder = shared / "traces/public"
    for entry in json.loads((folder / "index.json").read_text())["files"]:
        found = check(folder / entry["file"], entry["figures"])
        assert found["formats"] == [entry["format"]]
        assert bool(found["warnings"]) == (found["launches"] == 0), entry["file"]


def test_every_reported_fault_gives_its_figures(shared):
    folder = shared / "traces/reported"
    for case in json.loads((folder / "cases.json").read_text()):
        found = check(folder / case["file"], case["expect"])
        assert found["warnings"] or not case.get("warns"), case["file"]


@pytest.mark.parametrize("page", ["ncu_details.csv", "ncu_raw.csv", "ncu_summary.txt"])
def test_counters_join_a_timeline_without_adding_launches(shared, page):
    folder = shared / "traces/recorded"
    found = analyze(folder / "pipeline.sqlite", folder / page)
    (loopers,) = (kernel for kernel in found["kernels"] if kernel["name"] == "follow_loopers")
    assert (found["launches"], found["kernel_names"], found["warnings"]) == (300, 12, [])
    assert loopers["resource_percent"] == pytest.approx(41, abs=0.5)
    assert loopers["lockstep"] == pytest.approx(0.12, abs=0.005)


@pytest.mark.parametrize(
    ("files", "launches"),
    [
        (["public/rocprof-v1-csv/spatter.csv", "public/rocprof-v1-json/spatter.json"], 520),
        (["recorded/ncu_details.csv", "recorded/ncu_raw.csv", "recorded/ncu_summary.txt"], 24),
    ],
)
def test_one_run_in_several_formats_counts_once(shared, files, launches):
    assert analyze(*(shared / "traces" / file for file in files))["launches"] == launches
