"""A Dask scheduler and worker processes that listen on 127.0.0.1 only, with no dashboard."""

import json
import subprocess
import sys
from contextlib import suppress

from sleeping_study import ENVIRONMENT, wait_for

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class LoopbackCluster:
    def __init__(self, folder):
        folder.mkdir()
        self._folder, self._processes = folder, []

    def __enter__(self):
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", "address")
        try:
            self.address = wait_for(self._address)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in reversed(self._processes):
            process.kill()
            process.wait()

    def add_worker(self, **variables):
        return self._start("worker", self.address, "--nthreads", "1", "--no-nanny", **variables)

    def wait_for_workers(self):
        log, count = self._folder / "log", len(self._processes) - 1
        wait_for(lambda: log.read_text().count("Registered to") >= count)

    def _address(self):
        with suppress(OSError, ValueError):
            return json.loads((self._folder / "address").read_text())["address"]

    def _start(self, role, *options, **variables):
        with (self._folder / "log").open("a") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", f"distributed.cli.dask_{role}", *options, *_LOOPBACK],
                cwd=self._folder,
                env={**ENVIRONMENT, "DASK_TEMPORARY_DIRECTORY": str(self._folder), **variables},
                stdout=log,
                stderr=log,
            )
        self._processes.append(process)
        return process
