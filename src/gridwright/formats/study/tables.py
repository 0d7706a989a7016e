"""Turns TOML tables into typed ones, and names the key at fault."""

import difflib
import math
import re
from collections.abc import Iterable
from typing import Any, TypeVar

import msgspec

from gridwright.formats.study.schema import (
    CheckTable,
    KnobTable,
    ObjectiveTable,
    SearchTable,
    StudyTable,
)

Table = TypeVar("Table", bound=msgspec.Struct)

_HOMES: dict[str, type[msgspec.Struct]] = {
    "[objective]": ObjectiveTable,
    "[check]": CheckTable,
    "[search]": SearchTable,
    "[knobs.NAME]": KnobTable,
}
_TOML_WORDS = {
    "`str`": "text in quotes",
    "`array`": "a list",
    "`object`": "a table",
    "`bool`": "true or false",
    "`int`": "a whole number",
    "`float`": "a number",
    "`int | float`": "a number",
}


class StudyError(Exception):
    """A mistake in a study. Whoever knows the file's name adds it."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


def suggestion(word: str, known: Iterable[str], otherwise: str | None = None) -> str:
    choices = {name.lower(): name for name in known}
    if close := difflib.get_close_matches(word.lower(), choices, 1):
        return f"Did you mean {choices[close[0]]}?"
    return otherwise or f"The choices are: {', '.join(choices.values()) or 'none'}"


def read_table(raw: object, shape: type[Table], key: str = "") -> Table:
    if not isinstance(raw, dict):
        raise StudyError(key, f"expected a table, which starts with [{key}]")
    fields = {field.name: field for field in msgspec.structs.fields(shape)}
    prefix = key and f"{key}."
    for name in raw:
        if name not in fields:
            raise StudyError(
                prefix + name, f"no such key. {suggestion(name, fields, _home(name, key))}"
            )
    for name, field in fields.items():
        if field.required and name not in raw:
            raise StudyError(prefix + name, "this key is needed; add it")
    return shape(**{name: _typed(raw[name], fields[name].type, prefix + name) for name in raw})


def check_pattern(pattern: str | None, key: str) -> None:
    if pattern == "":
        raise StudyError(key, "an empty pattern matches anywhere and finds nothing; remove it")
    try:
        re.compile(pattern or "")
    except (re.error, OverflowError, RecursionError) as error:
        raise StudyError(key, f"{pattern} is not a regular expression: {error}") from None


def _home(name: str, table: str) -> str | None:
    """Where a key belongs that is spelt right. TOML gives each key to the heading above it."""
    if table and name in StudyTable.__struct_fields__:
        return f"It belongs at the top of the file, above [{table}] and every other heading"
    homes = [title for title, shape in _HOMES.items() if name in shape.__struct_fields__]
    return f"It belongs under {' or '.join(homes)}" if homes else None


def _typed(value: object, kind: Any, key: str) -> Any:
    _check_plain(value, key)
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        if choices := re.findall(r"'([\w-]+)'", str(kind)):
            problem = f"{value!r} is not allowed. {suggestion(str(value), choices)}"
            raise StudyError(key, problem) from None
        problem = str(error).partition(" - at ")[0].replace(" | null", "")
        for ours, theirs in _TOML_WORDS.items():
            problem = problem.replace(ours, theirs)
        raise StudyError(key, f"{problem[0].lower()}{problem[1:]} in {value!r:.80}") from None


def _check_plain(value: object, key: str) -> None:
    """TOML can spell values that neither a program nor JSON can be given."""
    if isinstance(value, dict):
        for name, item in value.items():
            _check_plain(item, f"{key}.{name}")
    elif isinstance(value, list):
        for item in value:
            _check_plain(item, key)
    elif isinstance(value, float) and not math.isfinite(value):
        raise StudyError(key, f"{value} is not a finite number; put it in quotes to pass the word")
    elif isinstance(value, int) and abs(value) >= 2**63:
        raise StudyError(key, f"{value} is too large a number; put it in quotes")
    elif isinstance(value, str) and "\0" in value:
        raise StudyError(key, "holds a null character, which no program can be given")
    elif not isinstance(value, int | float | str):
        raise StudyError(key, f"{value} is a date or a time to TOML; put it in quotes")
