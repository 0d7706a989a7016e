"""Finds a time that a program prints, to offer it as the objective."""

import re

from gridwright.running.checking.fields import split_line, without_colour

_DURATION = re.compile(r"(?<![a-z])(?:(?:run)?time|elapsed|took|duration|ms|seconds)\b", re.I)
_RATE = re.compile(r"/s\b|per sec", re.IGNORECASE)
_DIGITS = re.compile(r"\d[\d.,]*")
_SPECIAL = re.compile(r"[\\.^$*+?()\[\]{}|]")
_LAST_LINES = 200
_LONGEST_LABEL = 80


def timing_pattern(output: str) -> str | None:
    """A pattern for the last total time that is printed, or else for the last time of any kind."""
    lines = without_colour(output).splitlines()[-_LAST_LINES:]
    labels = [label for line in reversed(lines) if (label := _label_of_time(line))]
    if not labels:
        return None
    label = next((each for each in labels if "total" in each.lower()), labels[0])
    parts = (_SPECIAL.sub(r"\\\g<0>", part) for part in _DIGITS.split(label.strip()))
    words = re.sub(r"\s\s+|\t", r"\\s+", r"[\d.,]+".join(parts))
    return words + r"\s*([\d.]+)"


def _label_of_time(line: str) -> str | None:
    position = 0
    for field in split_line(line, spot_timings=True).fields:
        if (start := line.find(field.text, position)) < 0:
            return None
        position = start + len(field.text)
        if field.timing and field.number is not None:
            label, unit = line[:start], line[position:].partition(",")[0]
            is_time = _DURATION.search(label) and not _RATE.search(label + unit)
            return label if is_time and len(label) <= _LONGEST_LABEL else None
    return None
