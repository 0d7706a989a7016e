"""Starts a program on this machine, under the probe if asked, and says how it went."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from gridwright.formats.job import Job
from gridwright.formats.schedule import Schedule, Tracing
from gridwright.running.checking.evidence import file_evidence, noticing_writes, printed_evidence
from gridwright.running.objective import find_matches, read_objective
from gridwright.running.outcome import Outcome, Status
from gridwright.running.probe import probe_environment
from gridwright.running.process import Command, Finished, changed_environment, run_process
from gridwright.running.start import Start
from gridwright.trace.model import Trace
from gridwright.trace.probe_report import ProbeReport
from gridwright.trace.readers.recording import read_recording

_VALIDATION = "validation"


class LiveRunner:
    def run(self, start: Start, folder: Path) -> Outcome:
        job, schedule = start.job, start.schedule
        shutil.rmtree(folder, ignore_errors=True)  # an interrupted start may have left it
        validation = None
        with noticing_writes(job) as unwritten:
            program = _execute(job.argv, start, schedule, folder)
            if job.check.command and program.status == 0 and not program.timed_out:
                validation = _execute(
                    job.check.command, start, _untraced(schedule), folder / _VALIDATION
                )
        probe = ProbeReport()
        if schedule is not None:
            probe = read_recording(sorted(folder.rglob("*.gwrec")), len(schedule.rules))[1]
        runs = [program] if validation is None else [program, validation]
        seconds = sum(run.seconds for run in runs)
        if failure := _failure(job, runs, probe, unwritten):
            return Outcome(failure[0], seconds, detail=failure[1], probe=probe)
        evidence = (
            *printed_evidence(job, program, validation),
            *(file_evidence(job, name) for name in job.check.files),
        )
        value = read_objective(job.objective, program)
        if value is None:
            return Outcome(Status.NO_OBJECTIVE, seconds, None, program.ending(), evidence, probe)
        status = Status.REFUSED if probe.refusals else Status.OK
        return Outcome(status, seconds, value, evidence=evidence, probe=probe)

    def recording(self, folder: Path) -> Trace:
        return read_recording(sorted(folder.glob("*.gwrec")))[0]


def _execute(
    argv: Sequence[str], start: Start, schedule: Schedule | None, folder: Path
) -> Finished:
    job = start.job
    environment = changed_environment(job.environment)
    if schedule is not None:
        folder.mkdir(mode=0o700, parents=True)
        environment = probe_environment(schedule, folder.absolute(), environment)
    patterns = job.objective.pattern, job.check.pattern, job.check.fail_pattern
    command = Command(argv, environment, job.cwd, job.stdin)
    return run_process(command, start.timeout, [pattern for pattern in patterns if pattern])


def _untraced(schedule: Schedule | None) -> Schedule | None:
    return schedule and replace(schedule, tracing=Tracing.OFF)


def _failure(
    job: Job, runs: Sequence[Finished], probe: ProbeReport, unwritten: Sequence[str]
) -> tuple[Status, str] | None:
    last = runs[-1]
    whose = "the validation command: " if len(runs) > 1 else ""
    if last.timed_out:
        return Status.TIMED_OUT, whose + last.ending()
    if probe.faults:
        return Status.CRASHED, probe.faults[0]
    if probe.overruns:
        return Status.OVERRUN, ""
    # A shell reports a signal as 128 plus its number.
    if last.status < 0 or 128 < last.status < 160:
        return Status.CRASHED, whose + last.ending()
    if last.status:
        return (Status.WRONG_OUTPUT if whose else Status.FAILED), whose + last.ending()
    if unwritten:
        return Status.WRONG_OUTPUT, f"{unwritten[0]} was not written"
    for run in runs:
        if job.check.fail_pattern and (found := find_matches(job.check.fail_pattern, run)):
            return Status.WRONG_OUTPUT, f"it printed '{found[0][0][:200]}'"
        if run.overflowed:
            return Status.WRONG_OUTPUT, "the patterns match more output than can be held"
    return None
