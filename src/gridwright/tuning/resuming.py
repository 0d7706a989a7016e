"""Opens a folder's journal, unless its measurements are of something else."""

import hashlib
import os
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from gridwright.formats.documents import write_whole
from gridwright.formats.job import Job
from gridwright.running.folder import new_folder
from gridwright.running.probe import file_identity
from gridwright.running.process import find_program
from gridwright.tuning.journal import FILE_NAME, Entry, Header, Journal, Trial, read_journal
from gridwright.vendors.device import Device

_OUTPUTS = (FILE_NAME, "recordings", "plan.json", "result.json", "report.html")
_SCRIPTS = (".py", ".sh", ".jl", ".pl")


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value)).hexdigest()[:20]


def describe_subject(job: Job, devices: Sequence[Device]) -> dict[str, str]:
    """What a journal's header says of a command: the parts that must not change under it."""
    named = [Path(job.cwd, word) for word in (*job.argv[1:], *job.check.command)]
    code = [find_program(job.argv[0], job.cwd), *filter(_is_code, named)]
    return {
        "command or check": digest(job),
        "program": digest([file_identity(path) for path in code]),
        "card": ", ".join(sorted({device.name for device in devices})),
    }


def open_journal(folder: Path, subject: dict[str, str], tell: Callable[[str], None]) -> Journal:
    """Earlier results that no longer hold are moved aside, never mixed in and never deleted."""
    path = folder / FILE_NAME
    if path.exists():
        header, entries = read_journal(path)
        changed = [part for part, value in subject.items() if header.subject.get(part) != value]
        if changed := changed or _rebuilt_files(entries):
            aside = new_folder(folder / "earlier")
            for name in _OUTPUTS:
                if (folder / name).exists():
                    (folder / name).rename(aside / name)
            tell(f"The {changed[0]} has changed, so tuning starts afresh. Old results: {aside}")
        elif count := sum(isinstance(entry, Trial) for entry in entries):
            tell(f"Resuming: {count} trials are already in {path}")
    if not path.exists():
        write_whole(path, msgspec.json.encode(Header(subject=subject)) + b"\n")
    return Journal(path)


def _is_code(path: Path) -> bool:
    # Not `is_file`, which raises for an argument too long to be a file's name.
    return os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))  # noqa: PTH113


def _rebuilt_files(entries: Sequence[Entry]) -> list[str]:
    """Files that held kernels, such as a library behind a script, and hold other code now."""
    trials = [entry for entry in entries if isinstance(entry, Trial)]
    holders = {facts.holder for trial in trials for facts in trial.outcome.probe.kernels}
    return sorted(
        f"file {holder.path}"
        for holder in holders
        if Path(holder.path).is_file() and file_identity(Path(holder.path)) != holder.identity
    )
