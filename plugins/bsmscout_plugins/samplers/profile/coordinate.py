"""A column as a map sees it."""

import math

import numpy as np

from bsmscout.plugin import Feedback, Floats, SamplerContext
from bsmscout_plugins.samplers.solver.quantities import HUGE

CELL = 0.02
"""At scale 0, a parameter's range has 50 cells. Each step of the scale doubles or halves them."""
FIRST_CELLS = 12
"""Across the range of a column, on the first grid."""
DIGITS = 1e-12
"""No cell is smaller than this share of the values in it."""


class Coordinate:
    """A parameter's place in the unit cube, the index of a discrete value, or an observable or its logarithm.

    The range under `[axes]` is not used: it is only the part to show, and an interval may reach beyond it.
    """

    def __init__(self, name: str, place: int, context: SamplerContext) -> None:
        """`place` is the coordinate's index in a row of the pool."""
        axis = self.axis = context.axes[name]
        self.name, self.place = name, place
        dimension = context.parameters.index(name) if name in context.parameters else -1
        self.steps = context.steps.get(dimension, 0)
        self.dimension = dimension if self.steps or (axis.dimension is not None and axis.range) else -1
        """Its place in the unit cube, or -1 if it is held like an observable."""
        self.unordered, self.periodic = self.dimension in context.unordered, self.dimension in context.periodic
        self._logarithmic = axis.map_name == "log" and (axis.range[0] > 0 if axis.range else axis.dimension is None)

    def read(self, feedback: Feedback) -> Floats:
        """NaN where a point has none."""
        if self.dimension >= 0:
            unit = feedback.unit[:, self.dimension]
            return np.minimum(unit * self.steps // 1, self.steps - 1) if self.steps else unit
        with np.errstate(all="ignore"):
            values = np.log10(feedback.columns[self.name]) if self._logarithmic else feedback.columns[self.name]
        return np.where(np.abs(values) < HUGE, values, np.nan)

    def spacing(self, scale: int) -> float:
        if self.steps:
            return 2.0 ** max(scale, 0)
        return 1 / max(round(2.0**-scale / CELL), 2) if self.dimension >= 0 else CELL * 2.0**scale

    def first_scale(self, spread: float) -> int:
        """`spread` is that of the valid points so far."""
        if self.steps:
            return 0 if self.unordered else max(math.ceil(math.log2(self.steps / (2 * FIRST_CELLS))), 0)
        size = spread if self.dimension < 0 and 1e-140 < spread < 1e140 else 1.0
        return round(math.log2(size / FIRST_CELLS / CELL))

    def can_refine(self, spacing: float, size: float) -> bool:
        """`size` is that of the values."""
        return spacing > 1 if self.steps else spacing > max(DIGITS * size, 1e-140)

    def last(self, spacing: float) -> int | None:
        """The nodes of a parameter run from 0 to this. Those of an observable have no ends."""
        if self.dimension < 0:
            return None
        return int((self.steps - 1) // spacing) if self.steps else round(1 / spacing) - self.periodic

    def values(self, coordinates: Floats) -> Floats:
        """The column's own values, coded as in a batch."""
        axis, unit = self.axis, (coordinates + 0.5) / self.steps if self.steps else coordinates
        if self.dimension >= 0 and axis.range and axis.map:
            return axis.map.from_unit(unit.clip(0, 1), np.asarray(axis.range[0]), np.asarray(axis.range[1]))
        with np.errstate(over="ignore"):
            return 10.0**coordinates if self._logarithmic else coordinates
