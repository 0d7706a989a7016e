"""Copies, allocations and loops of launches, with the probe's host-side passes and without.

Needs a GPU and nvcc.
"""

import os
import statistics
import subprocess
import tempfile
from collections import defaultdict
from pathlib import Path

from live_tuning import begin, build

from gridwright.formats.schedule import Batching, Schedule, Staging, Tracing
from gridwright.running.probe.injection import probe_environment
from gridwright.trace.readers.recording.folder import read_recording


def run(argv, schedule):
    """The program's figures by name, and the probe's report."""
    with tempfile.TemporaryDirectory() as folder:
        environment = schedule and probe_environment(schedule, Path(folder), os.environ)
        lines = subprocess.check_output(argv, env=environment, text=True).splitlines()
        report = read_recording(list(Path(folder).glob("*.gwrec")))[1]
    return {name: float(value) for name, value in (line.split(": ") for line in lines)}, report


def main():
    options = begin(__doc__, rounds=5)
    program = build("benchmarks/host_calls.cu", options.keep)
    clients = run([program, "allocations"], Schedule(tracing=Tracing.FULL))[1].driver_clients
    tuned = Schedule(
        staging=Staging(), cache_bytes=64 << 20, batching=Batching(clients), small_copies=True
    )
    samples = defaultdict(lambda: ([], []))
    for _ in range(options.rounds):
        for side, schedule in enumerate([None, tuned]):
            figures, report = run(
                [program, "launches", "results", "allocations", "copies"], schedule
            )
            if report.warnings:
                raise SystemExit(report.warnings[0])
            for name, value in figures.items():
                samples[name][side].append(value)

    print(f"{f'Medians of {options.rounds}':46}{'untuned':>10}{'tuned':>10}")
    for name, sides in samples.items():
        before, after = map(statistics.median, sides)
        gain = after / before if name.endswith("GB/s") else before / after
        print(f"{name:46}{before:10.1f}{after:10.1f}{gain:8.2f}×")


if __name__ == "__main__":
    main()
