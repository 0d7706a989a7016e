"""Text as people save it: with a byte-order mark, as UTF-16, with any line ending."""

import codecs
import gzip
import os
import zlib
from pathlib import Path

from gridwright.errors import GridwrightError

# Parsed, a file can take thirty times its size in memory.
MAX_BYTES = 64 << 20
MAX_HANDWRITTEN_BYTES = 1 << 20  # for what people edit, whose parsers are slower
GZIP = b"\x1f\x8b"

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


def read_text(path: str | os.PathLike[str], limit: int = MAX_BYTES, *, unzip: bool = False) -> str:
    """A whole text file, with a line feed at each line's end."""
    try:
        with Path(path).open("rb") as file:
            zipped = unzip and file.peek().startswith(GZIP)
            data = (gzip.open(file) if zipped else file).read(limit + 1)  # noqa: SIM115
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise GridwrightError(f"{path}: damaged ({error}); copy the file again") from error
    except OSError as error:
        raise GridwrightError(f"{path}: {error.strerror}") from error
    if len(data) > limit:
        raise GridwrightError(
            f"{path}: larger than the limit of {limit >> 20} MiB; is it the right file?"
        )
    try:
        text = decode(data, encoding_of(data))
    except UnicodeDecodeError as error:
        raise GridwrightError(
            f"{path}: byte {error.start} is not valid {error.encoding}; save the file as UTF-8"
        ) from error
    if "\0" in text:
        raise GridwrightError(f"{path}: holds binary data where text was expected")
    return text.replace("\r\n", "\n").replace("\r", "\n")
