"""Programs whose fastest setting is right, though much of what they print changes."""

import time

import pytest
from judging import Tuning


def scaled(ms):
    return f"{ms / 8:.2f} ms" if ms > 8 else f"{ms * 125:.0f} us"


def profile(run):
    rows = sorted([(run.t, "gemm", 10), (run.about(8), "scan", 20), (run.about(1), "fill", 5)])
    total = sum(row[0] for row in rows)
    lines = (f"{t / total:6.0%}  {t:7.3f}  {n:5}  {name}" for t, name, n in reversed(rows))
    return "Time(%)  Time (ms)  Calls  Name\n" + "\n".join(lines)


def repetitions(run):
    """The first is always the same, as one of several may be by chance."""
    usual = 60 / run.tile
    times = [usual, *(run.noisy(usual, 0.002) for _ in range(7))]
    listed = ",".join(f"{time:.3f}" for time in times)
    return f"raw_iterations: [{listed}]\nmin_ms: {min(times):.3f}\nmax_ms: {max(times):.3f}"


def bar(percent):
    return f"{percent:3}%|{'█' * (percent // 10):<10}| {percent}/100"


PROGRAMS = {
    "a rounded objective": lambda r: f"elapsed {r.t / 100:.2f} s, or {r.t:.0f} ms",
    "a rounded total": lambda r: f"total time: {r.t + 100.2:.0f} ms",
    "a rounded rate": lambda r: f"{30 / r.t:.0f} GB/s, speedup {10 / r.t:.1f}x",
    "a unit that scales": lambda r: (
        f"fft: {scaled(r.t)}, "
        + (f"{7 / r.t:.2f}k rows/s" if r.t < 6 else f"{7e3 / r.t:.1f} rows/s")
    ),
    "minutes and seconds": lambda r: (
        f"real {r.t // 8:.0f}m{r.t % 8 * 7.5:.3f}s wall {r.t // 8:.0f}:{r.t % 8 * 7.5:05.2f}"
    ),
    "a decimal comma": lambda r: f"Dauer {r.t / 4:.3f} s, {r.t / 3:.2f} s".replace(".", ","),
    "a time with no label": lambda r: f"sum 7 | {r.t * 3:.3f} | {1e4 / r.t:.1f}",
    "cycles": lambda r: f"{r.about(r.t) * 1e6:.0f} cycles",
    "a timer that the knob slows": lambda r: f"compile: {r.about(r.tile):.2f} ms",
    "a spread and a share": lambda r: f"fit {r.t:.2f} +- {r.t / 90:.1f} ms ({r.tile}%)",
    "a profile in order of time": profile,
    "a list of repetitions": repetitions,
    "a redrawn bar": lambda r: "".join(
        f"\r{bar(n)} [00:00<00:00, {r.about(99):.2f}it/s]" for n in [*range(0, 100, r.tile), 100]
    ),
    "a rate that turns over": lambda r: (
        f"[00:01<00:00, {r.t / 8:.2f}s/it]" if r.t > 8 else f"[00:01<00:00, {8 / r.t:.2f}it/s]"
    ),
    "a spinner": lambda r: "working " + "|\b/\b" * r.tile + "done",
    "a bar on many lines": lambda r: "\n".join(bar(n) for n in [*range(0, 100, r.tile), 100]),
    "progress with no end": lambda r: "\n".join(f"progress {n}%" for n in range(0, 100, r.tile)),
    "steps reported by the clock": lambda r: "\n".join(
        f"step {n} of 1000" for n in range(0, 1000, int(r.about(500 / r.t)))
    ),
    "a knob": lambda r: (
        f"tile={r.tile}x{r.tile} TILE_SIZE: {r.tile}, tileDim ({r.tile}, {r.tile}, 1)"
    ),
    "a knob before its name": lambda r: f"using {r.tile}x{r.tile} tiles",
    "a knob in JSON": lambda r: f'{{"n": 16, "tile": {r.tile}, "ms": {r.t:.3f}}}',
    "a knob in a name": lambda r: f"wrote out_tile{r.tile}.dat and gemm_tile_{r.tile}_v2",
    "a knob in a table": lambda r: f"n     tile   sum\n100   {r.tile}     7",
    "a knob's share of the work": lambda r: f"rows per tile: {9600 // r.tile}",
    "the command line": lambda r: f"$ /usr/bin/python3 app.py 100 {r.tile} in.dat",
    "the arguments": lambda r: (
        f"{['app.py', '100', str(r.tile), 'in.dat']}\nargs: 100 {r.tile} in.dat"
    ),
    "time stamps": lambda r: r.now(
        "[%F %T] up\n%a %b %e %T %Y\nI%m%d %T.123 x\n%FT%TZ %I:%M:%S %p"
    ),
    "a stamp in a name": lambda r: r.now(f"out_%Y%m%d_%H%M%S.h5 run-%H%M%S {time.time_ns()}.log"),
    "a made-up clock": lambda r: f"[10:{r.number // 6:02}:{r.number % 6}0] ready",
    "a temporary file": lambda r: f"wrote /tmp/tmp{r.word()}/out.npy with 9 rows",
    "a run's name": lambda r: f"run {r.word('abcdefg')}-{r.word('hijklmn')} started\nid={r.uuid()}",
    "an address": lambda r: f"buffer at 0x7f{r.word('0123456789abcdef')}",
    "process ids": lambda r: (
        f"pid {r.luck.randint(9, 30000)} on port {r.luck.randint(1024, 60000)}"
    ),
    "a counter with no label": lambda r: f"worker {4000 + r.number * 7 + r.luck.randint(0, 3)} up",
    "memory in use": lambda r: (
        f"peak memory {r.about(r.tile * 30):.1f} MiB, GPU temp {r.about(60):.0f} C"
    ),
    "threads": lambda r: r.shuffled("reader up", "writer up", "t0: 5", "t1: 6", "t2: 7") + "\nend",
    "a sum in any order": lambda r: f"sum {r.noisy(r.pick(1234.5, 1234.5001), 1e-4):.5f}",
    "a noisy accuracy": lambda r: f"accuracy {r.noisy(0.92, 0.02):.3f}",
    "a noisy curve": lambda r: r.lines(
        40, lambda i: f"epoch {i} loss {r.noisy(1, 0.01) / (i + 1):.3f}"
    ),
    "a solver": lambda r: r.lines(
        r.luck.randint(40, 44), lambda i: f"iter {i} res {r.about(0.9**i):.3e}"
    ),
    "tests too short to vary": lambda r: "\n".join(
        f"[ OK ] {name} ({ms:.0f} ms)"
        for name, ms in {"fft": r.about(900), "sum": r.about(700), "copy": r.pick(9, 2)}.items()
    ),
    "a rate under any name": lambda r: r.lines(
        9, lambda i: f"iter {i}: time {(ms := r.about(r.t)):.2f}ms, mfu {200 / ms:.2f}%"
    ),
    "a running clock": lambda r: r.lines(9, lambda i: f"Wall clock {r.about(r.t * (i + 1)):.4f}"),
    "a log's clock": lambda r: r.lines(3, lambda i: f"[{r.about(r.t * i):9.4f}] {'abc'[i]} is up"),
    "one time in two forms": lambda r: (
        f"grind {(t := r.about(r.t * r.t)) / 25:.8g} a zone\nFOM {25e3 / t:.8g} (z/s)"
    ),
    "a part of a step": lambda r: (
        f"time: {r.t:.4f}  data: {r.about(r.pick(0.01, 0.5)):.4f}  max mem: 9"
    ),
    "a log's process id": lambda r: f"[node07:{r.luck.randint(999, 99999)}] ready",
    "a table in a log": lambda r: "".join(
        f"{r.now('%F %T')} INFO {line}\n" for line in ("n   time (s)", f"5   {r.about(r.t):.3f}")
    ),
    "a table with titles of several words": lambda r: (
        "%    N   GPU Gflop/s (ms)    Error   Wrong\n"
        f"  1024   {r.about(99 / r.t):8.3f} ({r.about(r.t):7.3f})   0.001    0   ok"
    ),
    "a centred summary": lambda r: f" 7 passed in {r.t + 2:.2f}s ".center(60, "="),
    "a rule as long as its title": lambda r: (
        (title := f"took {r.t + 2:.2f} ms") + "\n" + "-" * len(title)
    ),
    "a line that the cursor returns to": lambda r: (
        "title\n\n" + "".join(f"\033[1A\033[2Kstep {n}\n" for n in [*range(0, 100, r.tile), 100])
    ),
    "a line that is erased": lambda r: "".join(
        f"\033[2K\033[Gstep {n}" for n in [*range(0, 100, r.tile), 100]
    ),
    "a launch's geometry": lambda r: (
        f"grid {-(-1000 // r.tile)}x{-(-1000 // r.tile)}, block {r.tile}x{r.tile}\n"
        f"tile={r.tile} ({r.tile**2} threads), smem={8 * r.tile**2}"
    ),
    "a rare warning": lambda r: "ready" + "\nretrying the lock" * (r.number % 3 == 0),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_right_answer_passes(name, seed=0):
    assert Tuning(PROGRAMS[name], seed).objection() is None


@pytest.mark.parametrize(
    ("spec", "usual", "right"),
    [
        ({"absolute_tolerance": 1e-6}, "error 0.000000e+00", "error 1.192093e-07"),
        ({"absolute_tolerance": 1e-6, "tolerance": 1e-3}, "0 100.0", "-1e-7 100.05"),
        ({"standard_errors": 3}, "x = 2.00 +- 0.03", "x = 2.05 +- 0.04"),
        ({"standard_errors": 3, "pattern": "x = (.*)"}, "x = 2.00 ± 0.03", "x = 1.96 ± 0.03"),
        ({}, "drift 0.000", "drift -0.000"),
    ],
)
def test_a_move_within_a_tolerance_passes(spec, usual, right):
    assert Tuning(lambda run: run.pick(usual, right), **spec).objection() is None


def test_a_wall_clock_is_not_taken_for_a_noisy_result():
    assert not Tuning(PROGRAMS["a running clock"]).check.has_noise


def test_agreement_within_a_printed_error_is_offered():
    tuning = Tuning(lambda run: run.pick("x = 2.00 +- 0.03", "x = 2.02 +- 0.03"))
    assert "standard_errors = 3" in tuning.objection()


def benchmark(run):
    """As GPU benchmarks print. Some times are too coarse to vary, and gain more than the rest."""
    pace = (run.t / 10) ** 2
    coarse = round(36 * pace)
    ranking = "\n".join(
        f"  {t:.3f} {name} atomics ({8e3 / t:.3f} GB/s, {170 / t:.3f}% peak)"
        for t, name in sorted([(30 * pace, "gmem"), (run.about(20), "smem")])
    )
    return f"""Num Timesteps : 100
elapsed time for each run : {coarse:.3f}ms
Device: iters = 1000, t = {7.2 * round(pace, 1):.1f} usec/iter, BW = {41728.6 / coarse:.3f} GB/s
Average kernel execution time: {0.005084 * round(pace, 1):.6f} (s)
Device offloading time {run.about(2e5 + 6e4 * pace):.0f} (us)
Total GFLOP/s = {1425.22 / pace:.3f}
Time per Intersection:   {0.004 * pace:.3f} ns
Approximate memory usage = {run.pick(812.5, 840.25)} MiB
Timings (us):
{ranking}
TotalTime[MECalcOnly]  (3a) = ( {0.3 * pace:.6e} )  sec
[Min,Max]TimeInMatrixElems  = [ {0.1 * pace:.6e} ,  {0.11 * pace:.6e} ]  sec
EvtsPerSec[MECalcOnly] (3a) = ( {4.4e5 / pace:.6e} )  sec^-1
PASS"""


@pytest.mark.parametrize("runs", [3, 4])
def test_a_gpu_benchmark_needs_no_further_runs(runs, seed=0):
    tuning = Tuning(benchmark, seed, runs)
    assert tuning.check.judge(*tuning.run(32)).difference is None
    assert not tuning.check.own_doubts().in_doubt
    assert tuning.check.difference(tuning.run(32, slowed=50)[0]) is None


@pytest.mark.parametrize(
    ("timers", "line", "usual", "tuned", "passes"),
    [
        (5, "Seed: {} sec", "0.000002", "0.000003", True),
        (2, "Seed: {} sec", "0.000002", "0.000003", False),  # too few to be a table
        (5, "Seed: {} sec", "0.000002", "0.000090", False),
        (5, "Seed: {} sec", "0.004000", "0.004001", False),  # a measured one would have varied
        (5, "Seed: {} sec", "0.0002", "0.0003", False),  # another statement prints it
        (5, "Max error: {} sec", "0.000000", "0.000001", False),
        (5, "steps: 10\ndt: {} sec", "0.000002", "0.000003", False),  # outside the table
    ],
)
def test_the_shortest_of_a_table_of_timers_may_round_otherwise(timers, line, usual, tuned, passes):
    def program(run):
        labels = ["Setup", "Allocate", "Generate", "Copy", "Solve"][:timers]
        rows = [f"{label}: {run.about(0.003):.6f} sec" for label in labels]
        return "\n".join([*rows, line.format(run.pick(usual, tuned))])

    assert (Tuning(program).objection() is None) == passes
