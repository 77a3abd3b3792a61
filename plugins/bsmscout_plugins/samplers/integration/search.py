"""The search for islands and modes: descents of the shared solver from random starts."""

import math

import numpy as np

from bsmscout.plugin import CHI2_TOTAL, Feedback, Floats, Ints, SamplerContext, State, StateFields, residuals_of
from bsmscout_plugins.samplers.integration.laplace import Linearisations
from bsmscout_plugins.samplers.integration.population import Buffer, Population
from bsmscout_plugins.samplers.solver import Quantities, Solver

MOST_DESCENTS = 512
"""At one time."""
MEASUREMENTS = 40
"""A descent may cost as much as so many measurements of its slopes."""
MOST_ENDS = 20_000
"""The search stops when so many descents have ended at a valid point."""
TOLERANCE = 0.3
"""A gain in chi2 that is not worth a step."""


class IslandSearch:
    """It gives valid points wherever a slope leads, however little of the box that slope covers.

    In a fit, each descent aims at residuals that are drawn from their own errors. Its end is then close to a draw from
    the posterior (randomize-then-optimize: Bardsley et al., SIAM J. Sci. Comput. 36 (2014) A1895).
    """

    FIELDS = StateFields(
        *("solver", "allowance", "cost", "descents", "best", "ends", "end_chi2", "end_points", "end_sizes"),
        *("targets", "best_fit", "linearisations"),
    )

    def __init__(self, context: SamplerContext, likelihood: bool) -> None:
        self._terms, dimension = context.terms if likelihood else (), context.dimension
        self._residuals = sum(term.likelihood.size for term in self._terms)
        self._opaque = any(not term.likelihood.size for term in self._terms)
        self.quantities = Quantities(context, self._residuals + self._opaque)
        self.solver = Solver(context, self.quantities, MOST_DESCENTS)
        self.allowance = self.cost = self.descents = 0
        self.best = Population.unevaluated(self.solver.capacity, dimension)
        """Of each descent, its best valid point so far."""
        self.ends, self.end_chi2, self.end_points = Buffer(dimension), Buffer(), Buffer(dtype=np.int64)
        self.end_sizes = Buffer()
        """For a valid point that was met by chance: ln of the largest likely volume of its island."""
        self.targets, self.best_fit = np.zeros((self.solver.capacity, self._residuals)), np.zeros(self.solver.capacity)
        """Of each descent: the residuals that it aims at, and the chi2 of its best point as measured from those."""
        shapes = (dimension,), (), (self._residuals,), (self._residuals, dimension)
        self.linearisations = Linearisations(*(np.zeros((0, *shape)) for shape in shapes))

    @property
    def found(self) -> Population:
        return Population(self.ends.rows, np.zeros(len(self.ends)), self.end_chi2.rows, self.end_points.rows)

    @property
    def running(self) -> int:
        return self.solver.capacity - len(self.solver.free())

    @property
    def _wanted(self) -> int:
        """How many more descents the allowance pays for, at the mean cost of those that have ended."""
        if not (self.solver.movable and self.quantities.width) or len(self.ends) >= MOST_ENDS:
            return 0
        each = (self.cost + MEASUREMENTS * self.solver.slots) / (self.descents + 1)
        return max(math.floor((self.allowance - self.cost) / each + 0.5) - self.running, 0)

    @property
    def busy(self) -> bool:
        return bool(self.running or self._wanted)

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        dimension = self.best.unit.shape[1]
        while self.busy:
            if len(ids := self.solver.free()[: min(self._wanted, max(count - self.solver.ready(), 0))]):
                allowance = MEASUREMENTS * self.solver.slots
                self.solver.start(ids, rng.random((len(ids), dimension)), 0.5, allowance, tolerance=TOLERANCE)
                self.best[ids], self.best_fit[ids] = Population.unevaluated(len(ids), dimension), np.inf
                self.targets[ids] = rng.standard_normal((len(ids), self._residuals))
            unit, tags = self.solver.ask(count)
            self.cost += len(tags)
            if not self._collect() or len(tags):
                return unit, tags
        return np.zeros((0, dimension)), np.zeros(0, dtype=np.int64)

    def tell(self, tags: Ints, feedback: Feedback, results: Population) -> None:
        ids, fit, rows = tags // self.solver.slots, results.chi2, []
        if self._terms:
            residuals = residuals_of(self._terms, feedback.columns)
            rest = feedback.columns[CHI2_TOTAL] - (residuals**2).sum(axis=0)
            rows.append(residuals - self.targets[ids].T)
            fit = rest + (rows[0] ** 2).sum(axis=0)
            # The rest of chi2 is one more residual. This is its square root where it is large, and always positive.
            rows += [np.exp(np.arcsinh(rest[None] / 2) / 2)] * self._opaque
        self.solver.tell(tags, self.quantities.read(feedback, *rows))
        better = np.flatnonzero(results.valid & (fit < self.best_fit[ids]))
        better = better[np.argsort(-fit[better], kind="stable")]  # the last one that is written stays
        self.best[ids[better]], self.best_fit[ids[better]] = results[better], fit[better]
        self._collect()

    def add(self, points: Population, log_size: float = -math.inf) -> None:
        """Valid points that the sample must account for."""
        self.ends.extend(points.unit)
        self.end_chi2.extend(points.chi2)
        self.end_points.extend(points.point)
        self.end_sizes.extend(np.full(len(points), log_size))

    def _collect(self) -> int:
        """Take in the descents that have ended, and return their number."""
        if len(ended := self.solver.ended()):
            arrived = ended[self.best.valid[ended]]
            self.add(self.best[arrived])
            self.descents += len(ended)
            if self._residuals and len(arrived):
                state, rows = (
                    self.solver.instances,
                    slice(self.quantities.bounds, self.quantities.bounds + self._residuals),
                )
                residuals, slopes = state.values[arrived, rows] + self.targets[arrived], state.slopes[arrived, rows]
                self.linearisations.add(
                    self.best.unit[arrived], self.best.chi2[arrived], *map(np.nan_to_num, (residuals, slopes))
                )
            self.solver.release(ended)
        return len(ended)

    def state(self) -> State:
        return self.FIELDS.write(self)

    def restore(self, state: State) -> None:
        self.FIELDS.read(self, state)
