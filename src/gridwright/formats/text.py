"""Text as people save it: with a byte-order mark, as UTF-16, with any line ending."""

import codecs
import os
from pathlib import Path

from gridwright.errors import GridwrightError

MAX_BYTES = 256 << 20

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def encoding_of(head: bytes) -> str:
    """The codec for a file that starts with `head`. It drops the byte-order mark."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:16:2], head[1:16:2]
    if odd and all(even) and not any(odd):
        return "utf-16-le"
    if odd and all(odd) and not any(even):
        return "utf-16-be"
    return "utf-8"


def decode(data: bytes, encoding: str = "utf-8") -> str:
    """Decode `data`. What is not UTF-8 is taken for Windows-1252, as Excel saves it."""
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        if encoding != "utf-8":
            raise
        return data.decode("cp1252", "replace")


def read_text(path: str | os.PathLike[str]) -> str:
    """A whole text file, with a line feed at each line's end."""
    try:
        with Path(path).open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise GridwrightError(f"{path}: {error.strerror}") from error
    if len(data) > MAX_BYTES:
        raise GridwrightError(f"{path}: larger than the limit of {MAX_BYTES >> 20} MiB for text")
    try:
        text = decode(data, encoding_of(data))
    except UnicodeDecodeError as error:
        raise GridwrightError(
            f"{path}: byte {error.start} is not valid {error.encoding}; save the file as UTF-8"
        ) from error
    if "\0" in text:
        raise GridwrightError(f"{path}: holds binary data where text was expected")
    return text.replace("\r\n", "\n").replace("\r", "\n")
