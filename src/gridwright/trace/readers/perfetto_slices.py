"""The slices of a Perfetto trace: named intervals on tracks. Field numbers are Perfetto's."""

import zlib
from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from gridwright.trace import limits
from gridwright.trace.draft import DAMAGED, Draft
from gridwright.trace.readers.protobuf import Message, WireError, repeated_blobs

_BEGIN, _END = 1, 2
_STATE_CLEARED = 1
_CATEGORIES, _EVENT_NAMES, _ANNOTATION_NAMES, _ANNOTATION_TEXTS = 1, 2, 3, 29


@dataclass
class Track:
    name: str = ""
    parent: int | None = None
    process: int | None = None
    thread: int | None = None


@dataclass
class Slice:
    category: str
    name: str
    track: int
    start: int | str | None
    end: int | str | None
    notes: dict[str, int | str]


@dataclass
class _Sequence:
    """What one writer's packets leave to be understood."""

    texts: dict[tuple[int, int], str] = field(default_factory=dict)
    track: int = 0
    clock: int = 0
    # For each clock whose timestamps are steps: its reading, and the nanoseconds in a unit.
    stepping: dict[int, tuple[int, int]] = field(default_factory=dict)

    def learn(self, packet: Message) -> None:
        for interned in packet.children(12):
            for kind in (_CATEGORIES, _EVENT_NAMES, _ANNOTATION_NAMES, _ANNOTATION_TEXTS):
                for entry in interned.children(kind):
                    self.texts[kind, entry.numbers.get(1, 0)] = entry.text(2)
        for defaults in packet.children(59):
            self.clock = defaults.numbers.get(58, 0)
            for event in defaults.children(11):
                self.track = event.numbers.get(11, 0)
        for snapshot in packet.children(6):
            for clock in (child.numbers for child in snapshot.children(1)):
                if clock.get(3):
                    self.stepping[clock.get(1, 0)] = clock.get(2, 0), clock.get(4, 1)

    def time(self, packet: Message) -> int | None:
        time, clock = packet.numbers.get(8), packet.numbers.get(58, self.clock)
        if time is None or clock not in self.stepping:
            return time
        reading, unit = self.stepping[clock]
        self.stepping[clock] = reading + time, unit
        return (reading + time) * unit

    def text(self, message: Message, inline: int, reference: int, kind: int) -> str:
        return message.text(inline) or self.texts.get((kind, message.numbers.get(reference, 0)), "")

    def notes(self, event: Message) -> dict[str, int | str]:
        notes: dict[str, int | str] = {}
        for note in event.children(4):
            number = note.numbers.get(3, note.numbers.get(4))
            name = self.text(note, 10, 1, _ANNOTATION_NAMES)
            notes[name] = self.text(note, 6, 17, _ANNOTATION_TEXTS) if number is None else number
        return notes


class Slices:
    """Annotations take most of the time, so they are read only for the wanted categories."""

    def __init__(self, draft: Draft, categories: Container[str]) -> None:
        self._categories = categories
        self.tracks: dict[int, Track] = {}
        self.unfinished: dict[tuple[int, int], list[Slice]] = defaultdict(list)
        self._draft = draft
        self._sequences: dict[int, _Sequence] = defaultdict(_Sequence)

    def __iter__(self) -> Iterator[Slice]:
        try:
            for data in repeated_blobs(self._draft.source.chunks()):
                yield from self._read(data, may_be_compressed=True)
        except WireError:
            self._draft.left_out[DAMAGED] += 1
            self._draft.warnings.append("cut off or damaged; what follows that place is lost")

    def process_of(self, uuid: int | None) -> int | None:
        for _ in range(limits.MAX_NESTING):
            track = None if uuid is None else self.tracks.get(uuid)
            if track is None or track.process is not None:
                return track.process if track else None
            uuid = track.parent
        return None

    def _read(self, data: bytes, may_be_compressed: bool) -> Iterator[Slice]:
        try:
            packet = Message(data)
            yield from self._slices(packet)
            for compressed in packet.blobs.get(50, ()) if may_be_compressed else ():
                inner = zlib.decompressobj().decompress(compressed, limits.MAX_RECORD_BYTES)
                for one in repeated_blobs(iter((inner,))):
                    yield from self._read(one, may_be_compressed=False)
        except (WireError, zlib.error):
            self._draft.left_out[DAMAGED] += 1

    def _slices(self, packet: Message) -> Iterator[Slice]:
        writer = packet.numbers.get(10, 0)
        if packet.numbers.get(13, 0) & _STATE_CLEARED or packet.numbers.get(41):
            self._sequences.pop(writer, None)
        sequence = self._sequences[writer]
        sequence.learn(packet)
        time = sequence.time(packet)
        for descriptor in packet.children(60):
            self._describe(descriptor)
        for event in packet.children(11):
            track, kind = event.numbers.get(11, sequence.track), event.numbers.get(9)
            stack = self.unfinished[writer, track]
            if kind == _BEGIN:
                category = sequence.text(event, 22, 3, _CATEGORIES)
                notes = sequence.notes(event) if category in self._categories else {}
                name = sequence.text(event, 23, 10, _EVENT_NAMES)
                start = notes.get("begin_ns", time)
                stack.append(Slice(category, name, track, start, None, notes))
            elif kind == _END and stack:
                done = stack.pop()
                done.notes |= sequence.notes(event)
                done.end = done.notes.get("end_ns", time)
                yield done

    def _describe(self, descriptor: Message) -> None:
        track = self.tracks.setdefault(descriptor.numbers.get(1, 0), Track())
        track.name = descriptor.text(2) or descriptor.text(10) or track.name
        track.parent = descriptor.numbers.get(5, track.parent)
        for process in descriptor.children(3):
            track.process = process.numbers.get(1)
        for thread in descriptor.children(4):
            track.process, track.thread = thread.numbers.get(1), thread.numbers.get(2)
