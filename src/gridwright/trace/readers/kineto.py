"""PyTorch's profiler (Kineto), on CUDA and on ROCm."""

from collections.abc import Callable
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Raw, Struct, field

from gridwright.trace.columns import blocks, either, integers, looked_up, triples
from gridwright.trace.draft import NAMELESS, Clock, Draft
from gridwright.trace.model import UNKNOWN, Calls, Copies, Ints, Kernels, Memsets, Ranges, Work
from gridwright.trace.readers import amd, chrome
from gridwright.trace.readers.copy_names import direction_named, is_pageable
from gridwright.trace.readers.json_stream import JsonStream
from gridwright.trace.source import NotATraceError, Source
from gridwright.trace.timestamps import LATEST
from gridwright.vendors.device import Device, Vendor
from gridwright.vendors.hip import LAUNCHES_IN_WORK_ITEMS

_BATCHES_AT_ONCE = 8  # spreads numpy's cost per call; events keep their chunks in memory
_SIGNATURE = (b'"schemaVersion"', b'"traceEvents"')
_NO_STREAM = 0xFFFFFFFF


class _Arguments(Struct, frozen=True, gc=False):
    device: Any = None
    stream: Any = None
    correlation: Any = None
    grid: Any = None
    block: Any = None
    bytes: Any = None
    registers: Any = field(default=None, name="registers per thread")
    shared: Any = field(default=None, name="shared memory")
    graph_node: Any = field(default=None, name="graph node id")


class _Event(Struct, gc=False):
    ph: str | None = None
    cat: str | None = None
    name: str = ""
    pid: Any = None
    tid: Any = None
    ts: Raw = chrome.ABSENT
    dur: Raw = chrome.ABSENT
    args: _Arguments = _Arguments()


class _Card(Struct, rename="camel"):
    id: int = 0
    name: str = ""
    compute_major: int = 0
    compute_minor: int = 0
    num_sms: int = 0
    warp_size: int = 0
    max_threads_per_multiprocessor: int = 0


class _Rank(Struct):
    rank: int


def read(source: Source) -> Draft:
    reader = _Reader(Draft(source, "kineto", None))
    batches = chrome.events(reader.stream, _Event, reader.read_key)
    while True:
        by_category: dict[str | None, list[_Event]] = {category: [] for category in _CATEGORIES}
        batch = None
        for batch in islice(batches, _BATCHES_AT_ONCE):
            for event in batch:
                if event.cat in by_category and event.ph == "X":
                    by_category[event.cat].append(event)
        if batch is None:
            return reader.finish()
        for category, events in by_category.items():
            if events:
                reader.add(category, events)


class _Reader:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.stream = JsonStream(draft)
        self.recognised = all(key in draft.source.head for key in _SIGNATURE)
        self.cards: list[_Card] = []
        self.waits: list[Work] = []
        self.asked: list[Kernels] = []  # ROCm's launch calls, which give the sizes
        draft.clock = Clock.EPOCH
        draft.add(Copies.of(), Memsets.of())

    def read_key(self, key: str) -> None:
        self.recognised |= key in ("deviceProperties", "computeProperties", "baseTimeNanoseconds")
        if key in ("deviceProperties", "computeProperties"):
            self.cards = self.stream.value(list[_Card]) or []
        elif key == "baseTimeNanoseconds":
            self.draft.origin_ns = min(max(self.stream.value(int) or 0, 0), LATEST)
        elif key == "distributedInfo" and (found := self.stream.value(_Rank)):
            # Ranks do not share a card, though on each node one of them calls its own card 0.
            self.draft.host = f"rank {found.rank}"
        elif key.startswith(("hip_", "roctracer_")):
            self.draft.vendor = "amd"

    def add(self, category: str | None, events: list[_Event]) -> None:
        self.recognised = True
        _CATEGORIES[category](self, events)

    def add_kernels(self, events: list[_Event]) -> None:
        named = [event for event in events if event.name]
        self.draft.left_out[NAMELESS] += len(events) - len(named)
        arguments = [event.args for event in named]
        self.draft.add(
            Kernels.of(
                **_work(named),
                **_sizes(arguments),
                name=self.draft.names.numbers([event.name for event in named]),
                registers=integers([a.registers for a in arguments]),
                static_shared=integers([a.shared for a in arguments]),
                graph_node=integers([a.graph_node or UNKNOWN for a in arguments]),
            )
        )

    def add_copies(self, events: list[_Event]) -> None:
        self.draft.add(
            Copies.of(
                **_work(events),
                size=integers([event.args.bytes for event in events]),
                direction=[direction_named(event.name) for event in events],
                pageable=[is_pageable(event.name) for event in events],
            )
        )

    def add_memsets(self, events: list[_Event]) -> None:
        size = integers([event.args.bytes for event in events])
        self.draft.add(Memsets.of(**_work(events), size=size))

    def add_waits(self, events: list[_Event]) -> None:
        self.waits.append(Work.of(**_work(events)))

    def add_calls(self, events: list[_Event]) -> None:
        correlation = integers([event.args.correlation for event in events])
        names = [event.name for event in events]
        self.draft.add_calls(names, correlation=correlation, **_on_host(events))
        if sized := [event.args for event in events if event.args.grid is not None]:
            correlation = integers([arguments.correlation for arguments in sized])
            self.asked.append(Kernels.of(correlation=correlation, **_sizes(sized)))

    def add_ranges(self, events: list[_Event]) -> None:
        names = self.draft.labels.numbers([event.name for event in events])
        self.draft.add(Ranges.of(name=names, **_on_host(events)))

    def finish(self) -> Draft:
        draft = self.draft
        if not self.recognised:
            raise NotATraceError(f"{draft.source.path}: JSON, but not a GPU trace")
        calls = draft.take(Calls)
        draft.vendor = draft.vendor or self._vendor(calls)
        if draft.vendor:
            draft.devices = {card.id: _device(card, draft.vendor) for card in self.cards}
        if draft.vendor == "amd":
            self._match_cards()
        if len(calls):
            waits = Work.join(self.waits)
            waits = waits.take(waits.stream != _NO_STREAM)
            stream = looked_up(calls.correlation, waits.correlation, waits.stream)
            draft.add(replace(calls, stream=stream))
            self._assign_processes(calls)
            if draft.vendor == "amd":
                draft.add(self._in_blocks(draft.take(Kernels), calls))
        if draft.vendor != "nvidia":
            amd.sort_out_kernels(draft)
        return draft

    def _vendor(self, calls: Calls) -> Vendor | None:
        labels = list(self.draft.labels)
        clues = [labels[number] for number in np.unique(calls.name)]
        clues += [card.name for card in self.cards]
        if any(clue.startswith(("hip", "AMD", "Radeon")) for clue in clues):
            return "amd"
        return "nvidia" if any(clue.startswith(("cu", "NVIDIA")) for clue in clues) else None

    def _match_cards(self) -> None:
        """ROCm's events count CPUs as devices and its list of cards does not, so a device's card
        is known only where all are alike."""
        kernels = self.draft.take(Kernels)
        self.draft.add(kernels)
        cards = set(self.draft.devices.values())
        used = np.unique(kernels.device).tolist()
        self.draft.devices = dict.fromkeys(used, cards.pop()) if len(cards) == 1 else {}

    def _assign_processes(self, calls: Calls) -> None:
        """On a GPU's events `pid` is the device, so the process is that of the host's call."""
        if (calls.process == calls.process[0]).all():
            self.draft.process = int(calls.process[0])
            return
        for kind in (Kernels, Copies, Memsets):
            work = self.draft.take(kind)
            process = looked_up(work.correlation, calls.correlation, calls.process)
            self.draft.add(replace(work, process=process))

    def _in_blocks(self, kernels: Kernels, calls: Calls) -> Kernels:
        grid, block = kernels.grid, kernels.block
        if asked := Kernels.join(self.asked):
            row = looked_up(kernels.correlation, asked.correlation, np.arange(len(asked)))
            found = (row != UNKNOWN)[:, None]
            grid = np.where(found, either(grid, asked.grid[row]), grid)
            block = np.where(found, either(block, asked.block[row]), block)
        call = looked_up(kernels.correlation, calls.correlation, calls.name)
        labels = self.draft.labels
        in_items = np.isin(
            call, [labels[name] for name in LAUNCHES_IN_WORK_ITEMS if name in labels]
        )
        grid = np.where(in_items[:, None], blocks(grid, block), grid)
        return replace(kernels, grid=grid, block=block)


def _times(events: list[_Event]) -> dict[str, Ints]:
    return chrome.interval([event.ts for event in events], [event.dur for event in events])


def _work(events: list[_Event]) -> dict[str, Ints]:
    return {
        **_times(events),
        "device": integers([e.pid if e.args.device is None else e.args.device for e in events]),
        "stream": integers([e.tid if e.args.stream is None else e.args.stream for e in events]),
        "correlation": integers([event.args.correlation for event in events]),
    }


def _on_host(events: list[_Event]) -> dict[str, Ints]:
    return {
        **_times(events),
        "process": integers([event.pid for event in events]),
        "thread": integers([event.tid for event in events]),
    }


def _sizes(arguments: list[_Arguments]) -> dict[str, Ints]:
    return {
        "grid": triples([one.grid for one in arguments]),
        "block": triples([one.block for one in arguments]),
    }


def _device(card: _Card, vendor: Vendor) -> Device:
    # On ROCm the two numbers do not tell gfx908 from gfx90a.
    known = vendor == "nvidia" and card.compute_major
    return Device(
        vendor,
        name=card.name,
        architecture=f"sm_{card.compute_major}{card.compute_minor}" if known else "",
        multiprocessors=card.num_sms,
        warp_size=card.warp_size,
        threads_per_multiprocessor=card.max_threads_per_multiprocessor,
    )


# The capitalised categories are those of 2021.
_CATEGORIES: dict[str | None, Callable[[_Reader, list[_Event]], None]] = {
    **dict.fromkeys(("kernel", "Kernel"), _Reader.add_kernels),
    **dict.fromkeys(("gpu_memcpy", "Memcpy"), _Reader.add_copies),
    **dict.fromkeys(("gpu_memset", "Memset"), _Reader.add_memsets),
    **dict.fromkeys(("cuda_runtime", "cuda_driver", "Runtime"), _Reader.add_calls),
    "cuda_sync": _Reader.add_waits,
    "user_annotation": _Reader.add_ranges,
}
