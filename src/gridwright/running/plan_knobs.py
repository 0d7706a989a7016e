"""Puts a plan's knobs into a command, and names those that only the user can apply."""

from collections.abc import Callable, Sequence

from gridwright.errors import GridwrightError
from gridwright.formats.plan import ARGUMENT, Entry
from gridwright.formats.study.placeholders import fill_words, names_in, spell
from gridwright.vendors.visible import visible_devices


def with_knobs(
    entries: Sequence[Entry], argv: Sequence[str], warn: Callable[[str], None]
) -> Sequence[str]:
    """`entries` has one for each architecture, and a card never gets another's values."""
    if not any(entry.knobs for entry in entries):
        return argv
    if len(entries) > 1:
        here = {device.architecture for device in visible_devices()}
        suited = [entry for entry in entries if {entry.architecture} == here]
        if not suited and any(name in each.knobs for each in entries for name in names_in(argv)):
            raise GridwrightError(
                "the plan has no knobs for the cards that are visible here. Write values in place "
                "of the placeholders, or tune on this card"
            )
        entries = suited or [Entry()]
    entry = entries[0]
    given = {part for word in argv for part in (word, word.rpartition("=")[2])}
    for name, kind in (entry.unapplied or {}).items():
        value = spell(entry.knobs.get(name))
        if name not in names_in(argv) and not (kind == ARGUMENT and value in given):
            hint = f"write {{{name}}} in the command" if kind == ARGUMENT else "set it yourself"
            warn(f"the plan has {name}={value}, which is {kind}; {hint}")
    return fill_words(argv, entry.knobs) or argv
