"""For small budgets: many candidates for each evaluation, and a surrogate to pick the likeliest new valid point."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.moves import KINDS, SIZES, vary
from bsmscout_plugins.samplers.cover.part import Batch, Part, reflect
from bsmscout_plugins.samplers.cover.process import squared_distances
from bsmscout_plugins.samplers.cover.readout import Readout
from bsmscout_plugins.samplers.cover.surrogate import Surrogate

REMEMBERED = 2000
TRAINING = 450
"""The most points for one fit, drawn from those remembered."""
FITS = 70
CANDIDATES = 64_000
"""Both over the whole budget."""
THOROUGHNESS = 600_000
"""The fewest points of a fit, times the budget. A smaller budget means that an evaluation is worth more."""
CAUTION = 10.0
"""The power of a candidate's chance to be valid, in its merit. It is 1 for a bold try."""
ARMS = (KINDS + 2) * len(SIZES)
"""The blind moves, and two more kinds that are shaped by the surrogate's lengths."""
BANDS = 10
"""Of distance from the nearest valid point, by factors of 2."""


class Guide(Part):
    saved = ("surrogate", "unit", "values", "valid", "heard", "fresh", "finds", "successes", "promises", "choices")

    def __init__(self, rng: np.random.Generator, atlas: Atlas, readout: Readout, dimension: int, budget: int) -> None:
        self.rng, self.atlas, self.readout, self.dimension, self.budget = rng, atlas, readout, dimension, budget
        self.surrogate = Surrogate(readout, dimension, fewest=max(60, THOROUGHNESS // budget))
        self.unit, self.values, self.valid = self.surrogate.unit, self.surrogate.values, np.zeros(0, dtype=bool)
        """The latest points."""
        self.heard = self.fresh = 0
        """Points heard of: in all, and since the last fit."""
        self.finds = 0
        """Valid points that lay far from all earlier ones."""
        self.successes = np.ones(2 * ARMS)
        """How often each move lately made a valid point: as it is, and then with a repair by the surrogate."""
        self.promises = np.zeros((2, BANDS))
        """Valid points that lately came, and that the surrogate promised, in each band."""
        self.choices = np.zeros((3, 0))
        """The move, the band and the chance of each point last asked."""

    def remember(self, batch: Batch, wanted: Bools) -> None:
        """Learn from the points of any search."""
        if self.finds < 100:
            squares = squared_distances(batch.unit[batch.valid & wanted], self.unit[self.valid])
            self.finds += int((squares.min(axis=1, initial=np.inf) > 0.02 * self.dimension).sum())
        values = np.column_stack([batch.values, np.where(np.isfinite(batch.stage), 1.0, -1.0)])
        values[np.isinf(batch.stage), :-1] = np.nan
        self.unit = np.concatenate([self.unit, batch.unit[wanted]])[-REMEMBERED:]
        self.values = np.concatenate([self.values, values[wanted]])[-REMEMBERED:]
        self.valid = np.concatenate([self.valid, batch.valid[wanted]])[-REMEMBERED:]
        self.heard += len(wanted)
        self.fresh += len(wanted)

    def ask(self, n: int) -> Floats:
        if self.fresh >= min(self.budget / FITS, self.heard / 8, REMEMBERED / 4):
            self._refit()
        each = min(max(CANDIDATES // self.budget, 6), 32)
        known = self.unit[self.valid][-max(200, self.surrogate.fewest) :]
        # Bold tries look for other parts of the region, until enough are found or the budget has no room for them.
        boldness = 0.02 + 0.5 * np.exp(-self.finds / 12 - 5 * self.heard / self.budget)
        bold = np.repeat(self.rng.random(n) < boldness, each)
        unit, arms, blocks = self._candidates(bold, known)
        merit, bands, chance = self._judge(unit, bold, known)
        chosen = merit.reshape(n, each).argmax(axis=1) + each * np.arange(n)
        if len(blocks):
            self.atlas.charge(blocks[chosen], 1.0)
        self.choices = np.array([arms[chosen], bands[chosen], np.exp(chance[chosen])])
        return unit[chosen]

    def tell(self, batch: Batch) -> None:
        (arms, bands), chance = self.choices[:2].astype(np.int64), self.choices[2]
        valid, decay = batch.valid[: len(arms)], 0.995 ** len(arms)
        self.successes = decay * self.successes + np.bincount(arms, valid, 2 * ARMS) + 1e-9
        self.promises = decay * self.promises + [np.bincount(bands, each, BANDS) for each in (valid, chance)]

    def _refit(self) -> None:
        # The rarer kind of point, valid or not, says more about the edges, and recent points about the frontier.
        share = self.valid.mean()
        weights = np.where(self.valid, 1 - share, share) + 0.1
        weights[-TRAINING // 5 :] *= 5
        rows = np.argsort(self.rng.exponential(size=len(weights)) / weights)[:TRAINING]
        self.surrogate.learn(self.unit[rows], self.values[rows], self.values[-300:])
        self.fresh = 0

    def _near_misses(self) -> Floats:
        """A tenth of the physical points: those that miss the bounds by least, in ranks."""
        physical = np.flatnonzero(self.values[:, -1] > 0)
        values = self.values[physical]
        misses = np.where(np.isnan(values[:, : self.readout.bounds]), np.inf, self.readout.violations(values))
        ranks = sum((np.searchsorted(np.sort(miss), miss) for miss in misses.T), np.zeros(len(values)))
        return self.unit[physical[np.argsort(ranks, kind="stable")[: min(len(physical) // 10 + 2, 30)]]]

    def _candidates(self, bold: Bools, known: Floats) -> tuple[Floats, Ints, Ints]:
        """The points, the move that made each, and the blocks that they started from, if any."""
        rng, atlas, surrogate, count = self.rng, self.atlas, self.surrogate, len(bold)
        blocks = np.zeros(0, dtype=np.int64)
        if len(atlas.stock):
            blocks = atlas.draw(rng, count)
            start, near, other = atlas.company(rng, blocks)
        elif len(best := self._near_misses()):
            start, near, other = best[rng.integers(len(best), size=(3, count))]
        else:
            start, near, other = rng.random((3, count, self.dimension))
        if len(known):  # The planes show few of the parameters. Starting from outlying points spreads the others too.
            rows = np.flatnonzero(rng.random(count) < 0.4)
            rivals = rng.integers(len(known), size=(len(rows), 4))
            furthest = ((known - known.mean(axis=0)) ** 2).sum(axis=1)[rivals].argmax(axis=1)
            start[rows] = known[rivals[np.arange(len(rows)), furthest]]

        odds = self.successes + 0.5 * self.successes.mean()
        arms = rng.choice(len(odds), count, p=odds / odds.sum())
        unit = vary(rng, start, near, other, arms % ARMS)
        shaped = arms % ARMS >= KINDS * len(SIZES)
        reach = np.minimum(SIZES[arms[shaped] % len(SIZES), None] * surrogate.lengths() ** 1.5, 1.0)
        unit[shaped] = reflect(start[shaped] + reach * rng.uniform(-1, 1, reach.shape))
        anew = rng.random(count) < np.where(bold, 0.7, 0.05)
        unit[anew] = surrogate.repair(surrogate.repair(rng.random((anew.sum(), self.dimension))))
        mend = anew | (arms >= ARMS)
        unit[mend] = surrogate.repair(unit[mend])
        return unit, arms, blocks

    def _judge(self, unit: Floats, bold: Bools, known: Floats) -> tuple[Floats, Ints, Floats]:
        """Each candidate's log merit, from empty cells, distance and chance to be valid; its band; its log chance."""
        bands, chance = np.zeros(len(unit), dtype=np.int64), self.surrogate.chance(unit)
        merit = np.log(self.atlas.promise(self.surrogate.coordinates(unit)))
        merit += 2 * np.minimum(merit, 0)  # a point that opens no cell is worth little, however safe
        if len(known):
            distances = np.sqrt(squared_distances(unit.astype(np.float32), known.astype(np.float32))) + 1e-4
            nearest, typical = distances.min(axis=1), np.sqrt(self.dimension / 6)  # between uniform points
            bands = (-np.log2(nearest)).clip(0, BANDS - 1).astype(np.int64)
            merit += np.where(bold, 2 * np.log(nearest), 1.4 * np.log(np.minimum(nearest, typical / 4)))
            merit += 0.3 * self.dimension * np.log(np.minimum(distances.mean(axis=1), 0.95 * typical))
        # In many dimensions the surrogate is too sure of itself far from its points, so its record corrects it.
        trust = np.minimum(np.log((self.promises[0] + 2) / (self.promises[1] + 2)), 0)
        return merit + np.where(bold, 1, CAUTION) * (chance + trust[bands]), bands, chance
