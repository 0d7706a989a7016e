"""Delimited text: finding each table among other output, and reading its columns by name."""

import csv
import re
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from itertools import chain, islice

import numpy as np

from gridwright.errors import GridwrightError
from gridwright.trace import limits
from gridwright.trace.columns import either
from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.model import UNKNOWN, Floats, Ints
from gridwright.trace.readers.notation import NANOSECONDS, Notation
from gridwright.trace.source import Source
from gridwright.trace.timestamps import NO_TIME

_BATCH_CELLS = 50_000
_DELIMITERS = ",;\t|"
# Every known header has one of these words, and few other lines have.
_HEADER_HINT = re.compile(r"(kernel.?name|timestamp|duration|instances|cu.?count|total.?time)")
_UNIT = re.compile(r"(.+?)\s*[(\[]([^()\[\]]+)[)\]]")
_SPACERS = re.compile(r"[\s_\-\ufeff]")
_REMARK = ("==", "#")
_NEXT_REPORT = re.compile(r"\s*(Processing \[|Running \[|\*\* |SKIPPED: )")  # from `nsys stats`
_WHOLE_NUMBER = re.compile(r"\d+")
_SPREADSHEET_DIGITS = 15
_ROUNDED = "a spreadsheet has rounded its timestamps{}; give the file as the profiler wrote it"


def key(name: str) -> str:
    """A column's name without what tools and people vary: `Kernel_Name` is `KernelName`."""
    return _SPACERS.sub("", name).lower()


class Header:
    def __init__(self, cells: Sequence[str], delimiter: str) -> None:
        self.delimiter = delimiter
        self.places: dict[str, int] = {}
        self.units: dict[int, str] = {}
        self.width = max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)
        for at, cell in enumerate(cells):
            if with_unit := _UNIT.fullmatch(cell.strip()):
                cell, self.units[at] = with_unit.groups()
            self.places.setdefault(key(cell), at)

    def place(self, *names: str) -> int | None:
        """Where the first of these columns is that the table has."""
        return next((self.places[key(name)] for name in names if key(name) in self.places), None)

    def has(self, *names: str) -> bool:
        return all(key(name) in self.places for name in names)


class Sheet:
    """The tables of one file. After `next_table`, `batches` gives that table's rows."""

    def __init__(self, source: Source, is_known: Callable[[Header], bool]) -> None:
        self.source = source
        self.header = Header([], ",")
        self._is_known = is_known
        self._lines = source.lines()
        self._next_header: Header | None = None
        csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_RECORD_BYTES))

    def next_table(self) -> bool:
        skipped = 0
        while self._next_header is None:
            line = next(self._lines, None)
            if line is None or skipped > limits.MAX_PREAMBLE_BYTES:
                return False
            skipped += len(line)
            self._next_header = self._as_header(line)
        self.header, self._next_header = self._next_header, None
        return True

    def read_units(self) -> None:
        """Take the next row for the units of the columns, unless it is a row of numbers."""
        for line in self._lines:
            cells = [cell.strip() for cell in _split(line, self.header.delimiter) or [line]]
            if any(cell.isdigit() for cell in cells):
                self._lines = chain([line], self._lines)
                return
            if any(cells):
                self.header.units = dict(enumerate(cells))
                return

    def batches(
        self, draft: Draft, fit: Callable[[list[str]], list[str] | None] | None = None
    ) -> Iterator["Batch"]:
        """`fit` mends a row whose length is not the header's, or gives None for a damaged one."""
        rows = self._rows(draft, fit or (lambda cells: None))
        batch: list[list[str]] = []
        usual_mark = None if self.header.delimiter == ";" else "."
        notation = Notation(self.source, lambda: self._numeric_cells(batch), usual_mark)
        while batch := list(islice(rows, _BATCH_CELLS // self.header.width + 1)):
            yield Batch(self.header, batch, notation, draft)

    def _numeric_cells(self, rows: list[list[str]]) -> Iterator[str]:
        # These have points in every locale.
        dotted = {self.header.place(name) for name in ("CC", "Host Name")}
        return (cell for row in rows for at, cell in enumerate(row) if at not in dotted)

    def _rows(
        self, draft: Draft, fit: Callable[[list[str]], list[str] | None]
    ) -> Iterator[list[str]]:
        delimiter, width = self.header.delimiter, self.header.width
        blank = f' \t\r\n"{delimiter}'
        for line in self._lines:
            if line.startswith(_REMARK) or not line.strip(blank):
                continue
            if _NEXT_REPORT.match(line):
                return
            cells = _split(line, delimiter)
            if cells and not any(cell[:1].isdigit() for cell in cells):
                self._next_header = self._as_header(line)
                if self._next_header:
                    return
            if cells and (len(cells) < width or any(cell.strip() for cell in cells[width:])):
                cells = fit(cells)
            if cells and not _stops_short(line, cells[-1]):
                yield cells
            else:
                draft.left_out[DAMAGED] += 1

    def _as_header(self, line: str) -> Header | None:
        if not _HEADER_HINT.search(line.lower()):
            return None
        # A program's last line may have no ending, so that the profiler's header follows on it.
        for text in (line, line[line.find('"') :]):
            delimiter = max(_DELIMITERS, key=text.count)
            header = Header(_split(text, delimiter) or [], delimiter)
            if self._is_known(header):
                return header
        return None


class Batch:
    """Some rows, as columns. Each method takes a column's names, as different versions have it."""

    def __init__(
        self, header: Header, rows: list[list[str]], notation: Notation, draft: Draft
    ) -> None:
        self.header = header
        self.rows = rows
        self.notation = notation
        self._draft = draft

    def where(self, keep: Sequence[bool] | np.ndarray) -> "Batch":
        rows = [row for row, wanted in zip(self.rows, keep, strict=True) if wanted]
        return Batch(self.header, rows, self.notation, self._draft)

    def texts(self, *names: str) -> list[str]:
        at = self.header.place(*names)
        return [""] * len(self.rows) if at is None else [row[at].strip() for row in self.rows]

    def integers(self, *names: str, scale: int = 1, missing: int = UNKNOWN) -> Ints:
        if self.header.place(*names) is None:
            return np.full(len(self.rows), missing)
        texts = self.texts(*names)
        try:
            return np.array([int(text) * scale for text in texts], np.int64)
        except (ValueError, OverflowError):
            values = {text: self.notation.number(text) for text in set(texts)}
            return np.array([_scaled(values[text], scale, missing) for text in texts], np.int64)

    def triples(self, prefix: str) -> Ints:
        return np.column_stack([self.integers(prefix + axis) for axis in "XYZ"])

    def floats(self, *names: str) -> Floats:
        numbers = map(self.notation.number, self.texts(*names))
        return np.array([np.nan if value is None else float(value) for value in numbers])

    def identifiers(self, *names: str) -> Ints:
        """The last whole number in each cell, as in `Agent 4` and `NVIDIA L20 (0)`."""
        plain = self.integers(*names)
        if (plain != UNKNOWN).all():
            return plain
        texts = self.texts(*names)
        found = {text: _WHOLE_NUMBER.findall(text) for text in set(texts)}
        last = [int(found[text][-1][:18]) if found[text] else UNKNOWN for text in texts]
        return either(plain, np.array(last, np.int64))

    def unit(self, *names: str) -> str:
        at = self.header.place(*names)
        return "" if at is None else self.header.units.get(at, "").lower()

    def times(self, *names: str) -> Ints:
        """Nanoseconds, with NO_TIME for what cannot be read or has lost its digits."""
        unit = self.unit(*names) or "ns"
        if unit not in NANOSECONDS:
            raise self._unknown_unit(names[0], unit)
        times = self.integers(*names, scale=NANOSECONDS[unit], missing=NO_TIME)
        for at, text in enumerate(self.texts(*names)):
            if "+" in text and _lacks_digits(self.notation.number(text), NANOSECONDS[unit]):
                times[at] = NO_TIME
                self._warn_once(_ROUNDED.format(" to a few digits, as in 8.1097E+14"))
        return times

    def interval(self, starts: Sequence[str], ends: Sequence[str]) -> dict[str, Ints]:
        start, end = self.times(*starts), self.times(*ends)
        both = np.concatenate((start, end))
        long = both[both >= 10**_SPREADSHEET_DIGITS]
        if len(long) >= 4 and not (long % 10).any():
            self._warn_once(_ROUNDED.format(" to 15 digits, so durations are not exact"))
        return {"start": start, "end": end}

    def _unknown_unit(self, name: str, unit: str) -> GridwrightError:
        return self._draft.source.error(
            f"the column {name} is in {unit[:20]!r}, which is no known unit of time"
        )

    def _warn_once(self, warning: str) -> None:
        if warning not in self._draft.warnings:
            self._draft.warnings.append(warning)


def _split(line: str, delimiter: str) -> list[str] | None:
    """Each line is split alone, so that a stray quote cannot swallow the rows after it."""
    if '"' not in line:
        return line.rstrip("\r\n").split(delimiter)
    if line.count('"') % 2:
        return None
    try:
        return next(csv.reader((line,), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return None


def _stops_short(line: str, last_cell: str) -> bool:
    """Whether the file ends inside a name, which shows in brackets that are still open."""
    if line.endswith(("\n", "\r", '"')):
        return False
    return any(last_cell.count(left) > last_cell.count(right) for left, right in ("()", "<>", "[]"))


def _scaled(value: Decimal | None, scale: int, missing: int) -> int:
    number = missing if value is None else round(value * scale)
    return number if abs(number) < 1 << 63 else missing


def _lacks_digits(value: Decimal | None, scale: int) -> bool:
    return value is not None and 10 ** int(value.as_tuple().exponent) * scale > 100
