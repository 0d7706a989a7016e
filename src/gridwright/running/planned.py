"""Applies a plan to a program, after making sure that it is the plan's."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from gridwright.errors import GridwrightError
from gridwright.formats.plan import Entry, LaunchRule
from gridwright.formats.schedule import Schedule
from gridwright.running.foreground import run_in_foreground
from gridwright.running.probe import file_identity, holds_kernels, probe_environment
from gridwright.running.process import changed_environment, find_program
from gridwright.trace.probe_report import ProbeReport
from gridwright.trace.readers.recording import read_recording
from gridwright.vendors.cuda import visible_devices

Warn = Callable[[str], None]


def run_planned(entries: Sequence[Entry], argv: Sequence[str], *, force: bool, warn: Warn) -> int:
    """Run in the foreground under a plan's entries, one for each architecture."""
    program = find_program(argv[0])
    suited = _for_this_machine(entries, force=force, warn=warn)
    if not force:
        for entry in suited:
            if problem := _other_binary(entry, program, argv):
                raise _refusal(problem)
    environment = changed_environment(suited[0].environment if suited else {})
    rules = [(entry, rule) for entry in suited for rule in entry.rules]
    if not rules:
        return run_in_foreground(argv, environment)
    anywhere = force and len(entries) == 1
    schedule = Schedule(
        tuple(
            rule.for_probe(None if anywhere else entry.architecture, any_file=force)
            for entry, rule in rules
        )
    )
    with tempfile.TemporaryDirectory(prefix="gridwright-", ignore_cleanup_errors=True) as name:
        status = run_in_foreground(argv, probe_environment(schedule, Path(name), environment))
        probe = read_recording(sorted(Path(name).glob("*.gwrec")), len(rules))[1]
    for text in _unapplied(rules, probe):
        warn(text)
    return status


def _refusal(problem: str) -> GridwrightError:
    return GridwrightError(f"{problem}. Tune again, or give --force to apply the plan unchecked")


def _for_this_machine(entries: Sequence[Entry], *, force: bool, warn: Warn) -> Sequence[Entry]:
    """The probe has the last word, since only it sees the device that a launch goes to."""
    if not any(entry.architecture for entry in entries):
        return entries
    here = list(dict.fromkeys(device.architecture for device in visible_devices()))
    if not here:
        return entries  # a launcher may yet take the program to a GPU
    suited = [entry for name in (*here, "") for entry in entries if entry.architecture == name]
    problem = (
        f"the plan is for {', '.join(entry.architecture for entry in entries)}, "
        f"and this machine has {', '.join(here)}"
    )
    if suited or len(entries) > 1:
        if not suited:
            warn(f"{problem}, so the program runs untuned")
        return suited
    if not force:
        raise _refusal(problem)
    return entries


def _other_binary(entry: Entry, program: Path, argv: Sequence[str]) -> str | None:
    """What can be told before the start. Behind a script, the probe checks each kernel's file."""
    if entry.replay and entry.rules:
        return "the plan comes from a replay, and was never checked against a real program"
    holders = {(Path(rule.file), rule.identity) for rule in entry.rules if rule.file}
    names = {path.name for path, _ in holders}
    words = [program, *(Path(word) for word in argv[1:] if os.access(word, os.X_OK))]
    named = [
        path for path in words if path.is_file() and (path.name in names or holds_kernels(path))
    ]
    identities = {file_identity(path) for path in named}
    for path, identity in sorted(holders):
        if identity in identities:
            continue
        if named and ".so" not in path.suffixes and identities.isdisjoint(i for _, i in holders):
            return f"the plan was made for another binary than {named[0]} ({path}, as it was then)"
        if path.is_file() and file_identity(path) != identity:
            return f"the plan was made for another build of {path}"
    return None


def _unapplied(rules: Sequence[tuple[Entry, LaunchRule]], probe: ProbeReport) -> Iterator[str]:
    if not probe.processes:
        yield "the probe never attached, so no rule matched and the program ran untuned"
        return
    planned, used = {e.architecture for e, _ in rules}, {d.architecture for d in probe.devices}
    if used - planned and probe.other_architecture:
        yield f"the plan has no entry for {', '.join(sorted(used - planned))}, which ran untuned"
    missed = {
        number: rule.kernel
        for number, (entry, rule) in enumerate(rules)
        if not probe.matched[number] and (not used or entry.architecture in used)
    }
    if rebuilt := [missed.pop(number) for number in probe.other_holder if number in missed]:
        yield f"these kernels are not in the plan's binary, and ran untuned: {_list(rebuilt)}"
    if missed:
        yield f"these rules never matched a launch: {_list(list(missed.values()))}"
    if refused := [rules[refusal.rule][1].kernel for refusal in probe.refusals]:
        yield f"the planned size was refused, so these kept their own: {_list(refused)}"
    yield from probe.warnings


def _list(names: Sequence[str]) -> str:
    return ", ".join(dict.fromkeys(names))
