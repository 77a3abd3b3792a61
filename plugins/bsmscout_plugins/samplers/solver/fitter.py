"""The solver in a fit: it reaches a valid point as always, and then lowers chi2."""

from dataclasses import replace
from typing import Any

import numpy as np

from bsmscout.plugin import CHI2_TOTAL, Feedback, Floats, Ints, SamplerContext, residuals_of
from bsmscout_plugins.samplers.solver import fit_cuts, fit_learning, fit_model, fit_probing, fit_stepping
from bsmscout_plugins.samplers.solver import fit_state as note
from bsmscout_plugins.samplers.solver.quantities import Quantities, Results
from bsmscout_plugins.samplers.solver.solver import Solver

CONDITIONS = ("needs", "gives", "pulls", "rows")
"""The scratch arrays with an entry for each condition of a step. Cuts and the faces of the box need more entries."""
RADIUS = 0.2
"""Of the trust region at the start of each task, in the unit cube."""


class Fitter(Solver):
    """Each instance minimises chi2, plus a penalty on the distance to its goals. It changes no discrete parameter."""

    overrides = (fit_cuts, fit_learning, fit_model, fit_stepping, fit_probing)

    def __init__(self, context: SamplerContext, observables: int, capacity: int) -> None:
        self.terms, dimension = context.terms, context.dimension
        quantities = Quantities(context, sum(term.likelihood.size for term in self.terms), 2 + observables)
        super().__init__(replace(context, unordered=frozenset(context.steps)), quantities, capacity)
        self.rest = quantities.bounds + quantities.residuals
        """The row with the part of chi2 that has no residuals. Then come the `point` column and the observables."""
        count, rows = self.instances.values.shape
        shapes = [(note.NOTES,), (dimension, dimension), (dimension,), (rows,), (dimension,), (rows,)]
        shapes += [(note.CUTS, 4), (note.CUTS, dimension), (dimension,), (dimension,)]
        self.instances: Any = note.FitInstances(*self.instances, *(np.zeros((count, *shape)) for shape in shapes))
        self.notes = self.instances.notes
        conditions = len(self._space.needs) + dimension + note.CUTS
        longer = {name: np.zeros_like(getattr(self._space, name), shape=conditions) for name in CONDITIONS}
        self._space: Any = self._space._replace(normals=np.zeros((conditions, dimension)), **longer)
        self._space = note.FitWorkspace(*self._space, *np.zeros((2, dimension, dimension)), *np.zeros((2, dimension)))

    def read(self, feedback: Feedback, observables: Floats) -> Results:
        """The row of `point` changes with every probe, so a slope of 0 there marks a probe that gave no chi2."""
        residuals = residuals_of(self.terms, feedback.columns)
        with np.errstate(all="ignore"):
            rest = feedback.columns[CHI2_TOTAL] - np.cumsum(residuals**2, axis=0)[-1:].sum(axis=0)
            return self.quantities.read(feedback, residuals, np.array([rest, feedback.point + 0 * rest]), observables)

    def chi2(self, ids: Ints) -> Floats:
        values = self.instances.values[ids]
        return np.asarray(values[:, self.rest] + (values[:, self.quantities.bounds : self.rest] ** 2).sum(axis=1))

    def wrapped_unit(self, ids: Ints) -> Floats:
        return self._wrapped(self.instances.unit[ids])

    def begin(self, ids: Ints, unit: Floats, share: float, noise: float) -> None:
        """Start at new points, knowing nothing. `share` sets the first probes; see `FIRST_SHARE`."""
        self.start(ids, unit, RADIUS, 0)
        state = self.instances
        for array in (state.notes, state.curvature, state.multipliers, state.old_gradient, state.forces):
            array[ids] = 0.0
        state.cuts[ids, :, note.CUT_ROW], state.brackets[ids] = note.UNUSED, 0.0
        self.notes[ids, note.OPAQUE] = not all(term.likelihood.size for term in self.terms)
        self.notes[ids, note.SHARE], self.notes[ids, note.NOISE], state.probes[ids] = share, noise, share * note.WIDEST

    def pursue(self, ids: Ints, rows: Ints, goals: Floats, weights: Floats, notes: dict[int, Any], **info: Any) -> None:
        """Give each instance its task. A goal with a weight of 0 is unused. See `aim` and `fit_state`."""
        self.instances.cuts[ids, :, note.CUT_SCORE] = np.inf
        parameter = np.maximum(~rows, 0)
        turns = np.rint(np.take_along_axis(self.wrapped_unit(ids), parameter, axis=1) - goals)
        goals = np.where((rows < 0) & self._periodic[parameter], goals + turns, goals)
        self.aim(ids, rows, goals, goals, weights, hard=0, radius=RADIUS, wall=0, **info)
        for place, value in (dict.fromkeys((note.CAREFUL, note.FAILURES, note.DOUBT, note.EDGES), 0) | notes).items():
            self.notes[ids, place] = value
