"""Graph launches whose kernels the profiler did not record."""

import numpy as np

from gridwright.analysis.findings.case import Answer, Case, share_percent
from gridwright.analysis.results import Finding
from gridwright.analysis.wording import counted, percent, time_text
from gridwright.trace.model import CallKind

ID = "hidden-graph-kernels"
_TITLE = "Kernels inside graphs were not recorded"


def find(case: Case) -> Answer:
    fix = f"To see each kernel of a graph, record again with {case.terms.graph_recording}."
    if graphs := case.trace.opaque_graphs:
        time, longest = int(graphs.duration.sum()), int(graphs.duration.argmax())
        return Finding(
            ID,
            title=_TITLE,
            evidence=f"The trace shows {counted(len(graphs), 'graph launch')} only as a whole: "
            f"{time_text(time)}, or {percent(time, time + case.kernel_time_ns)} of the GPU's "
            "computing, is missing from the table of kernels.",
            fix=fix,
            gain_ns=time,
            gain_percent=share_percent(time, case.examined_ns),
            device=int(graphs.device[longest]),
            window_ns=(int(graphs.start[longest]), int(graphs.end[longest])),
        )
    if not leaves_gaps(case):
        return None
    idle = sum(timeline.idle.length for timeline in case.timelines)
    return Finding(
        ID,
        title=_TITLE,
        evidence=f"The host makes {counted(_graph_launches(case), 'graph launch')}, but the trace "
        f"has no GPU work for any, so the {time_text(idle)} that look idle cannot be judged.",
        fix=fix,
        gain_ns=idle,
        gain_percent=share_percent(idle, case.examined_ns),
    )


def leaves_gaps(case: Case) -> bool:
    """Whether graphs were launched that left no record at all."""
    if case.view.words or case.trace.opaque_graphs or not _graph_launches(case):
        return False
    # Work that no call claims may well be the graphs'.
    return not any((t.in_graph | (t.is_kernel & (t.call < 0))).any() for t in case.timelines)


def _graph_launches(case: Case) -> int:
    calls = case.trace.calls
    return int(np.count_nonzero(calls.kind == CallKind.GRAPH_LAUNCH)) if calls else 0
