"""Leaves the plan and the result in the results' folder."""

from pathlib import Path

from gridwright.formats.documents import write_document
from gridwright.formats.plan import Entry, LaunchRule, Plan
from gridwright.formats.result import Result


def plan_entry(result: Result, rules: tuple[LaunchRule, ...]) -> Entry:
    device = result.device
    return Entry(
        architecture=device.architecture if device else "",
        device=device.name if device else "",
        multiprocessors=device.multiprocessors if device else 0,
        replay=result.replay,
        speedup=result.speedup,
        interval=result.interval,
        rules=rules,
    )


def save(folder: Path, result: Result, *entries: Entry) -> None:
    write_document(folder / "plan.json", Plan(entries=entries))
    write_document(folder / "result.json", result)
