"""What a copy's name says about it, in any tool's spelling."""

import re
from functools import lru_cache

from gridwright.trace.model import UNKNOWN, Direction

# `HtoD`, `Host-to-Device`, `HOST_TO_DEVICE`, `CopyHostToDevice`; an array is on the device.
_ENDS = re.compile(r"(host|device|array|peer|[hdap])[-_ ]?(?:to|2)[-_ ]?([hdap])")


@lru_cache(maxsize=1024)
def direction_named(name: str) -> Direction:
    found = _ENDS.search(name[:200].lower())
    if not found:
        return Direction.OTHER
    source, target = found[1][0], found[2]
    if "p" in (source, target):
        return Direction.PEER
    if source == "h":
        return Direction.OTHER if target == "h" else Direction.TO_DEVICE
    return Direction.TO_HOST if target == "h" else Direction.ON_DEVICE


@lru_cache(maxsize=1024)
def is_pageable(*memory_kinds: str) -> int:
    """A value for `Copies.pageable`, from texts that name the memory at the copy's ends."""
    text = " ".join(memory_kinds).lower()
    if "pageable" in text:
        return 1
    return 0 if "pinned" in text or text.count("device") == 2 else UNKNOWN
