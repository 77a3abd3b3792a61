"""Where a value lies among the cells of an axis. An axis with no given range follows the valid points."""

import math
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Axis, Bools, Floats, Ints, compiled
from bsmscout_plugins.samplers.cover.part import Part

CELLS = 100
"""Along each axis."""
PADDING = 0.06
"""Of a fitted range, on either side: empty cells that draw the search outwards."""
DECADES = 30.0
"""An axis turns logarithmic when its largest sizes exceed the lower quartile by this factor."""


@compiled
def to_cells(value: float, table: Floats, axis: int) -> float:
    knee = table[axis, 2]
    return ((math.asinh(value / knee) if knee > 0 else value) - table[axis, 0]) / table[axis, 1] * CELLS


@compiled
def from_cells(position: float, table: Floats, axis: int) -> float:
    value, knee = table[axis, 0] + table[axis, 1] * position / CELLS, table[axis, 2]
    return knee * math.sinh(value) if knee > 0 else value


@compiled
def locate(coordinates: Floats, planes: Ints, table: Floats) -> tuple[Ints, Bools]:
    """For each plane and point: the nearest cell, as x * CELLS + y, and whether the point lies in it."""
    cells = np.empty((len(planes), len(coordinates)), dtype=np.int64)
    within = np.empty(cells.shape, dtype=np.bool_)
    for p in range(len(planes)):
        for i in range(len(coordinates)):
            x = to_cells(coordinates[i, planes[p, 0]], table, planes[p, 0])
            y = to_cells(coordinates[i, planes[p, 1]], table, planes[p, 1])
            column = int(min(x, CELLS - 1.0)) if x > 0 else 0
            row = int(min(y, CELLS - 1.0)) if y > 0 else 0
            cells[p, i], within[p, i] = column * CELLS + row, 0 <= x <= CELLS and 0 <= y <= CELLS
    return cells, within


class Rulers(Part):
    saved = ("table", "seen")

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.free = np.array([not axis.bounded for axis in axes])
        self.may_warp = [axis.map_name is None for axis in axes]
        self.table = np.tile([0.0, 1.0, 0.0], (len(axes), 1))
        """Start, length and knee of each axis. With a knee, the axis is linear in asinh(value / knee)."""
        self.seen = np.zeros(len(axes), dtype=np.int64)
        """How many values each axis was last fitted to."""

    def outgrown(self, axis: int, values: Floats, known: int) -> bool:
        """Whether some of these finite values are off the axis, or so many more are known that it deserves a refit."""
        low, high = from_cells(0.0, self.table, axis), from_cells(float(CELLS), self.table, axis)
        return len(values) > 0 and (known >= 2 * self.seen[axis] or values.min() < low or values.max() > high)

    def fit(self, axis: int, values: Floats, known: int) -> None:
        knee = self.table[axis, 2]
        sizes = np.abs(values[values != 0])
        if self.may_warp[axis] and len(sizes) >= 8:
            small, quartile, large = np.quantile(sizes, [0.04, 0.25, 0.98])
            if knee or large > DECADES * quartile:
                knee = max(min(knee or small, small), 1e-200 * sizes.max())
        ends = np.array([values.min(), values.max()])
        low, high = np.arcsinh(ends / knee) if knee else ends
        span = max(high - low, 1e-9 * abs(high)) or 1e-100
        self.table[axis] = low - PADDING * span, (1 + 2 * PADDING) * span, knee
        self.seen[axis] = max(known, 1)
