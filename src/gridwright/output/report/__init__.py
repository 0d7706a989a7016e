"""One self-contained HTML file about traces and results."""

from collections.abc import Sequence
from pathlib import Path

from gridwright.formats.documents import write_whole
from gridwright.output.report.document import html_document
from gridwright.output.report.inputs import read_parts


def write_report(paths: Sequence[Path], destination: Path, *, quick: bool = False) -> None:
    """`quick` leaves out a tuning result's recordings where reading them would take long."""
    write_whole(destination, html_document(read_parts(paths, quick=quick), paths).encode())
