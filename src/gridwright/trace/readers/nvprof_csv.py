"""The output of `nvprof --print-gpu-trace --csv`."""

from gridwright.trace.draft import Draft
from gridwright.trace.model import Copies
from gridwright.trace.readers.cuda_rows import Spelling, add_rows
from gridwright.trace.readers.sheet_columns import Layout
from gridwright.trace.readers.sheets import Sheet

_SPELLING = Spelling(
    grid="Grid",
    block="Block",
    registers="Registers Per Thread",
    static_shared="Static SMem",
    dynamic_shared="Dynamic SMem",
    size="Size",
    stream="Stream",
    memory_kinds=("SrcMemType", "DstMemType"),
    byte_units={unit: 1024**power for power, unit in enumerate(("b", "kb", "mb", "gb"))},
)
LAYOUTS: dict[str, Layout] = {"nvprof-csv": ("Start", "Duration", "Grid X", "Name")}


def read(sheet: Sheet) -> Draft:
    draft = Draft(sheet.source, sheet.format_name, "nvidia")
    draft.add(Copies.of())
    sheet.read_units()
    for batch in sheet.batches(draft):
        if not (batch.unit("Start") and batch.unit("Duration")):
            raise sheet.source.error(
                "the row of units under the header is missing, and nvprof's units vary; "
                "give the file as nvprof wrote it"
            )
        add_rows(draft, batch, _SPELLING)
    return draft
