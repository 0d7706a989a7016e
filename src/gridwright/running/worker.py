"""What gridwright does on a Dask worker. Programs get the worker's environment, not the user's."""

import os
import socket
import threading
from collections.abc import Callable
from pathlib import Path

from distributed import get_worker

from gridwright.errors import GridwrightError
from gridwright.running.live import LiveRunner
from gridwright.running.outcome import Outcome
from gridwright.running.process import stop_programs
from gridwright.running.start import Start
from gridwright.vendors.device import Device
from gridwright.vendors.visible import visible_devices

_LOOK_SECONDS = 0.2


def introduce(marker: str) -> tuple[str, tuple[Device, ...]]:
    """This worker's host and GPUs. `marker` is a file that the tuner has just written."""
    folder = Path(marker).parent
    # Listing a folder also refreshes what a network file system remembers of it.
    if not folder.is_dir() or Path(marker).name not in os.listdir(folder):  # noqa: PTH208
        raise GridwrightError(f"it cannot see {folder}. Put -o on a file system that is shared")
    return socket.gethostname(), tuple(visible_devices())


def run_start(start: Start, folder: str, key: str) -> Outcome:
    """`key` is this task's. Dask cancels it when the tuner dies, but cannot stop a thread."""
    worker, ended = get_worker(), threading.Event()

    def is_wanted() -> bool:
        task = worker.state.tasks.get(key)
        return task is not None and task.state != "cancelled"

    threading.Thread(target=_stop_unless, args=(is_wanted, ended), daemon=True).start()
    try:
        return LiveRunner().run(start, Path(folder))
    finally:
        ended.set()


def _stop_unless(is_wanted: Callable[[], bool], ended: threading.Event) -> None:
    while not ended.wait(_LOOK_SECONDS):
        if not is_wanted():
            stop_programs()
