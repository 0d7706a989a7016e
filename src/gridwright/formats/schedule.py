"""What the probe is told to do during one start of a program."""

from enum import StrEnum

from msgspec import Struct

from gridwright.vendors.device import Dim


class GridMode(StrEnum):
    """How the grid of a launch is worked out, axis by axis."""

    KEEP = "keep"  # as the program asked
    FIXED = "fixed"  # `Sizes.grid`
    COVER = "cover"  # the fewest blocks that hold as many threads as the program asked for
    AT_MOST = "at-most"  # as COVER, but no more than `Sizes.grid`
    HALF = "half"  # as the program asked, with its longest axis halved and rounded up


class Sizes(Struct, frozen=True, omit_defaults=True):
    """What becomes of a launch. The defaults change nothing."""

    block: Dim | None = None
    grid_mode: GridMode = GridMode.KEEP
    grid: Dim = (1, 1, 1)
    per_multiprocessor: bool = False  # `grid[0]` counts blocks for each multiprocessor
    repeats: int = 1  # 0 leaves the launch out, 2 makes it twice


class Match(Struct, frozen=True, omit_defaults=True):
    """Which launches a rule is for. None matches anything."""

    symbol: str  # the mangled name
    block: Dim | None = None
    grid: Dim | None = None
    architecture: str | None = None  # of the device that the launch really goes to
    holder: str | None = None  # the identity of the file that holds the kernel


class Rule(Struct, frozen=True, omit_defaults=True):
    """Sizes for the launches that match; the first rule that matches a launch is used.

    Each matching launch ticks a counter, from 0 in each process. The first `skip` launches are
    left alone, and launch `n` after them gets `steps[n // hold % len(steps)]`. Rules with the same
    `clock` share one counter, so that they all change step at the same moment.

    Whatever a rule says, the probe never resizes a cooperative or cluster launch, and never
    changes the block of a launch that has dynamic shared memory.
    """

    match: Match
    steps: tuple[Sizes, ...]
    hold: int = 1
    skip: int = 0
    clock: int | None = None


class Tracing(StrEnum):
    OFF = "off"
    KERNELS = "kernels"  # the least that gives each kernel's times
    FULL = "full"  # also copies, memsets, host calls, waits and NVTX ranges


class Schedule(Struct, frozen=True, omit_defaults=True):
    rules: tuple[Rule, ...] = ()
    tracing: Tracing = Tracing.OFF
    guard: bool = False  # put a marked zone behind each device allocation, and check it
    watch_faults: bool = False  # note GPU errors that the program is handed
    launch_limit: int = 5_000_000  # tracing stops, and says so, after this many in a process
