"""Checking `[parameters]`, `[derived]` and `[axes]`: the part of a manifest that needs no calculator."""

import graphlib
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bsmscout.errors import InputError, suggest
from bsmscout.expression import Expression
from bsmscout.manifest.box import Box, Formula, Free
from bsmscout.manifest.checking import blaming, check_column_name, validate
from bsmscout.manifest.source import Key, Source
from bsmscout.manifest.tables import AxisTable, ParameterTable
from bsmscout.plugin import Axis, BoxMap
from bsmscout.registry import Registry


@dataclass
class Space:
    box: Box
    later: list[Formula | Free]
    """Those that need a column from beyond the box."""
    keys: dict[str, Key]
    """Where each parameter and derived column is defined."""
    tables: dict[str, ParameterTable] = field(default_factory=dict)

    def axes(self) -> dict[str, Axis]:
        """Each free parameter as its box sees it."""
        axes = {}
        for free in self.box.free:
            table = self.tables[free.name]
            ends = None if free.needs else (float(free.low({})), float(free.high({})))
            axes[free.name] = Axis(free.name, ends, table.map, free.map, free.dimension, table.label, table.unit)
        return axes


def find_cycle(needs: Mapping[str, Iterable[str]]) -> Sequence[str]:
    """Names of which each needs the next, from the first one defined back to itself."""
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][:0:-1]
        first = cycle.index(next(name for name in needs if name in cycle))
        return [*cycle[first:], *cycle[: first + 1]]
    return ()


def _expression(value: Any) -> Expression:
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        hint = f" For a range, write {{ range = {value} }}" if isinstance(value, list) else ""
        raise InputError(f"expected a number or an expression in quotes, found {value!r}.{hint}")
    finite = isinstance(value, str) or math.isfinite(value)
    expression = Expression(str(value) if finite else "0")
    if not finite or not (expression.names or np.isfinite(expression({}))):
        raise InputError(f"expected a finite number, found {value}")
    return expression


def _check_range(low: float, high: float, box_map: BoxMap) -> None:
    if low > high:
        raise InputError(f"the range from {low:g} to {high:g} is reversed. Write the lower end first")
    if low == high:
        raise InputError(f"the range from {low:g} to {high:g} is empty. To fix a parameter, write just its value")
    if not math.isfinite(high - low):
        raise InputError("a range must be finite")
    if not box_map.allows(np.asarray(low), np.asarray(high)):
        raise InputError(f"the range from {low:g} to {high:g} does not suit its map: {box_map.requirement}")


def _free(source: Source, registry: Registry, key: Key, table: ParameterTable, dimension: int) -> Free | None:
    box_map = registry.load("map", "linear")()
    with blaming(source, (*key, "map")):
        box_map = registry.load("map", table.map)()
    with blaming(source, (*key, "range")):
        free = Free(str(key[-1]), dimension, _expression(table.range[0]), _expression(table.range[1]), box_map)
        if not free.needs:
            _check_range(float(free.low({})), float(free.high({})), box_map)
        return free
    return None


def read_space(source: Source, registry: Registry) -> Space:
    keys: dict[str, Key] = {}
    tables: dict[str, ParameterTable] = {}
    steps: dict[str, Free | Formula] = {}
    for home in ("parameters", "derived"):
        for name, value in source.table(home).items():
            key = (home, name)
            check_column_name(source, key, name)
            if name in keys:
                source.blame(key, f"'{name}' is a parameter too", "Rename one of them.")
                continue
            keys[name] = key
            steps[name] = Formula(name, Expression("1"))  # stands in after a mistake, so that it causes no others
            if home == "derived" or not isinstance(value, dict):
                with blaming(source, key):
                    steps[name] = Formula(name, _expression(value))
            elif table := validate(source, key, ParameterTable, value):
                steps[name] = _free(source, registry, key, table, len(tables)) or steps[name]
                tables[name] = table
    if not any(isinstance(value, dict) for value in source.table("parameters").values()):
        source.blame(("parameters",), "no parameter has a range", "Add one, such as x = { range = [0, 1] }.")

    while cycle := find_cycle({name: step.needs for name, step in steps.items()}):
        source.blame(keys[cycle[0]], f"a cycle: {' needs '.join(cycle)}", "Define one of them without the others.")
        steps[cycle[0]] = Formula(cycle[0], Expression("1"))
    ready: dict[str, Free | Formula] = {}
    constants: dict[str, Any] = {}
    for name in graphlib.TopologicalSorter({name: step.needs for name, step in steps.items()}).static_order():
        if (step := steps.get(name)) and all(need in ready for need in step.needs):
            ready[name] = step
            if isinstance(step, Formula) and all(need in constants for need in step.needs):
                constants[name] = step.expression(constants)
            elif (
                isinstance(step, Free)
                and step.needs
                and all(n in constants for n in step.needs)
                and not source.mistakes
            ):
                with blaming(source, (*keys[name], "range")):
                    _check_range(float(step.low(constants)), float(step.high(constants)), step.map)
    return Space(Box(list(ready.values())), [step for name, step in steps.items() if name not in ready], keys, tables)


def read_axes(source: Source, registry: Registry, space: Space, columns: Collection[str] | None) -> dict[str, Axis]:
    """An axis for every column. `columns` is None if a mistake hides some of them."""
    axes = {name: Axis(name) for name in columns or ()} | space.axes()
    for name, value in source.table("axes").items():
        key = ("axes", name)
        if columns is not None and name not in columns:
            source.blame(key, f"there is no column '{name}'", suggest(name, columns))
        if (given := validate(source, key, AxisTable, value)) is None:
            continue
        axis = axes.get(name, Axis(name))
        axis = replace(axis, label=given.label or axis.label, unit=given.unit or axis.unit)
        if given.range or given.map:
            signed = axis.map_name not in ("linear", "log")  # a signed box gives sizes, which are no range of values
            ends = given.range or (None if signed else axis.range)
            map_name = given.map or (axis.map_name if not signed else None) or "linear"
            with blaming(source, key):
                box_map = registry.load("map", map_name)()
                if ends:
                    _check_range(*ends, box_map)
                elif map_name not in ("linear", "log"):
                    raise InputError(f"the map '{map_name}' needs a range. Add one")
                axis = Axis(name, ends, map_name, box_map, None, axis.label, axis.unit)
        axes[name] = axis
    return axes
