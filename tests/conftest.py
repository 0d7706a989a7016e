import fcntl
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from standin import build_standin

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60)
settings.load_profile("seeded")


def pytest_configure():
    # A shell's background jobs ignore these, and so would every program that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for number in (signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def pytest_collection_modifyitems(items):
    tools = shutil.which("nvcc") and shutil.which("nvidia-smi")
    if tools and subprocess.run(["nvidia-smi", "-L"], capture_output=True).returncode == 0:
        return
    for item in items:
        if item.get_closest_marker("gpu"):
            item.add_marker(pytest.mark.skip(reason="needs an NVIDIA GPU and nvcc"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """GPU tests take turns, as free memory and timings move with whatever else uses the GPU."""
    if not item.get_closest_marker("gpu"):
        return (yield)
    with Path(__file__).open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return (yield)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("no ../shared beside the checkout")
    return folder


@pytest.fixture(scope="session")
def standin():
    """The probe, and programs that run on a stand-in for CUDA: see standin/README.md."""
    return build_standin(ROOT / "build")


@pytest.fixture
def gridwright(tmp_path):
    """Runs the command line as a user would, in a scratch folder."""

    paths = [str(ROOT / "src"), *filter(None, [os.environ.get("PYTHONPATH")])]

    def run(*arguments, env=None, **options):
        return subprocess.run(
            [sys.executable, "-m", "gridwright", *map(str, arguments)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(paths), **(env or {})},
            **{"cwd": tmp_path, "capture_output": True, "text": True, **options},
        )

    return run
