"""Hands each table of a CSV file to the reader that knows its header."""

from gridwright.trace.draft import Draft
from gridwright.trace.readers import ncu_csv, nsys_csv, nvprof_csv, rocprof_csv, rocprofv3_csv
from gridwright.trace.readers.sheets import Sheet
from gridwright.trace.source import Source

_READERS = (ncu_csv, nsys_csv, nvprof_csv, rocprofv3_csv, rocprof_csv)


def read(source: Source) -> list[Draft]:
    sheet = Sheet(source, lambda header: any(reader.recognises(header) for reader in _READERS))
    drafts = []
    while sheet.next_table():
        reader = next(reader for reader in _READERS if reader.recognises(sheet.header))
        drafts.append(reader.read(sheet))
    return drafts
