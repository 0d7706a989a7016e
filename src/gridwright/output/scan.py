"""A scan in the terminal: a bar for each value, and where the plateau lies."""

from collections.abc import Iterator

from gridwright.formats.scan import Curve, Point, Scan
from gridwright.formats.study.placeholders import spell
from gridwright.output.parts import Block, Headline, filled_grid, number_text

_BAR_WIDTH = 24


def scan_blocks(scan: Scan) -> Iterator[Block]:
    if len(scan.workloads) > 1:
        for name, curve in scan.workloads.items():
            yield f"{name}: {_conclusion(scan.knob, curve)}"
        yield "All workloads together, as a weighted geometric mean:"
    points = scan.points
    longest = max((point.objective or 0.0 for point in points), default=0.0)
    name = "Objective" if not scan.objective.is_elapsed_time else "Seconds"
    yield filled_grid(
        {
            f">{scan.knob}": [spell(point.value) for point in points],
            f">{name}": [number_text(p.objective) if p.objective else "" for p in points],
            ">±95%": [_reach(point) for point in points],
            f"{'Longer' if scan.objective.maximize else 'Shorter'} is better": [
                _bar(point, longest, point.value in scan.plateau) for point in points
            ],
            ">Host MiB": [_mebibytes(point.host_bytes) for point in points],
            ">GPU MiB": [_mebibytes(point.gpu_bytes) for point in points],
        }
    )
    for point in points:
        if point.detail:
            yield f"{scan.knob}={spell(point.value)}: {point.detail}"
    yield Headline(_conclusion(scan.knob, scan))


def _bar(point: Point, longest: float, on_plateau: bool) -> str:
    if point.objective is None:
        return point.status
    return ("#" if on_plateau else "-") * max(round(_BAR_WIDTH * point.objective / longest), 1)


def _reach(point: Point) -> str:
    if point.interval is None or point.objective is None:
        return ""
    return f"{point.interval[1] / point.objective - 1:.1%}"


def _mebibytes(size: int | None) -> str:
    return "" if size is None else f"{size / 2**20:,.0f}"


def _conclusion(knob: str, curve: Curve) -> str:
    if not curve.plateau:
        return "No value was measured that passed."
    if curve.smallest_on_plateau is None:
        return f"As good as the best (#): {', '.join(map(spell, curve.plateau))}."
    text = f"The plateau (#) starts at {knob}={spell(curve.smallest_on_plateau)}"
    passed = [point.value for point in curve.points if point.objective is not None]
    if curve.worse_from is None and len(passed) > 1 and curve.plateau == (passed[-1],):
        return (
            f"No plateau yet: it still gains at {knob}={spell(passed[-1])}, the largest that ran."
        )
    if curve.worse_from is None:
        return f"{text}, and no larger value is worse."
    return f"{text}; it gets worse from {spell(curve.worse_from)}."
