"""Fills `{name}` in a command. A value is one argument, and is never read again for braces."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gridwright.formats.plan import KnobValue

Value = KnobValue | tuple[str, ...]  # a tuple is several arguments

_NAME = r"[^\W\d]\w*|file:[^{}]+"
# `{{name}}` is an escape, and `${NAME}` is a shell's own.
_PLACEHOLDER = re.compile(rf"\{{(\{{(?:{_NAME})\}})\}}|(?<!\$)\{{({_NAME})\}}")


def spell(value: Value) -> str:
    if isinstance(value, tuple):
        return " ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "unset" if value is None else str(value)


def spell_setting(setting: Mapping[str, KnobValue]) -> str:
    return " ".join(f"{name}={spell(value)}" for name, value in setting.items())


def names_in(texts: Iterable[str]) -> list[str]:
    return [found[2] for text in texts for found in _PLACEHOLDER.finditer(text) if found[2]]


def whole_name(word: str) -> str | None:
    """The name, if a word is one placeholder and nothing else."""
    found = _PLACEHOLDER.fullmatch(word)
    return found[2] if found else None


def fill(text: str, values: Mapping[str, Value]) -> str | None:
    """None if the text holds a value that is unset."""
    if any(values.get(name, "") is None for name in names_in([text])):
        return None
    return _PLACEHOLDER.sub(
        lambda found: spell(values[found[2]]) if found[2] in values else found[1] or found[0],
        text,
    )


def fill_words(words: Sequence[str], values: Mapping[str, Value]) -> tuple[str, ...]:
    """An unset value takes its word away, and with it an option that stands before it."""
    filled: list[str] = []
    for before, word in zip(("", *words), words, strict=False):
        name = whole_name(word)
        if isinstance(several := values.get(name or ""), tuple):
            filled += several
        elif (text := fill(word, values)) is not None:
            filled.append(text)
        elif name and is_option(before):
            filled.pop()
    return tuple(filled)


def is_option(word: str) -> bool:
    return bool(re.fullmatch(r"--?[^\W\d][\w-]*", word))


def literal(text: str) -> str:
    """The template that fills to this very text."""
    return re.sub(rf"(?<!\$)\{{(?:{_NAME})\}}", r"{\g<0>}", text)
