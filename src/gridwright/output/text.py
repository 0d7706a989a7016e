"""Small pieces of text that every command shows in the same way."""

import re

from gridwright.analysis.wording import time_text

# Control characters but newline and tab, lone surrogates, and marks that reorder text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out whatever could drive a terminal, so that users' text stays text."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def duration(seconds: float) -> str:
    """How long a run or a command takes: minutes and hours, where a trace keeps to seconds."""
    if seconds >= 5400:
        return f"{seconds / 3600:.1f} h"
    if seconds >= 120:
        return f"{seconds / 60:.1f} min"
    return time_text(seconds * 1e9)
