"""A study's result in the terminal: its knobs, its workloads, and what fails where."""

from collections import defaultdict
from collections.abc import Mapping

from rich.console import Console
from rich.padding import Padding

from gridwright.formats.plan import KnobValue
from gridwright.formats.result import Gain, Result, SettingRow
from gridwright.formats.study.model import same_value
from gridwright.formats.study.placeholders import spell, spell_setting
from gridwright.output.terminal import say, table
from gridwright.output.text import printable

_LEADERS = 5
_MOST_FAILURES = 24
NOT_FAILURES = ("ok", "excluded", "cut-short")


def show_study(out: Console, result: Result) -> None:
    _show_failures(out, result)
    _show_leaders(out, result)
    if len(result.workloads) > 1:
        _show_workloads(out, result)
    if result.verdict == "faster" and result.knobs:
        rows = [(n, spell(result.defaults[n]), spell(value)) for n, value in result.knobs.items()]
        best = "Best for all" if len(result.workloads) > 1 else "Best"
        out.print(table(["Knob", "Default", best], rows))
        say(out)
    if result.steady:
        say(out, f"After warm-up, it runs at {gain_text(result.steady)} the default's speed.")
    if result.default_reused:
        say(out, "The default was too slow to repeat in full: its time is from one run.", "dim")


def changed_knobs(result: Result, knobs: Mapping[str, KnobValue]) -> dict[str, KnobValue]:
    return {n: value for n, value in knobs.items() if not same_value(value, result.defaults.get(n))}


def _changes(result: Result, knobs: Mapping[str, KnobValue]) -> str:
    return spell_setting(changed_knobs(result, knobs)) or "the default"


def gain_text(gain: Gain) -> str:
    return f"{gain.speedup:.2f}× ({gain.interval[0]:.2f} to {gain.interval[1]:.2f})"


def _show_leaders(out: Console, result: Result) -> None:
    if len(result.settings) < 2:
        return
    passed = [row for row in result.settings if row.speedup]
    leaders = sorted(passed, key=lambda row: -(row.speedup or 0))[:_LEADERS]
    rows = [
        (_changes(result, row.knobs), str(_runs(row)), f"{row.speedup:.2f}×") for row in leaders
    ]
    heading = f"Leaders among {len(result.settings)} settings"
    out.print(table([heading, ">Runs", ">Gain in the search"], rows))
    say(out)


def _runs(row: SettingRow) -> int:
    return min(cell.runs for cell in row.cells.values())


def _show_workloads(out: Console, result: Result) -> None:
    rows = []
    for name, own in result.workloads.items():
        best = _changes(result, own.knobs) + (", with launch sizes" if own.launches else "")
        gain = f"{own.speedup:.2f}×" if own.verdict == "faster" else "none"
        common = f"{own.common.speedup:.2f}×" if own.common else ""
        rows.append((name, best, gain, common, f"{own.common_loss or 0:.0%}"))
    out.print(table(["Workload", "Its own best", ">Gain", ">Common", ">Loss"], rows))
    say(out, "Common is the gain of the best for all; Loss is what that gives up.", "dim")
    say(out)


def _show_failures(out: Console, result: Result) -> None:
    reasons: dict[tuple[str, str], int] = {}
    rows: list[tuple[str, str, str]] = []
    for row in result.settings:
        places = defaultdict(list)
        for name, cell in row.cells.items():
            if cell.status not in NOT_FAILURES and len(rows) < _MOST_FAILURES:
                places[reasons.setdefault((cell.status, cell.detail), len(reasons) + 1)].append(
                    name
                )
        for number, names in places.items():
            where = "all" if len(names) == len(result.workloads) else " ".join(names)
            rows.append((_changes(result, row.knobs), where, f"[{number}]"))
    if not rows:
        return
    columns = [0, 1, 2] if len(result.workloads) > 1 else [0, 2]
    headings = ["Failing setting", "On", "Why"]
    out.print(table([headings[at] for at in columns], ([r[at] for at in columns] for r in rows)))
    for (status, detail), number in reasons.items():
        out.print(Padding.indent(printable(f"[{number}] {status}: {detail}"), 2))
    if len(rows) >= _MOST_FAILURES:
        say(out, "  Any others are in result.json.", "dim")
    say(out)
