"""A plan: the launch sizes and settings that tuning confirmed, by architecture and workload."""

from pathlib import Path

from msgspec import Struct

from gridwright.formats.documents import read_document
from gridwright.formats.schedule import GridMode, Match, Rule, Sizes
from gridwright.vendors.device import Dim

VERSION = 1
KnobValue = bool | int | float | str | None


class LaunchRule(Struct, frozen=True, forbid_unknown_fields=True):
    kernel: str  # the short name, as results show it
    symbol: str
    file: str  # that held the kernel; empty for code compiled at run time
    identity: str  # of that file or code
    block: Dim  # as the program asks for it
    grid: Dim | None  # None: the rule is for any grid
    sizes: Sizes

    def for_probe(self, architecture: str | None, *, any_file: bool = False) -> Rule:
        holder = None if any_file else self.identity or None
        return Rule(Match(self.symbol, self.block, self.grid, architecture, holder), (self.sizes,))


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    architecture: str = ""  # empty where no GPU took part
    device: str = ""
    multiprocessors: int = 0
    workload: str = ""  # empty for the choice that suits all
    replay: bool = False  # tuned against stored measurements, so it names no real kernel
    speedup: float = 1.0
    interval: tuple[float, float] = (1.0, 1.0)
    rules: tuple[LaunchRule, ...] = ()
    knobs: dict[str, KnobValue] = {}
    environment: dict[str, str | None] = {}  # the knobs that are variables; None unsets


class Plan(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: str = "gridwright-plan"
    version: int = VERSION
    entries: tuple[Entry, ...]


def resize(sizes: Sizes, grid: Dim, block: Dim, multiprocessors: int) -> tuple[Dim, Dim]:
    """The grid and block that the probe makes of a launch."""
    new_block = sizes.block or block
    given = [sizes.grid[0] * (multiprocessors if sizes.per_multiprocessor else 1), *sizes.grid[1:]]
    cover = [-(-g * b // new) for g, b, new in zip(grid, block, new_block, strict=True)]
    halved = list(grid)
    halved[grid.index(max(grid))] = (max(grid) + 1) // 2
    x, y, z = {
        GridMode.KEEP: list(grid),
        GridMode.FIXED: given,
        GridMode.COVER: cover,
        GridMode.AT_MOST: list(map(min, cover, given)),
        GridMode.HALF: halved,
    }[sizes.grid_mode]
    return (x, y, z), new_block


def read_plan(path: Path) -> Plan:
    """Read a plan from its file, or from the folder that `tune` left it in."""
    return read_document(path / "plan.json" if path.is_dir() else path, Plan, "plan", VERSION)
