"""The search for the global minimum: how many descents run, and where they start."""

import math

import numpy as np

from bsmscout.plugin import Floats, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.basins import descents_for, smallest_basin
from bsmscout_plugins.samplers.profile.minimum import Minimum
from bsmscout_plugins.samplers.profile.settings import DESCENTS, KINDS_OF_START, Order, Purpose

SHARES = (0.5, 0.2, 0.05)
"""The search's share of the evaluations while maps are unfinished: before HITS, before DESCENTS, and after both."""
FIRST_DESCENTS, MOST_STARTED, MOST_RUNNING = 8, 64, 256
"""The descents that run side by side: at first, added at one time for idle workers, and to catch up with the share."""
DESCENT_STEPS, LONGEST_DESCENT = 8, 60
"""How often a descent measures its slopes: as a rule, and in a hard fit."""
FILLING_SHARE = 0.5
"""The most of the budget that goes to descents which only keep workers busy, before the maps are finished."""
HOPS, HOPS_WHILE_SHORT = 0.5, 0.15
"""The share of the starts that lie near a good point: as a rule, and while `smallest_basin` needs random ones."""
HOP_SIZES = (-1.5, -0.3)
"""log10 of the size of a hop, in the unit cube."""
LARGEST_DESIGN = 1024
"""Random starts come in Latin hypercubes of at most so many points."""
FIELDS = StateFields("cost", "running", "design", "turn")


class GlobalSearch:
    """Descents from random points, and hops from good ones."""

    def __init__(self, context: SamplerContext, minimum: Minimum, basin: float, rng: np.random.Generator) -> None:
        """`basin` is the option `smallest_basin`."""
        self.context, self.minimum, self.rng = context, minimum, rng
        self._per_random = 2 if context.steps else 1
        """So many descents have one from a wholly random point. See `random_start`."""
        self.needed = descents_for(basin) * self._per_random
        self.cost = self.running = self.turn = 0
        """Its evaluations so far, its tasks under way, and the local minima that it has offered for challenges."""
        self.design: Floats = np.empty((0, context.dimension))
        """The random starts that come next."""

    def missed_basin(self, descents: int) -> float:
        """The share of the box that a minimum can attract and still be missed by so many descents."""
        return smallest_basin(max(descents // self._per_random, 1))

    @property
    def first_descents(self) -> int:
        """Few enough for each to arrive within a small budget."""
        affordable = self.context.budgets[0] // (LONGEST_DESCENT * (self.context.dimension + 1))
        return int(np.clip(affordable, 1, FIRST_DESCENTS))

    def leaves_enough(self, movable: int) -> bool:
        """Whether the descents so far, with those under way, leave the maps their part of the budget."""
        return bool(self.cost + self.running * DESCENT_STEPS * (movable + 1) < FILLING_SHARE * self.context.budgets[0])

    def due(self, spent: int, repeated: bool) -> int:
        """How many tasks to start for its share of `spent`. `repeated`: several descents have reached the best fit."""
        minimum, first = self.minimum, self.first_descents
        owed = SHARES[repeated + (repeated and minimum.descents >= DESCENTS)] * spent - self.cost
        # A few descents cannot claim their share beside hundreds of nodes, so more of them run while it is owed.
        wanted = max(first, min(int(owed) // (4 * DESCENT_STEPS * (self.context.dimension + 1)), MOST_RUNNING))
        return wanted - self.running if minimum.descents + self.running < first or owed >= 0 else 0

    def next_order(self, repeated: bool) -> Order:
        descents = self.minimum.descents
        hops = HOPS_WHILE_SHORT if repeated and descents < self.needed else HOPS
        if descents >= (DESCENTS if repeated else self.first_descents) and self.rng.random() < hops:
            return Order(Purpose.HOP, unit=self.hop())
        if not len(self.design):
            # Each parameter then takes every part of its range, so a narrow resonance is not missed by chance.
            size = min(self.needed // self._per_random, LARGEST_DESIGN)
            slices = self.rng.permuted(np.tile(np.arange(size), (self.context.dimension, 1)), axis=1).T
            self.design = (slices + self.rng.random(slices.shape)) / size
        unit, self.design = self.design[0].copy(), self.design[1:]
        return Order(Purpose.DESCENT, unit=self.random_start(unit))

    def random_start(self, unit: Floats) -> Floats:
        """Half of the random points get the discrete values of the best fit, or few could reach its chi2."""
        if self.context.steps and self.minimum.chi2 < math.inf and self.rng.random() < 0.5:
            discrete = list(self.context.steps)
            unit[discrete] = self.minimum.unit[discrete]
        return unit

    def hop(self) -> Floats:
        """A good point with some parameters moved, and reflected in the faces of the box."""
        pool, dimension, rng = self.minimum.pool, self.context.dimension, self.rng
        row = pool.rows[rng.integers(len(pool.rows))] if len(pool.rows) and rng.random() < 0.5 else self.minimum.row
        moved = rng.random(dimension) < rng.random()
        moved[rng.integers(dimension)] = True
        unit = row[pool.unit :] + moved * rng.normal(0, 10 ** rng.uniform(*HOP_SIZES), dimension)
        return np.asarray(np.abs((unit + 1) % 2 - 1))

    def challenger(self, number: int) -> Floats:
        """The start of a challenge. In turn: a local minimum, a random point, another local minimum, and a hop."""
        modes = self.minimum.modes
        if number % 2 == 0 and len(modes):
            self.turn += 1
            return np.asarray(modes[self.turn % len(modes), self.minimum.pool.unit :])
        return self.random_start(self.rng.random(self.context.dimension)) if number % KINDS_OF_START < 2 else self.hop()

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
