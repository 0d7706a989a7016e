"""Decides what each unit may do: by the user's word, by its kind, or by screening."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from gridwright.errors import GridwrightError
from gridwright.formats.job import LaunchSpec
from gridwright.tuning.launches.freedom import Freedom
from gridwright.tuning.launches.screening import screen
from gridwright.tuning.launches.subject import Subject, meet_subject
from gridwright.tuning.launches.units import Unit
from gridwright.tuning.requests import OutOfTimeError
from gridwright.vendors.names import library_of

# Below this share of the kernels' time, no gain could be told from noise.
_NEGLIGIBLE = 0.002


def decide_freedoms(subject: Subject, spec: LaunchSpec, *, may_grow: bool) -> dict[Unit, Freedom]:
    """Units that the budget did not reach are missing from the result."""
    for pattern in filter(None, (spec.kernels, *spec.classes)):
        if not any(_named(pattern, unit) for unit in subject.units):
            names = ", ".join(unit.name for unit in subject.units[:12])
            raise GridwrightError(f"no kernel matches {pattern}. The costliest are: {names}")
    decided = {unit: _without_a_test(subject, unit, spec) for unit in subject.units}
    freedoms = {unit: freedom for unit, freedom in decided.items() if freedom}
    if not (unknown := [unit for unit in subject.units if unit not in freedoms]):
        return freedoms
    if not spec.short_command:
        return freedoms | screen(subject, unknown, may_grow=may_grow)
    try:
        return freedoms | _screen_on_short_input(subject, unknown, spec.short_command, may_grow)
    except OutOfTimeError:
        return freedoms


def _named(pattern: str, unit: Unit) -> bool:
    """Parameters are left out of the full name, or `float` would match nearly every kernel."""
    names = unit.name, unit.name.partition("@")[0], unit.facts.name.rpartition("(")[0]
    return any(re.search(pattern, name) for name in names)


def _without_a_test(subject: Subject, unit: Unit, spec: LaunchSpec) -> Freedom | None:
    if spec.kernels and not _named(spec.kernels, unit):
        return Freedom.fixed(unit, "not among the kernels asked for")
    if spec.exclude and _named(spec.exclude, unit):
        return Freedom.fixed(unit, "excluded")
    if unit.facts.pinned:
        return Freedom.fixed(unit, f"a {unit.facts.pinned} launch, which is never resized")
    if library := library_of(unit.facts.name, unit.facts.holder.path):
        return Freedom.fixed(unit, f"a kernel of {library}, which is never resized")
    for pattern, launch_class in spec.classes.items():
        if _named(pattern, unit):
            return Freedom.declared(unit, launch_class, subject.device)
    if unit.share < _NEGLIGIBLE and not spec.kernels:
        return Freedom.fixed(unit, "too small a share of the time to matter")
    return None


def _screen_on_short_input(
    subject: Subject, units: Sequence[Unit], argv: tuple[str, ...], may_grow: bool
) -> dict[Unit, Freedom]:
    job = replace(subject.baseline.job, argv=argv)
    purpose = replace(subject.purpose, stage="screen")
    short = meet_subject(subject.trials, job, purpose, subject.timeout)
    twins = {unit: _twin(unit, short.units) for unit in units}
    distinct = list(dict.fromkeys(filter(None, twins.values())))
    found = screen(short, distinct, may_grow=may_grow and not short.no_zones)
    return {
        unit: found[twin] if twin else Freedom.fixed(unit, "the short input has no such launch")
        for unit, twin in twins.items()
        if twin is None or twin in found
    }


def _twin(unit: Unit, others: Sequence[Unit]) -> Unit | None:
    """The same launch on another input: the only one with this block, or one of the same shape."""
    for other in others:
        if (other.facts.symbol, other.block) == (unit.facts.symbol, unit.block) and (
            (unit.sole and other.sole) or other.grid == unit.grid
        ):
            return other
    return None
