"""The append-only record of a tuning run: a line of JSON for each trial, synced as it ends."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from gridwright.errors import GridwrightError
from gridwright.formats.documents import Stamp
from gridwright.formats.plan import KnobValue
from gridwright.running.outcome import Outcome

VERSION = 1
FILE_NAME = "journal.jsonl"


class Header(Struct, frozen=True, kw_only=True):
    format: str = "gridwright-journal"
    version: int = VERSION
    # What the measurements are of. Where any of it differs, they no longer hold.
    subject: dict[str, str]


class Purpose(Struct, frozen=True, omit_defaults=True):
    """Why a program was started, and with what."""

    stage: str  # baseline, screen, search, blame, verify or confirm
    note: str = ""
    workload: str = ""
    knobs: dict[str, KnobValue] = {}
    launches: dict[str, str] = {}  # kernel → its sizes, in words


class Trial(Struct, frozen=True, tag="trial", tag_field="entry"):
    number: int
    key: str  # the same for the same start with the same purpose
    purpose: Purpose
    outcome: Outcome
    at: float  # seconds of tuning so far, over all resumptions


class Blame(Struct, frozen=True, tag="blame", tag_field="entry"):
    """The kernel that a failed trial was traced to."""

    trial: int
    kernel: str


Entry = Trial | Blame
_DECODER = msgspec.json.Decoder(Entry)


def read_journal(path: Path) -> tuple[Header, list[Entry]]:
    """A last line that was cut off is skipped. Damage anywhere else is an error."""
    *lines, _unfinished = path.read_bytes().split(b"\n")
    number = 1
    try:
        first = lines[0] if lines else b""
        msgspec.json.decode(first, type=Stamp).require(path, "journal", VERSION)
        header = msgspec.json.decode(first, type=Header)
        entries = []
        for line in lines[1:]:
            number += 1
            entries.append(_DECODER.decode(line))
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise GridwrightError(
            f"{path}, line {number}: damaged ({error}). Remove that line and all after it to keep "
            "the trials before it, or tune into another folder"
        ) from None
    return header, entries


class Journal:
    """Appends to a journal that already has its header."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries = read_journal(path)[1]
        os.truncate(path, path.read_bytes().rfind(b"\n") + 1)

    def append(self, entry: Entry) -> None:
        try:
            with self.path.open("ab") as file:
                file.write(msgspec.json.encode(entry) + b"\n")
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise GridwrightError(
                f"{self.path}: cannot write it: {error.strerror}. The trials so far are kept; "
                "the same command goes on from them"
            ) from None
        self.entries.append(entry)
