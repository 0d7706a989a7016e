"""A trace: where its time goes, what to do first, and the evidence."""

from collections.abc import Sequence

from gridwright.analysis.results import Finding, Summary
from gridwright.analysis.selection import Selection, View, narrow, work_of
from gridwright.analysis.summary import summarize
from gridwright.analysis.timeline import Timeline, timelines
from gridwright.analysis.wording import percent, time_text
from gridwright.formats.cost import Costs
from gridwright.output.analysis_sections import overview, unchecked_items
from gridwright.output.report.blocks import (
    Advice,
    Bar,
    Bars,
    Block,
    Cell,
    Column,
    Columns,
    Command,
    Items,
    Missing,
    Part,
    Section,
    Text,
    filled,
    table,
    warnings,
)
from gridwright.output.report.cells import number, share_cells, time_cell
from gridwright.output.report.colours import Colours
from gridwright.output.report.kernels import (
    kernel_blocks,
    overlap_blocks,
    share_bars,
    summary_colours,
)
from gridwright.output.report.lanes import Lanes
from gridwright.output.report.timeline import pack_timeline
from gridwright.trace.model import UNKNOWN, Trace
from gridwright.vendors.terms import terms_of

_SERIALISED = (
    "These times come from a run that read hardware counters, one kernel at a time. They show "
    "neither overlap nor idle time."
)


def trace_part(
    trace: Trace, subject: str, costs: Sequence[Costs] = (), *, skip_warm_up: bool = False
) -> Part:
    selection = Selection(skip_warm_up=skip_warm_up)
    summary, view = summarize(trace, selection), narrow(trace, selection)
    colours = summary_colours(summary)
    gpus = list(timelines(view))
    uses = _uses_of_time(trace, gpus)
    findings = [advice(finding, summary) for finding in summary.findings]
    opening = warnings(summary.warnings)
    if summary.kernels or findings:
        first = findings[:1] or _without_findings(summary)
        columns = _breakdown(summary, uses, colours), [Text("What to do first", "heading"), *first]
        opening.append(Columns([column for column in columns if column]))
    return Part(
        kind="Trace",
        subject=subject,
        headline=_headline(summary, uses),
        lead=" ".join(overview(summary)),
        caveat=_SERIALISED if summary.serialised else "",
        opening=opening,
        sections=filled(
            Section("More findings", findings[1:]),
            Section("Timeline", [_timeline(view, gpus, colours)]),
            Section("Kernels", kernel_blocks(summary, colours, costs)),
            Section("Overlap", overlap_blocks(summary, colours)),
            Section("Phases", _phases(summary)),
            Section("Notes", _notes(summary)),
        ),
    )


def advice(finding: Finding, summary: Summary) -> Advice:
    window, origin = finding.window_ns, summary.origin_ns or 0
    return Advice(
        finding.title,
        f"Could save up to {time_text(finding.gain_ns)}, "
        f"{percent(finding.gain_percent, 100)} of the time",
        finding.evidence,
        finding.fix,
        finding.kernels,
        window and (window[0] - origin, window[1] - origin),
    )


def _uses_of_time(trace: Trace, gpus: Sequence[Timeline]) -> list[Bar]:
    """Over the same stretch that the findings' shares are of."""
    computing = busy = whole = 0
    for timeline in gpus:
        computing += timeline.computing.length
        busy += timeline.busy.length
        whole += timeline.window.length
    if trace.replayed or not computing:
        return []  # gaps then say nothing of an idle GPU
    uses = (
        ("Running kernels", computing, "computing"),
        ("Only moving memory", busy - computing, "memory"),
        ("Idle" if trace.copies is not None else "Idle or copying", whole - busy, "idle"),
    )
    return [Bar(name, time, percent(time, whole), colour) for name, time, colour in uses if time]


def _headline(summary: Summary, uses: Sequence[Bar]) -> str:
    largest = max(uses, key=lambda use: use.value, default=None)
    if largest and largest.colour != "computing":
        gpus = "The GPUs are" if summary.devices[1:] else "The GPU is"
        return f"{gpus} {largest.name.lower()} for {largest.text} of the time"
    if not summary.kernels:
        return "No kernels were recorded"
    if summary.kernel_time_ns:
        top = summary.kernels[0]
        return f"{top.name} takes {percent(top.time_percent, 100)} of kernel time"
    top = max(summary.kernels, key=lambda kernel: kernel.resource_percent or 0)
    if top.resource_percent:
        return f"{top.name} takes {percent(top.resource_percent, 100)} of the GPU's resources"
    return "The kernels were recorded without their times"


def _breakdown(summary: Summary, uses: Sequence[Bar], colours: Colours) -> list[Block]:
    blocks: list[Block] = []
    if uses:
        whole = time_text(sum(use.value for use in uses))
        blocks.append(Bars(title=f"Where {whole} of GPU time goes", bars=uses, stacked=True))
    if summary.kernel_time_ns:
        times = {kernel.name: kernel.time_percent for kernel in summary.kernels}
        blocks.append(share_bars("Share of kernel time", times, colours))
    if costs := {k.name: k.resource_percent for k in summary.kernels if k.resource_percent}:
        blocks.append(share_bars("Share of the GPU's resources", costs, colours))
    return blocks


def _without_findings(summary: Summary) -> list[Block]:
    blocks: list[Block] = [
        Text("This trace shows none of the usual causes of lost time."),
        Text("Other launch sizes may still be faster. Only measuring can tell by how much:"),
        Command("gridwright tune -- PROGRAM"),
    ]
    if summary.unchecked:
        words = "Some causes could not be checked. For those, record with"
        blocks.append(Missing(words, summary.unchecked[0].recording))
    return blocks


def _timeline(view: View, gpus: Sequence[Timeline], colours: Colours) -> Block:
    trace = view.trace
    if view.origin is None:
        recording = terms_of(trace.vendor).full_recording
        return Missing("This input does not say when anything ran. For a timeline:", recording)

    def heading(index: int) -> str:
        gpu = "GPU" if index == UNKNOWN else f"GPU {index}"
        device = trace.devices.get(index)
        return f"{gpu}: {device.name}" if device and device.name else gpu

    span = max(int(work.end.max()) for work in work_of(trace).values()) - view.origin
    lanes = Lanes(colours)
    lanes.add_gpus(view, view.origin, heading)
    lanes.add_host(view, view.origin, span)
    windows = [timeline.window for timeline in gpus if timeline.window.length]
    first = min((int(window.start[0]) for window in windows), default=view.origin) - view.origin
    last = max((int(window.end[-1]) - view.origin for window in windows), default=span)
    return pack_timeline(
        lanes,
        span,
        opening=(first, last),
        title="What ran when",
        x_label="Time from the first GPU work",
        caption="Where bars are thinner than a pixel, paler means less busy.",
    )


def _phases(summary: Summary) -> list[Block]:
    phases, whole = summary.phases, summary.kernel_time_ns or 1
    columns = (
        Column("Range", "name", [Cell(phase.name) for phase in phases]),
        Column("Share of time", "number", share_cells([100 * p.time_ns / whole for p in phases])),
        Column("Kernel time", "number", [time_cell(phase.time_ns) for phase in phases]),
        Column("Times entered", "number", [number(phase.ranges, "{:,}") for phase in phases]),
        Column("Launches", "number", [number(phase.launches, "{:,}") for phase in phases]),
    )
    return [table("phases", *columns)] if phases else []


def _notes(summary: Summary) -> list[Block]:
    missing: list[Block] = [Missing(item.text, *item.details) for item in unchecked_items(summary)]
    return [Items(summary.notes), *missing] if summary.notes else missing
