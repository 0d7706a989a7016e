"""What a page is made of. Python chooses every word and figure; page/blocks.d.ts mirrors this.

A colour is the name of a variable in page/style.css.
"""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct


class Block(Struct, frozen=True, tag=True):
    pass


class Text(Block, frozen=True):
    text: str
    tone: Literal["plain", "heading", "quiet", "warning"] = "plain"


class Items(Block, frozen=True):
    items: Sequence[str]
    verbatim: bool = False  # a program's own words


class Command(Block, frozen=True):
    text: str


class Missing(Block, frozen=True):
    """Stands where the input cannot fill a part, with the command that would."""

    text: str
    command: str


class Fact(Struct, frozen=True):
    label: str
    value: str
    note: str = ""


class Facts(Block, frozen=True):
    facts: Sequence[Fact]


class Advice(Block, frozen=True):
    """A finding. Its evidence is a stretch of the timeline, or else rows of the kernel table."""

    title: str
    gain: str
    evidence: str
    fix: str
    kernels: Sequence[str] = ()
    window_ns: tuple[int, int] | None = None


class Cell(Struct, frozen=True):
    text: str
    order: float | None = None
    bar: float | None = None  # 0 to 1
    colour: str = ""
    more: str = ""  # shown on request
    tone: Literal["", "good", "bad"] = ""
    relative_time: float | None = None  # tints it as in a heat map


class Column(Struct, frozen=True):
    heading: str
    kind: Literal["name", "number", "text"]
    cells: Sequence[Cell]
    meaning: str = ""  # explained under the table


class Table(Block, frozen=True):
    noun: str  # of the rows, in the plural
    columns: Sequence[Column]


class Key(Struct, frozen=True):
    """An entry of a legend."""

    text: str
    colour: str
    shape: Literal["box", "thin", "dashed", "ring", "cross"] = "box"


FAILED = Key("Failed", "bad", "cross")


class Figure(Block, frozen=True, kw_only=True):
    title: str
    caption: str = ""
    legend: Sequence[Key] = ()


class Bar(Struct, frozen=True):
    name: str
    value: float
    text: str
    colour: str


class Bars(Figure, frozen=True, kw_only=True):
    bars: Sequence[Bar]
    stacked: bool = False


class Series(Struct, frozen=True):
    name: str
    colour: str
    style: Literal["line", "steps", "points", "level"]
    values: Sequence[float | None]
    intervals: Sequence[tuple[float, float] | None] = ()


class Chart(Figure, frozen=True, kw_only=True):
    """Series over evenly spaced places."""

    x_label: str
    y_label: str
    places: Sequence[str]
    series: Sequence[Series]
    notes: Sequence[str] = ()  # for each place, on hover
    shaded: Sequence[int] = ()  # places
    failed: Sequence[int] = ()
    from_zero: bool = False


class Tile(Struct, frozen=True):
    row: int
    column: int
    relative_time: float | None  # None: it failed
    note: str
    default: bool
    winner: bool


class HeatMap(Figure, frozen=True, kw_only=True):
    row_label: str
    column_label: str
    rows: Sequence[str]
    columns: Sequence[str]
    tiles: Sequence[Tile]


class Lane(Struct, frozen=True):
    heading: str  # shared by neighbouring lanes
    name: str
    depth: int  # the most rows that events which overlap may take
    count: int  # of the packed rows, which come lane by lane in order of start


class Packed(Struct, frozen=True):
    """Whole numbers: all their lowest bytes, then all their next, and so on."""

    width: int  # bytes
    data: bytes
    deflated: bool


class Timeline(Figure, frozen=True, kw_only=True):
    x_label: str
    span_ns: int
    opening_ns: tuple[int, int]  # the stretch that is shown first
    earliest_ns: int  # below 0 where the host began before the GPU
    lanes: Sequence[Lane]
    names: Sequence[Key]
    details: Sequence[str]
    step: Packed  # from the lane's previous start, or from `earliest_ns`
    duration: Packed
    name: Packed
    detail: Packed


class Columns(Block, frozen=True):
    """Side by side, where there is room."""

    columns: Sequence[Sequence[Block]]


class Gallery(Block, frozen=True):
    noun: str
    figures: Sequence[Figure]


class Section(Struct, frozen=True):
    title: str
    blocks: Sequence[Block]


class Part(Struct, frozen=True, kw_only=True):
    """All about one input, with the answer first."""

    kind: str
    subject: str
    headline: str
    lead: str
    caveat: str = ""  # what a reader must know of the data; also on every saved picture
    opening: Sequence[Block]
    sections: Sequence[Section]


def table(noun: str, *columns: Column) -> Table:
    """A table without the columns that have nothing in them."""
    return Table(noun, [column for column in columns if any(cell.text for cell in column.cells)])


def numbered(count: int) -> list[str]:
    """A chart's places, from 1."""
    return [str(place) for place in range(1, count + 1)]


def warnings(texts: Sequence[str]) -> list[Block]:
    return [Text(text, "warning") for text in texts]


def filled(*sections: Section) -> list[Section]:
    return [section for section in sections if section.blocks]
