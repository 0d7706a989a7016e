import pytest
from analysis.made_up import Program
from experiments import standin_ncu

from gridwright.analysis.summary import summarize
from gridwright.errors import GridwrightError
from gridwright.experiments.counters import add_counters


def counted(tmp_path, launches, ncu_sees=None):
    program = Program()
    for turn, (name, grid, _) in enumerate(launches):
        program.kernel(name, 50 * turn, 50 * turn + 50, grid, symbol=program.labels[name])
    ncu = standin_ncu.install(tmp_path / "bin", ncu_sees or launches)
    folder = tmp_path / "100%"
    folder.mkdir()
    return add_counters(program.trace(), ["./app"], folder, str(ncu), lambda text: None)


def test_a_few_launches_of_each_kernel_stand_for_all(tmp_path):
    trace = counted(tmp_path, [("often", 8, 32)] * 300 + [("seldom", 8, 8)] * 100)
    assert len(trace.counters.name) == 8
    kernels = summarize(trace).kernels
    assert [(k.resource_percent, k.lockstep) for k in kernels] == [(75, 1), (25, 0.25)]
    assert len((tmp_path / "bin/calls").read_text().splitlines()) == 1


def test_shapes_that_never_repeat_are_bounded_and_crowd_no_kernel_out(tmp_path):
    trace = counted(tmp_path, [*(("varied", grid, 32) for grid in range(1, 500)), ("late", 8, 16)])
    assert len(trace.counters.name) <= 40
    assert {k.name: k.lockstep for k in summarize(trace).kernels} == {"varied": 1, "late": 0.5}


@pytest.mark.parametrize(
    ("error", "advice"),
    [
        ("ERR_NVGPUCTRPERM - The user does not have permission", "RestrictProfilingToAdminUsers=0"),
        ("Profiling failed because a driver resource was unavailable.", "pause DCGM"),
        ("Profiling is not supported on device 0.", "not supported on device 0"),
    ],
)
def test_a_failure_of_ncu_is_explained(tmp_path, error, advice):
    with pytest.raises(GridwrightError, match=advice):
        counted(tmp_path, [("step", 8, 32)], ncu_sees=error)
