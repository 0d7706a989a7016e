"""Finds loops that fetch a small result after a kernel, as a test for convergence does."""

from collections.abc import Sequence

import numpy as np

from gridwright.analysis.submission import at, calls_of
from gridwright.optimizations.small_copies.change import CopyByKernel
from gridwright.trace.model import CallKind, Direction, Trace
from gridwright.tuning.host_time import propose_if_worthwhile
from gridwright.tuning.optimization import Optimization, Proposal

_MOST_BYTES = 4096  # the probe takes no larger copy
_FEWEST_COPIES = 50
_SAVED_NS = 8000  # by each, as measured on an H200
_LAUNCHES = CallKind.LAUNCH, CallKind.GRAPH_LAUNCH


def small_copies_after_launches(trace: Trace) -> int:
    """How many block on their way to the host, with no wait or copy since the last launch."""
    copies, calls = trace.copies, trace.calls
    if not copies or not calls:
        return 0
    small = copies.take((copies.direction == Direction.TO_HOST) & (copies.size <= _MOST_BYTES))
    if not small:
        return 0
    calls = calls.take(np.isin(calls.kind, (*_LAUNCHES, CallKind.COPY, CallKind.HOST_WAIT)))
    calls = calls.take(np.lexsort((calls.start, calls.process)))
    own = calls_of(small, calls)
    asynchronous = [number for number, name in enumerate(trace.labels) if "Async" in name]
    goes_on = (small.pageable == 0) & np.isin(at(calls.name, own), asynchronous)
    return int(np.isin(calls.kind[own[(own > 0) & ~goes_on] - 1], _LAUNCHES).sum())


class SmallCopies(Optimization):
    needs_full_trace = True

    def propose(self) -> Sequence[Proposal]:
        program = self.program
        if program.device.vendor != "nvidia":
            return []
        count = small_copies_after_launches(program.measured_trace)
        if count < _FEWEST_COPIES:
            return []
        return propose_if_worthwhile(program, count * _SAVED_NS, [CopyByKernel()])
