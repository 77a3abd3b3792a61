"""The parameter box: from the unit cube to parameter values and back, with dependent bounds and ties."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.expression import Expression
from bsmscout.manifest.special_maps import Choices
from bsmscout.plugin import Bools, BoxMap, Columns, Floats, Variable, as_floats


@dataclass(frozen=True)
class Formula:
    """A column that is an expression: a fixed or tied parameter, a derived value, or the subject of a constraint."""

    name: str
    expression: Expression

    @property
    def needs(self) -> Sequence[str]:
        return self.expression.names

    def values(self, columns: Columns) -> Any:
        return self.expression(columns)


@dataclass(frozen=True)
class Free:
    """A parameter that is sampled."""

    name: str
    dimension: int
    low: Expression
    high: Expression
    map: BoxMap

    @property
    def needs(self) -> Sequence[str]:
        return (*self.low.names, *self.high.names)

    def ends(self, columns: Columns) -> tuple[Floats, Floats, Bools]:
        """Its bounds at each point, and where they make a range."""
        low, high = np.broadcast_arrays(self.low(columns), self.high(columns))
        return low, high, (low <= high) & np.isfinite(high - low) & self.map.allows(low, high)


class Box:
    """The parameters, and all columns that need no calculator. In `steps`, each follows those that it needs."""

    def __init__(self, steps: Sequence[Free | Formula], variables: Mapping[str, Variable] | None = None) -> None:
        self.steps = steps
        self.variables = variables or {}
        """The parameters that are not one real number."""
        self.free = sorted((step for step in steps if isinstance(step, Free)), key=lambda free: free.dimension)
        self.names = tuple(free.name for free in self.free)
        self.discrete: set[str] = set()
        """The choices and the constants, and the columns that follow from them alone."""
        for step in steps:
            if isinstance(step.map, Choices) if isinstance(step, Free) else self.discrete.issuperset(step.needs):
                self.discrete.add(step.name)
        self._rest = [step for step in steps if isinstance(step, Formula) or step.needs]
        by_map: dict[Any, list[Free]] = {}
        for free in self.free:
            if not free.needs:
                by_map.setdefault(free.map if isinstance(free.map, Choices) else type(free.map), []).append(free)
        self._groups: list[tuple[Any, ...]] = [  # constant ranges, mapped with one call for each kind of map
            (group, [free.dimension for free in group], *np.array([free.ends({})[:2] for free in group]).T[..., None])
            for group in by_map.values()
        ]

    def fill(self, columns: Any, unit: Floats | None) -> Iterator[tuple[Bools, str]]:
        """Set the columns from points of the unit cube, or from the free parameters that are there already.

        Yields the points at which a parameter has no range, with the reason.
        """
        if unit is not None:
            for group, dimensions, low, high in self._groups:
                for free, values in zip(group, group[0].map.from_unit(unit.T[dimensions], low, high), strict=True):
                    columns[free.name] = values
        for step in self._rest:
            if isinstance(step, Formula):
                columns[step.name] = step.expression(columns)
                continue
            with np.errstate(all="ignore"):
                low, high, exists = step.ends(columns)
                if unit is not None:
                    columns[step.name] = np.where(
                        exists, step.map.from_unit(unit[:, step.dimension], low, high), np.nan
                    )
            if not exists.all():
                yield ~np.broadcast_to(exists, columns[step.name].shape), f"the range of {step.name} is empty"

    def to_unit(self, parameters: Columns) -> Floats:
        """Shape (dimension, n), from the free parameters. Outside the box it is outside [0, 1], or NaN."""
        columns: dict[str, Any] = {name: as_floats(parameters[name]) for name in self.names}
        unit = np.empty((len(self.names), len(columns[self.names[0]])))
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, Formula):
                    columns[step.name] = step.expression(columns)
                    continue
                low, high, exists = step.ends(columns)
                unit[step.dimension] = step.map.to_unit(columns[step.name], low, high)
                if step.needs:
                    unit[step.dimension, (low == high) & (columns[step.name] == low)] = 0.5
                    unit[step.dimension, ~np.broadcast_to(exists, unit.shape[1:])] = np.nan
        return unit
