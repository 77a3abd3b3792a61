"""Where a value lies among the cells of an axis. An axis with no given range follows the valid points."""

import math
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Axis, Floats, compiled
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


def _warp(values: Floats, knee: float) -> Floats:
    return np.arcsinh(values / knee) if knee else values


class Rulers(Part):
    saved = ("table", "seen")

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.free = np.array([not axis.bounded for axis in axes])
        self.may_warp = [axis.map_name is None for axis in axes]
        self.table = np.tile([0.0, 1.0, 0.0], (len(axes), 1))
        """Start, length and knee of each axis. With a knee, the axis is linear in asinh(value / knee)."""
        self.seen = np.zeros(len(axes), dtype=np.int64)
        """How many values each axis was last fitted to."""

    def positions(self, values: Floats, axis: int) -> Floats:
        """`to_cells`, for an array."""
        start, length, knee = self.table[axis]
        with np.errstate(over="ignore"):
            return (_warp(values, knee) - start) / length * CELLS

    def outgrown(self, axis: int, values: Floats, known: int) -> bool:
        """Whether some of these finite values are off the axis, or so many more are known that it deserves a refit."""
        positions = self.positions(values, axis)
        return len(values) > 0 and (known >= 2 * self.seen[axis] or positions.min() < 0 or positions.max() > CELLS)

    def fit(self, axis: int, values: Floats, known: int) -> None:
        knee = self.table[axis, 2]
        sizes = np.abs(values[values != 0])
        if self.may_warp[axis] and len(sizes) >= 8:
            small, quartile, large = np.quantile(sizes, [0.04, 0.25, 0.98])
            if knee or large > DECADES * quartile:
                knee = max(min(knee or small, small), 1e-200 * sizes.max())
        low, high = _warp(np.array([values.min(), values.max()]), knee)
        span = max(high - low, 1e-9 * abs(high)) or 1e-100
        self.table[axis] = low - PADDING * span, (1 + 2 * PADDING) * span, knee
        self.seen[axis] = max(known, 1)
