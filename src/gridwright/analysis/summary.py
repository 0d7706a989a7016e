"""From a trace to its summary."""

import numpy as np

from gridwright.analysis.findings import examine
from gridwright.analysis.findings.case import Case
from gridwright.analysis.groups import find_groups
from gridwright.analysis.intervals import busy_by_label, max_concurrency, union
from gridwright.analysis.kernels import kernel_table, program_lockstep
from gridwright.analysis.labels import rows_by
from gridwright.analysis.phases import range_phases
from gridwright.analysis.results import Gpu, Group, Kernel, Phase, Summary
from gridwright.analysis.selection import Selection, View, is_serialised, narrow
from gridwright.analysis.wording import counted, listed, percent
from gridwright.trace.model import UNKNOWN, Ints, Trace


def summarize(trace: Trace, selection: Selection | None = None) -> Summary:
    selection = selection or Selection()
    view = narrow(trace, selection)
    whole, trace = trace, view.trace
    kernels = kernel_table(trace, view.names)
    case = Case(view, kernels)
    findings, unchecked = examine(case)
    lockstep, divergence_ns = program_lockstep(kernels)
    by_device = dict(rows_by(trace.kernels.device)) if trace.has_timeline else {}
    devices = [_gpu(trace, index, rows) for index, rows in by_device.items()]
    start, end = trace.kernels.start, trace.kernels.end
    concurrency = [max_concurrency(start[rows], end[rows]) for rows in by_device.values()]
    has_resources = any(kernel.resource_percent is not None for kernel in kernels)
    return Summary(
        formats=list(trace.formats),
        vendor=trace.vendor,
        selection=list(view.words),
        launches=sum(kernel.launches for kernel in kernels),
        kernel_names=len(kernels),
        kernel_time_ns=sum(kernel.time_ns for kernel in kernels) if trace.has_durations else None,
        busy_ns=sum(device.busy_ns for device in devices) if trace.has_timeline else None,
        max_concurrency=max(concurrency, default=0) if trace.has_timeline else None,
        copies=None if trace.copies is None else len(trace.copies),
        origin_ns=view.origin,
        span_ns=int(end.max() - start.min()) if by_device else None,
        lockstep=lockstep,
        divergence_ns=divergence_ns,
        resource_metric=trace.counters.resource_metric
        if trace.counters and has_resources
        else None,
        devices=devices,
        processes=[process for process, _ in rows_by(trace.kernels.process) if process != UNKNOWN],
        kernels=kernels,
        groups=_groups(view, by_device),
        phases=[*_pattern_phases(view, selection, kernels), *range_phases(trace)],
        findings=findings,
        unchecked=unchecked,
        notes=[*trace.notes, *_notes(view, kernels), *_copy_notes(case)],
        warnings=[*trace.warnings, *([] if kernels else [_why_no_kernels(whole)])],
    )


def _gpu(trace: Trace, index: int, rows: Ints) -> Gpu:
    device = trace.devices.get(index)
    busy = union(trace.kernels.start[rows], trace.kernels.end[rows])
    return Gpu(index, device.name if device else "", len(rows), busy.length)


def _groups(view: View, by_device: dict[int, Ints]) -> list[Group]:
    kernels = view.trace.kernels
    groups = find_groups(kernels, kernels.name) if by_device else []
    group_of = np.zeros(len(view.names), np.int64)
    for index, members in enumerate(groups):
        group_of[members] = index
    busy = np.zeros(len(groups), np.int64)
    for rows in by_device.values():
        label = group_of[kernels.name[rows]]
        busy += busy_by_label(kernels.start[rows], kernels.end[rows], label, len(groups))
    return [
        Group([view.names[name] for name in members], busy_ns)
        for members, busy_ns in zip(groups, busy.tolist(), strict=True)
    ]


def _pattern_phases(view: View, selection: Selection, kernels: list[Kernel]) -> list[Phase]:
    phases = []
    for name, pattern in selection.phases.items():
        matched = {view.names[index] for index in np.flatnonzero(view.matching(pattern))}
        chain = [kernel for kernel in kernels if kernel.name in matched]
        launches, time = sum(k.launches for k in chain), sum(k.time_ns for k in chain)
        phases.append(Phase(name, None, launches, time))
    return phases


def _notes(view: View, kernels: list[Kernel]) -> list[str]:
    trace, notes = view.trace, []
    if not view.has_all_kernels and trace.has_timeline:
        notes.append("With some kernels left out, idle time and overlap were not judged.")
    if trace.ranges and not trace.calls:
        notes.append("With no host calls, a kernel counts for the range in which it started.")
    if trace.has_timeline and is_serialised(trace):
        notes.append("Reading counters runs kernels one at a time, which hides their overlap.")
    unmeasured = [k for k in kernels if k.resource_percent is None and k.lockstep is None]
    if 0 < len(unmeasured) < len(kernels):
        share = percent(sum(kernel.time_percent for kernel in unmeasured), 100)
        notes.append(
            f"No counters for {counted(len(unmeasured), 'kernel')}, with {share} of the time: "
            f"{listed([kernel.name for kernel in unmeasured])}."
        )
    return notes


def _copy_notes(case: Case) -> list[str]:
    """No finding names a program that copies well but too much, so this does."""
    if not case.view.has_all_kernels or not case.kernels:
        return []
    only_copying = sum(line.copying.without(line.computing).length for line in case.timelines)
    if 2 * only_copying <= case.examined_ns:
        return []
    return [
        f"Copies set the pace: for {percent(only_copying, case.examined_ns)} of the time they run "
        "with no kernel. Moving less data would gain more than tuning kernels."
    ]


def _why_no_kernels(whole: Trace) -> str:
    if whole.kernels or whole.totals:
        return "no kernel launches are left by this selection: widen it"
    if whole.opaque_graphs:
        cause = "they all ran inside graphs, which were recorded only as a whole"
    elif whole.copies and not whole.calls:
        cause = "it holds only copies, so add the file of kernels from the same run"
    else:
        cause = (
            "the program launched none, launched them in a process that was not followed, or "
            "ended before the profiler saved them; or kernel tracing was off"
        )
    return f"the trace has no kernels: {cause}"
