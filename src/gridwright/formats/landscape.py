"""A folder of measured group times at every listed launch size, for tuning by replay."""

import csv
import gzip
import io
import zlib
from bisect import bisect_left
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from gridwright.errors import GridwrightError

INDEX_FILE = "landscape.json"
_SPAN = "span_ns"
_LARGEST_SIZE = 2**31 - 1


class LaunchSize(NamedTuple):
    grid: int
    block: int


@dataclass(frozen=True)
class LandscapeGroup:
    """Kernels that run at the same time. A setting is an index into `options` for each kernel."""

    name: str
    kernels: tuple[str, ...]
    options: tuple[tuple[LaunchSize, ...], ...]
    default: tuple[int, ...]
    observations: dict[tuple[int, ...], NDArray[np.float64]]  # in ns; a setting may be missing


@dataclass(frozen=True)
class Landscape:
    program: str
    device: str
    architecture: str
    sm_count: int
    groups: tuple[LandscapeGroup, ...]


_Positive = Annotated[int, msgspec.Meta(gt=0)]


class _ListedSize(msgspec.Struct):
    grid: _Positive
    block: _Positive


class _ListedGroup(msgspec.Struct):
    name: str
    kernels: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]
    file: str


class _Index(msgspec.Struct):
    device: str
    architecture: str
    sm_count: _Positive
    default: _ListedSize
    groups: Annotated[tuple[_ListedGroup, ...], msgspec.Meta(min_length=1)]
    program: str = ""
    version: int = 1


def read_landscape(folder: Path) -> Landscape:
    index = _read_index(folder / INDEX_FILE)
    default = LaunchSize(index.default.grid, index.default.block)
    groups = tuple(_read_group(folder / group.file, group, default) for group in index.groups)
    return Landscape(index.program, index.device, index.architecture, index.sm_count, groups)


def _read_index(path: Path) -> _Index:
    try:
        index = msgspec.json.decode(path.read_bytes(), type=_Index)
    except OSError as error:
        raise GridwrightError(
            f"{path}: {error.strerror}. Name a folder that holds {INDEX_FILE} and a table for "
            "each group."
        ) from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise GridwrightError(f"{path}: {error}. Correct it, or copy the file again.") from error
    if index.version != 1:
        raise GridwrightError(f"{path}: version {index.version} is unknown. Update gridwright.")
    kernels = [kernel for group in index.groups for kernel in group.kernels]
    for kernel in kernels:
        if kernels.count(kernel) > 1:
            raise GridwrightError(f"{path}: {kernel!r} is listed twice. Keep it in one group.")
    return index


def _read_group(path: Path, group: _ListedGroup, default: LaunchSize) -> LandscapeGroup:
    columns = [f"{kernel}.{part}" for kernel in group.kernels for part in LaunchSize._fields]
    table = _read_table(path, [*columns, _SPAN])
    options, choices = zip(
        *(_distinct_sizes(table[:, at : at + 2]) for at in range(0, len(columns), 2)), strict=True
    )
    observations = _by_setting(np.column_stack(choices), table[:, -1])
    setting = tuple(sizes.index(default) if default in sizes else -1 for sizes in options)
    if setting not in observations:
        raise GridwrightError(
            f"{path}: no row has the default size, {default.grid} blocks of {default.block}, for "
            f"every kernel. Measure it, or correct `default` in {INDEX_FILE}."
        )
    return LandscapeGroup(group.name, group.kernels, options, setting, observations)


def _distinct_sizes(pairs: NDArray[np.float64]) -> tuple[tuple[LaunchSize, ...], NDArray[np.intp]]:
    """The sizes in a grid and a block column, and which of them each row has."""
    grids, blocks = pairs.astype(np.int64).T
    packed, choices = np.unique(grids << 32 | blocks, return_inverse=True)
    return tuple(LaunchSize(*divmod(size, 1 << 32)) for size in packed.tolist()), choices


def _by_setting(
    settings: NDArray[np.intp], spans: NDArray[np.float64]
) -> dict[tuple[int, ...], NDArray[np.float64]]:
    order = np.lexsort(settings.T[::-1])
    settings = settings[order]
    starts = np.flatnonzero((settings[1:] != settings[:-1]).any(axis=1)) + 1
    distinct = map(tuple, settings[np.append(0, starts)].tolist())
    return dict(zip(distinct, np.split(spans[order], starts), strict=True))


def _read_table(path: Path, columns: list[str]) -> NDArray[np.float64]:
    """The named columns of a CSV file: whole sizes, then a time, all above zero."""
    heading, _, body = _read_text(path).partition("\n")
    header = [name.strip() for name in next(csv.reader([heading]), [])]
    for column in columns:
        if header.count(column) != 1:
            raise GridwrightError(
                f"{path}, line 1: expected one column {column!r}. The header must name "
                f"{', '.join(columns)}."
            )
    if not body.strip():
        raise GridwrightError(f"{path}: there are no rows. Measure this group again.")
    positions = [header.index(column) for column in columns]
    table = _parse_rows(body, len(header), positions)
    if table is None:
        raise GridwrightError(
            f"{path}, line {_first_bad_row(body, len(header), positions) + 2}: expected "
            f"{len(header)} numbers, with whole sizes and a time above zero. Correct or remove "
            "that line."
        )
    return table


def _parse_rows(text: str, width: int, positions: list[int]) -> NDArray[np.float64] | None:
    if not text.strip():
        return np.empty((0, len(positions)))
    try:
        table = np.loadtxt(io.StringIO(text), delimiter=",", ndmin=2, comments=None, quotechar='"')
    except ValueError:
        return None
    if table.shape[1] != width:
        return None
    table = table[:, positions]
    if not (np.isfinite(table) & (table > 0)).all():
        return None
    sizes = table[:, :-1]
    return table if ((sizes == np.floor(sizes)) & (sizes <= _LARGEST_SIZE)).all() else None


def _first_bad_row(text: str, width: int, positions: list[int]) -> int:
    lines = text.split("\n")
    return bisect_left(
        range(len(lines)),
        True,
        key=lambda last: _parse_rows("\n".join(lines[: last + 1]), width, positions) is None,
    )


def _read_text(path: Path) -> str:
    try:
        content = path.read_bytes()
        if content.startswith(b"\x1f\x8b"):
            content = gzip.decompress(content)
        return content.decode("utf-8-sig").replace("\r\n", "\n").replace("\r", "\n")
    except (OSError, EOFError, zlib.error, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise GridwrightError(
            f"{path}: {cause}. {INDEX_FILE} lists it as a CSV table; copy the file again."
        ) from error
