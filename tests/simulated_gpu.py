"""A made-up GPU and programs for it, to test the tuner's decisions on a virtual clock."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from random import Random
from typing import NamedTuple

import numpy as np

from gridwright.formats.job import Job, LaunchSpec, Objective
from gridwright.formats.plan import Entry
from gridwright.formats.result import Result
from gridwright.formats.schedule import Schedule, Sizes, Tracing
from gridwright.optimizations.launch_sizes.optimization import LaunchSizes
from gridwright.optimizations.planned import prepare_plan
from gridwright.running.evidence import CheckedOutput
from gridwright.running.outcome import RunOutcome, Status
from gridwright.running.prepared import PlanTarget
from gridwright.running.probe.identity import file_identity
from gridwright.running.spec import Runner
from gridwright.trace.model import Kernels, Trace
from gridwright.trace.probe_report import CodeObject, KernelFacts, ProbeReport, Refusal
from gridwright.tuning.options import TuneOptions
from gridwright.tuning.program import tune_job
from gridwright.tuning.summary import plan_entry, result_of
from gridwright.tuning.trials.manager import Trials
from gridwright.tuning.trials.resuming import open_journal
from gridwright.tuning.trials.scratch import scratch_space
from gridwright.vendors.device import Device

DEVICE = Device("nvidia", "Simulated GPU", "sm_00", 16, 32, 2048, 32)
RESIDENT = DEVICE.multiprocessors * DEVICE.threads_per_multiprocessor


def dim(size):
    return (size, 1, 1) if isinstance(size, int) else size


def running(grid, block):
    """How many threads are at work at once."""
    return min(min(math.prod(grid), 32 * DEVICE.multiprocessors) * math.prod(block), RESIDENT)


@dataclass
class Kernel:
    name: str
    grid: object  # a size, or a function of the frame
    block: object
    # From grid and block to "right", "wrong", "overrun", "crash" or "hang".
    result: Callable = lambda grid, block: "right"
    # From grid and block to nanoseconds.
    time: Callable = lambda grid, block: 1e4 * RESIDENT / running(grid, block)
    left_out: str = "wrong"
    variant_time: Callable = lambda variant: 1.0  # a factor; the variant is None for the original
    printed: bool = True
    scatter: float = 0.0  # of its printed sum, from run to run
    max_threads: int = 1024
    refuses: Callable = lambda grid, block: False
    static_shared: int = 0
    dynamic_shared: int = 0
    pinned: str = ""
    with_previous: bool = False  # starts at the same moment as the kernel before it
    absent_from: range = range(0)  # the starts, counted from 1, that never launch it
    only_in: range | None = None  # the frames that launch it


def per_element(name, items, block=64, grid=None, **more):
    """A thread an element, with a bounds check; small blocks leave the GPU half empty."""
    return Kernel(
        name,
        grid or -(-items // block),
        block,
        **{
            "result": lambda g, b: "right" if g[0] * b[0] >= items else "wrong",
            "time": lambda g, b: 2e3 + min(g[0] * b[0], items) * max(128 / b[0], 1) / 20,
            **more,
        },
    )


def per_event(name, events, block=32, **more):
    return Kernel(
        name,
        events,
        block,
        result=lambda g, b: "right" if g[0] == events else "wrong" if g[0] < events else "crash",
        time=lambda g, b: 3e6 / b[0] + 40 * b[0],
        **more,
    )


@dataclass
class SimulatedGpu(Runner):
    """A runner. `programs` maps a command's last word to its kernels."""

    programs: dict
    frames: int = 60
    noise: float = 0.01
    seconds_a_ns: float = 1e-8  # stretches the virtual clock
    start_up: float = 0.5
    stopping: float = 0.0  # seconds to end a run that is out of time
    zones_work: bool = True
    zones_fail_from: float = math.inf  # the first start whose zones go unchecked
    flakiness: float = 0.0  # the chance that a start with rules crashes for no reason
    device: Device = DEVICE
    launch_limit: int | None = None
    file: str = ""  # that holds the kernels
    run_noise: float = 0.0  # more noise in the objective, which differs from seed to seed
    seed: int = 0
    now: float = 0.0
    starts: list = field(default_factory=list)
    recordings: dict = field(default_factory=dict)

    def recording(self, folder):
        return self.recordings[folder]

    def run(self, start, folder):
        self.starts.append(start)
        schedule = start.schedule or Schedule()
        kernels = self.programs[start.job.argv[-1]]
        random = np.random.default_rng(len(self.starts))
        rows, results, matched, refusals, total = self._launch(kernels, schedule, random)
        self.recordings[folder] = self._trace(kernels, rows[: self.launch_limit])
        seconds = self.start_up + total * self.seconds_a_ns
        seen = {result for _, result in results}
        if self.flakiness and schedule.rules and random.random() < self.flakiness:
            seen.add("crash")
        zones_work = self.zones_work and len(self.starts) < self.zones_fail_from
        probe = ProbeReport(
            processes=1,
            complete=self.launch_limit is None,
            devices=(self.device,),
            kernels=self._facts(kernels) if schedule.tracing is not Tracing.OFF else (),
            matched=tuple(matched[number] for number in range(len(schedule.rules))),
            refusals=tuple(refusals),
            overruns=int(schedule.guard and zones_work and "overrun" in seen),
            zones_unchecked=int(schedule.guard and not zones_work),
        )
        if "hang" in seen or seconds > (start.timeout or math.inf):
            self.now += start.timeout + self.stopping
            return RunOutcome(Status.TIMED_OUT, start.timeout, probe=probe)
        self.now += seconds
        if "crash" in seen or probe.overruns:
            return RunOutcome(
                Status.OVERRUN if probe.overruns else Status.CRASHED, seconds, probe=probe
            )
        wrong = {name for name, result in results if result == "wrong"}
        sums = {
            k.name: 7 + (k.name in wrong) + (random.normal(0, k.scatter) if k.scatter else 0)
            for k in kernels
            if k.printed
        }
        printed = "\n".join(f"{name} sum {value}" for name, value in sums.items())
        value = max(total, 1) * math.exp(random.normal(0, self.noise))
        value *= math.exp(Random(f"{self.seed} {len(self.starts)}").gauss(0, self.run_noise))
        status = Status.REFUSED if refusals else Status.OK
        return RunOutcome(
            status, seconds, value, evidence=(CheckedOutput("output", printed),), probe=probe
        )

    def harmed(self, program, rules):
        """The kernels of a program that go wrong under a plan's rules, seen or not."""
        schedule = (
            prepare_plan([Entry(rules=rules)], PlanTarget((), Path(), True, True)).schedule
            or Schedule()
        )
        results = self._launch(program, schedule, np.random.default_rng(0))[1]
        return {name for name, result in results if result != "right"}

    def _launch(self, kernels, schedule, random):
        rows, results, refusals = [], set(), {}
        matched, clocks = Counter(), Counter()
        began = clock = 0
        jitter = iter(np.exp(random.normal(0, self.noise, self.frames * len(kernels))).tolist())
        for frame in range(self.frames):
            for number, kernel in enumerate(kernels):
                if len(self.starts) in kernel.absent_from or frame not in (
                    kernel.only_in or [frame]
                ):
                    continue
                own = dim(kernel.grid(frame) if callable(kernel.grid) else kernel.grid)
                asked = own, dim(kernel.block)
                index = matching_rule(schedule, kernel.name, *asked)
                sizes, tick, step, variant = Sizes(), -1, 0, None
                if index >= 0:
                    rule = schedule.rules[index]
                    counter = ("own", index) if rule.clock is None else rule.clock
                    tick = clocks[counter]
                    clocks[counter] += 1
                    matched[index] += 1
                    step = tick // rule.hold % len(rule.steps)
                    sizes, variant = (
                        rule.steps[step],
                        rule.variants[step] if rule.variants else None,
                    )
                if not sizes.repeats:
                    results.add((kernel.name, kernel.left_out))
                    continue
                grid, block = resized(sizes, *asked)
                if math.prod(block) > kernel.max_threads or kernel.refuses(grid, block):
                    refusals[Refusal(index, step, grid, block)] = None
                    grid, block = asked
                if callable(kernel.grid):  # its own size says how much data there is
                    results.add((kernel.name, kernel.result(grid, block, own)))
                else:
                    results.add((kernel.name, kernel.result(grid, block)))
                began = began if kernel.with_previous else clock
                end = began + int(
                    kernel.time(grid, block) * kernel.variant_time(variant) * next(jitter)
                )
                clock = max(clock, end)
                rows.append((began, end, number, index, tick, *grid, *block, *own, *asked[1]))
        return rows, results, matched, refusals, clock

    def _trace(self, kernels, rows):
        table = np.array(rows, np.int64).reshape(-1, 17)
        names = [kernel.name for kernel in kernels]
        number = np.array([names.index(name) for name in names])[table[:, 2]]
        columns = Kernels.of(
            **dict(zip(("start", "end"), table.T[:2], strict=True)),
            name=number,
            symbol=number,
            rule=table[:, 3],
            tick=table[:, 4],
            correlation=np.arange(len(table)),
            static_shared=np.array([kernel.static_shared for kernel in kernels])[table[:, 2]],
            dynamic_shared=np.array([kernel.dynamic_shared for kernel in kernels])[table[:, 2]],
            grid=table[:, 5:8],
            block=table[:, 8:11],
            asked_grid=table[:, 11:14],
            asked_block=table[:, 14:17],
        )
        return Trace(("simulated",), "nvidia", names, names, columns)

    def _facts(self, kernels):
        code_object = CodeObject(self.file, file_identity(self.file) if self.file else "simulated")
        return tuple(
            KernelFacts(k.name, f"{k.name}(int*)", code_object, k.max_threads, k.pinned)
            for k in kernels
        )


@cache
def resized(sizes, grid, block):
    """Worked out from docs/plans.md, apart from the product's own arithmetic."""
    new_block, new_grid = sizes.block or block, []
    for axis, own in enumerate(grid):
        named = sizes.grid[axis] * (
            DEVICE.multiprocessors if sizes.per_multiprocessor and not axis else 1
        )
        covering = math.ceil(own * block[axis] / new_block[axis])
        halved = math.ceil(own / 2) if axis == grid.index(max(grid)) else own
        modes = {"keep": own, "fixed": named, "cover": covering, "at-most": min(covering, named)}
        new_grid.append({**modes, "half": halved}[sizes.grid_mode])
    return tuple(new_grid), new_block


def matching_rule(schedule, symbol, grid, block):
    for index, rule in enumerate(schedule.rules):
        match = rule.match
        if match.symbol == symbol and match.block in (None, block) and match.grid in (None, grid):
            return index
    return -1


class Quiet:
    def starting(self, label, seconds_left): ...

    def finished(self, trial): ...

    def learnt(self, check): ...

    def tell(self, text): ...


class Tuned(NamedTuple):
    choice: Result
    plan: Entry

    @property
    def rules(self):
        return self.plan.rules

    @property
    def warnings(self):
        return self.choice.warnings


def tune(gpu, folder, spec=None, optimizations=None, **options):
    """Tune the program called `main`. Returns what was found, and the trials."""
    options = TuneOptions(**options)
    journal = open_journal(folder, {}, Quiet().tell)
    trials = Trials(gpu, journal, Quiet(), options.budget, clock=lambda: gpu.now)
    job = Job(("main",), ".", Objective("time"))
    with scratch_space(folder):
        found = tune_job(trials, job, spec or LaunchSpec(), optimizations or [LaunchSizes], options)
    result = result_of(found)
    return Tuned(result, plan_entry(found, found.common, result)), trials
