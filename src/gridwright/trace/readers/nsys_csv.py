"""The CSV reports of `nsys stats`: `cuda_gpu_trace` and the kernel summary."""

import numpy as np

from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.model import Copies, Total
from gridwright.trace.readers.cuda_rows import Layout, add_rows
from gridwright.trace.readers.sheets import Header, Sheet

_LAYOUT = Layout(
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


def recognises(header: Header) -> bool:
    return _is_trace(header) or _is_summary(header)


def read(sheet: Sheet) -> Draft:
    return _read_trace(sheet) if _is_trace(sheet.header) else _read_summary(sheet)


def _is_trace(header: Header) -> bool:
    return header.has("Start", "Duration", "GrdX", "Name")


def _is_summary(header: Header) -> bool:
    # The summary of host calls has `Num Calls`, and those of ranges have `Range`.
    named = header.has("Name") or header.has("Category", "Operation")
    return named and header.has("Total Time", "Instances")


def _read_trace(sheet: Sheet) -> Draft:
    draft = Draft(sheet.source, "nsys-gpu-trace-csv", "nvidia")
    draft.add(Copies.of())
    for batch in sheet.batches(draft):
        add_rows(draft, batch, batch.texts("Name"), _LAYOUT)
    return draft


def _read_summary(sheet: Sheet) -> Draft:
    draft = Draft(sheet.source, "nsys-kernel-summary-csv", "nvidia")
    draft.has_timeline = False
    for batch in sheet.batches(draft):
        is_kernel = [kind.upper() in ("", "CUDA_KERNEL") for kind in batch.texts("Category")]
        draft.set_aside["sums of copies and host calls"] += is_kernel.count(False)
        kernels = batch.where(is_kernel)
        sums = np.column_stack((kernels.integers("Instances"), kernels.times("Total Time")))
        for name, (launches, time) in zip(
            kernels.texts("Name", "Operation"), sums.tolist(), strict=True
        ):
            if name and launches > 0 and time >= 0:
                draft.totals.append(Total(draft.names[name], launches, time))
            else:
                draft.left_out[DAMAGED] += 1
    return draft
