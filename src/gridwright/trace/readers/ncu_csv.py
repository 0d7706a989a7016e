"""Nsight Compute's CSV: the details page, a row a metric, and the raw page, a row a launch."""

from collections.abc import Iterator

from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.readers.ncu_metrics import NAMES, Launch, add_launches, metric_named, triple
from gridwright.trace.readers.sheets import Batch, Header, Sheet

_VALUE = ("Metric Value", "Average")


def recognises(header: Header) -> bool:
    if not header.has("Kernel Name", "Process ID"):
        return False
    return header.has("ID") or header.has("Invocations")


def read(sheet: Sheet) -> Draft:
    is_details = sheet.header.has("Metric Name")
    draft = Draft(sheet.source, "ncu-details-csv" if is_details else "ncu-raw-csv", "nvidia")
    add_launches(draft, _details(sheet, draft) if is_details else _raw(sheet, draft))
    return draft


def _details(sheet: Sheet, draft: Draft) -> list[Launch]:
    header = sheet.header
    needed = (header.place(*_VALUE) or 0) + 1

    def padded(cells: list[str]) -> list[str] | None:
        return cells + [""] * (header.width - len(cells)) if len(cells) >= needed else None

    launches: dict[tuple[str, ...], Launch] = {}
    # A summary has no ID, and a row for each shape of a kernel on each device.
    identity = ("ID", "Process ID", "Kernel Name", "Grid Size", "Block Size", "Device")
    for batch in _launch_rows(sheet.batches(draft, padded), draft):
        identities = list(zip(*map(batch.texts, identity), strict=True))
        first = {identity: at for at, identity in reversed(list(enumerate(identities)))}
        is_new = [first[one] == at and one not in launches for at, one in enumerate(identities)]
        new = (identity for identity, keep in zip(identities, is_new, strict=True) if keep)
        launches.update(zip(new, _launches(batch.where(is_new)), strict=True))
        metrics = map(metric_named, batch.texts("Metric Name"))
        for one, metric, value, unit in zip(
            identities, metrics, batch.texts(*_VALUE), batch.texts("Metric Unit"), strict=True
        ):
            if metric:
                launches[one].record(metric, batch.notation.number(value), unit)
    return list(launches.values())


def _raw(sheet: Sheet, draft: Draft) -> Iterator[Launch]:
    sheet.read_units()
    for batch in _launch_rows(sheet.batches(draft), draft):
        launches = _launches(batch)
        for metric, names in NAMES.items():
            unit = batch.unit(*names)
            for launch, value in zip(launches, batch.texts(*names), strict=True):
                launch.record(metric, batch.notation.number(value), unit)
        yield from launches


def _launch_rows(batches: Iterator[Batch], draft: Draft) -> Iterator[Batch]:
    for batch in batches:
        counted = batch.integers("ID", "Invocations") >= 0
        whole = [ok and bool(n) for ok, n in zip(counted, batch.texts("Kernel Name"), strict=True)]
        draft.left_out[DAMAGED] += whole.count(False)
        yield batch.where(whole)


def _launches(batch: Batch) -> list[Launch]:
    is_summary = not batch.header.has("ID")
    columns = (
        batch.texts("Kernel Name"),
        batch.integers("Process ID").tolist(),
        batch.identifiers("Device", "Device Id").tolist(),
        batch.integers("Stream").tolist(),
        map(triple, batch.texts("Grid Size")),
        map(triple, batch.texts("Block Size")),
        batch.integers("Invocations").tolist() if is_summary else [None] * len(batch.rows),
        batch.texts("CC"),
        batch.texts("device__attribute_display_name"),
    )
    return [Launch(*row) for row in zip(*columns, strict=True)]
