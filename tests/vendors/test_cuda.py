import os
import subprocess
import sys
from pathlib import Path

import pytest

from gridwright.vendors import cuda

SCRIPT = """
from gridwright.vendors.cuda import driver_version, visible_devices
print(driver_version(), *(f"{d.architecture}/{d.multiprocessors}" for d in visible_devices()))
"""


@pytest.mark.parametrize(("visible", "devices"), [("1,0", "sm_80/4 sm_90/8"), ("", "")])
def test_devices_of_the_stand_in(standin, visible, devices):
    env = {**os.environ, **standin.env, "STANDIN_DEVICES": "2", "CUDA_VISIBLE_DEVICES": visible}
    env["PYTHONPATH"] = str(Path(cuda.__file__).parents[2])
    output = subprocess.check_output([sys.executable, "-c", SCRIPT], env=env, text=True)
    assert output.split() == f"(13, 0) {devices}".split()


def test_no_driver(monkeypatch):
    monkeypatch.setattr(cuda, "_driver", lambda: None)
    assert (cuda.visible_devices(), cuda.driver_version()) == ([], None)


def test_a_toolkits_cupti_comes_before_a_wheels(tmp_path, monkeypatch):
    paths = [
        tmp_path / "toolkit/extras/CUPTI/lib64/libcupti.so.12",
        tmp_path / "site/nvidia/cu13/lib/libcupti.so.13",
        tmp_path / "site/nvidia/cuda_cupti/lib/libcupti.so.12",
    ]
    for path in paths:
        path.parent.mkdir(parents=True)
        path.touch()
    monkeypatch.syspath_prepend(tmp_path / "site")
    found = cuda.find_cupti({"CUDA_HOME": str(tmp_path / "toolkit")})
    assert [path for path in found if path.is_relative_to(tmp_path)] == paths
