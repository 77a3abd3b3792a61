"""The search for the best fit, and the evidence that it is the global one."""

import math
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Feedback, Floats, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.profile.pool import CHI2, Pool
from bsmscout_plugins.samplers.profile.settings import DESCENTS, HITS, SAME, Finished, Order, Task

PRECISE = 0.005
"""The best fit is polished again when a point is lower by more than this."""
MODES = 24
"""The most local minima that are kept to start challenges from."""
APART = 0.03
"""Two minima are different if a parameter differs by more, in the unit cube."""
LOWEST_KEPT = 1000
"""Of the values at which descents ended."""
MOST_VARIANTS = 8
"""Of a point's discrete parameters, tried at once."""
FIELDS = StateFields("row", "values", "ends", "descents", "modes", "polished", "held", "blockers", "polishing", "turn")


class Minimum:
    """The best point of the scan, the local minima, and where descents from random points have ended."""

    def __init__(self, context: SamplerContext, pool: Pool, rng: np.random.Generator, names: Sequence[str]) -> None:
        self.context, self.pool, self.rng, self.names = context, pool, rng, names
        self.row: Floats = np.full(pool.rows.shape[1], math.inf)
        self.values = np.zeros(len(names))
        """Of the columns `names` at the best point."""
        self.ends: list[float] = []
        self.modes = np.empty((0, len(self.row)))
        self.descents = self.polishing = self.turn = 0
        self.polished, self.held = math.inf, False
        """The chi2 that polishing last reached, and whether it ended at a minimum."""
        self.blockers: list[int] = []

    @property
    def chi2(self) -> float:
        return float(self.row[CHI2])

    def hits(self, within: float = SAME) -> int:
        return int(np.searchsorted(self.ends, self.chi2 + within))

    def converged(self, noise: float) -> bool:
        """At a kink no slopes show a minimum, but several descents that end at the same chi2 do."""
        precise = (self.held and self.polished < self.chi2 + PRECISE + 5 * noise) or self.hits(PRECISE) >= HITS
        return precise and self.descents >= DESCENTS and self.hits(SAME + 5 * noise) >= HITS

    def see(self, row: Floats, feedback: Feedback, index: int) -> None:
        """Take a point as the new best one."""
        self.row, self.values = (
            row.copy(),
            np.array([feedback.columns[name][index] for name in self.names], dtype=float),
        )

    def hear(self, result: Finished, depth: float) -> list[Order]:
        orders = []
        if result.task == Task.POLISH:
            self.polishing -= 1
            if result.score < self.polished - PRECISE or (result.held and result.score < self.polished + PRECISE):
                if result.score < self.polished - PRECISE:
                    orders = self.variants(Order(Task.POLISH), result, ())
                self.polished, self.held, self.blockers = result.score, result.held, list(result.blockers)
            self.polishing += len(orders)
        if result.task == Task.DESCENT and result.score < math.inf:
            self.descents += 1
            self.ends.insert(int(np.searchsorted(self.ends, result.score)), result.score)
            del self.ends[LOWEST_KEPT:]
        if result.score < self.chi2 + depth:
            modes = self.modes[self.modes[:, CHI2] < self.chi2 + depth]
            same = np.abs(modes - result.row)[:, self.pool.unit :].max(axis=1) < APART
            if not same.any():
                modes = np.vstack([modes, result.row])
            if len(modes) > MODES:  # drop one of the two that are most alike, as along a flat direction
                order = np.argsort(modes[:, CHI2], kind="stable")
                modes = np.delete(modes, order[np.diff(modes[order, CHI2]).argmin() + 1], axis=0)
            self.modes = modes
        return orders

    def polish(self, noise: float) -> list[Order]:
        if self.polishing or not self.chi2 < self.polished - PRECISE - 5 * noise:
            return []
        self.polishing, self.polished, self.held = 1, math.inf, False
        return [Order(Task.POLISH, unit=self.row[self.pool.unit :])]

    def variants(self, order: Order, result: Finished, fixed: Sequence[int]) -> list[Order]:
        """The order again, from the result with one discrete parameter changed. A jump that paid is doubled."""
        orders, unit = [], result.row[self.pool.unit :]
        for j, steps in self.context.steps.items():
            index = min(int(unit[j] * steps), steps - 1)
            jumps = range(-index, steps - index) if j in self.context.unordered else sorted({-1, 1, 2 * result.jump})
            for jump in () if j in fixed else jumps:
                if jump and 0 <= index + jump < steps:
                    changed = unit.copy()
                    changed[j] = (index + jump + 0.5) / steps
                    orders.append(order._replace(unit=changed, jump=jump))
        return [orders[k] for k in self.rng.permutation(len(orders))[:MOST_VARIANTS]] if orders else []

    def random_start(self) -> Floats:
        """Half of them have the discrete values of the best fit, or few could reach its chi2."""
        unit = self.rng.random(self.context.dimension)
        if self.context.steps and self.chi2 < math.inf and self.rng.random() < 0.5:
            discrete = list(self.context.steps)
            unit[discrete] = self.row[self.pool.unit :][discrete]
        return unit

    def hop(self) -> Floats:
        """A good point, with some parameters moved by a hundredth of the box up to all of it."""
        rows, dimension = self.pool.rows, self.context.dimension
        row = rows[self.rng.integers(len(rows))] if len(rows) and self.rng.random() < 0.5 else self.row
        moved = self.rng.random(dimension) < self.rng.random()
        moved[self.rng.integers(dimension)] = True
        unit = row[self.pool.unit :] + moved * self.rng.normal(0, 10 ** self.rng.uniform(-1.5, -0.3), dimension)
        return np.asarray(np.abs((unit + 1) % 2 - 1))

    def challenger(self, number: int) -> Floats:
        """In turn: a local minimum, a random point, another local minimum, and a hop."""
        if number % 2 == 0 and len(self.modes):
            self.turn += 1
            return np.asarray(self.modes[self.turn % len(self.modes), self.pool.unit :])
        return self.random_start() if number % 4 < 2 else self.hop()

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
