"""Checking one entry of `[parameters]`, and turning it into columns."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bsmscout.errors import InputError, OptionError
from bsmscout.expression import Expression
from bsmscout.manifest.box import Formula, Free
from bsmscout.manifest.special_maps import NORMAL_WIDTH, Choices, Normal, Periodic, WholeNumbers
from bsmscout.manifest.tables import ParameterTable
from bsmscout.plugin import Axis, BoxMap, Variable, as_floats
from bsmscout.plugin.variables import MAX_ENTRIES, Kind
from bsmscout.registry import Registry

MAX_STEPS = 10**9
"""The most values of an integer parameter. A float of the unit cube must tell them apart with a wide margin."""
_EXACT = 2**53
"""A float holds every whole number below this."""
_COMPANIONS = {
    "range": ("map", "integer", "periodic", "complex", "shape"),
    "choices": ("shape",),
    "normal": ("shape",),
    "value": (),
}
"""The keys that define a parameter, each with the keys that may stand beside it."""


@dataclass
class Parameter:
    """An entry of `[parameters]`, with a step of the box and an axis for each column of its variable."""

    variable: Variable
    columns: list[tuple[Free | Formula, Axis]]
    mistaken: bool = False
    """True if it only stands in for an entry that has a mistake."""


def read_expression(value: Any) -> Expression:
    """A number or an expression, as a manifest gives it."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        hint = f" For a range, write {{ range = {value} }}" if isinstance(value, list) else ""
        raise InputError(f"expected a number or an expression in quotes, found {value!r}.{hint}")
    finite = isinstance(value, str) or math.isfinite(value)
    expression = Expression(str(value) if finite else "0")
    if not finite or not (expression.names or np.isfinite(expression({}))):
        raise InputError(f"expected a finite number, found {value}")
    return expression


def check_range(low: float, high: float, box_map: BoxMap) -> None:
    if low > high:
        raise InputError(f"the range from {low:g} to {high:g} is reversed. Write the lower end first")
    if low == high:
        raise InputError(f"the range from {low:g} to {high:g} is empty. To fix a parameter, write just its value")
    if not math.isfinite(high - low):
        raise InputError("a range must be finite")
    if not box_map.allows(np.asarray(low), np.asarray(high)):
        raise InputError(f"the range from {low:g} to {high:g} does not suit its map: {box_map.requirement}")
    if isinstance(box_map, WholeNumbers):
        if not (low.is_integer() and high.is_integer()):
            raise InputError(f"the ends of an integer range must be whole numbers, not {low:g} and {high:g}")
        if high - low >= MAX_STEPS or max(-low, high) >= _EXACT:
            raise InputError(f"an integer range may have {MAX_STEPS:,} values at most, each smaller than 2^53")


def plain_parameter(name: str, value: Any) -> Parameter:
    """A parameter that is written as a number or an expression."""
    step = Formula(name, read_expression(value))
    return Parameter(Variable(name), [(step, Axis(name))]) if isinstance(value, str) else _constant(name, value)


def table_parameter(name: str, table: ParameterTable, registry: Registry, in_fit: bool) -> Parameter:
    """A parameter that is written as a table. Its steps have no dimensions yet. Raises `OptionError`."""
    _check_keys(table)
    if table.value is not None:
        parameter = _constant(name, table.value)
    elif table.choices is not None:
        parameter = _choice(name, table.choices, table.shape)
    elif table.normal is not None:
        mean, width = table.normal[0], NORMAL_WIDTH * table.normal[1]
        if not -math.inf < mean - width < mean + width < math.inf:
            raise OptionError("normal", "expected a finite mean, and a standard deviation above zero")
        # In a fit, the Gaussian is a term of the likelihood. A Gaussian map would count it twice.
        map_name, box_map = ("linear", registry.load("map", "linear")()) if in_fit else ("normal", Normal())
        axis = Axis(name, None, map_name, box_map, normal=table.normal)
        parameter = _free(Variable(name, "real", table.shape), (mean - width, mean + width), axis)
    else:
        parameter = _ranged(name, table, registry)
    return _labelled(parameter, table)


def _check_keys(table: ParameterTable) -> None:
    given = [key for key in table.model_fields_set if getattr(table, key) != ParameterTable.model_fields[key].default]
    defining = next(key for key in _COMPANIONS if key in given)
    for key in sorted(given):
        if key not in (defining, *_COMPANIONS[defining], "label", "unit"):
            raise OptionError(key, f"it cannot stand beside `{defining}`", "Remove one of the two.")
    flags = [key for key in ("integer", "periodic", "complex") if key in given]
    if len(flags) > 1:
        raise OptionError(flags[1], f"a parameter cannot be both {flags[0]} and {flags[1]}", "Remove one of the two.")
    if "map" in given and (table.integer or table.periodic):
        raise OptionError("map", f"the range is {flags[0]}, so its map must be linear", "Remove `map`.")
    if table.complex and table.map.startswith("signed"):
        raise OptionError("map", "the phase of a complex number gives its sign", 'Use "linear" or "log".')


def _kind(option: str, values: list[Any]) -> Kind:
    """What these constants or choices have in common."""
    if all(isinstance(value, str) for value in values):
        return "text"
    for value in values:
        if isinstance(value, str):
            raise OptionError(option, f"it mixes numbers with the text '{value}'", "Write all as numbers or as text.")
        if not isinstance(value, int | float) or not math.isfinite(value):
            raise OptionError(option, f"expected a finite number or text, found {value!r}")
    return "integer" if all(isinstance(value, int) and abs(value) < _EXACT for value in values) else "real"


def _constant(name: str, value: Any, option: str = "value") -> Parameter:
    entries = np.array(value, dtype=object)
    flat = entries.ravel().tolist()
    if not flat or any(isinstance(entry, list) for entry in flat):
        raise OptionError(option, "the rows of an array must have one length, and cannot be empty")
    if entries.size > MAX_ENTRIES:
        raise OptionError(option, f"an array may have {MAX_ENTRIES:,} entries at most")
    kind = _kind(option, flat)
    # A matrix such as [[1, 0], [0, 1]] is meant as real: NumPy would truncate what is assigned to an integer one.
    variable = Variable(
        name,
        "real" if kind == "integer" and entries.shape and option == "value" else kind,
        entries.shape,
        constant=True,
    )
    columns: list[tuple[Free | Formula, Axis]] = [
        (Formula(column, Expression(repr(number))), Axis(column, kind=variable.kind))  # type: ignore[arg-type]
        for column, number in zip(variable.columns, as_floats(entries).ravel().tolist(), strict=True)
    ]
    return Parameter(variable, columns)


def _choice(name: str, choices: list[Any], shape: tuple[int, ...]) -> Parameter:
    if not choices:
        raise OptionError("choices", "there is nothing to choose from", 'List the values, as in ["NO", "IO"].')
    kind = _kind("choices", choices)
    if len(set(choices)) < len(choices):
        twice = next(choice for choice in choices if choices.count(choice) > 1)
        raise OptionError("choices", f"{twice!r} is listed twice", "List each value once.")
    if len(choices) == 1:
        return _constant(name, np.full(shape, choices[0], dtype=object).tolist(), "choices")
    box_map = Choices(tuple(as_floats(np.array(choices, dtype=object)).tolist()))
    plain = tuple(str.__str__(choice) if isinstance(choice, str) else choice for choice in choices)
    axis = Axis(name, None, "choices", box_map, kind=kind, steps=len(choices), choices=plain)  # type: ignore[arg-type]
    return _free(Variable(name, kind, shape), (0, len(choices) - 1), axis)


def _ranged(name: str, table: ParameterTable, registry: Registry) -> Parameter:
    assert table.range is not None
    try:
        box_map = (
            WholeNumbers() if table.integer else Periodic() if table.periodic else registry.load("map", table.map)()
        )
    except InputError as error:
        raise OptionError("map", str(error)) from error
    axis = Axis(name, None, table.map, box_map, kind="integer" if table.integer else "real", periodic=table.periodic)
    variable = Variable(name, "complex" if table.complex else axis.kind, table.shape)
    try:
        parameter = _free(variable, table.range, axis)
    except InputError as error:
        raise OptionError("range", str(error)) from error
    if table.complex:
        size = parameter.columns[0][0]
        if isinstance(size, Free) and not size.low.names and size.low({}) < 0:
            raise OptionError("range", "for a complex parameter it gives the size, which cannot be negative")
        phase = phase_axis(name)
        phases = _free(variable, (-math.pi, math.pi), phase).columns
        parameter.columns[1::2] = phases[1::2]
    return parameter


def phase_axis(column: str) -> Axis:
    """The axis of the `_arg` column of a complex number."""
    return Axis(column, (-math.pi, math.pi), "linear", Periodic(), periodic=True)


def _free(variable: Variable, ends: tuple[Any, Any], axis: Axis) -> Parameter:
    assert axis.map is not None
    free = Free(variable.name, 0, read_expression(ends[0]), read_expression(ends[1]), axis.map)
    if not free.needs:
        check_range(float(free.low({})), float(free.high({})), free.map)
    return Parameter(variable, [(replace(free, name=name), replace(axis, name=name)) for name in variable.columns])


def _labelled(parameter: Parameter, table: ParameterTable) -> Parameter:
    """The label '$Y$' becomes '$|{Y}_{12}|$' for the size of an entry, and so on."""
    variable, latex = parameter.variable, table.label.count("$") == 2 and table.label[0] == table.label[-1] == "$"
    parts = ("|{}|", r"\arg\,{}" if latex else "arg {}") if variable.kind == "complex" else ("{}",)
    labels = []
    for index in variable.indices:
        numbers = ("," if max(variable.shape, default=0) > 9 else "").join(map(str, index))
        stem = table.label[1:-1] if latex else table.label
        entry = stem if not index else f"{{{stem}}}_{{{numbers}}}" if latex else f"{stem} ({numbers})"
        labels += [f"${part.format(entry)}$" if latex else part.format(entry) if stem else "" for part in parts]
    units = [table.unit, ""][: len(parts)] * len(variable.indices)
    each = zip(parameter.columns, labels, units, strict=True)
    return Parameter(variable, [(step, replace(axis, label=label, unit=unit)) for (step, axis), label, unit in each])
