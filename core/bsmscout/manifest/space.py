"""Checking `[parameters]`, `[derived]` and `[axes]`: the part of a manifest that needs no calculator."""

import graphlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bsmscout.errors import InputError, suggest
from bsmscout.expression import Expression
from bsmscout.manifest.box import Box, Formula, Free
from bsmscout.manifest.checking import blaming, check_column_name, validate
from bsmscout.manifest.parameters import (
    Parameter,
    check_range,
    phase_axis,
    plain_parameter,
    read_expression,
    table_parameter,
)
from bsmscout.manifest.source import Key, Source
from bsmscout.manifest.special_maps import WholeNumbers
from bsmscout.manifest.tables import AxisTable, ParameterTable
from bsmscout.plugin import Axis, Variable
from bsmscout.plugin.variables import MAX_ENTRIES, is_entry
from bsmscout.registry import Registry

MAX_COLUMNS = 2 * MAX_ENTRIES
"""The most columns that all parameters together may have."""
_DEFINING = {"range", "choices", "normal", "value"}


@dataclass
class Space:
    """The parameters and the derived columns of a manifest."""

    box: Box
    later: list[Formula | Free]
    """Those that need a column from beyond the box."""
    keys: dict[str, Key]
    """Where each parameter's column and each derived column is defined."""
    parameter_axes: dict[str, Axis]
    """Each column of a parameter, as its box sees it."""
    arguments: list[str]
    """The names of the parameters, without those that only replace an entry of an array."""

    def axes(self) -> dict[str, Axis]:
        """Those of the free parameters."""
        return {name: self.parameter_axes[name] for name in self.box.names}

    @property
    def normals(self) -> dict[str, tuple[float, float]]:
        """The mean and the standard deviation of each nuisance parameter."""
        return {name: axis.normal for name, axis in self.parameter_axes.items() if axis.normal}


def find_cycle(needs: Mapping[str, Iterable[str]]) -> Sequence[str]:
    """Names of which each needs the next, from the first one defined back to itself."""
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1][:0:-1]
        first = cycle.index(next(name for name in needs if name in cycle))
        return [*cycle[first:], *cycle[: first + 1]]
    return ()


def _stand_in(name: str) -> Formula:
    """Takes the place of a column after a mistake, so that the mistake causes no others."""
    return Formula(name, Expression("1"))


def _read_parameters(source: Source, registry: Registry) -> dict[str, Parameter]:
    parameters: dict[str, Parameter] = {}
    count = 0
    for name, value in source.table("parameters").items():
        check_column_name(source, key := ("parameters", name), name)
        with blaming(source, key):
            if not isinstance(value, dict):
                parameters[name] = plain_parameter(name, value)
            elif (table := validate(source, key, ParameterTable, value)) and any(
                getattr(table, option) is not None for option in _DEFINING
            ):
                parameters[name] = table_parameter(name, table, registry, bool(source.table("likelihood")))
            elif all(value.get(option) is None for option in _DEFINING):
                source.blame((*key, "range"), "this key is required", "Add it, or `choices`, `normal` or `value`.")
        if name not in parameters:
            parameters[name] = Parameter(Variable(name), [(_stand_in(name), Axis(name))], mistaken=True)
        if (count := count + len(parameters[name].columns)) > MAX_COLUMNS:
            source.blame(
                key, f"the parameters may have {MAX_COLUMNS:,} columns at most, counting each entry of an array"
            )
            source.refuse_if_mistaken()
    return parameters


def _check_entry(source: Source, parameters: Mapping[str, Parameter], name: str) -> None:
    """A parameter that is named like an entry of an array replaces that entry, so it must fit there."""
    stems = (name[:place] for place, letter in enumerate(name) if letter == "_")
    for whole in (parameters[stem].variable for stem in stems if stem in parameters):
        if whole.columns == (whole.name,) or not is_entry(name, whole.name):
            continue
        entry, key = parameters[name], ("parameters", name)
        allowed = {"text": ("text",), "integer": ("integer",)}.get(whole.kind, ("real", "integer"))
        if name not in whole.columns:
            cause = (
                f"'{whole.name}' has no column of this name. Its columns are {whole.columns[0]} to {whole.columns[-1]}"
            )
            source.blame(key, cause, "Name one of them, or choose a name that does not look like an entry.")
        elif not entry.mistaken and (entry.variable.shape or entry.variable.kind not in allowed):
            source.blame(key, f"it replaces an entry of '{whole.name}', so it must be one {allowed[0]} value")


def read_space(source: Source, registry: Registry) -> Space:
    parameters = _read_parameters(source, registry)
    keys: dict[str, Key] = {}
    steps: dict[str, Free | Formula] = {}
    axes: dict[str, Axis] = {}
    for name, parameter in parameters.items():
        _check_entry(source, parameters, name)
        for step, axis in parameter.columns:
            if step.name == name or step.name not in keys:
                keys[step.name], steps[step.name], axes[step.name] = ("parameters", name), step, axis
    free = [step for step in steps.values() if isinstance(step, Free)]
    steps.update((step.name, replace(step, dimension=dimension)) for dimension, step in enumerate(free))
    if not free and not any(parameter.mistaken for parameter in parameters.values()):
        source.blame(("parameters",), "no parameter has a range", "Add one, such as x = { range = [0, 1] }.")

    for name, value in source.table("derived").items():
        check_column_name(source, key := ("derived", name), name)
        if name in keys or name in parameters:
            source.blame(key, f"'{name}' is a parameter too", "Rename one of them.")
            continue
        keys[name], steps[name] = key, _stand_in(name)
        with blaming(source, key):
            steps[name] = Formula(name, read_expression(value))

    ready = _order(source, steps, keys, axes)
    variables = {name: each.variable for name, each in parameters.items() if not each.variable.plain}
    later = [step for name, step in steps.items() if name not in ready]
    entries = {column for name, each in variables.items() for column in each.columns if column != name}
    arguments = [name for name in parameters if name not in entries]
    return Space(Box(list(ready.values()), variables), later, keys, axes, arguments)


def _order(
    source: Source, steps: dict[str, Free | Formula], keys: Mapping[str, Key], axes: dict[str, Axis]
) -> dict[str, Free | Formula]:
    """The steps that need no calculator, each after those that it needs. Completes the axes of the free ones."""
    while cycle := find_cycle({name: step.needs for name, step in steps.items()}):
        source.blame(keys[cycle[0]], f"a cycle: {' needs '.join(cycle)}", "Define one of them without the others.")
        steps[cycle[0]] = _stand_in(cycle[0])
    ready: dict[str, Free | Formula] = {}
    constants: dict[str, Any] = {}
    for name in graphlib.TopologicalSorter({name: step.needs for name, step in steps.items()}).static_order():
        if not ((step := steps.get(name)) and all(need in ready for need in step.needs)):
            continue
        ready[name], constant = step, all(need in constants for need in step.needs)
        if isinstance(step, Formula):
            if constant:
                constants[name] = step.expression(constants)
            continue
        axes[name], whole = replace(axes[name], dimension=step.dimension), isinstance(step.map, WholeNumbers)
        with blaming(source, (*keys[name], "range")):
            if whole and not constant:
                raise InputError("the range of an integer cannot depend on a free parameter. Add a constraint instead")
            if constant and not (step.needs and source.mistakes):
                low, high = float(step.low(constants)), float(step.high(constants))
                if step.needs:
                    check_range(low, high, step.map)
                if whole or not step.needs:
                    count = int(high - low) + 1 if whole else axes[name].steps
                    axes[name] = replace(axes[name], range=(low, high), steps=count)
    return ready


def read_axes(
    source: Source, registry: Registry, space: Space, columns: Collection[str] | None, outputs: Iterable[Variable] = ()
) -> dict[str, Axis]:
    """An axis for every column. `columns` is None if a mistake hides some of them."""
    axes = {name: Axis(name) for name in columns or ()}
    for variable in outputs:
        if variable.kind == "text":
            axes.update((name, Axis(name, kind="text")) for name in variable.columns)
        elif variable.kind == "complex":
            axes.update((name, phase_axis(name)) for name in variable.columns[1::2])
    axes |= space.parameter_axes
    for name, value in source.table("axes").items():
        key = ("axes", name)
        if columns is not None and name not in columns:
            source.blame(key, f"there is no column '{name}'", suggest(name, columns))
        if (given := validate(source, key, AxisTable, value)) is None:
            continue
        axis = axes.get(name, Axis(name))
        axes[name] = axis = replace(axis, label=given.label or axis.label, unit=given.unit or axis.unit)
        if given.range or given.map:
            with blaming(source, key):
                axes[name] = _rescaled(axis, given, registry)
    return axes


def _rescaled(axis: Axis, given: AxisTable, registry: Registry) -> Axis:
    if axis.steps or axis.kind == "text":
        raise InputError("each value of an integer, a choice or text has its own place. Give only `label` and `unit`")
    # The range of a signed box gives sizes, which are no range of values.
    ends = given.range or (axis.range if axis.map_name in ("linear", "log", "normal") else None)
    map_name = given.map or ("log" if axis.map_name == "log" else "linear")
    box_map = registry.load("map", map_name)()
    if ends:
        check_range(*ends, box_map)
    elif map_name not in ("linear", "log"):
        raise InputError(f"the map '{map_name}' needs a range. Add one")
    return replace(axis, range=ends, map_name=map_name, map=box_map, dimension=None, periodic=False)
