"""The stored results of cost, bench and compare. The samples' times are the stand-in's."""

from pathlib import Path

import pytest

from gridwright.errors import GridwrightError
from gridwright.formats.bench import read_bench
from gridwright.formats.comparison import read_comparison
from gridwright.formats.cost import read_costs

SAMPLES = Path(__file__).parent / "samples"


def test_version_1_of_each_is_still_read():
    assert read_costs(SAMPLES / "cost-1.json").kernels[0].status == "measured"
    assert len(read_bench(SAMPLES / "bench-1.json").workloads[""].values) == 6
    assert read_comparison(SAMPLES / "comparison-1.json").parts[0].kernels[0].name == "smooth"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"version": 1', '"version": 2', "upgrade"),
        ('"value": ', '"value": -', "outside its interval"),
        ('"weight": 1.0', '"weight": 0', "weight"),
    ],
)
def test_a_bench_result_that_could_mislead_is_refused(tmp_path, old, new, words):
    (tmp_path / "bench.json").write_text((SAMPLES / "bench-1.json").read_text().replace(old, new))
    with pytest.raises(GridwrightError, match=words):
        read_bench(tmp_path)
