"""Fills `{name}` in a command. A value is one argument, and is never read again for braces."""

import re
from collections.abc import Iterable, Mapping, Sequence

from gridwright.formats.plan import KnobValue

Value = KnobValue | tuple[str, ...]  # a tuple is several arguments

_NAME = r"[^\W\d]\w*|file:[^{}]+"
_PLACEHOLDER = re.compile(rf"\{{(\{{(?:{_NAME})\}})\}}|(\$?)\{{({_NAME})\}}")


def spell(value: Value) -> str:
    if isinstance(value, tuple):
        return " ".join(value)
    if isinstance(value, bool):
        return str(value).lower()
    return "unset" if value is None else str(value)


def spell_setting(setting: Mapping[str, KnobValue]) -> str:
    return " ".join(f"{name}={spell(value)}" for name, value in setting.items())


def names_in(texts: Iterable[str], *, after_dollar: bool = True) -> list[str]:
    """`${NAME}` is a shell's own, unless the name is one of the study's."""
    found = [each for text in texts for each in _PLACEHOLDER.finditer(text)]
    return [each[3] for each in found if each[3] and (after_dollar or not each[2])]


def whole_name(word: str) -> str | None:
    """The name, if a word is one placeholder and nothing else."""
    found = _PLACEHOLDER.fullmatch(word)
    return found[3] if found and not found[2] else None


def fill(text: str, values: Mapping[str, Value]) -> str | None:
    """None if the text holds a value that is unset."""
    if any(values.get(name, "") is None for name in names_in([text])):
        return None
    return _PLACEHOLDER.sub(
        lambda found: (
            found[2] + spell(values[found[3]]) if found[3] in values else found[1] or found[0]
        ),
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
