"""The runs behind a tuning result: the confirming pairs, the search and the journal."""

from collections.abc import Sequence
from pathlib import Path

from gridwright.errors import GridwrightError
from gridwright.formats.result import Choice, Pair, Result
from gridwright.output.report.blocks import (
    Block,
    Cell,
    Chart,
    Column,
    Columns,
    Series,
    Table,
    Text,
    table,
)
from gridwright.output.report.cells import number, time_cell
from gridwright.output.report.objective import Measure
from gridwright.output.report.study import setting_text
from gridwright.tuning.journal import FILE_NAME, Blame, Purpose, Trial, read_journal

_REUSED = " The default was too slow to repeat, so its one run stands in every pair."


def confirmation(result: Result, measure: Measure) -> list[Block]:
    if not result.workloads:
        return _confirmation(result, measure, "Fresh pairs, untuned against tuned")
    return [
        block
        for name, choice in result.workloads.items()
        for block in _confirmation(choice, measure, f"{name}: fresh pairs with its own best choice")
    ]


def _confirmation(choice: Choice, measure: Measure, title: str) -> list[Block]:
    pairs = choice.pairs
    if not pairs:
        return []
    tuned = "Tuned" if choice.verdict == "faster" else "Candidate"
    label, scale = measure.axis([pair.before for pair in pairs])
    chart = Chart(
        title=title,
        caption=measure.direction + _REUSED * choice.default_reused,
        x_label="Pair",
        y_label=label,
        places=numbered(len(pairs)),
        series=[
            Series("Untuned", "orange", "points", [pair.before / scale for pair in pairs]),
            Series(tuned, "blue", "points", [pair.after / scale for pair in pairs]),
        ],
        from_zero=True,
    )
    return [Columns([[chart], [_pair_table(pairs, measure, tuned)]])]


def search_progress(result: Result) -> list[Block]:
    if not result.progress:
        return []
    gains = [1.0, *result.progress]
    series = [Series("Expected of the best sizes so far", "blue", "steps", gains)]
    if len(result.pairs) > 1:
        series.append(Series("Measured afresh", "ink", "level", [result.speedup] * len(gains)))
    return [
        Chart(
            title="Best launch sizes so far",
            caption="The search's own estimate, from GPU time alone. It can fall when a leader is "
            "measured again.",
            x_label="Rounds of the search" if result.replay else "Starts of the search",
            y_label="Speed-up (×)",
            places=["0", *numbered(len(result.progress))],
            series=series,
        )
    ]


def journal_blocks(folder: Path, measure: Measure) -> list[Block]:
    if not (folder / FILE_NAME).is_file():
        return []
    try:
        _, entries = read_journal(folder / FILE_NAME)
    except GridwrightError as error:
        return [Text(f"The starts cannot be listed: {error}", "warning")]
    trials = [entry for entry in entries if isinstance(entry, Trial)]
    blamed = {entry.trial: entry.kernel for entry in entries if isinstance(entry, Blame)}
    columns = (
        Column("Start", "number", [number(trial.number, "{}") for trial in trials]),
        Column("Stage", "text", [Cell(trial.purpose.stage) for trial in trials]),
        Column("Workload", "text", [Cell(trial.purpose.workload) for trial in trials]),
        Column("Purpose", "text", [_purpose_cell(trial.purpose) for trial in trials]),
        Column("Outcome", "text", [_outcome_cell(trial) for trial in trials]),
        Column("Traced to", "text", [Cell(blamed.get(trial.number, "")) for trial in trials]),
        Column(measure.name, "number", [measure.cell(t.outcome.value) for t in trials]),
        Column("Took", "number", [time_cell(1e9 * trial.outcome.seconds) for trial in trials]),
    )
    words = "Every start of the program."
    if any(trial.purpose.stage == "screen" for trial in trials):
        words += " Screening breaks launches on purpose, to learn what the check sees."
    return [Text(words, "quiet"), table("starts", *columns)] if trials else []


def numbered(count: int) -> list[str]:
    return [str(place) for place in range(1, count + 1)]


def _pair_table(pairs: Sequence[Pair], measure: Measure, tuned: str) -> Table:
    ratios = [p.after / p.before if measure.maximize else p.before / p.after for p in pairs]
    firsts = [Cell(tuned.lower() if pair.tuned_first else "untuned") for pair in pairs]
    return table(
        "pairs",
        Column("Pair", "number", [number(place + 1, "{}") for place in range(len(pairs))]),
        Column("Ran first", "text", firsts),
        Column("Untuned", "number", [measure.cell(pair.before) for pair in pairs]),
        Column(tuned, "number", [measure.cell(pair.after) for pair in pairs]),
        Column("Speed-up", "number", [number(ratio, "{:.3f}×") for ratio in ratios]),
    )


def _purpose_cell(purpose: Purpose) -> Cell:
    knobs = setting_text(purpose.knobs)
    sizes = "\n".join(f"{name}: {size}" for name, size in purpose.launches.items())
    words = "; ".join(filter(None, [purpose.note, knobs]))
    return Cell(words or "launch sizes" * bool(sizes), more=sizes)


def _outcome_cell(trial: Trial) -> Cell:
    return Cell(trial.outcome.describe(), tone="" if trial.outcome.ok else "bad")
