"""The CSV reports of `nsys stats`: `cuda_gpu_trace` and the kernel summary."""

import numpy as np

from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.model import UNKNOWN, Copies, Total
from gridwright.trace.readers.cuda_rows import Spelling, add_rows
from gridwright.trace.readers.sheet_columns import Layout
from gridwright.trace.readers.sheets import Sheet

_SPELLING = Spelling(
    grid="Grd",
    block="Blk",
    registers="Reg/Trd",
    static_shared="StcSMem",
    dynamic_shared="DymSMem",
    size="Bytes",
    stream="Strm",
    memory_kinds=("SrcMemKd", "DstMemKd"),
    byte_units={
        "": 1,
        "b": 1,
        **{f"{prefix}b": 1000**power for power, prefix in enumerate("kmg", 1)},
        **{f"{prefix}ib": 1024**power for power, prefix in enumerate("kmg", 1)},
    },
)
LAYOUTS: dict[str, Layout] = {
    "nsys-gpu-trace-csv": ("Start", "Duration", "GrdX", "Name"),
    # The summary of host calls has `Num Calls` instead, and those of ranges have `Range`.
    "nsys-kernel-summary-csv": ("Total Time", "Instances", "Name"),
}


def read(sheet: Sheet) -> Draft:
    draft = Draft(sheet.source, sheet.format_name, "nvidia")
    (_read_trace if sheet.header.has("Start") else _read_summary)(sheet, draft)
    return draft


def _read_trace(sheet: Sheet, draft: Draft) -> None:
    draft.add(Copies.of())
    for batch in sheet.batches(draft):
        add_rows(draft, batch, _SPELLING)


def _read_summary(sheet: Sheet, draft: Draft) -> None:
    draft.has_timeline = False
    for batch in sheet.batches(draft):
        if sheet.header.has("Source"):
            draft.set_aside["sums of MPI calls"] += len(batch.rows)
            continue
        kernels = batch.named("Name")
        columns = kernels.integers("Instances"), *map(kernels.times, ("Total Time", "StdDev"))
        sums = np.column_stack(columns).tolist()
        for name, (launches, time, deviation) in zip(kernels.texts("Name"), sums, strict=True):
            if launches > 0 and time >= 0:
                deviation = max(deviation, UNKNOWN)
                draft.totals.append(Total(draft.names[name], launches, time, deviation))
            else:
                draft.left_out[DAMAGED] += 1
