"""Sweeps along one parameter, which look for narrow dips in a bound: resonances, cancellations and blind spots.

A descent meets such a dip only if it starts in it, and costs tens of evaluations. In a sweep every evaluation can.
"""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.climbs import Climbs
from bsmscout_plugins.samplers.cover.goals import anywhere
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.cover.tasks import placed
from bsmscout_plugins.samplers.searches import draw

POINTS = settings.SWEEP_POINTS
FIELDS = StateFields("unit", "parameter", "cell", "asked", "heard", "finished", "followed")


def dips(values: Floats, low: Floats, high: Floats, widths: Floats) -> Bools:
    """Which points of a sweep stand out from their neighbours in a way that could move an edge.

    `values` has a row for each point. Its columns are the bounds, with these limits, and then the observables of the
    planes, with cells of these widths. A point stands out if its second difference far exceeds those beside it.
    """
    bounds = len(low)
    bend = np.diff(values, 2, axis=0)
    bend = np.vstack([-bend[:1], bend, -bend[-1:]])  # the two ends are compared with a straight extrapolation
    size = np.pad(np.abs(bend), ((3, 3), (0, 0)), constant_values=np.nan)
    background = np.fmin(np.maximum(size[:-6], size[1:-5]), np.maximum(size[5:-1], size[6:]))

    # A dip matters if it leads towards a bound that fails beside it. An observable matters in both directions.
    beside = np.pad(values[:, :bounds], ((1, 1), (0, 0)), mode="edge")
    above, below = np.fmax(beside[:-2], beside[2:]) - high, low - np.fmin(beside[:-2], beside[2:])
    towards = np.where(above > below, 1, -1) * bend[:, :bounds]
    gap = np.maximum(above, below)
    matters = np.hstack([(gap > 0) & (towards > settings.DIP_DEPTH * gap), np.abs(bend[:, bounds:]) > widths])
    return np.asarray((matters & (np.abs(bend) > settings.DIP_CONTRAST * background)).any(axis=1))


class Sweeps:
    """Each sweep passes through an empty cell. The dips that it finds become starting points of climbs."""

    def __init__(self, rng: np.random.Generator, context: SamplerContext, climbs: Climbs) -> None:
        self.rng, self.climbs, self.edges, self.archive = rng, climbs, climbs.edges, climbs.archive
        coarse = [j for j, values in context.steps.items() if values < POINTS or j in context.unordered]
        self.swept = np.setdiff1d(np.arange(context.dimension), coarse)
        """The parameters that have enough values for a sweep."""
        self.unit = np.zeros((settings.SWEEPS_OPEN, context.dimension))
        """The first point of each sweep."""
        self.parameter, self.cell = np.zeros((2, len(self.unit)), dtype=np.int64)
        self.asked, self.heard = np.full((2, len(self.unit)), POINTS)
        """How many of its points have been proposed, and have come back."""
        self.values = np.zeros((len(self.unit), POINTS, climbs.quantities.width))
        self.finished = 0
        self.followed = np.zeros((context.dimension, POINTS), dtype=np.int64)
        """How often a climb was started at each place along each parameter."""

    def _start(self, ids: Ints) -> None:
        rng, archive = self.rng, self.archive
        cells, unit = anywhere(rng, self.edges, len(ids)), rng.random((len(ids), self.unit.shape[1]))
        if (near := rng.random(len(ids)) < settings.SWEEP_FROM_EDGE).any():
            cells[near], blocks = self.edges.draw(rng, int(near.sum()))
            unit[near] = archive.kept[blocks]
        unit = placed(rng, archive, unit, cells, archive.binning.dimensions >= 0)
        shown = archive.binning.dimensions[archive.axes[cells // CELLS**2]]
        for row, sweep in enumerate(ids):
            odds = np.where(np.isin(self.swept, shown[row]), settings.SWEEP_SHOWN, 1.0)
            self.parameter[sweep] = self.swept[draw(rng, odds, 1)[0]]
        unit[np.arange(len(ids)), self.parameter[ids]] = rng.random(len(ids)) / POINTS
        self.unit[ids], self.cell[ids], self.asked[ids], self.heard[ids] = unit, cells, 0, 0

    def _points(self, ids: Ints, places: Ints) -> Floats:
        unit = self.unit[ids]
        unit[np.arange(len(ids)), self.parameter[ids]] += places / POINTS
        return unit

    def ask(self, count: int) -> tuple[Floats, Ints]:
        """A tag is the sweep times POINTS, plus the place in it. No sweep starts while many dips wait for a climb."""
        begun = np.flatnonzero(self.asked < POINTS)
        lack = count - int((POINTS - self.asked).sum()) if len(self.climbs.queued) < len(self.unit) else 0
        if len(new := np.flatnonzero(self.heard == POINTS)[: max(-(-lack // POINTS), 0)]):
            self._start(new)
        order = np.concatenate([begun, new])
        rows, places = (index[:count] for index in np.nonzero(np.arange(POINTS) >= self.asked[order, None]))
        np.add.at(self.asked, order[rows], 1)
        return self._points(order[rows], places), order[rows] * POINTS + places

    def tell(self, tags: Ints, heard: Heard) -> None:
        ids, places = np.divmod(tags, POINTS)
        self.values[ids, places] = np.where(heard.results.skipped[:, None] < 0, np.nan, heard.results.values)
        np.add.at(self.heard, ids, 1)
        for sweep in np.unique(ids[self.heard[ids] == POINTS]).tolist():
            self._follow(sweep)
            self.finished += 1

    def _follow(self, sweep: int) -> None:
        """Hand some of a sweep's dips to the climbs. Each heads for its own cell, or else for that of the sweep."""
        binning, quantities, values = self.archive.binning, self.climbs.quantities, self.values[sweep]
        observed = binning.dimensions < 0
        found = dips(values, quantities.low, quantities.high, binning.width[observed])
        physical = np.pad(np.isfinite(values).any(axis=1), 1, constant_values=True)
        found |= physical[1:-1] & ~physical[:-2] & ~physical[2:]
        followed = self.followed[self.parameter[sweep]]
        found &= self.rng.random(POINTS) * (followed + settings.DIP_REPEATS) < settings.DIP_REPEATS
        if not len(places := self.rng.permutation(np.flatnonzero(found))[: settings.DIPS_FOLLOWED]):
            return
        places = places[np.append(True, np.abs(places[1:] - places[0]) > 1)]  # neighbours lie in the same dip
        followed[places] += 1
        unit = self._points(np.full(len(places), sweep), places)
        positions = self.climbs.climbers.place(unit, values[places, quantities.bounds :])
        own = self.archive.locate(positions.T, unit)[0][self.cell[sweep] // CELLS**2]
        goals = np.where(self.archive.points[own] < 0, own, self.cell[sweep])
        self.climbs.queue(unit, goals, settings.DIP_RADIUS, settings.DIP_TURNS)

    def state(self) -> State:
        return FIELDS.write(self, values=self.values[self.heard < POINTS])

    def restore(self, state: State) -> None:
        (values,) = FIELDS.read(self, state, "values")
        self.values[self.heard < POINTS] = values
