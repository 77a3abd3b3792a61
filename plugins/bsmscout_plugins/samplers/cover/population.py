"""Finding the region: a population that halves its volume level by level, and starts afresh when it arrives.

At each level the better half is doubled, and all members then wander below the level by differential evolution.
They do not race downhill, so the population holds on to several basins at once.
"""

import numpy as np

from bsmscout.plugin import Bools, Floats
from bsmscout_plugins.samplers.cover.part import Batch, Part, reflect
from bsmscout_plugins.samplers.cover.readout import Readout

STAGE = 1e6
"""The loss of one skipped stage: above any sum of logarithms."""
PATIENCE = 8
"""Levels without progress before a round is given up."""


class Population(Part):
    saved = (
        "unit",
        "violations",
        "stage",
        "scale",
        "spread",
        "level",
        "step",
        "spent",
        "stalled",
        "rounds",
        "movers",
        "informed",
    )

    def __init__(self, rng: np.random.Generator, readout: Readout, dimension: int, budget: int) -> None:
        self.rng, self.readout, self.dimension, self.budget = rng, readout, dimension, budget
        self.sweeps = int(np.clip(np.sqrt(budget) / 100, 2, 3 + dimension / 2))
        """Moves of each member at each level."""
        self.rounds = 0
        self.movers = np.zeros(0, dtype=np.int64)
        """The members whose moves were last asked."""
        self.informed = False
        """Whether the loss has ever shown a way down. Until it does, nothing beats random points."""
        self._restart()

    @property
    def size(self) -> int:
        """Rounds differ in size: small ones end in varied places, and large ones get through harder landscapes."""
        return int(np.clip(np.sqrt(self.budget) / 4, 24, 400) * (1, 2, 0.5, 1, 4, 0.5)[self.rounds % 6])

    def _restart(self) -> None:
        self.unit = np.zeros((0, self.dimension))
        self.violations = np.zeros((0, self.readout.bounds))
        self.stage = np.zeros(0)
        self.scale = np.zeros(self.readout.bounds)
        """The violation of each bound that counts as small; 0 until one is seen."""
        self.spread = np.full(self.dimension, 0.3)
        self.level = -1.0
        """The largest loss allowed; negative while the first members are being drawn."""
        self.step = 0.5
        self.spent = self.stalled = 0

    def _loss(self, violations: Floats, stage: Floats) -> Floats:
        for bound in np.flatnonzero((self.scale == 0) & violations.any(axis=0)):
            self.scale[bound] = np.quantile(violations[violations[:, bound] > 0, bound], 0.1)
        with np.errstate(over="ignore"):
            sizes = np.log1p(np.minimum(violations / np.where(self.scale > 0, self.scale, 1.0), 1e300))
        return STAGE * stage + (sizes * self.readout.weight).sum(axis=1)

    def ask(self, n: int) -> Floats:
        rng, size = self.rng, len(self.unit)
        if self.level < 0:
            return rng.random((n, self.dimension))
        self.movers = (self.spent + np.arange(n)) % size
        difference = self.unit[rng.integers(size, size=n)] - self.unit[rng.integers(size, size=n)]
        blur = np.where((rng.random(n) < 0.15) | ~difference.any(axis=1), 3.0, 0.05)
        difference += blur[:, None] * self.spread * (rng.random((n, self.dimension)) - 0.5)
        share = rng.choice([1.0, 0.3, 0.1], n)
        chosen = rng.random((n, self.dimension)) < share[:, None]
        chosen[np.arange(n), rng.integers(self.dimension, size=n)] = True
        length = self.step * np.exp(0.5 * rng.standard_normal(n)) / np.sqrt(chosen.mean(axis=1))
        return reflect(self.unit[self.movers] + length[:, None] * chosen * difference)

    def _add(self, batch: Batch, rows: Bools) -> None:
        self.unit = np.concatenate([self.unit, batch.unit[rows]])
        self.violations = np.concatenate([self.violations, self.readout.violations(batch.values[rows])])
        self.stage = np.concatenate([self.stage, batch.stage[rows]])

    def adopt(self, batch: Batch) -> None:
        """Begin the first round with those of these points that are excluded."""
        self._add(batch, np.isfinite(batch.stage) & ~batch.valid)

    def tell(self, batch: Batch) -> None:
        violations = self.readout.violations(batch.values)
        self.spent += len(violations)
        if self.level < 0:
            self._add(batch, np.isfinite(batch.stage))
            if len(self.unit) >= self.size or (len(self.unit) and self.spent >= 2 * self.size):
                self._descend()
            return
        passed = self._loss(violations, batch.stage) <= self.level
        members = self.movers[passed]
        self.unit[members], self.violations[members] = batch.unit[passed], violations[passed]
        self.stage[members] = batch.stage[passed]
        self.step = min(self.step * float(np.exp((passed.mean() - 0.3) * min(len(passed) / 30, 1))), 1.0)
        if self.spent >= self.sweeps * len(self.unit):
            self._descend()

    def _descend(self) -> None:
        loss = self._loss(self.violations, self.stage)
        order = np.argsort(loss, kind="stable")[: min((len(loss) + 1) // 2, self.size)]
        level = float(loss[order[-1]])
        if level == self.level and loss.min() < level:  # step off a plateau
            order = order[loss[order] < level]
            level = float(loss[order[-1]])
        slow = self.level >= 0 and self.level - level <= 0.003 * (level % STAGE)
        self.stalled = self.stalled + 1 if slow else 0
        flat = len(loss) > 1 and loss.min() == loss.max()
        self.informed |= not flat
        if level == 0 or flat or self.stalled >= PATIENCE:
            self.rounds += 1
            return self._restart()
        members = self.rng.permutation(np.resize(order, self.size))
        self.unit, self.violations, self.stage = self.unit[members], self.violations[members], self.stage[members]
        self.spread = np.maximum(self.unit.std(axis=0), 0.7 * self.spread)
        self.level, self.spent = level, 0
