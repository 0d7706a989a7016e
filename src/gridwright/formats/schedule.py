"""What the probe is told to do during one run of a program."""

import os
import re
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct, field

from gridwright.errors import GridwrightError
from gridwright.formats.variant import ThreadMapping, Variant
from gridwright.vendors.device import Dim
from gridwright.vendors.libraries import SHARE_MEMORY

# Raise the number, here and in probe/core/schedule.cpp, with any change to what a released schedule
# can say or to what it means. A probe that lacks this text is refused.
HEADING = "gridwright-schedule 3"


class GridMode(StrEnum):
    """How the grid of a launch is worked out, axis by axis."""

    KEEP = "keep"  # as the program asked
    FIXED = "fixed"  # `Sizes.grid`
    COVER = "cover"  # the fewest blocks that hold as many threads as the program asked for
    AT_MOST = "at-most"  # as COVER, but no more than `Sizes.grid`
    HALF = "half"  # as the program asked, with its longest axis halved and rounded up


OWN_GRID = (GridMode.KEEP, GridMode.COVER)  # the program's call still decides the grid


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
    architecture: str | None = None  # of the GPU that the launch really goes to
    # The identity of the file that holds the kernel.
    code_object: str | None = field(default=None, name="holder")


class Rule(Struct, frozen=True, omit_defaults=True):
    """Sizes for the launches that match; the first rule that matches a launch is used.

    Each matching launch ticks a counter, from 0 in each process. Launch `n` gets
    `steps[n // hold % len(steps)]`. Rules with the same `clock` share one counter, so that they all
    change step at the same moment.

    Whatever a rule says, the probe never resizes a cooperative or cluster launch, and never
    changes the block of a launch that has dynamic shared memory.

    `variants` is empty, or has for each step the code to run in the original's place. A launch that
    misses the variant's guard runs as the program asked, at its own size too.
    """

    match: Match
    steps: tuple[Sizes, ...]
    hold: int = 1
    clock: int | None = None
    variants: tuple[Variant | None, ...] = ()


class CaptureSite(Struct, frozen=True, omit_defaults=True):
    """A launch site to capture. Only the symbol, block and grid of its match are used."""

    match: Match
    launches: int = 0  # expected in one process, so that captures spread over the run; 0: unknown
    variables: tuple[str, ...] = ()  # the `__device__` and `__constant__` variables of its module


class CaptureRequest(Struct, frozen=True, omit_defaults=True):
    """Save launches for replay, and survey the arguments of all launches of the same sites."""

    sites: tuple[CaptureSite, ...]
    per_site: int = 3  # differing launches; 0 only surveys
    most_bytes: int = 16 << 30  # of GPU memory in use at a launch, and of one process's files
    seconds: float = 3.0  # once capturing has taken this long, only a site's first is still taken
    patience: float = 10.0  # seconds to wait for the GPU to become idle, before giving up for good


class Staging(Struct, frozen=True, omit_defaults=True):
    """Take large copies of pageable memory through pinned buffers."""

    threads: int = 8  # with the program's own; the probe uses no more than it has cores
    chunk_bytes: int = 128 << 10  # what one thread moves at a time


class Batching(Struct, frozen=True, omit_defaults=True):
    """Send repeated runs of launches as graphs, until the driver has a client not named here."""

    clients: tuple[str, ...] = ()  # as `ProbeReport.driver_clients` of a full trace gives them


class Tracing(StrEnum):
    OFF = "off"
    KERNELS = "kernels"  # the least that gives each kernel's times
    FULL = "full"  # also copies, memsets, host calls, waits, allocations and NVTX ranges


class Schedule(Struct, frozen=True, omit_defaults=True):
    rules: tuple[Rule, ...] = ()
    tracing: Tracing = Tracing.OFF
    guard: bool = False  # put a red zone behind each device allocation, and check it
    watch_faults: bool = False  # note GPU errors that the program is handed
    launch_limit: int = 5_000_000  # tracing stops, and says so, after this many in a process
    poison: bool = False  # with `guard`: fill new allocations with junk in place of zeros
    capture: CaptureRequest | None = None
    staging: Staging | None = None
    cache_bytes: int = 0  # keep up to this much freed memory for reuse
    batching: Batching | None = None
    hash_copies: bool = False  # report hashes of what is copied from the GPU
    compress: bool = False  # make large device allocations compressible
    small_copies: bool = False  # have a kernel make small copies to the host


# Enough to tune by, and it keeps a long program's recordings to tens of megabytes each.
KERNEL_TRACING = Schedule(tracing=Tracing.KERNELS, launch_limit=400_000)

_ANY = "*"
_LARGEST_AXIS = 2**32 - 1
_LARGEST_COUNT = 2**64 - 1
_MOST_REPEATS = 100
_MOST_CAPTURES = 100
_MOST_ARGUMENT_BYTES = 32764


def schedule_text(schedule: Schedule, libraries: Sequence[Path] = ()) -> str:
    """The schedule as the probe reads it, with the tracing libraries that it may load."""
    limit = _count(schedule.launch_limit, "the launch limit")
    lines = [HEADING, f"{schedule.tracing} {schedule.watch_faults:d} {limit}"]
    lines += [f"library {_text(str(path))}" for path in libraries]
    first_users: dict[int, int] = {}  # the probe knows a clock by the first rule that uses it
    for index, rule in enumerate(schedule.rules):
        clock = _ANY if rule.clock is None else str(first_users.setdefault(rule.clock, index))
        try:
            lines += _rule_lines(rule, clock)
            lines += _variant_lines(rule, index)
        except GridwrightError as error:
            raise GridwrightError(f"The rule for {rule.match.symbol!r}: {error}") from None
    lines += [f"pass {line}" for line in _pass_lines(schedule)]
    return "\n".join([*lines, "end", ""])


def is_schedule(path: Path) -> bool:
    """Of any version."""
    name = HEADING.partition(" ")[0].encode()
    with path.open("rb") as file:
        return file.read(len(name)) == name


def _pass_lines(schedule: Schedule) -> Iterator[str]:
    """Each starts with a name in probe/passes/list.def, and that pass reads the rest."""
    if schedule.guard:
        yield f"red-zones {schedule.poison:d}"
    if staging := schedule.staging:
        threads = _count(staging.threads, "the threads for staging", least=1, most=64)
        chunk = _count(staging.chunk_bytes, "a staged chunk's bytes", least=4 << 10, most=16 << 20)
        yield f"staged-copies {threads} {chunk}"
    if schedule.cache_bytes:
        yield f"cached-allocations {_count(schedule.cache_bytes, 'the bytes of the cache')}"
    if schedule.batching:
        yield f"batched-launches {_list([_text(name) for name in schedule.batching.clients])}"
    if schedule.small_copies:
        yield "small-copies"
    if schedule.compress:
        yield f"compressible-memory {_list([_text(name) for name in SHARE_MEMORY])}"
    if schedule.hash_copies:
        yield "copy-hashes"
    if schedule.capture:
        yield from _capture_lines(schedule.capture)


def _capture_lines(request: CaptureRequest) -> Iterator[str]:
    per_site = _count(request.per_site, "the number of captures", most=_MOST_CAPTURES)
    times = (round(1000 * min(max(each, 0), 1e6)) for each in (request.seconds, request.patience))
    size = _count(request.most_bytes, "the limit of a capture")
    yield f"capture {per_site} {size} {' '.join(map(str, times))}"
    for site in request.sites:
        match, launches = site.match, _count(site.launches, "a site's launches", most=2**48)
        names = " ".join([str(len(site.variables)), *map(_text, site.variables)])
        shape = f"{_dim(match.block)} {_dim(match.grid)}"
        yield f"capture {_text(match.symbol)} {shape} {launches} {names}"


def _rule_lines(rule: Rule, clock: str) -> Iterator[str]:
    match = rule.match
    _count(len(rule.steps), "the number of steps", least=1)
    yield (
        f"rule {_text(match.symbol)} {_dim(match.block)} {_dim(match.grid)} "
        f"{_text(match.architecture)} {_text(match.code_object)} "
        f"{_count(rule.hold, 'hold', least=1)} {clock}"
    )
    for step in rule.steps:
        repeats = _count(step.repeats, "repeats", most=_MOST_REPEATS)
        grid = f"{step.grid_mode} {_dim(step.grid)} {step.per_multiprocessor:d}"
        yield f"step {_dim(step.block)} {grid} {repeats}"


def _variant_lines(rule: Rule, index: int) -> Iterator[str]:
    if len(rule.variants) not in (0, len(rule.steps)):
        raise GridwrightError(f"{len(rule.variants)} variants for {len(rule.steps)} steps.")
    for step, variant in enumerate(rule.variants):
        if variant is None:
            continue
        guard = variant.guard
        fields = [
            _text(str(Path(variant.code).absolute())),  # the program may change its folder
            f"{variant.takes_grid:d} {variant.early_launch:d}",
            _list([_text(name) for name in variant.variables]),
            _mapping(variant.mapping),
            f"{_dim(guard.block)} {_dim(guard.grid)}",
            _list([f"{_offset(c.offset)} {_bytes(c.value)}" for c in guard.constants]),
            _list([_offset(offset) for offset in guard.read_only]),
            _list([_offset(offset) for offset in guard.written]),
        ]
        yield f"pass variants {index} {step} {' '.join(fields)}"


def _mapping(mapping: ThreadMapping | None) -> str:
    if mapping is None:
        return _ANY
    if sorted(mapping.axes) != [0, 1, 2]:
        raise GridwrightError(f"a mapping's axes must be 0, 1 and 2, not {mapping.axes}.")
    per_thread = _count(mapping.per_thread, "per_thread", least=1, most=_LARGEST_AXIS)
    return " ".join([_dim(mapping.block), *map(str, mapping.axes), per_thread])


def _list(items: Sequence[str]) -> str:
    return " ".join([str(len(items)), *items])


def _offset(offset: int) -> str:
    return _count(offset, "an argument's offset", most=_MOST_ARGUMENT_BYTES)


def _bytes(digits: str) -> str:
    if not re.fullmatch("([0-9a-fA-F]{2})+", digits):
        raise GridwrightError(f"a constant must be bytes in hexadecimal, not {digits!r}.")
    return digits


def _text(text: str | None) -> str:
    if text is None:
        return _ANY
    if "\0" in text:
        raise GridwrightError(f"{text!r} holds a zero byte, which no name can.")
    return "=" + quote(os.fsencode(text))


def _dim(dim: Dim | None) -> str:
    if dim is None:
        return _ANY
    return "x".join(_count(size, "a grid or block", least=1, most=_LARGEST_AXIS) for size in dim)


def _count(value: int, what: str, least: int = 0, most: int = _LARGEST_COUNT) -> str:
    if not least <= value <= most:
        raise GridwrightError(f"{what} must be from {least} to {most}, not {value}.")
    return str(value)
