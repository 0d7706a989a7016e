"""What became of each kernel, for the result."""

from collections.abc import Mapping, Sequence

from gridwright.formats.result import KernelResult
from gridwright.tuning.confirm import UNCONFIRMED
from gridwright.tuning.journal import Trial
from gridwright.tuning.launches.frames import split_launches
from gridwright.tuning.launches.freedom import Freedom
from gridwright.tuning.launches.searching import LaunchSearch, busy_time
from gridwright.tuning.launches.shapes import as_launch
from gridwright.tuning.launches.subject import Subject
from gridwright.tuning.launches.units import Unit, mean_durations


def summarize_kernels(
    subject: Subject,
    groups: Sequence[Sequence[Unit]],
    freedoms: Mapping[Unit, Freedom],
    search: LaunchSearch,
    tuned: Trial | None,
) -> tuple[KernelResult, ...]:
    """`tuned` is a recorded run of the winner, if its gain was confirmed."""
    trace = subject.trials.recording(tuned) if tuned else subject.traces[0]
    times = mean_durations(trace, subject.units)
    before, after = (split_launches(each, groups) for each in (subject.traces[0], trace))
    results = []
    for number, group in enumerate(groups):
        gain = busy_time(before[number]) / max(busy_time(after[number]), 1)
        for unit in group:
            freedom = freedoms.get(unit)
            sizes = search.winner.get(unit) if tuned else None
            results.append(
                KernelResult(
                    name=unit.name,
                    full_name=unit.facts.name,
                    group=number,
                    launch_class=_launch_class(unit, freedom, search),
                    share=unit.share,
                    before=unit.launch,
                    after=as_launch(unit, sizes, subject.device) if sizes else None,
                    reason="" if sizes else _why_untouched(unit, freedom, search),
                    time_before_ns=unit.mean_ns,
                    time_after_ns=times.get(unit) if tuned else None,
                    group_gain=gain if tuned else None,
                    tried=search.tried.get(unit, ()),
                )
            )
    return tuple(sorted(results, key=lambda kernel: -kernel.share))


def _launch_class(unit: Unit, freedom: Freedom | None, search: LaunchSearch) -> str:
    if unit in search.dropped:
        return "fixed"
    return freedom.launch_class(unit) if freedom else ""


def _why_untouched(unit: Unit, freedom: Freedom | None, search: LaunchSearch) -> str:
    if freedom is None:
        return "the budget ran out before it was screened"
    if reason := freedom.reason or search.dropped.get(unit):
        return reason
    if unit in search.winner:
        return UNCONFIRMED
    if unit not in search.tried:
        return freedom.limit or "it has no other size that is worth trying"
    if len(search.tried[unit]) < 2:
        return "the budget ran out before its sizes were searched"
    if freedom.limit:
        return f"no other safe size was faster; {freedom.limit}"
    return "no other size was faster"
