"""What the GPU traces of `nsys stats` and nvprof share: a row a kernel, copy or memset."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.model import UNKNOWN, Copies, Ints, Kernels, Memsets
from gridwright.trace.readers.copy_names import direction_named, is_pageable
from gridwright.trace.readers.sheets import Batch
from gridwright.trace.timestamps import NO_TIME
from gridwright.vendors.device import Device

_COPY = re.compile(r"\[CUDA (memcpy|Unified Memory memcpy)|\[Unified Memory memcpy", re.IGNORECASE)
_MEMSET = re.compile(r"\[CUDA memset", re.IGNORECASE)
_DEVICE = re.compile(r"(.*?)\s*\((\d{1,9})\)")


@dataclass(frozen=True)
class Layout:
    """One tool's names for the columns."""

    grid: str
    block: str
    registers: str
    static_shared: str
    dynamic_shared: str
    size: str
    stream: str
    memory_kinds: tuple[str, str]
    byte_units: Mapping[str, int]


def add_rows(draft: Draft, batch: Batch, names: list[str], layout: Layout) -> None:
    start, duration = batch.times("Start"), batch.times("Duration")
    work = {
        "start": start,
        "end": np.where((start == NO_TIME) | (duration < 0), NO_TIME, start + duration),
        "device": batch.identifiers("Device"),
        "stream": batch.integers(layout.stream),
        "correlation": batch.integers("CorrId", "Correlation_ID"),
    }
    grid, size = batch.triples(layout.grid), _bytes(batch, layout.size, layout)
    is_copy = np.array([bool(_COPY.match(name)) for name in names], bool)
    is_memset = np.array([bool(_MEMSET.match(name)) for name in names], bool)
    is_named = np.array([bool(name) for name in names], bool)
    is_kernel = ~is_copy & ~is_memset & is_named & (grid[:, 0] != UNKNOWN)
    kernels = Kernels.of(
        **work,
        name=draft.names.numbers(names),
        grid=grid,
        block=batch.triples(layout.block),
        registers=batch.integers(layout.registers),
        static_shared=_bytes(batch, layout.static_shared, layout),
        dynamic_shared=_bytes(batch, layout.dynamic_shared, layout),
    )
    copies = Copies.of(
        **work,
        size=size,
        direction=list(map(direction_named, names)),
        pageable=list(map(is_pageable, *map(batch.texts, layout.memory_kinds))),
    )
    memsets = Memsets.of(**work, size=size)
    draft.add(kernels.take(is_kernel), copies.take(is_copy), memsets.take(is_memset))
    draft.left_out[DAMAGED] += int(np.count_nonzero(~is_named))
    others = is_named & ~(is_kernel | is_copy | is_memset)
    draft.set_aside["rows with no grid, such as page faults and host calls"] += int(others.sum())
    for found in filter(None, map(_DEVICE.fullmatch, set(batch.texts("Device")))):
        draft.devices[int(found[2])] = Device("nvidia", name=found[1], warp_size=32)


def _bytes(batch: Batch, column: str, layout: Layout) -> Ints:
    scale = layout.byte_units.get(batch.unit(column))
    return batch.integers(column, scale=scale) if scale else np.full(len(batch.rows), UNKNOWN)
