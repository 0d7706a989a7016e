"""Splits a line of output into fixed words and fields, and tells timings from results."""

import re
from typing import NamedTuple

MARK = "\0"  # stands for a field in a line's shape
SKIPPED = "\1"  # stands for a figure already known to be no result, such as the objective

_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_CLOCK = re.compile(
    r"(?:[A-Z][a-z]{2} +[A-Z][a-z]{2} +\d+ +|\b[IWEF]\d{4} )?(?<![\w.])\d{1,2}:\d\d(?::\d\d)?"
    r"(?:[.,]\d+)?(?![\d.])|\b\d{4}[-/]\d\d[-/]\d\d(?:T[\d:.+Z-]+)?"
)
_TIME_UNIT = r"(?:[nuµμm]?s(?:ecs?|econds?)?|(?:nano|micro|milli)seconds?|min(?:ute)?s|cycles)"
_FIELD = re.compile(
    rf"(?<![\w.])[-+]?(?:\d{{1,3}}(?:,\d{{3}})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?"
    rf"(?:(?!\w)|(?={_TIME_UNIT}\b|(?:x|it|[kKMGT](?:i?B|Hz))\b))|\b[^\W\d]*\d\w*"
)
_NUMBER = re.compile(r"[-+]?[\d,]*\.?\d+(?:[eE][-+]?\d+)?")
_UNIT_AFTER = re.compile(
    rf"\s*[(\[]?\s*(?:{_TIME_UNIT}\b|[kMG]?Hz\b|fps\b|[KMGTP]?FLOP|[KMGT]i?B\b|x\s+faster"
    rf"|[a-z ]{{0,20}}(?:/|\bper )\s*(?:{_TIME_UNIT}|min|h)\b)",
    re.IGNORECASE,
)
_LABEL_BEFORE = re.compile(
    r"(?<![a-z])(?:(?:run|wall|cpu|gpu)?times?|timings?|elapsed|took|duration|latency|throughput"
    r"|bandwidth|speed-?up|perf(?:ormance)?|fps|[kmgt]?flops?|eta|pid|utili[sz]ation|ms|msec|usec"
    r"|seconds?|secs?)(?![a-z])|/s\b|\(s\)|\[s\]|persec",
    re.IGNORECASE,
)
_CLAUSE_END = re.compile(r"[,;|]")
_SPREAD = re.compile(r"\s*\(?\s*(?:\+/?-|±)\s*")


class Field(NamedTuple):
    text: str
    number: float | None  # None for a word with digits in it, such as a checksum
    timing: bool  # labelled as a time, a rate or the machine's state


class Line(NamedTuple):
    shape: str
    fields: tuple[Field, ...]


def split_line(text: str, *, spot_timings: bool) -> Line:
    text = " ".join(_COLOUR.sub("", text).replace(MARK, "\\0").split())
    if spot_timings:
        text = _CLOCK.sub(SKIPPED, text)
    words, found = _FIELD.split(text), _FIELD.findall(text)
    fields: list[Field] = []
    for index, field in enumerate(found):
        before, after = words[index], words[index + 1]
        timing = spot_timings and (
            _is_timing(before, after)
            or bool(index and fields[-1].timing and _SPREAD.fullmatch(before))
        )
        if timing:
            # A program that scales its units prints 900 us in one run and 1.1 ms in the next.
            words[index + 1] = re.sub(rf"^\s*{_TIME_UNIT}\b", "", after)
        number = float(field.replace(",", "")) if _NUMBER.fullmatch(field) else None
        fields.append(Field(field, number, timing))
    # Padding moves with the width of a number.
    return Line(MARK.join(word.strip() for word in words), tuple(fields))


def _is_timing(before: str, after: str) -> bool:
    label = _CLAUSE_END.split(before.rpartition(SKIPPED)[2])[-1]
    label = re.sub(rf"^\s*{_TIME_UNIT}\b(?!\s*(?:per\b|/|[:=]|$))", "", label)
    return bool(_UNIT_AFTER.match(after) or _LABEL_BEFORE.search(label))


def last_digit(text: str) -> float:
    """What one unit in the last printed place of a number is worth."""
    mantissa, _, exponent = text.lower().partition("e")
    power = int(exponent or 0) - len(mantissa.partition(".")[2])
    return 10.0 ** max(min(power, 300), -300)


def show_shape(shape: str) -> str:
    return " ".join(shape.replace(MARK, " # ").replace(SKIPPED, " # ").split())
