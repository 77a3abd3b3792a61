"""The solver's instances as `cover` sees them: each has a task, a place on the map, and a goal."""

from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS, Archive
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.goals import places
from bsmscout_plugins.samplers.solver import Quantities, Solver
from bsmscout_plugins.samplers.solver.instances import GOALS

INSIDE = 1e-3
"""A goal is its cell without a border of this width, so that rounding cannot put a point outside it."""
FIELDS = StateFields(
    "solver", "task", "serial", "layer", "goal", "end", "patience", "obstacle", "gap", "gain", "earned"
)


class Climbers:
    """Each array has one entry for each instance of the solver."""

    def __init__(self, context: SamplerContext, quantities: Quantities, archive: Archive) -> None:
        self.archive, self.binning = archive, archive.binning
        self.solver = Solver(context, quantities, settings.CLIMBERS, metric=True)
        observed, count = self.binning.dimensions < 0, self.solver.capacity
        self.rows = np.where(observed, quantities.bounds + np.cumsum(observed) - 1, ~self.binning.dimensions)
        """For each axis, its goal row in the solver."""
        self.task, self.serial, self.layer, self.goal, self.end = np.zeros((5, count), dtype=np.int64)
        """`goal` is a cell or -1, and `end` one of `Ends`; for an aimed descent, -1 if it began at a random point."""
        self.patience, self.obstacle = np.zeros((2, count), dtype=np.int64)
        """The goals that it may still miss, and the cause that stopped its last failed step."""
        self.gap, self.earned, self.gain = np.zeros((3, count))
        """The cells to its goal when its turn began, what it has added to the map since, and lately per step."""

    def positions(self, ids: Ints) -> Floats:
        """Shape (len(ids), axes), in cells."""
        observables = self.solver.instances.values[ids[:, None], self.rows[self.rows >= 0]]
        return self.place(self.solver.best(ids), observables)

    def place(self, unit: Floats, observables: Floats) -> Floats:
        """The same for any points, with the coordinates of the axes that are no parameters."""
        coordinates = unit[:, self.binning.dimensions]
        coordinates[:, self.rows >= 0] = observables
        return (coordinates - self.binning.start) / self.binning.width

    def _aim(self, ids: Ints, axes: Ints, low: Floats, high: Floats, **info: Any) -> None:
        start, width, used = self.binning.start[axes], self.binning.width[axes], ~self.binning.discrete[axes]
        low, high = np.where(used, start + width * low, -np.inf), np.where(used, start + width * high, np.inf)
        self.solver.aim(ids, self.rows[axes], low, high, 1 / width, **({"tolerance": settings.TOLERANCE} | info))
        at = self.solver.instances.values[ids, -GOALS:]
        with np.errstate(over="ignore"):
            gap = np.hypot(*(np.fmax(np.maximum(low - at, at - high), 0) / width).T)
        self.gap[ids] = np.where(self.solver.info["valid"][ids], gap, np.inf)

    def aim_at_cells(self, ids: Ints, cells: Ints, **info: Any) -> None:
        if len(ids):
            self.goal[ids], self.layer[ids], corner = cells, cells // CELLS**2, places(cells).astype(float)
            self._aim(ids, self.archive.axes[cells // CELLS**2], corner + INSIDE, corner + (1 - INSIDE), **info)

    def aim_at_ends(self, ids: Ints, ends: Ends, **info: Any) -> None:
        """The goal lies one length of the axis beyond the best point known."""
        if len(ids):
            end = self.end[ids]
            target, up = ends.positions(ends.plain)[end] + CELLS * ends.sign[end], ends.sign[end] > 0
            low, high = np.full((len(ids), GOALS), -np.inf), np.full((len(ids), GOALS), np.inf)
            low[up, 0], high[~up, 0] = target[up], target[~up]
            self._aim(ids, np.repeat(ends.axis[end, None], GOALS, axis=1), low, high, **info)
            self.solver.release(ids[self.gap[ids] == 0])  # their column has no value here

    def flat(self, ids: Ints) -> np.ndarray:
        """Which of them miss a goal that has no slope at all. Its column may change in steps."""
        state = self.solver.instances
        at, low, high, norms = (array[ids, -GOALS:] for array in (state.values, state.low, state.high, state.norms))
        return np.asarray(((norms == 0) & ~((at >= low) & (at <= high))).any(axis=1))

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
