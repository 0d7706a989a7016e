"""Time and peak memory of `gridwright analyze` on generated PyTorch traces.

    python benchmarks/read_traces.py [--kernels 200000] [--hta PYTHON]
    python benchmarks/read_traces.py --perfetto FILE [--against SRC]
    python benchmarks/read_traces.py --against SRC FILE...

Each figure is a whole process's, and the least of a few runs. `--hta` names a Python that has
HolisticTraceAnalysis. Exits 1 if a target is missed. `--perfetto` instead times a real Perfetto
trace, repeated to 50 MB; `--against` names the `src` folder of another version to time beside it,
on that trace or on the given files.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from other_version import gridwright_from

GRIDWRIGHT = [sys.executable, "-m", "gridwright"]
JSON_LOAD = "import json, sys; json.load(open(sys.argv[1]))"
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
TraceAnalysis(trace_dir=sys.argv[1]).get_gpu_kernel_breakdown(visualize=False)
"""
KERNELS_PER_STEP = 1000
PERFETTO_BYTES = 50_000_000

# Kineto's own layout, with the events that it writes for one operator that launches one kernel.
OPERATOR = """\
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::{op}", "pid": 4242, "tid": 4242,
    "ts": {host:.3f}, "dur": 9.871,
    "args": {{
      "External id": {id},"Record function id": 0, "Ev Idx": {id}
    }}
  }},
"""
LAUNCH = """\
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 4242, "tid": 4242,
    "ts": {call:.3f}, "dur": 4.106,
    "args": {{
            "External id": {id}, "cbid": 211, "correlation": {id}
    }}
  }},
  {{
    "ph": "s", "id": {id}, "pid": 4242, "tid": 4242, "ts": {call:.3f},
    "cat": "ac2g", "name": "ac2g"
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "{name}", "pid": 0, "tid": {stream},
    "ts": {start:.3f}, "dur": {duration:.3f},
    "args": {{
      "External id": {id}, "queued": 0, "device": 0, "context": 1,
      "stream": {stream}, "correlation": {id},
      "registers per thread": 32, "shared memory": 0,
      "blocks per SM": 4.272727, "warps per SM": 17.090910,
      "grid": [{grid}, 1, 1], "block": [128, 1, 1], "est. achieved occupancy %": 27
    }}
  }},
  {{
    "ph": "f", "id": {id}, "pid": 0, "tid": {stream}, "ts": {start:.3f},
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},
"""
STEP = """\
  {{
    "ph": "X", "cat": "user_annotation", "name": "ProfilerStep#{step}", "pid": 4242, "tid": 4242,
    "ts": {start:.3f}, "dur": {duration:.3f}, "args": {{"External id": {step}}}
  }},
"""
NAME = (
    "void at::native::vectorized_elementwise_kernel<4, at::native::Functor{}<float>, "
    "std::array<char*, 3ul> >(int, at::native::Functor<float>, std::array<char*, 3ul>)"
)
GPU = {"id": 0, "name": "NVIDIA H100", "computeMajor": 9, "numSms": 132, "warpSize": 32}


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: float

    def __str__(self):
        return f"{self.cpu:6.2f} s CPU {self.wall:6.2f} s wall {self.megabytes:6.0f} MB"


def write_trace(path, kernels, names=150, streams=4, operators=2):
    chance = random.Random(0)
    free = [0.0] * streams
    host = step_start = 1419247332596.028
    head = {"schemaVersion": 1, "deviceProperties": [GPU], "distributedInfo": {"rank": 0}}
    with path.open("w") as file:
        file.write(json.dumps(head)[:-1] + ', "traceEvents": [\n')
        for launch in range(1, kernels + 1):
            kind, stream = chance.randrange(names), chance.randrange(streams)
            start = max(host + 8, free[stream])
            duration = chance.uniform(2, 16 * streams)
            free[stream] = start + duration
            for depth in range(operators):
                file.write(OPERATOR.format(op=f"op{kind % 50}", host=host + depth / 4, id=launch))
            shape = {"name": NAME.format(kind), "stream": 7 + stream, "grid": 132 + kind % 900}
            times = {"call": host + 2, "start": start, "duration": duration}
            file.write(LAUNCH.format(id=launch, **shape, **times))
            host += 12
            if launch % KERNELS_PER_STEP == 0:
                step = launch // KERNELS_PER_STEP
                file.write(STEP.format(step=step, start=step_start, duration=host - step_start))
                step_start = host
        file.write('  {"name": "Record Window End", "ph": "i", "s": "g", "pid": "", "tid": "",')
        file.write(f' "ts": {host:.3f}}}\n]}}\n')


def measure(command, repeats=3):
    costs = []
    for _ in range(repeats):
        began = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"failed: {command}")
        wall = time.perf_counter() - began
        costs.append(Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024))
    return Cost(*map(min, zip(*costs, strict=True)))


def within(label, value, target):
    print(f"  {label}: {value:.2f} (at most {target}){'' if value <= target else '  MISSED'}")
    return value <= target


def against_peers(path, kernels, operators, hta):
    write_trace(path, kernels, operators=operators)
    print(f"{kernels:,} kernels, {operators} CPU ops each, {path.stat().st_size / 1e6:.0f} MB")
    ours = measure([*GRIDWRIGHT, "analyze", path])
    bare = measure([sys.executable, "-c", JSON_LOAD, path])
    print(f"  gridwright analyze     {ours}\n  json.load              {bare}")
    if hta:
        print(f"  HolisticTraceAnalysis  {measure([hta, '-c', HTA, path.parent], repeats=1)}")
    return [
        within("time over json.load's", ours.cpu / bare.cpu, 0.75),
        within("memory over json.load's", ours.megabytes / bare.megabytes, 0.5),
    ]


def scaling(path, kernels, **variety):
    costs = []
    for launches in (kernels // 10, kernels):
        write_trace(path, launches, **variety)
        costs.append(measure([*GRIDWRIGHT, "analyze", path], repeats=2))
    small, large = costs
    print(f"Ten times the launches, {variety}\n  {small}\n  {large}")
    return [
        within("time grows", large.cpu / small.cpu, 12),
        within("memory grows", large.megabytes / small.megabytes, 12),
    ]


def perfetto(path, sample, against):
    content = sample.read_bytes()
    size = path.write_bytes(content * -(-PERFETTO_BYTES // len(content))) / 1e6
    cost = measure([*GRIDWRIGHT, "analyze", path], 5)
    print(f"{size:.0f} MB of Perfetto: {cost}, {size / cost.cpu:.1f} MB a second")
    if against:
        peer = measure([*gridwright_from(against), "analyze", path], 5)
        print(f"{against}: {peer}\nTime over the other version's: {cost.cpu / peer.cpu:.2f}")


def beside_another_version(path, against):
    """In turns, so that both meet the same load."""
    words = ["analyze", "--json", path]
    turns = [
        (measure([*GRIDWRIGHT, *words], 1), measure([*gridwright_from(against), *words], 1))
        for _ in range(7)
    ]
    ours, theirs = map(min, zip(*turns, strict=True))
    print(f"{path.name}\n  {ours}\n  {theirs}\n  time over theirs: {ours.cpu / theirs.cpu:.2f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kernels", type=int, default=200_000)
    parser.add_argument("--hta", metavar="PYTHON")
    parser.add_argument("--perfetto", metavar="FILE", type=Path)
    parser.add_argument("--against", metavar="SRC", type=Path)
    parser.add_argument("files", metavar="FILE", nargs="*", type=Path)
    options = parser.parse_args()
    if options.files:
        if not options.against:
            parser.error("files need --against")
        for path in options.files:
            beside_another_version(path, options.against)
        return
    with tempfile.TemporaryDirectory() as folder:
        if options.perfetto:
            perfetto(Path(folder, "trace.pftrace"), options.perfetto, options.against)
            return
        path = Path(folder, "trace.json")
        met = against_peers(path, options.kernels, 2, options.hta)
        met += against_peers(path, options.kernels, 0, None)
        for names, streams in ((150, 4), (5000, 4), (150, 400)):
            met += scaling(path, options.kernels, names=names, streams=streams)
    print("gridwright --help")
    met.append(within("seconds", measure([*GRIDWRIGHT, "--help"], repeats=5).wall, 0.2))
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
