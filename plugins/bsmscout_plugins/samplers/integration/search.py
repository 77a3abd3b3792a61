"""The search for islands and modes: descents of the shared solver from random starts."""

import math
from typing import ClassVar

import numpy as np

from bsmscout.plugin import CHI2_TOTAL, Feedback, Floats, Ints, SamplerContext, StateFields, residuals_of
from bsmscout_plugins.samplers.basins import isolated
from bsmscout_plugins.samplers.integration.descents import MEASUREMENTS, Descents
from bsmscout_plugins.samplers.integration.laplace import Linearisations
from bsmscout_plugins.samplers.integration.population import Buffer, Population
from bsmscout_plugins.samplers.integration.saved import Saved

MOST_DESCENTS = 512
"""So many descents run at one time."""
MOST_ENDS = 20_000
"""The search stops when so many descents have ended at a valid point."""
SMALLEST_SCREENING, LARGEST_SCREENING = 300, 4000
"""The numbers of random draws among which starts are chosen."""
SCREENING = 0.65
"""Those draws may take this share of the search."""
RADIUS = 0.08
"""The longest first step from a random start. A longer one would often jump over the nearest island."""
NEAR_MISS = 1e-3
"""In the unit cube. A descent can get so close to a very narrow island and still not hit it, as for abs(x) < 1e-8."""
TOLERANCE = 0.3
"""A gain in chi2 that is not worth a step."""


class IslandSearch(Saved):
    """Descents that find valid points wherever a slope leads, however little of the box that slope covers.

    In a fit, each descent aims at residuals that are drawn from their own errors. Its end is then close to a draw from
    the posterior (randomize-then-optimize: Bardsley et al., SIAM J. Sci. Comput. 36 (2014) A1895).
    """

    FIELDS = StateFields(
        *("solver", "allowance", "cost", "descents", "best", "ends", "end_chi2", "end_points", "end_sizes"),
        *("targets", "best_fit", "linearisations", "screened", "wanted", "open", "starts", "chosen", "used"),
        "given_up",
    )
    PARTS: ClassVar = {"draws": Population}

    def __init__(self, context: SamplerContext, likelihood: bool) -> None:
        self._terms, dimension = context.terms if likelihood else (), context.dimension
        self._residuals = sum(term.likelihood.size for term in self._terms)
        self._opaque = any(not term.likelihood.size for term in self._terms)
        self.solver = Descents(context, self._residuals + self._opaque, MOST_DESCENTS)
        self.quantities = self.solver.quantities
        self.allowance = self.cost = self.descents = self.given_up = 0
        """The evaluations that it may use and has used, its ended descents, and those that ended at a near miss."""
        self.screened = self.wanted = self.open = self.chosen = 0
        """Draws for the screening: all, those to propose, those to hear of, and those that became starts."""
        self.draws: list[Population] = []
        self.starts = np.zeros((0, dimension + 1))
        """The next starts, each followed by its longest first step."""
        self.used = np.zeros(dimension, dtype=bool)
        """The parameters in which some slope was not 0."""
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
    def _descent_cost(self) -> float:
        """The expected cost of a descent."""
        return (self.cost - self.screened + MEASUREMENTS * self.solver.slots) / (self.descents + 1)

    @property
    def busy(self) -> bool:
        """Descents that are under way when the allowance ends go on when it grows."""
        possible = self.solver.movable and self.quantities.width and len(self.ends) < MOST_ENDS
        return bool(possible and (self.allowance - self.cost) > (0 if self.running else self._descent_cost / 2))

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """A tag of -1 marks a draw for the screening."""
        dimension, left = self.best.unit.shape[1], self.allowance - self.cost
        size = min(int(SCREENING * left), LARGEST_SCREENING)
        is_due = self.descents >= 3 and self.screened < SCREENING * self.cost and not (self.wanted or len(self.starts))
        if is_due and size >= max(SMALLEST_SCREENING, 3 * self._descent_cost) and not self.open:
            self.wanted = self.open = size
        draws = min(self.wanted, count)
        self.wanted, self.screened, self.cost = self.wanted - draws, self.screened + draws, self.cost + draws
        unit, tags = np.zeros((0, dimension)), np.zeros(0, dtype=np.int64)
        while self.busy and draws < count and not len(tags):
            room = math.ceil((self.allowance - self.cost - self.wanted) / self._descent_cost / 2) - self.running
            self._start(self.solver.free()[: max(min(room, count - draws - self.solver.ready()), 0)], rng)
            unit, tags = self.solver.ask(count - draws)
            self.cost += len(tags)
            if not self._collect():
                break
        return np.concatenate([rng.random((draws, dimension)), unit]), np.append(np.full(draws, -1), tags)

    def _start(self, ids: Ints, rng: np.random.Generator) -> None:
        if len(ids):
            dimension, chosen = self.best.unit.shape[1], self.starts[: len(ids)]
            starts = np.column_stack([rng.random((len(ids), dimension)), np.full(len(ids), RADIUS)])
            starts[: len(chosen)], self.starts = chosen, self.starts[len(ids) :]
            self.chosen += len(chosen)
            self.solver.start(ids, starts[:, :-1], starts[:, -1], MEASUREMENTS * self.solver.slots, tolerance=TOLERANCE)
            self.best[ids], self.best_fit[ids] = Population.unevaluated(len(ids), dimension), np.inf
            self.targets[ids] = rng.standard_normal((len(ids), self._residuals))

    def _screen(self, results: Population) -> None:
        """When all draws are in, the most isolated become the next starts. They may cost a third of the draws."""
        self.draws.append(results)
        self.open -= len(results)
        if not self.open:
            draws, self.draws = Population.joined(self.draws), []
            order = np.lexsort((draws.chi2, draws.distance))
            ranked = draws.unit[order[np.isfinite(draws.distance[order])]]
            count = int(len(draws) / self._descent_cost / 3) + 2
            rows, steps = isolated(ranked[:, self.used | ~self.used.any()], count)
            self.starts = np.column_stack([ranked[rows], steps])

    def tell(self, tags: Ints, feedback: Feedback, results: Population) -> None:
        if (drawn := tags < 0).any():
            self._screen(results[drawn])
        if not drawn.all():
            self._descend(tags[~drawn], feedback.take(~drawn), results[~drawn])

    def _descend(self, tags: Ints, feedback: Feedback, results: Population) -> None:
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
            squares = self.solver.info["score"][ended[~self.best.valid[ended]]]  # of the distance, by the slopes
            self.given_up += int(np.count_nonzero((squares > 0) & (squares < NEAR_MISS**2)))
            self.used |= self.solver.instances.slopes[ended, : self.quantities.width].any(axis=(0, 1))
            if self._residuals and len(arrived):
                state, first = self.solver.instances, self.quantities.bounds
                rows = slice(first, first + self._residuals)
                residuals, slopes = state.values[arrived, rows] + self.targets[arrived], state.slopes[arrived, rows]
                self.linearisations.add(
                    self.best.unit[arrived], self.best.chi2[arrived], *map(np.nan_to_num, (residuals, slopes))
                )
            self.solver.release(ended)
        return len(ended)
