"""What screening allows a unit, and the sizes that follow from it."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass

from gridwright.formats.schedule import GridMode, Sizes
from gridwright.tuning.launches.shapes import (
    AXES,
    at_most,
    grows,
    resident_threads,
    resolve,
    spread,
)
from gridwright.tuning.launches.units import Unit
from gridwright.vendors.device import Device, Dim

BLOCKS_PER_MULTIPROCESSOR = (1, 2, 3, 4, 6, 8, 16, 32)
TIED_TO_BLOCK = "its dynamic shared memory ties it to its block"
_WIDTHS = (32, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
# Beyond this many times what the card holds at once, more threads change little but the cost.
_MOST_WAVES = 8
# A multiprocessor holds too few blocks to be filled by ones this small. One wave of 64 will do.
_STARVING_BLOCK = 32


@dataclass(frozen=True)
class Freedom:
    """Only the first axis of a block ever widens; the others shrink to a divisor."""

    smallest: Dim  # block
    widest: int
    any_width: bool = False  # and not only the original's divisors and doublings
    cover: bool = False  # the grid follows the block
    axes: tuple[int, ...] = ()  # of the grid that may change by themselves
    fewer: bool = False  # blocks or threads on those axes
    more: bool = False
    reason: str = ""  # why nothing may change
    limit: str = ""  # why no more may

    @classmethod
    def fixed(cls, unit: Unit, reason: str) -> "Freedom":
        return cls(unit.block, unit.block[0], reason=reason)

    @classmethod
    def declared(cls, unit: Unit, launch_class: str, device: Device) -> "Freedom":
        """All that a class allows, on the user's word."""
        if launch_class == "fixed":
            return cls.fixed(unit, "declared fixed")
        resizable = launch_class != "grid" and not unit.dynamic_shared
        strides = launch_class in ("free", "grid")
        if not resizable and not strides:
            return cls.fixed(unit, TIED_TO_BLOCK)
        return cls(
            smallest=(min(unit.block[0], device.warp_size), 1, 1) if resizable else unit.block,
            widest=unit.facts.max_threads if resizable else unit.block[0],
            any_width=resizable,
            cover=launch_class == "cover",
            axes=grid_axes(unit) if strides else (),
            fewer=strides,
            more=strides,
        )

    @property
    def allows_growth(self) -> bool:
        """A kernel that strides needs a test of more blocks; the others' blocks say it all."""
        return self.more or not self.axes

    def launch_class(self, unit: Unit) -> str:
        resizable = (self.smallest, self.widest) != (unit.block, unit.block[0])
        if self.axes:
            return "free" if resizable else "grid"
        if resizable:
            return "cover" if self.cover else "block"
        return "fixed"


def grid_axes(unit: Unit) -> tuple[int, ...]:
    return tuple(axis for axis in AXES if unit.grid[axis] > 1) or (0,)


def list_options(
    unit: Unit, freedom: Freedom, device: Device, *, crowded: bool, may_grow: bool
) -> list[Sizes]:
    """The sizes to search, with the program's own first.

    A kernel that is `crowded` by others may do best by leaving them room.
    """
    if freedom.axes:
        found = _strided_options(unit, freedom, device, crowded)
    else:
        mode = GridMode.COVER if freedom.cover else GridMode.KEEP
        found = (Sizes(block, mode) for block in _blocks(unit, freedom, device))
    may_grow = may_grow and freedom.allows_growth
    options = {(unit.grid, unit.block): Sizes()}
    for sizes in found:
        if may_grow or not grows(unit, sizes, device):
            options.setdefault(resolve(unit, sizes, device), sizes)
    return list(options.values())


def _blocks(unit: Unit, freedom: Freedom, device: Device) -> list[Dim]:
    own = unit.block[0]
    widths = {own << doublings for doublings in range(11)}
    widths |= {width for width in _WIDTHS if freedom.any_width or own % width == 0}
    choices = [
        [width for width in sorted(widths) if freedom.smallest[0] <= width <= freedom.widest]
    ]
    for axis in (1, 2):
        sizes = range(freedom.smallest[axis], unit.block[axis] + 1)
        choices.append([size for size in sizes if unit.block[axis] % size == 0])
    return [
        (x, y, z)
        for x, y, z in itertools.product(*choices)
        if (x, y, z) == unit.block
        or (x * y * z % device.warp_size == 0 and x * y * z <= unit.facts.max_threads)
    ]


def _strided_options(
    unit: Unit, freedom: Freedom, device: Device, crowded: bool
) -> Iterator[Sizes]:
    resident, own_blocks = resident_threads(device), math.prod(unit.grid)
    least = min(unit.threads // (4 if crowded else 1), resident // 4)
    counts = {per * device.multiprocessors for per in BLOCKS_PER_MULTIPROCESSOR}
    # Many streams can fill a card with small grids.
    counts |= {
        own_blocks << step for step in range(7) if own_blocks << step < device.multiprocessors
    }
    for block in _blocks(unit, freedom, device):
        threads = math.prod(block)
        new_block = None if block == unit.block else block
        if freedom.fewer and unit.threads > resident and threads > _STARVING_BLOCK:
            yield Sizes(new_block, GridMode.COVER)
        for count in sorted(counts):
            grid = spread(count, unit, freedom.axes)
            total = math.prod(grid) * threads
            starved = threads <= _STARVING_BLOCK and block != unit.block
            shrinks = total < unit.threads or math.prod(grid) < own_blocks
            if starved or not least <= total <= _MOST_WAVES * resident:
                continue
            if freedom.fewer or not shrinks:
                yield _strided_sizes(unit, at_most(grid, freedom.axes, new_block), grid, device)


def _strided_sizes(unit: Unit, capped: Sizes, grid: Dim, device: Device) -> Sizes:
    """A cap where that gives the grid, since a cap also suits inputs of other sizes."""
    fits = unit.varies or resolve(unit, capped, device)[0] == grid
    sizes = capped if fits else Sizes(capped.block, GridMode.FIXED, grid)
    per, rest = divmod(grid[0], device.multiprocessors)
    if rest or grid[1:] != (1, 1):
        return sizes
    return Sizes(sizes.block, sizes.grid_mode, (per, *sizes.grid[1:]), per_multiprocessor=True)
