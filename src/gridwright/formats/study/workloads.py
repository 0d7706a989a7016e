"""Reads a study's workloads: named ones, times the product of its axes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from gridwright.formats.study.model import Workload
from gridwright.formats.study.placeholders import Value, spell
from gridwright.formats.study.schema import AxisTable, WorkloadWeight
from gridwright.formats.study.tables import StudyError, read_table, suggestion

_MOST_WORKLOADS = 1000


def read_workloads(named: dict[str, Any], axes: dict[str, Any]) -> tuple[Workload, ...]:
    factors = [_named(named)] if named else []
    for name, raw in axes.items():
        if factors and named and name in factors[0][0].values:
            raise StudyError(f"axes.{name}", "the workloads have this value too; remove one")
        factors.append(list(_axis(name, raw)))
    if math.prod(map(len, factors)) > _MOST_WORKLOADS:
        raise StudyError("axes", f"more than {_MOST_WORKLOADS} workloads; leave some values out")
    workloads = [
        Workload(
            ",".join(part.name for part in parts),
            {name: value for part in parts for name, value in part.values.items()},
            math.prod(part.weight for part in parts),
        )
        for parts in product(*factors)
    ]
    total = sum(workload.weight for workload in workloads)
    return tuple(replace(workload, weight=workload.weight / total) for workload in workloads)


def _named(named: dict[str, Any]) -> list[Workload]:
    workloads = []
    for name, raw in named.items():
        place = f"workloads.{name}"
        if not name or not isinstance(raw, dict):
            raise StudyError(place, "a workload is a table with a name, as in [workloads.small]")
        weight = read_table({"weight": raw.get("weight", 1.0)}, WorkloadWeight, place).weight
        values = {key: _value(raw[key], f"{place}.{key}") for key in raw if key != "weight"}
        workloads.append(Workload(name, values, weight))
    names = {name: None for workload in workloads for name in workload.values}
    for workload, name in product(workloads, names):
        if name not in workload.values:
            owner = next(other for other in workloads if name in other.values)
            hint = suggestion(name, [*(names.keys() - {name}), "weight"])
            hint = f" {hint}" if hint.endswith("?") else ""
            raise StudyError(
                f"workloads.{workload.name}",
                f"it has no {name}, which workloads.{owner.name} has.{hint}",
            )
    return workloads


def _value(raw: Any, place: str) -> Value:
    items = raw if isinstance(raw, list) else [raw]
    if any(isinstance(item, dict | list) for item in items):
        raise StudyError(place, "expected a value, or a list of arguments")
    return tuple(map(spell, raw)) if isinstance(raw, list) else raw


def _axis(name: str, raw: Any) -> Iterator[Workload]:
    place = f"axes.{name}"
    axis = read_table(raw if isinstance(raw, dict) else {"values": raw}, AxisTable, place)
    weights = axis.weights or (1.0,) * len(axis.values)
    if len(weights) != len(axis.values):
        raise StudyError(f"{place}.weights", f"give one for each of its {len(axis.values)} values")
    if len(set(map(spell, axis.values))) < len(axis.values):
        raise StudyError(place, "a value is there twice; remove one")
    for value, weight in zip(axis.values, weights, strict=True):
        yield Workload(f"{name}={spell(value)}", {name: value}, weight)
