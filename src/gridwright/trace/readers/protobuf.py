"""Protocol Buffers' wire format, as far as reading a few known fields needs."""

from collections.abc import Iterator

from gridwright.trace import limits

_VARINT, _FIXED64, _BYTES, _FIXED32 = 0, 1, 2, 5
_LONGEST_PREFIX = 20  # a tag and a length


class WireError(Exception):
    """The bytes are no whole message."""


class Message:
    """A field of the wrong wire type counts as absent."""

    __slots__ = ("blobs", "numbers")

    def __init__(self, data: bytes) -> None:
        self.numbers: dict[int, int] = {}
        self.blobs: dict[int, list[bytes]] = {}
        at, size = 0, len(data)
        while at < size:
            tag, at = _varint(data, at)
            field, wire = tag >> 3, tag & 7
            if wire == _VARINT:
                self.numbers[field], at = _varint(data, at)
            elif wire == _BYTES:
                length, at = _varint(data, at)
                self.blobs.setdefault(field, []).append(data[at : at + length])
                at += length
            elif wire in (_FIXED64, _FIXED32):
                at += 8 if wire == _FIXED64 else 4
            else:
                raise WireError
        if at != size:
            raise WireError

    def children(self, field: int) -> Iterator["Message"]:
        return map(Message, self.blobs.get(field, ()))

    def text(self, field: int) -> str:
        return self.blobs[field][-1].decode(errors="replace") if field in self.blobs else ""


def repeated_blobs(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """The values of a message that holds nothing but its field 1, over and over."""
    data, at = b"", 0

    def fill(size: int) -> bool:
        nonlocal data, at
        while len(data) - at < size and (chunk := next(chunks, b"")):
            data, at = data[at:] + chunk, 0
        return len(data) - at >= size

    while fill(_LONGEST_PREFIX) or at < len(data):
        tag, at = _varint(data, at)
        length, at = _varint(data, at)
        if tag != 1 << 3 | _BYTES or length > limits.MAX_RECORD_BYTES or not fill(length):
            raise WireError
        yield data[at : at + length]
        at += length


def _varint(data: bytes, at: int) -> tuple[int, int]:
    try:
        value = data[at]
        if value < 0x80:
            return value, at + 1
        value &= 0x7F
        for shift in range(7, 70, 7):
            at += 1
            value |= (data[at] & 0x7F) << shift
            if data[at] < 0x80:
                return value, at + 1
    except IndexError:
        pass
    raise WireError
