"""The table of kernels: launches, time, sizes and what the counters say."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from gridwright.analysis.labels import distinct_rows, sum_by_label
from gridwright.analysis.results import Kernel, Size
from gridwright.trace.model import UNKNOWN, Floats, Ints, Kernels, Trace
from gridwright.vendors.device import Dim


def kernel_table(trace: Trace, short_names: Sequence[str]) -> list[Kernel]:
    """A row for each kernel that was launched, the costliest first."""
    rows, count = trace.kernels, len(trace.names)
    launches = np.bincount(rows.name, minlength=count)
    time = sum_by_label(rows.duration, rows.name, count)
    for total in trace.totals:
        launches[total.name] += total.launches
        time[total.name] += total.time_ns
    registers = _most(rows.registers, rows.name, count)
    shared = np.where(
        rows.static_shared == UNKNOWN, UNKNOWN, rows.static_shared + rows.dynamic_shared.clip(0)
    )
    shared_bytes = _most(shared, rows.name, count)
    sizes = _sizes(rows)
    resource, lockstep = _from_counters(trace, launches)
    all_time = int(time.sum())
    return [
        Kernel(
            name=short_names[name],
            full_name=trace.names[name],
            launches=int(launches[name]),
            time_ns=int(time[name]),
            time_percent=100 * int(time[name]) / all_time if all_time else 0.0,
            sizes=sizes.get(name, []),
            registers=registers[name],
            shared_bytes=shared_bytes[name],
            resource_percent=resource[name],
            lockstep=(lanes := lockstep[name]),
            divergence_ns=None if lanes is None else round(int(time[name]) * (1 - lanes)),
        )
        for name in np.argsort(-time, kind="stable").tolist()
        if launches[name]
    ]


def program_lockstep(kernels: Sequence[Kernel]) -> tuple[float | None, int | None]:
    """The measured kernels' lockstep, weighted by time, and the time that divergence costs."""
    measured = [(k.lockstep, k.time_ns, k.launches) for k in kernels if k.lockstep is not None]
    if not measured:
        return None, None
    lockstep, time, launches = np.array(measured).T
    if not time.any():
        return float(np.average(lockstep, weights=launches)), None
    return float(np.average(lockstep, weights=time)), round(float((time * (1 - lockstep)).sum()))


def _sizes(rows: Kernels) -> dict[int, list[Size]]:
    example, size = distinct_rows(rows.name, *rows.grid.T, *rows.block.T)
    time = sum_by_label(rows.duration, size, len(example))
    order = np.argsort(-time, kind="stable")
    example = example[order]
    columns = rows.name[example], rows.grid[example], rows.block[example]
    sizes = defaultdict(list)
    for name, grid, block, launches, time_ns in zip(
        *(column.tolist() for column in (*columns, np.bincount(size)[order], time[order])),
        strict=True,
    ):
        if grid[0] != UNKNOWN or block[0] != UNKNOWN:
            sizes[name].append(Size(_dim(*grid), _dim(*block), launches, time_ns))
    return sizes


def _dim(x: int, y: int, z: int) -> Dim | None:
    return None if x == UNKNOWN else (x, y, z)


def _most(values: Ints, name: Ints, count: int) -> list[int | None]:
    most = np.full(count, UNKNOWN)
    np.maximum.at(most, name, values)
    return [None if value == UNKNOWN else value for value in most.tolist()]


def _from_counters(trace: Trace, launches: Ints) -> tuple[list[float | None], list[float | None]]:
    """Each kernel's share of the resource cost, scaled to its launches, and its lockstep."""
    counters, count = trace.counters, len(launches)
    if counters is None:
        return [None] * count, [None] * count

    def mean(values: Floats, weights: Floats) -> Floats:
        known = np.isfinite(values)
        name, weights = counters.name[known], weights[known]
        with np.errstate(invalid="ignore"):
            sums = np.bincount(name, values[known] * weights, count)
            return sums / np.bincount(name, weights, count)

    cost = launches * mean(counters.active_cycles * counters.throughput_percent, counters.launches)
    all_cost = np.nansum(cost)
    share = 100 * cost / all_cost if all_cost else np.full(count, np.nan)
    time = counters.launches * np.where(counters.duration > 0, counters.duration, 1)
    return _optional(share), _optional(mean(counters.lockstep, time).clip(0, 1))


def _optional(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
