"""The result of tuning: what `tune --json` prints and `result.json` keeps."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from gridwright.formats.documents import read_document
from gridwright.formats.job import Objective
from gridwright.formats.plan import KnobValue
from gridwright.vendors.device import Device, Dim

VERSION = 1
Size = int | Dim  # a plain number where only the first axis is used


class Launch(Struct, frozen=True):
    grid: Size | None  # None where it follows the data
    block: Size

    def __str__(self) -> str:
        return f"{'*' if self.grid is None else _spell(self.grid)} × {_spell(self.block)}"


class Tried(Struct, frozen=True):
    """One size of one kernel, over every setting of its neighbours that it was tried with."""

    launch: Launch
    frames: int
    relative_time: float | None  # its group's, with 1 for the default; None if it failed
    failure: str = ""


class KernelResult(Struct, frozen=True, kw_only=True):
    name: str
    full_name: str = ""
    group: int = 0  # kernels with the same number ran at the same time
    launch_class: str = ""  # free, cover, block, grid or fixed; empty if not screened
    share: float = 0.0  # of all kernel time, untuned
    before: Launch
    after: Launch | None = None  # None: untouched
    reason: str = ""  # why it is untouched
    time_before_ns: float | None = None  # of a launch, on average, in a trace
    time_after_ns: float | None = None
    group_gain: float | None = None  # its group's time before over its time after
    tried: tuple[Tried, ...] = ()


class CheckSummary(Struct, frozen=True):
    method: str
    compared: tuple[str, ...] = ()
    ignored: tuple[str, ...] = ()


class Pair(Struct, frozen=True):
    """The objective in two fresh runs, one straight after the other."""

    before: float
    after: float
    tuned_first: bool


class Choice(Struct, frozen=True, kw_only=True):
    """The answer for one workload, or for all together.

    With `no-gain`, the speed-up is that of the rejected candidate, or 1 if there was none.
    """

    verdict: Literal["faster", "no-gain"] = "no-gain"
    speedup: float = 1.0
    interval: tuple[float, float] = (1.0, 1.0)
    starts: int = 0
    launches: dict[str, Launch] = {}
    knobs: dict[str, KnobValue] = {}
    check: CheckSummary | None = None
    pairs: tuple[Pair, ...] = ()
    kernels: tuple[KernelResult, ...] = ()
    # The gain that the search expected of its leaders after each of its starts; not confirmed.
    progress: tuple[float, ...] = ()
    # Folders, within the result's own, with a recording of the program untuned and tuned.
    recording_before: str | None = None
    recording_after: str | None = None


class Result(Choice, frozen=True, kw_only=True):
    format: str = "gridwright-result"
    version: int = VERSION
    workloads: dict[str, Choice] = {}
    command: tuple[str, ...] = ()
    objective: Objective = Objective()
    device: Device | None = None
    replay: bool = False
    frames: int | None = None  # that a replay paid for
    search_starts: int = 0
    seconds: float = 0.0
    warnings: tuple[str, ...] = ()


def plain_size(size: Dim) -> Size:
    return size[0] if size[1:] == (1, 1) else size


def full_size(size: Size) -> Dim:
    return (size, 1, 1) if isinstance(size, int) else size


def _spell(size: Size) -> str:
    if isinstance(size, int):
        return str(size)
    return f"({','.join(map(str, size[:2] if size[2] == 1 else size))})"


def read_result(path: Path) -> Result:
    """Read a result from its file, or from the folder that `tune` left it in."""
    return read_document(path / "result.json" if path.is_dir() else path, Result, "result", VERSION)
