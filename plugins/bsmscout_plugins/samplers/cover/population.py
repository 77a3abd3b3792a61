"""Finding the region without slopes: a population that halves its volume level by level, and then starts afresh.

At each level the better half is doubled, and all members then wander below the level by differential evolution.
They do not race downhill, so the population holds on to several basins at once.
"""

import numpy as np

from bsmscout.plugin import Floats, Ints, Loss, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.cover.moves import fold

PATIENCE, SLOW = 8, 0.003
"""A round is given up after so many levels in a row that lower the loss by less than this share."""
ROUND_SIZES = (1, 2, 0.5, 1, 4, 0.5)
"""Rounds differ in size: small ones end in varied places, and large ones get through harder landscapes."""
CROSSOVER = np.array([1.0, 0.3, 0.1])
"""The shares of the parameters that a move may change."""
ACCEPTANCE = 0.3
"""The length of the moves is tuned until this share stay below the level."""
BLURRED = 0.15
"""This share of the moves ignore the shape of the population, so that it cannot collapse."""
BLUR, LEAST_BLUR = 3.0, 0.05
"""The noise of those moves, and of the others, in units of the population's spread."""
SMALLEST, LARGEST = 24, 400
"""The size of a round is a quarter of the root of the budget, within these limits."""
SMALL = 0.1
"""This quantile of a bound's first violations is its unit."""
SHRINKING = 0.7
"""The spread falls at most by this factor from one level to the next."""
FIELDS = StateFields(
    "unit", "violations", "skipped", "scale", "spread", "level", "step", "spent", "stalled", "rounds", "asked"
)


class SlopeFreeSearch:
    """It ranks points by the scan's `[loss]`, with each violation in units of its own small values."""

    def __init__(self, rng: np.random.Generator, context: SamplerContext) -> None:
        self.rng, self.context, self.budget = rng, context, int(context.budgets[0])
        self.periodic = np.array(sorted(context.periodic), dtype=np.int64)
        self.moves = int(np.clip(np.sqrt(self.budget) / 100, 2, 3 + context.dimension / 2))
        """Moves of each member at each level."""
        self.rounds = self.asked = 0
        self._restart()

    @property
    def size(self) -> int:
        return int(np.clip(np.sqrt(self.budget) / 4, SMALLEST, LARGEST) * ROUND_SIZES[self.rounds % len(ROUND_SIZES)])

    def _restart(self) -> None:
        self.unit, self.violations = np.zeros((0, self.context.dimension)), np.zeros((0, len(self.context.bounds)))
        self.skipped = np.zeros(0, dtype=np.int64)
        self.scale = np.zeros(len(self.context.bounds))
        """The violation of each bound that counts as small; 0 until one is seen."""
        self.spread = np.full(self.context.dimension, 0.3)
        self.level = -1.0
        """The largest distance allowed; negative while the first members are being drawn."""
        self.step = 0.5
        self.spent = self.stalled = 0

    def _distance(self, violations: Floats, skipped: Ints) -> Floats:
        for bound in np.flatnonzero((self.scale == 0) & (violations > 0).any(axis=0)):
            self.scale[bound] = np.quantile(violations[violations[:, bound] > 0, bound], SMALL)
        loss = self.context.loss.total(violations.T, self.scale)
        return np.where(skipped < 0, np.inf, np.where((loss > 0) | (skipped > 0), Loss.encode(loss, skipped), 0.0))

    def ask(self, count: int) -> tuple[Floats, Ints]:
        """A tag is the member that moves."""
        rng, size, shape = self.rng, len(self.unit), (count, self.context.dimension)
        if self.level < 0:
            return rng.random(shape), np.zeros(count, dtype=np.int64)
        movers = (self.asked + np.arange(count)) % size
        self.asked += count
        difference = self.unit[rng.integers(size, size=count)] - self.unit[rng.integers(size, size=count)]
        blur = np.where((rng.random(count) < BLURRED) | ~difference.any(axis=1), BLUR, LEAST_BLUR)
        difference += blur[:, None] * self.spread * (rng.random(shape) - 0.5)
        chosen = rng.random(shape) < rng.choice(CROSSOVER, (count, 1))
        chosen[np.arange(count), rng.integers(shape[1], size=count)] = True
        length = self.step * np.exp(0.5 * rng.standard_normal(count)) / np.sqrt(chosen.mean(axis=1))
        return fold(self.unit[movers] + length[:, None] * chosen * difference, self.periodic), movers

    def adopt(self, heard: Heard) -> None:
        """Begin a round with those of these points that are physical."""
        rows = np.flatnonzero(heard.results.skipped >= 0)
        self.unit = np.concatenate([self.unit, heard.results.unit[rows]])
        self.violations = np.concatenate([self.violations, heard.violations[rows]])
        self.skipped = np.concatenate([self.skipped, heard.results.skipped[rows]])

    def tell(self, tags: Ints, heard: Heard) -> None:
        self.spent += len(tags)
        if self.level < 0:
            self.adopt(heard)
            if len(self.unit) >= self.size or (len(self.unit) and self.spent >= 2 * self.size):
                self._descend()
            return
        passed = self._distance(heard.violations, heard.results.skipped) <= self.level
        members = tags[passed] % len(self.unit)
        self.unit[members], self.violations[members] = heard.results.unit[passed], heard.violations[passed]
        self.skipped[members] = heard.results.skipped[passed]
        self.step = min(self.step * float(np.exp((passed.mean() - ACCEPTANCE) * min(len(passed) / 30, 1))), 1.0)
        if self.spent >= self.moves * len(self.unit):
            self._descend()

    def _descend(self) -> None:
        distance = self._distance(self.violations, self.skipped)
        order = np.argsort(distance, kind="stable")[: min((len(distance) + 1) // 2, self.size)]
        level = float(distance[order[-1]])
        if level == self.level and distance.min() < level:  # step off a plateau
            order = order[distance[order] < level]
            level = float(distance[order[-1]])
        loss, skipped = Loss.decode(np.array([self.level, level]))
        slow = self.level >= 0 and skipped[0] == skipped[1] and loss[0] - loss[1] <= SLOW * loss[1]
        self.stalled = self.stalled + 1 if slow else 0
        if level == 0 or (len(distance) > 1 and distance.min() == distance.max()) or self.stalled >= PATIENCE:
            self.rounds += 1
            return self._restart()
        members = self.rng.permutation(np.resize(order, self.size))
        self.unit, self.violations, self.skipped = self.unit[members], self.violations[members], self.skipped[members]
        self.spread = np.maximum(self.unit.std(axis=0), SHRINKING * self.spread)
        self.level, self.spent = level, 0

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
