"""A GPU that sits idle while the host works."""

import numpy as np

from gridwright.analysis.findings.case import WORTHWHILE_IDLE, Answer, Case, on_timeline
from gridwright.analysis.intervals import Spans
from gridwright.analysis.labels import sum_by_label
from gridwright.analysis.submission import at
from gridwright.analysis.timeline import LAUNCH_GAP_NS, Timeline
from gridwright.analysis.wording import counted, percent, time_text
from gridwright.trace.model import UNKNOWN

ID = "host-bound"
_MOST_SHARERS = 16  # beyond this, memory and the host's cores set the limit


def find(case: Case, timeline: Timeline) -> Answer:
    idle, whole = timeline.idle, timeline.window.length
    gaps = idle.where(idle.end - idle.start > LAUNCH_GAP_NS)
    # If the next work was already submitted, the GPU waits for another GPU and not for the host.
    submitted = at(timeline.calls.end, timeline.call[timeline.after(gaps)])
    gaps = gaps.where((submitted == UNKNOWN) | (submitted > gaps.start)).without(timeline.blocked)
    if gaps.length < WORTHWHILE_IDLE * whole:
        return None
    first, last = gaps.longest()
    bound = whole / gaps.length
    evidence = [
        f"The GPU has nothing to do for {time_text(gaps.length)} of {time_text(whole)} "
        f"({percent(gaps.length, whole)}), in {counted(len(gaps.start), 'gap')} of up to "
        f"{time_text(last - first)}.",
        _host_activity(timeline, gaps),
        "Copies were not recorded, and may fill some of that." if case.trace.copies is None else "",
        f"By Amdahl's law, GPU tuning can gain at most {bound:.{2 if bound >= 1.01 else 4}f}×.",
    ]
    sharers = min(round(whole / max(whole - gaps.length, 1)), _MOST_SHARERS)
    fix = [
        "Profile the host's code, and wait for results later so that both work at once.",
        f"Or let about {sharers} such processes share this GPU{case.terms.sharing}."
        if sharers > 1
        else "A second process on this GPU could fill the gaps.",
        "If the longest gap is start-up, look again with --skip-warm-up."
        if 2 * (last - first) > gaps.length and not case.view.words
        else "",
    ]
    return on_timeline(
        ID,
        timeline,
        title="The GPU waits for the host",
        evidence=" ".join(filter(None, evidence)),
        fix=" ".join(filter(None, fix)),
        gain_ns=gaps.length,
        shown_by=gaps,
    )


def _host_activity(timeline: Timeline, gaps: Spans) -> str:
    """The runtime call that fills much of the gaps, if one does."""
    calls, labels = timeline.calls, timeline.view.trace.labels
    rows = np.flatnonzero(calls.name != UNKNOWN)
    if not len(rows):
        return ""
    in_gaps = gaps.within(calls.start[rows], calls.end[rows])
    name = int(sum_by_label(in_gaps, calls.name[rows], len(labels)).argmax())
    spent = timeline.during(calls.name == name).both(gaps).length
    if spent < WORTHWHILE_IDLE * gaps.length:
        return ""
    return f"The host spends {percent(spent, gaps.length)} of that in {labels[name]}."
