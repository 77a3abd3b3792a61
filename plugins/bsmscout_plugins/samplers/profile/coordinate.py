"""The coordinate in which a column's nodes are evenly spaced."""

import math

import numpy as np

from bsmscout.plugin import Feedback, Floats, SamplerContext
from bsmscout_plugins.samplers.solver.quantities import HUGE

CELL = 0.02
"""At scale 0, a parameter's range has 50 cells. Each step of the scale doubles or halves them."""
FIRST_CELLS = 12
"""The first grid has about so many cells across the range of a column."""
DIGITS = 1e-12
"""No cell is smaller than this share of the values in it."""
TINY = 1e-140
"""No cell is smaller than this, or larger than its inverse, so that its square is an ordinary number."""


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
        """Its place in the unit cube, or -1 if it is treated like an observable."""
        self.unordered, self.periodic = self.dimension in context.unordered, self.dimension in context.periodic
        self._logarithmic = axis.map_name == "log" and (axis.range[0] > 0 if axis.range else axis.dimension is None)
        self.knee = 0.0
        """If it is above 0, the coordinate is asinh(value / knee). See `log_scales`."""

    def read(self, feedback: Feedback) -> Floats:
        """The coordinate of each point, or NaN if it has none."""
        if self.dimension >= 0:
            unit = feedback.unit[:, self.dimension]
            return np.minimum(unit * self.steps // 1, self.steps - 1) if self.steps else unit
        values = feedback.columns[self.name]
        with np.errstate(all="ignore"):
            values = np.log10(values) if self._logarithmic else np.arcsinh(values / self.knee) if self.knee else values
        return np.where(np.abs(values) < HUGE, values, np.nan)

    def spacing(self, scale: int) -> float:
        if self.steps:
            return 2.0 ** max(scale, 0)
        return 1 / max(round(2.0**-scale / CELL), 2) if self.dimension >= 0 else CELL * 2.0**scale

    def first_scale(self, spread: float) -> int:
        """The scale of the first grid. `spread` is the range of the coordinate among the valid points so far."""
        if self.steps:
            return 0 if self.unordered else max(math.ceil(math.log2(self.steps / (2 * FIRST_CELLS))), 0)
        size = spread if self.dimension < 0 and TINY < spread < 1 / TINY else 1.0
        return round(math.log2(size / FIRST_CELLS / CELL))

    def can_refine(self, spacing: float, size: float) -> bool:
        """Whether cells can be made smaller, where the coordinate has this size."""
        return spacing > 1 if self.steps else spacing > max(DIGITS * size, TINY)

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
            if self.knee:
                return self.knee * np.sinh(coordinates)
            return 10.0**coordinates if self._logarithmic else coordinates
