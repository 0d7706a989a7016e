"""What a call into CUDA or HIP does, told from its name."""

import re
from functools import lru_cache

from gridwright.trace.model import CallKind

_VERSION = re.compile(r"(_v\d+|_ptsz|_ptds|_spt)+$")
_KINDS = [
    (kind, re.compile(f"(cuda|cu|hip)({pattern})"))
    for kind, pattern in (
        (CallKind.GRAPH_LAUNCH, "GraphLaunch"),
        (CallKind.LAUNCH, r"(Ext|Hcc|Drv)?(Module)?Launch(?!HostFunc)"),
        (CallKind.COPY, "(Drv)?Memcpy"),
        (CallKind.MEMSET, "Memset"),
        (CallKind.STREAM_WAIT, "StreamWait(Event|Value)"),
        (CallKind.HOST_WAIT, "(Device|Stream|Event|Ctx|Thread)Synchronize"),
    )
]


def plain_call_name(name: str) -> str:
    """`cudaLaunchKernel_v7000` as the program spelled it: `cudaLaunchKernel`."""
    return _VERSION.sub("", name)


@lru_cache(maxsize=4096)
def call_kind(name: str) -> CallKind:
    return next((kind for kind, pattern in _KINDS if pattern.match(name)), CallKind.OTHER)
