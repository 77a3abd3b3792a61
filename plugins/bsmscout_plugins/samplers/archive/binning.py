"""Where a value lies among the cells of an axis. An axis with no given range follows the valid points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bsmscout.plugin import Axis, Feedback, Floats, State, StateFields

CELLS = 100
"""Along each axis."""
PADDING = 0.06
"""Of a fitted range, on either side: empty cells that draw the search outwards."""
DECADES = 30.0
"""A fitted axis turns logarithmic when its largest sizes exceed the lower quartile by this factor."""
KNEE_QUANTILE = 0.04
"""It stays linear for this share of the smallest sizes."""
HEADROOM = 0.01
"""On a relative axis the knee lies at this share of the smallest size, and moves when a size falls below it."""
KNEE_CHANGES = 6
"""The linear part shrinks at most so often. Otherwise a column that can reach 0 would gain decades for ever."""
FIELDS = StateFields("start", "width", "knee", "knee_changes", "fitted_to", "smallest")


def _least(values: Floats) -> float:
    return float(np.abs(values[values != 0]).min(initial=np.inf))


class Binning:
    """Turns columns into coordinates, in which the cells of each axis have one width, and those into positions.

    A coordinate is what `Axis.coordinates` gives, or asinh(that / knee) on an axis with a knee.
    """

    def __init__(self, axes: Sequence[Axis], relative: Sequence[Axis] = ()) -> None:
        """The `relative` axes come last. They resolve even the smallest value of a column that has one sign."""
        self.relative, axes = np.repeat([False, True], [len(axes), len(relative)]), [*axes, *relative]
        # A parameter whose range depends on others is plotted by its value, so it is binned like an observable.
        self.axes = [
            replace(axis, dimension=None, map_name="linear" if axis.map_name == "linear" else None)
            if axis.range is None and axis.dimension is not None
            else axis
            for axis in axes
        ]
        self.dimensions = np.array([-1 if axis.dimension is None else axis.dimension for axis in self.axes], dtype=int)
        """For each axis its place in the unit cube, or -1 for an observable."""
        self.fitted = np.array([not axis.bounded for axis in self.axes], dtype=bool)
        self.discrete = np.array([0 < axis.steps <= CELLS for axis in self.axes], dtype=bool)
        self.sizes = np.where(self.discrete, [axis.steps for axis in self.axes], CELLS)
        """The cells of each axis. A discrete parameter has one for each value."""
        self.start, self.width, self.knee = np.zeros(len(axes)), 1 / self.sizes, np.zeros(len(axes))
        self.knee_changes, self.fitted_to = np.zeros((2, len(axes)), dtype=np.int64)
        """How often each knee has changed, and how many cells were filled at the last fit."""
        self.smallest = np.full(len(axes), np.inf)
        """The smallest size among the values of all fits."""

    def plain(self, feedback: Feedback) -> Floats:
        """Shape (axes, n): the coordinates before any knee. What is missing or infinite is NaN."""
        rows = [
            axis.coordinates(feedback.columns[axis.name])
            if axis.dimension is None
            else feedback.unit[:, axis.dimension]
            for axis in self.axes
        ]
        plain = np.array(rows, dtype=float).reshape(len(rows), len(feedback.unit))
        return np.where(np.abs(plain) < 1e300, plain, np.nan)

    def coordinates(self, plain: Floats, axes: np.ndarray | slice = slice(None)) -> Floats:
        knee = self.knee[axes, None]
        if not len(bent := np.flatnonzero(knee)):
            return plain
        coordinates = plain.copy()
        with np.errstate(all="ignore"):
            coordinates[bent] = np.arcsinh(plain[bent] / knee[bent])
        return coordinates

    def positions(self, plain: Floats, axes: np.ndarray | slice = slice(None)) -> Floats:
        """From 0 to the number of cells."""
        with np.errstate(over="ignore"):
            return (self.coordinates(plain, axes) - self.start[axes, None]) / self.width[axes, None]

    def edges(self, axis: int) -> tuple[Floats, Floats]:
        """Where each cell begins and ends, in the column's own values. For a discrete one, its first and last value."""
        inset = 0.5 / (self.axes[axis].steps or np.inf) / self.width[axis]
        cells = np.arange(self.sizes[axis])
        return self.values(axis, cells + inset), self.values(axis, cells + 1 - inset)

    def values(self, axis: int, positions: Floats) -> Floats:
        """The column's own values at these positions."""
        column, ends = self.axes[axis], self.start[axis] + self.width[axis] * positions
        with np.errstate(over="ignore"):
            ends = self.knee[axis] * np.sinh(ends) if self.knee[axis] else ends
            if column.range is not None and column.map is not None:
                ends = column.map.from_unit(ends.clip(0, 1), np.asarray(column.range[0]), np.asarray(column.range[1]))
            elif column.map_name == "log":
                ends = 10.0**ends
        return ends

    def outgrown(self, axis: int, plain: Floats, filled: int) -> bool:
        """Whether some of these values lie in the outermost cells of a fitted axis, or far more cells are now known."""
        positions = self.positions(plain[None], np.array([axis]))
        smaller = self.relative[axis] and _least(plain) < self.smallest[axis] / 10
        if smaller and self.knee_changes[axis] < KNEE_CHANGES:
            return True
        return filled >= 2 * self.fitted_to[axis] or positions.min() < 1 or positions.max() > CELLS - 1

    def fit(self, axis: int, plain: Floats, filled: int) -> None:
        """Let a fitted axis span these values."""
        knee, sizes = self.knee[axis], np.abs(plain[plain != 0])
        least = self.smallest[axis] = min(self.smallest[axis], _least(plain))
        if self.axes[axis].map_name is None and len(sizes) >= 8 and self.knee_changes[axis] < KNEE_CHANGES:
            small, quartile, large = np.quantile(sizes, [KNEE_QUANTILE, 0.25, 0.98])
            shrinks = small < knee / 10 if knee else large > DECADES * quartile
            if self.relative[axis] and (plain.min() >= 0 or plain.max() <= 0):
                small, shrinks = HEADROOM * least, least < knee if knee else large > DECADES * least
            if shrinks:
                self.knee[axis] = max(small, 1e-200 * sizes.max())
                self.knee_changes[axis] += 1
        low, high = self.coordinates(np.array([[plain.min(), plain.max()]]), np.array([axis]))[0]
        span = (max(high - low, 1e-9 * abs(high)) if high > low else 0.01 * abs(high)) or 1e-100
        middle = 0.5 * (low + high) - 0.5 * span / CELLS  # a constant lies inside a cell
        self.start[axis], self.width[axis] = middle - (0.5 + PADDING) * span, (1 + 2 * PADDING) * span / CELLS
        self.fitted_to[axis] = max(filled, 1)

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
