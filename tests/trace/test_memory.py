import os

import pytest

from gridwright.trace.memory import usable_memory

MACHINE = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
V1, V2, NO_V1_LIMIT = "memory.limit_in_bytes", "memory.max", 2**63 - 4096


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        pytest.param("0::/", {V2: 5000}, 5000, id="a container, version 2"),
        pytest.param(
            "0::/slurm/job_7/step_0/task_0",
            {f"slurm/job_7/{V2}": 5000, f"slurm/job_7/step_0/{V2}": "max", f"slurm/job_8/{V2}": 1},
            5000,
            id="a job, version 2",
        ),
        pytest.param(
            "5:cpu,cpuacct:/other\n4:memory:/docker/abc\n0::/docker/abc",
            {f"memory/{V1}": 5000, f"memory/other/{V1}": 1},
            5000,
            id="a container, version 1",
        ),
        pytest.param(
            "4:memory:/slurm/job_7/step_0",
            {f"memory/slurm/job_7/{V1}": 7000, f"memory/slurm/job_7/step_0/{V1}": 5000},
            5000,
            id="a job's step, version 1",
        ),
        pytest.param("4:memory:/", {f"memory/{V1}": NO_V1_LIMIT}, MACHINE, id="no limit"),
        pytest.param(None, {}, MACHINE, id="no cgroups"),
    ],
)
def test_the_tightest_limit_above_the_process_counts(tmp_path, groups, files, expected):
    files = {f"sys/fs/cgroup/{name}": limit for name, limit in files.items()}
    for name, text in (files | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert usable_memory(tmp_path) == expected
