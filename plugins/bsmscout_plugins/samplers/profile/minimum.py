"""The best fit, and the evidence that it is a minimum."""

import bisect
import math
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Feedback, Floats, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.profile.pool import CHI2, Pool
from bsmscout_plugins.samplers.profile.settings import DESCENTS, HITS, NOISES, SAME, Finished, Order, Purpose

PRECISE = 0.005
"""The best fit is polished again when a point is lower by more than this."""
MODES = 24
"""The most local minima that are kept to start challenges from."""
APART = 0.03
"""Two minima are different if a parameter differs by more, in the unit cube."""
NEAR_BEST = 1.0
"""The end of a descent is forgotten if it lies further above the best chi2. No noise makes the two the same."""
MOST_VARIANTS = 8
"""So many changes of a point's discrete parameters are tried at once."""
FIELDS = StateFields("row", "values", "descents", "modes", "polished", "held", "blockers", "polishing")


class Minimum:
    """The best point of the scan, the local minima, and where descents from random points have ended."""

    def __init__(self, context: SamplerContext, pool: Pool, rng: np.random.Generator, names: Sequence[str]) -> None:
        self.context, self.pool, self.rng, self.names = context, pool, rng, names
        self.row: Floats = np.full(pool.rows.shape[1], math.inf)
        self.values = np.zeros(len(names))
        """The columns `names` at the best point."""
        self.ends: list[float] = []
        """The chi2 at which descents ended, in rising order."""
        self.modes = np.empty((0, len(self.row)))
        self.descents = self.polishing = 0
        self.polished, self.held = math.inf, False
        """The chi2 that polishing last reached, and whether it ended at a minimum."""
        self.blockers: list[int] = []

    @property
    def chi2(self) -> float:
        return float(self.row[CHI2])

    @property
    def unit(self) -> Floats:
        return self.row[self.pool.unit :]

    def hits(self, highest: float) -> int:
        """How many descents have ended below this chi2."""
        return bisect.bisect_left(self.ends, highest)

    def is_repeated(self, noise: float) -> bool:
        """Whether several descents have reached the best chi2."""
        return self.hits(self.chi2 + SAME + NOISES * noise) >= HITS

    def converged(self, noise: float) -> bool:
        """At a kink no slopes show a minimum, but several descents that end at the same chi2 do."""
        close = self.chi2 + PRECISE
        precise = (self.held and self.polished < close + NOISES * noise) or self.hits(close) >= HITS
        return precise and self.descents >= DESCENTS and self.is_repeated(noise)

    def see(self, row: Floats, feedback: Feedback, index: int) -> None:
        """Take a point as the new best one."""
        self.row = row.copy()
        self.values = np.array([feedback.columns[name][index] for name in self.names], dtype=float)

    def hear(self, result: Finished, depth: float) -> list[Order]:
        orders = []
        if result.purpose == Purpose.POLISH:
            self.polishing -= 1
            if result.score < self.polished - PRECISE or (result.held and result.score < self.polished + PRECISE):
                if result.score < self.polished - PRECISE:
                    orders = self.variants(Order(Purpose.POLISH), result, ())
                self.polished, self.held, self.blockers = result.score, result.held, list(result.blockers)
            self.polishing += len(orders)
        if result.purpose == Purpose.DESCENT and result.score < math.inf:
            self.descents += 1
            bisect.insort(self.ends, result.score)
            del self.ends[self.hits(self.chi2 + NEAR_BEST) :]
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
        if self.polishing or not self.chi2 < self.polished - PRECISE - NOISES * noise:
            return []
        self.polishing, self.polished, self.held = 1, math.inf, False
        return [Order(Purpose.POLISH, unit=self.unit)]

    def variants(self, order: Order, result: Finished, fixed: Sequence[int]) -> list[Order]:
        """The order again, from the result with one discrete parameter changed. A jump that helped is doubled."""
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

    def state(self) -> State:
        return FIELDS.write(self, ends=np.array(self.ends))

    def restore(self, state: State) -> None:
        self.ends = np.asarray(FIELDS.read(self, state, "ends")[0]).tolist()
