"""Names what bounds a kernel, and says so in one line with the evidence."""

from collections.abc import Iterator
from math import ceil, prod

from msgspec.structs import replace

from gridwright.analysis.results import Bound, Limit
from gridwright.analysis.wording import counted, percent, time_text
from gridwright.vendors.occupancy import MOST_NVIDIA_REGISTERS
from gridwright.vendors.terms import Terms

SATURATED = 0.6  # of a unit's peak; below this in all units, Nsight Compute too blames latency
EXCESSIVE = 0.3  # of a kernel's traffic
SPILLED_BYTES = 64  # sin and cos alone keep up to 40 bytes on the stack, and rarely use them
SPILLED_TRAFFIC = 0.1
# Compute throughput counts the issuing of loads too, so memory wins where both are about as high.
_TIE = 0.05
_LOW_OCCUPANCY = 1 / 3
_SHORT_NS = 4_000  # starting and draining the GPU take about half of this
_FEW_WAVES, _NEARLY_EMPTY = 4, 0.3
_HEADINGS: dict[Bound, str] = {
    "memory": "Memory bandwidth",
    "arithmetic": "Arithmetic",
    "latency": "Latency",
    "occupancy": "Occupancy",
}


def judged(limit: Limit, terms: Terms) -> Limit:
    bound = _bound(limit)
    is_saturated = bound in ("memory", "arithmetic")
    clauses = [
        *_throughput(limit, bound, terms),
        *(() if is_saturated else _parallelism(limit, terms)),
        *_waste(limit),
    ]
    heading = _HEADINGS[bound] if bound else "Not measured" if limit.compute is None else "Unclear"
    evidence = f"{heading}: {'; '.join(clauses)}." if clauses else ""
    shares = [share for share in (limit.compute, limit.memory) if share is not None]
    of_peak = max(shares) if len(shares) == 2 or is_saturated else None
    return replace(limit, bound=bound, evidence=evidence, of_peak=of_peak)


def spills(limit: Limit) -> bool:
    if limit.local_traffic is not None:
        return limit.local_traffic >= SPILLED_TRAFFIC
    return (limit.local_bytes or 0) >= SPILLED_BYTES


def _bound(limit: Limit) -> Bound | None:
    compute, memory = limit.compute or 0, limit.memory or 0
    if max(compute, memory) >= SATURATED:
        return "memory" if memory >= compute - _TIE else "arithmetic"
    if limit.compute is None or limit.memory is None:
        # Low occupancy alone proves nothing: the fastest matrix products have it by design.
        return "latency" if _is_short(limit) else None
    is_capped = limit.occupancy_limit and (limit.possible_occupancy or 1) < _LOW_OCCUPANCY
    return "occupancy" if is_capped and not _is_short(limit) else "latency"


def _is_short(limit: Limit) -> bool:
    return limit.mean_ns is not None and limit.mean_ns < _SHORT_NS


def _as_busy_as(share: float) -> float:
    """The least share that ties with it. Near 0, a fixed margin would let an idle unit tie."""
    return max(share - _TIE, share / 2)


def _throughput(limit: Limit, bound: Bound | None, terms: Terms) -> Iterator[str]:
    uses = []
    if (compute := limit.compute) is not None:
        units = {"FP64 arithmetic": limit.fp64, f"the {terms.tensor_cores}": limit.tensor}
        least = _as_busy_as(compute)
        busiest = (name for name, share in units.items() if share and share >= least)
        plain = "the busiest unit" if bound == "arithmetic" else "arithmetic"
        uses.append((next(busiest, plain), compute))
    if (memory := limit.memory) is not None:
        is_dram = limit.dram is not None and limit.dram >= _as_busy_as(memory)
        uses.append(("DRAM" if is_dram else "the memory system", memory))
    if bound == "memory":
        uses.reverse()
    if uses:
        (first, share), *rest = uses
        others = "".join(f", and {name} at {percent(other)}" for name, other in rest)
        yield f"{first} at {percent(share)} of the peak{others}"
    if bound == "memory":
        if limit.dram is not None and limit.dram < SATURATED and uses[0][0] != "DRAM":
            yield f"that is the caches or shared memory, as DRAM is at {percent(limit.dram)}"
        elif limit.dram_bytes_per_second:
            yield f"DRAM moves {limit.dram_bytes_per_second / 1e9:,.0f} GB/s"


def _parallelism(limit: Limit, terms: Terms) -> Iterator[str]:
    if _is_short(limit):
        yield f"a launch takes {time_text(limit.mean_ns or 0)}, too short to fill the GPU"
        return
    unit, blocks = terms.multiprocessor, prod(limit.grid or (0,))
    has_few_blocks = 0 < blocks < (limit.multiprocessors or 0)
    if has_few_blocks:
        yield f"a launch has {counted(blocks, 'block')} for {limit.multiprocessors} {unit}s"
    if limit.waves and limit.waves < _NEARLY_EMPTY:
        yield f"a launch fills {percent(limit.waves)} of the GPU"
    elif limit.waves and 1 < limit.waves < _FEW_WAVES and 0 < limit.waves % 1 < _NEARLY_EMPTY:
        yield f"the last of its {ceil(limit.waves)} waves is {percent(limit.waves % 1)} full"
    if limit.occupancy_limit:
        cause = {
            "registers": f"{limit.registers} registers a thread",
            "shared memory": f"{limit.shared_bytes or 0:,} bytes of shared memory a block",
            "block size": f"blocks of {counted(prod(limit.block or (0,)), 'thread')}",
        }[limit.occupancy_limit]
        text = f"{cause} allow {percent(limit.possible_occupancy or 0)} occupancy"
        yield text if limit.occupancy is None else f"{text}, and it has {percent(limit.occupancy)}"
    elif limit.occupancy is not None:
        yield f"occupancy is {percent(limit.occupancy)}"
    elif limit.possible_occupancy:
        yield "its registers and shared memory allow full occupancy"
    elif limit.registers:
        yield f"a thread has {limit.registers} registers"


def _waste(limit: Limit) -> Iterator[str]:
    is_unknown = limit.local_bytes is None and limit.local_traffic is None
    if spills(limit):
        yield spill_text(limit)
    elif limit.registers == MOST_NVIDIA_REGISTERS and is_unknown:
        yield "it has all the registers that a thread can, so it may spill"
    if limit.excess_traffic is not None and limit.excess_traffic >= EXCESSIVE:
        yield f"{percent(limit.excess_traffic)} of its global traffic is lost to uncoalesced access"


def spill_text(limit: Limit) -> str:
    size = f"{limit.local_bytes:,} bytes a thread " if limit.local_bytes else ""
    share = limit.local_traffic
    traffic = "" if share is None else f", which is {percent(share)} of its traffic"
    return f"it spills {size}to local memory{traffic}"
