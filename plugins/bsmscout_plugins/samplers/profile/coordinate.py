"""A column as a map sees it."""

import math

import numpy as np

from bsmscout.plugin import Axis, Floats, SamplerContext

CELL = 0.02
"""At scale 0, an axis with a range has 50 cells. Each step of the scale doubles or halves them."""
FIRST_CELLS = 12
"""Across the range of a column, on the first grid."""
DIGITS = 1e-12
"""No cell is smaller than this share of the values in it."""


class Coordinate:
    """`Axis.coordinates` of a column, or for a discrete parameter the index of its value."""

    def __init__(self, axis: Axis, place: int, context: SamplerContext) -> None:
        """`axis` is as `Binning` has it. `place` is the coordinate's index in a row of the pool."""
        self.axis, self.name, self.place = axis, axis.name, place
        dimension = context.parameters.index(axis.name) if axis.name in context.parameters else -1
        self.steps = context.steps.get(dimension, 0)
        self.dimension = dimension if self.steps or axis.dimension is not None else -1
        """Its place in the unit cube, or -1 if it is held like an observable."""
        self.unordered, self.periodic = self.dimension in context.unordered, self.dimension in context.periodic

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
        with np.errstate(all="ignore"):
            if axis.range is not None and axis.map is not None:
                unit = unit.clip(0, 1) if self.dimension >= 0 else unit
                low, high = np.asarray(axis.range[0]), np.asarray(axis.range[1])
                return axis.map.from_unit(unit, low, high)
            return 10.0**unit if axis.map_name == "log" else unit
