"""Attaches counters to traced kernels, although each tool spells a kernel's name its own way.

void ns::fit<4u, true>(float const*)        the C++ demangler
void ns::fit<(unsigned int)4, (bool)1>(T1)  Nsight Systems
void fit<4, 1>(const float *)               Nsight Compute
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from gridwright.trace.model import UNKNOWN, Trace
from gridwright.vendors.names import demangled

_NOISE = re.compile(
    r"\(anonymous namespace\)::|<?unnamed>::|\[abi:\w+\]"
    r"|\([\w: ]+\)(?=-?\d)|(?<=\d)(?:ul?l?|ll?)\b|\b(?:const|volatile|__restrict__)\b"
)
_NAMESPACE = re.compile(r"\b\w+::")
_WORD = re.compile(r"[\w$]+|[<>(*&-]")
_FUNCTION = re.compile(r"(?:enable_if<.*>::type )?[^<(]*?([\w$]+)\s*(?:[<(]|$)")
_SPELLINGS = {"true": "1", "false": "0"}


def with_counters(trace: Trace, counted: Trace) -> Trace:
    """`trace` with the counters of `counted`, whose launches are not counted again."""
    trace = replace(
        trace,
        formats=tuple(dict.fromkeys(trace.formats + counted.formats)),
        notes=[*trace.notes, *counted.notes],
        warnings=[*trace.warnings, *counted.warnings],
    )
    if counted.counters is None:
        note = (
            "a run that read counters has none that gridwright uses; its launches are not counted"
        )
        return replace(trace, notes=[*trace.notes, note])
    places = match_names(counted.names, trace.names)
    counters = replace(counted.counters, name=np.array(places)[counted.counters.name])
    matched = counters.name != UNKNOWN
    strays = [name for name, place in zip(counted.names, places, strict=True) if place == UNKNOWN]
    if strays:
        warning = (
            f"left out the counters of {len(strays):,} of {len(places):,} kernels, such as "
            f"{strays[0][:80]}, as no one kernel of the trace has that name"
        )
        trace = replace(trace, warnings=[*trace.warnings, warning])
    return replace(trace, counters=counters.take(matched) if matched.any() else trace.counters)


def match_names(names: Sequence[str], traced: Sequence[str]) -> list[int]:
    """For each name, the place in `traced` of the one kernel that it means, or UNKNOWN."""
    same = {name: place for place, name in enumerate(traced)}
    if all(name in same for name in names):
        return [same[name] for name in names]
    namesakes = defaultdict(list)
    for place, name in enumerate(traced):
        spelling = _Spelling(name, place)
        namesakes[spelling.function].append(spelling)

    spellings = [_Spelling(name) for name in names]
    places = [
        same.get(name, spelling.equal_among(namesakes[spelling.function]))
        for name, spelling in zip(names, spellings, strict=True)
    ]
    taken = set(places)
    for at, spelling in enumerate(spellings):
        if places[at] == UNKNOWN:
            nearest = spelling.nearest_among(namesakes[spelling.function])
            places[at] = UNKNOWN if nearest in taken else nearest
    return places


class _Spelling:
    def __init__(self, name: str, place: int = UNKNOWN) -> None:
        self.place = place
        plain = _NOISE.sub("", demangled(name)).removeprefix("void ")
        bare = _NAMESPACE.sub("", plain)
        found = _FUNCTION.match(re.sub(r"^std::", "", plain))
        self.function = found[1] if found else bare
        self.words = _words(bare)
        self.pairs = set(pairwise(self.words))
        self.qualified = _words(plain)
        self.numbers = [word for word in self.words if word.isdigit()]

    def equal_among(self, others: list["_Spelling"]) -> int:
        equal = [other for other in others if other.words == self.words]
        if len(equal) > 1:
            equal = [other for other in equal if _is_within(self.qualified, other.qualified)]
        return equal[0].place if len(equal) == 1 else UNKNOWN

    def nearest_among(self, others: list["_Spelling"]) -> int:
        if not self.pairs or any(not other.pairs for other in others):  # only the function is named
            return others[0].place if len(others) == 1 else UNKNOWN
        scores = {
            other.place: len(self.pairs & other.pairs) / len(self.pairs | other.pairs)
            for other in others
            if other.numbers == self.numbers or "lambda" in self.words
        }
        best = [place for place, score in scores.items() if score == max(scores.values())]
        return best[0] if len(best) == 1 else UNKNOWN


def _words(text: str) -> list[str]:
    return [_SPELLINGS.get(word, word) for word in _WORD.findall(text)]


def _is_within(words: list[str], longer: list[str]) -> bool:
    remaining = iter(longer)
    return all(word in remaining for word in words)
