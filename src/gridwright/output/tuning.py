"""A tuning result in the terminal."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.padding import Padding

from gridwright.formats.result import CheckSummary, Choice, KernelResult, Result
from gridwright.output.study import show_study
from gridwright.output.terminal import say, table
from gridwright.output.text import duration, printable

_MOST_LINES = 6
_MOST_NAMES = 12


def show_result(out: Console, result: Result, folder: Path) -> None:
    say(out)
    show_kernels(out, result.kernels)
    if result.study:
        show_study(out, result)
    if result.replay:
        card = result.device.name if result.device else "a GPU"
        say(out, f"Replay: {result.frames} frames drawn from times stored on {card}.", "yellow")
    say(out, verdict_line(result), "bold")
    if not result.replay:
        builds = f" and {result.builds} builds" if result.builds else ""
        spent = f"{result.starts} starts{builds} in {duration(result.seconds)}"
        say(out, f"{spent}. Results are in {folder}")
    if result.verdict == "faster" and not (result.replay or result.builds):
        say(out, f"Apply it with:\n  {run_command(result, folder)}")
    else:
        say(out, f"Plan: {folder / 'plan.json'}")


def run_command(result: Result, folder: Path) -> str:
    return shlex.join(
        ["gridwright", "run", "--plan", str(folder / "plan.json"), "--", *result.command]
    )


def verdict_line(choice: Choice) -> str:
    low, high = choice.interval
    digits = 2 if high - low > 0.02 else 3
    interval = f"95% interval {low:.{digits}f} to {high:.{digits}f}"
    if choice.verdict == "faster":
        return f"{choice.speedup:.{digits}f}× faster ({interval}, {len(choice.pairs)} fresh pairs)."
    if len(choice.pairs) > 1:
        return f"No gain: the best candidate gave {choice.speedup:.{digits}f}× ({interval})."
    return "No gain: nothing was found that is both safe and faster."


def check_lines(check: CheckSummary) -> list[str]:
    lines = [f"Checking {check.method}"]
    for label, texts in (("same", check.compared), ("ignored", check.ignored)):
        lines += [
            f"  {label + ':':8} {text}" for text in texts[:_MOST_LINES] if text != check.method
        ]
        if len(texts) > _MOST_LINES:
            lines.append(
                f"  {label + ':':8} {len(texts) - _MOST_LINES} more, listed in result.json"
            )
    return lines


def show_kernels(out: Console, kernels: Sequence[KernelResult]) -> None:
    if changed := [kernel for kernel in kernels if kernel.after]:
        _show_changed(out, changed)
    reasons = defaultdict(list)
    for kernel in kernels:
        if not kernel.after:
            reasons[kernel.reason].append(kernel.name)
    if reasons:
        say(out, "Untouched", "bold")
        for reason, names in reasons.items():
            more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
            text = f"{', '.join(names[:_MOST_NAMES])}{more}: {reason}"
            out.print(Padding.indent(printable(text), 2))
        say(out)


def _show_changed(out: Console, changed: Sequence[KernelResult]) -> None:
    columns = {
        "Changed kernel": [kernel.name for kernel in changed],
        "Class": [kernel.launch_class for kernel in changed],
        ">Before": [str(kernel.before) for kernel in changed],
        ">After": [str(kernel.after) for kernel in changed],
        ">Gain": [_own_gain(kernel) for kernel in changed],
        ">Group": [str(kernel.group + 1) for kernel in changed],
        ">Its gain": [f"{kernel.group_gain or 1:.2f}×" for kernel in changed],
    }
    columns = {heading: cells for heading, cells in columns.items() if any(cells)}
    out.print(table(list(columns), zip(*columns.values(), strict=True)))
    say(out, "Sizes are grid × block; * follows the data. A group's kernels run at once,", "dim")
    say(out, "so one of them may give way to the others.", "dim")
    say(out)


def _own_gain(kernel: KernelResult) -> str:
    before, after = kernel.time_before_ns, kernel.time_after_ns
    return f"{before / after:.2f}×" if before and after else ""
