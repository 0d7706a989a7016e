"""Versioned JSON documents: read with clear errors, and written whole or not at all."""

import os
from pathlib import Path
from typing import TypeVar

import msgspec

from gridwright.errors import GridwrightError
from gridwright.formats.text import read_text

Document = TypeVar("Document", bound=msgspec.Struct)


class Stamp(msgspec.Struct):
    """The two keys that every stored format of gridwright's starts with."""

    format: str = ""
    version: int = 0

    def require(self, path: Path, kind: str, newest: int) -> None:
        if self.format != f"gridwright-{kind}":
            raise GridwrightError(f"{path}: not a gridwright {kind}")
        if not 1 <= self.version <= newest:
            raise GridwrightError(
                f"{path}: a {kind} of version {self.version}, and this gridwright reads up to "
                f"version {newest}; upgrade gridwright"
            )


def read_document(path: Path, shape: type[Document], kind: str, newest: int) -> Document:
    text = read_text(path)
    try:
        msgspec.json.decode(text, type=Stamp).require(path, kind, newest)
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise GridwrightError(f"{path}: not a valid {kind}: {error}") from None


def write_document(path: Path, document: msgspec.Struct) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(document)) + b"\n")


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step, so that a kill or a full disk leaves the old one."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with draft.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise GridwrightError(f"{path}: cannot write it: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)
