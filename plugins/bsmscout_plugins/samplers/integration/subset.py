"""Subset simulation: Markov chains that go from a whole box down to the allowed region, and on to the posterior."""

import math
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, Loss, StateFields
from bsmscout_plugins.samplers.integration import levels
from bsmscout_plugins.samplers.integration.box import SubBox, outside
from bsmscout_plugins.samplers.integration.cells import IslandCells
from bsmscout_plugins.samplers.integration.estimate import FEWEST_HITS, LARGEST_SAMPLE, Estimate
from bsmscout_plugins.samplers.integration.families import Families
from bsmscout_plugins.samplers.integration.moves import JUMP, SINGLE, DifferentialMoves
from bsmscout_plugins.samplers.integration.population import Buffer, Population, effective_size, resampled
from bsmscout_plugins.samplers.integration.saved import Saved

SEEN = 8
"""The next level is chosen from so many of the latest states of each chain."""
SNAPSHOTS = 8000
"""States of the last level that are kept whole, to fit a mixture to. No chain gives more than `SEEN`."""


class SubsetSimulation(Saved):
    """Markov chains that sample one level after another. See `levels` for what a level is.

    The first quarter of a level's steps choose the next level. In the rest, every state of every chain is counted,
    moved or not, as in waste-free sequential Monte Carlo (Dau and Chopin, arXiv:2011.02328). Their mean weight in the
    next level is a factor of the integral (Au and Beck 2001), and the chains go on from a fair draw of those states.

    Each chain steps as soon as its result arrives, but all make the same number of steps. Otherwise points that are
    quick to evaluate would count for more.
    """

    FIELDS = StateFields(
        *("limits", "betas", "log_integrals", "least_variance", "cost", "length", "quota", "steps", "waiting"),
        *("cell", "sized_by", "seen", "next_level", "first_counted", "weights", "squares", "moved", "failed"),
    )
    PARTS: ClassVar = {
        "box": SubBox,
        "holes": SubBox,
        "chains": Population,
        "survivors": Population,
        "snapshots": Population,
        "moves": DifferentialMoves,
        "cells": IslandCells,
        "families": Families,
        "sample": Buffer,
    }

    def __init__(
        self, box: SubBox, holes: list[SubBox], beta: float, shape: tuple[int, int], periodic: Bools, unordered: Bools
    ) -> None:
        count, dimension = shape[0], len(box.low)
        self.box, self.holes = box, holes
        """It integrates over the box without the holes."""
        self.limits, self.betas, self.log_integrals = [math.inf], [beta], [box.log_volume]
        self.least_variance = 0.0
        """What the variance of the last of `log_integrals` would be if all states were independent."""
        self.cost = 0
        self.chains, self.families = Population.unevaluated(count, dimension), Families.separate(count)
        self.cells, self.cell = IslandCells(), np.zeros(count, dtype=np.int64)
        sizes, starts = np.full((1, SINGLE + dimension), 0.5), np.array([0, count])
        self.moves = DifferentialMoves(self.chains.unit.copy(), sizes, starts, periodic & (box.width == 1), unordered)
        self._begin_level(shape[1])

    def _begin_level(self, length: int) -> None:
        count = len(self.chains)
        self.length = self.quota = length
        """The steps planned for each chain, and those now granted."""
        self.steps, self.sized_by = np.zeros(count, dtype=np.int64), np.zeros(count, dtype=np.int64)
        self.waiting = np.zeros(count, dtype=bool)
        self.moved = self.failed = 0
        self.choose_again(max(length // 4, 1))

    def choose_again(self, after: int) -> None:
        """Forget the next level, and choose it when each chain has made so many steps."""
        self.next_level: list[float] = []
        self.first_counted, self.seen = after, np.full((3, SEEN, len(self.chains)), np.nan)
        self.weights, self.squares = np.zeros(len(self.chains)), 0.0
        """Of each chain, the sum of its counted states' weights in the next level. `survivors` has one such state."""
        self.survivors = self.chains[np.arange(len(self.chains))]
        self.sample = Buffer(dtype=np.int64)
        self.snapshots = self.chains[:0]

    @property
    def depth(self) -> int:
        return len(self.limits) - 1

    @property
    def arrived(self) -> bool:
        """Whether this level is the last, in which the chains stay to collect the sample."""
        return self.betas[-1] == 1 and self.next_level[:1] == [0]

    @property
    def paused(self) -> bool:
        """Whether all chains have made the steps that they were granted."""
        return bool(self.steps.min() >= self.quota)

    @property
    def counted(self) -> int:
        return int(np.maximum(self.steps - self.first_counted, 0).sum())

    def ask(self, count: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        rows = np.flatnonzero(~self.waiting & (self.steps < (self.quota if self.next_level else self.first_counted)))
        if len(rows) > count:
            rows = rows[np.argsort(self.steps[rows], kind="stable")[:count]]
        self.waiting[rows] = True
        self.cost += len(rows)
        if not (self.depth and len(rows)):
            return self.box.outer(rng.random((len(rows), len(self.box.low)))), rows
        inner = self.box.inner(self.chains.unit[rows])
        candidates, self.sized_by[rows] = self.moves.propose(
            inner, rows, self.cell[rows], self.steps[rows], self.length, rng
        )
        return self.box.outer(candidates), rows

    def tell(self, rows: Ints, candidates: Population, failed: Bools, rng: np.random.Generator) -> None:
        cell = self.cells.of(self.box.inner(candidates.unit)) if self.cells.divisions else self.cell[rows]
        jumping = self.sized_by[rows] == JUMP
        accepted = (candidates.distance <= self.cells.limits[cell]) & (jumping | (cell == self.cell[rows]))
        if self.depth:
            rise = self.betas[-1] * (candidates.chi2 - self.chains.chi2[rows]) / 2
            accepted &= rise <= rng.standard_exponential(len(rows))  # the rule of Metropolis
            self.moves.adapt(self.cell[rows[~jumping]], self.sized_by[rows[~jumping]], accepted[~jumping])
        self.chains[rows[accepted]], self.cell[rows[accepted]] = candidates[accepted], cell[accepted]
        self.moved += int(np.count_nonzero(accepted & candidates.valid))
        self.failed += int(np.count_nonzero(failed))
        self.waiting[rows] = False
        self.steps[rows] += 1
        if self.next_level:
            self._count(rows[self.steps[rows] > self.first_counted], rng)
            return
        self.seen[:, self.steps[rows] % SEEN, rows] = (
            self.chains.distance[rows],
            self.chains.chi2[rows],
            self.cell[rows],
        )
        if np.mean(self.steps >= self.first_counted) >= 0.6:  # to wait for all would leave workers idle
            self._choose_next_level()

    def _choose_next_level(self) -> None:
        distance, chi2, cell = self.seen[:, ~np.isnan(self.seen[0])]
        if np.mean(distance == 0) > levels.ARRIVED:
            self.cells.next_limits = np.zeros(len(self.cells.limits))
            self.next_level = [0.0, *levels.next_beta(chi2[distance == 0], self.betas[-1])]
        else:
            limit = self.cells.aim(cell.astype(np.int64), distance, len(self.chains), len(self.box.low))
            self.next_level = [limit, self.betas[-1], 0.0]
        if self.arrived:
            each = min(SNAPSHOTS // len(self.chains) + 1, SEEN)
            self.snapshots = Population.unevaluated(each * len(self.chains), len(self.box.low))

    def _count(self, rows: Ints, rng: np.random.Generator) -> None:
        states = self.chains[rows]
        _, beta, reference = self.next_level
        weights = levels.weights(states.chi2, beta - self.betas[-1], reference)
        weights *= states.distance <= self.cells.next_limits[self.cell[rows]]
        if self.arrived:
            weights *= outside(self.holes, states.unit)
            if len(self.sample) < LARGEST_SAMPLE:
                self.sample.extend(states.point[weights > 0])
            place = self.steps[rows] // max(self.length // 4, 1) * len(self.chains) + rows
            self.snapshots[place[weights > 0] % len(self.snapshots)] = states[weights > 0]
        self.weights[rows] += weights
        self.squares += float(weights @ weights)
        drawn = rng.random(len(rows)) * self.weights[rows] < weights  # reservoir sampling
        self.survivors[rows[drawn]] = states[drawn]

    def descend(self, count: int, length: int, rng: np.random.Generator) -> None:
        """Go to the next level, with so many chains of so many steps."""
        limit, beta, reference = self.next_level
        self.log_integrals.append(self._log_mean() - (beta - self.betas[-1]) * reference / 2)
        self.least_variance += self._variance()
        self.limits.append(limit)
        self.betas.append(beta)
        inner, rows = self.box.inner(self.survivors.unit), np.flatnonzero(self.weights)
        rows = rows[np.unique(self.survivors.point[rows], return_index=True)[1]]  # copies would look like an island
        travel = self.box.inner(self.chains.unit) - (self.moves.guides if self.depth > 1 else inner)
        former = self.cells.descend(inner[rows], travel[rows], len(self.chains))
        cell, parents = self.cells.of(inner), resampled(self.weights, count, rng)
        parents = parents[np.argsort(cell[parents], kind="stable")]
        self.families = self.families.credited(self.weights).inherited(parents)
        self.chains, self.cell = self.survivors[parents], cell[parents]
        self.moves.follow(inner[parents], self.cell, former, self.weights.sum() ** 2 / self.squares / self.counted)
        self._begin_level(length)

    def _log_mean(self) -> float:
        return self.log_integrals[-1] + math.log(self.weights.sum() / self.counted)

    def _variance(self) -> float:
        """Of `_log_mean`, if this level's states were independent. It stays above 0 when all weights are equal."""
        return (1 + 1 / self.counted) * self.squares / self.weights.sum() ** 2 - 1 / self.counted

    def is_trapped(self, span: int) -> bool:
        """Whether the loss has hardly fallen for so many levels, as in a minimum that is not valid."""
        if self.depth <= span or not self.limits[-1] or self.cells.limits[self.cell].max() > self.limits[-1]:
            return False
        (earlier, latest), skipped = Loss.decode(np.array([self.limits[-1 - span], self.limits[-1]]))
        return bool(skipped[0] == skipped[1] and earlier - latest < 1e-3 * latest)

    def level_estimate(self) -> Estimate:
        """The integral over the present level, which holds the region."""
        variance, fourths = self.families.moments()
        return Estimate(self.log_integrals[-1], max(variance, self.least_variance), fourths)

    def estimate(self) -> Estimate | None:
        if not self.arrived or np.count_nonzero(self.weights) < FEWEST_HITS:
            return None
        variance, fourths = self.families.credited(self.weights).moments()
        variance = max(variance, self.least_variance + self._variance())
        # A chain needs some steps for each dimension to forget where it was.
        effective = min(effective_size(self.weights) + self.moved / (4 * len(self.box.low)), len(self.sample))
        parts = [(self.sample.rows, np.ones(len(self.sample)), 1.0)]
        failure = self.failed / max(self.moved, 1)
        return Estimate(self._log_mean(), variance, fourths, self.cost, effective, failure, parts)
