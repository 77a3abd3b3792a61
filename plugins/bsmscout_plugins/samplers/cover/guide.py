"""For small budgets: many candidates for each evaluation, and a surrogate to pick the likeliest new valid point."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.gaussian_process import squared_distances
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.cover.moves import ARMS, SIZES, BlindMoves, fold
from bsmscout_plugins.samplers.cover.surrogate import Surrogate
from bsmscout_plugins.samplers.searches import draw
from bsmscout_plugins.samplers.solver import Quantities

SHAPED = ARMS + 2 * len(SIZES)
"""The blind moves, and two more kinds whose steps follow the surrogate's length scales."""
BANDS = 10
"""Of distance from the nearest valid point, by factors of 2."""
SEPARATE = 0.02
"""The squared distance per parameter that makes a valid point a separate find."""
TAG_SHAPE = (2 * SHAPED, BANDS, 101)
"""A tag holds the move, with or without a repair on the surrogate; the band; and the predicted chance in per cent."""
FIELDS = StateFields(
    "surrogate", "unit", "values", "valid", "heard", "fresh", "finds", "successes", "promises", "queue", "tags"
)


class Guide:
    """The search that the option `surrogate` turns on. It learns from the points of all searches."""

    def __init__(
        self, rng: np.random.Generator, context: SamplerContext, quantities: Quantities, moves: BlindMoves, ends: Ends
    ) -> None:
        self.ends = ends
        self.rng, self.quantities, self.moves, self.archive = rng, quantities, moves, moves.archive
        self.dimension, self.budget = context.dimension, int(context.budgets[0])
        self.surrogate = Surrogate(quantities, self.dimension, self.budget)
        self.unit, self.values, self.valid = self.surrogate.unit, self.surrogate.values, np.zeros(0, dtype=bool)
        """The latest points."""
        self.heard = self.fresh = 0
        """Points heard of: in all, and since the last fit."""
        self.finds = 0
        """Valid points that lay far from all earlier ones."""
        self.successes = np.ones(2 * SHAPED)
        """How often each move lately made a valid point."""
        self.promises = np.zeros((2, BANDS))
        """Valid points that lately came, and that the surrogate promised, in each band."""
        self.queue, self.tags = self.unit, np.zeros(0, dtype=np.int64)
        """Points that are chosen and not yet proposed. Choosing a few at once costs hardly more than choosing one."""

    def remember(self, heard: Heard, wanted: Bools) -> None:
        unit, valid, skipped, values = heard.results.take(wanted)
        if self.finds < 10 * settings.BOLD_FINDS:
            squares = squared_distances(unit[valid], self.unit[self.valid])
            self.finds += int((squares.min(axis=1, initial=np.inf) > SEPARATE * self.dimension).sum())
        values = np.column_stack([np.where(skipped[:, None] < 0, np.nan, values), np.where(skipped < 0, -1.0, 1.0)])
        self.unit = np.concatenate([self.unit, unit])[-settings.REMEMBERED :]
        self.values = np.concatenate([self.values, values])[-settings.REMEMBERED :]
        self.valid = np.concatenate([self.valid, valid])[-settings.REMEMBERED :]
        self.heard += len(wanted)
        self.fresh += len(wanted)

    def ask(self, count: int) -> tuple[Floats, Ints]:
        if count > len(self.tags):
            unit, tags = self._choose(max(count - len(self.tags), settings.QUEUED))
            self.queue, self.tags = np.concatenate([self.queue, unit]), np.concatenate([self.tags, tags])
        asked, self.queue, self.tags = (self.queue[:count], self.tags[:count]), self.queue[count:], self.tags[count:]
        return asked

    def tell(self, tags: Ints, heard: Heard) -> None:
        arms, bands, chance = np.unravel_index(tags, TAG_SHAPE)
        valid, kept = heard.results.valid, np.exp(-len(tags) / settings.GUIDE_MEMORY)
        self.successes = kept * self.successes + np.bincount(arms, valid, 2 * SHAPED) + 1e-9
        self.promises = kept * self.promises + [np.bincount(bands, each, BANDS) for each in (valid, chance / 100)]

    def _choose(self, count: int) -> tuple[Floats, Ints]:
        if len(self.unit) and self.fresh >= min(
            self.budget / settings.FITS, self.heard / settings.REFIT, settings.REMEMBERED / 4
        ):
            # The rarer kind of point, valid or not, says more about the edges, and recent points about the frontier.
            share = self.valid.mean()
            weights = np.where(self.valid, 1 - share, share) + settings.COMMON
            weights[-settings.TRAINING // settings.NEWEST :] *= settings.NEWEST
            rows = np.argsort(self.rng.exponential(size=len(weights)) / weights)[: settings.TRAINING]
            self.surrogate.learn(self.unit[rows], self.values[rows], self.values[-settings.TRAINING :])
            self.fresh = 0
        each = min(max(settings.SCREENED // self.budget, settings.FEWEST_SCREENED), settings.MOST_SCREENED)
        known = self.unit[self.valid][-settings.TRAINING :]
        boldness = settings.BOLD_LAST + settings.BOLD_FIRST * np.exp(
            -self.finds / settings.BOLD_FINDS - settings.BOLD_FADING * self.heard / self.budget
        )
        bold = np.repeat(self.rng.random(count) < boldness, each)
        unit, arms = self._candidates(bold, known)
        merit, bands, chance = self._judge(unit, bold, known)
        chosen = merit.reshape(count, each).argmax(axis=1) + each * np.arange(count)
        percent = np.nan_to_num(100 * np.exp(chance[chosen])).round().clip(0, 100).astype(np.int64)
        return unit[chosen], np.ravel_multi_index((arms[chosen], bands[chosen], percent), TAG_SHAPE)

    def _candidates(self, bold: Bools, known: Floats) -> tuple[Floats, Ints]:
        """The points, and the move that made each. Most bold ones are random points, repaired on the surrogate."""
        rng, surrogate, count = self.rng, self.surrogate, len(bold)
        arms = draw(rng, self.successes + settings.EXPLORING * self.successes.mean(), count)
        anew = (rng.random(count) < np.where(bold, settings.ANEW_BOLD, settings.ANEW)) | (not len(known))
        unit = np.empty((count, self.dimension))
        if len(known):
            cells, blocks = self.moves.edges.draw(rng, count)
            start = self.archive.kept[blocks]
            unit = self.moves.vary(cells, blocks, arms % SHAPED % ARMS)
            # The planes show few of the parameters. Starting from outlying points spreads the others too.
            rivals = rng.integers(len(known), size=(count, settings.RIVALS))
            furthest = ((known - known.mean(axis=0)) ** 2).sum(axis=1)[rivals].argmax(axis=1)
            outlying = rng.random((count, 1)) < settings.OUTLYING
            moved = np.where(outlying, known[rivals[np.arange(count), furthest]], start)
            reach = np.minimum(SIZES[arms % len(SIZES), None] * surrogate.lengths() ** settings.SHAPING, 1.0)
            step = np.where(arms[:, None] % SHAPED >= ARMS, reach * rng.uniform(-1, 1, reach.shape), unit - start)
            unit = fold(moved + step, self.moves.periodic)
        unit[anew] = surrogate.repair(surrogate.repair(rng.random((int(anew.sum()), self.dimension))))
        mend = anew | (arms >= SHAPED)
        unit[mend] = surrogate.repair(unit[mend])
        return unit, arms

    def _judge(self, unit: Floats, bold: Bools, known: Floats) -> tuple[Floats, Ints, Floats]:
        """Each candidate's log merit, from empty cells, distance and chance to be valid; its band; its log chance."""
        binning, bands = self.archive.binning, np.zeros(len(unit), dtype=np.int64)
        coordinates = unit.T[binning.dimensions]
        coordinates[binning.dimensions < 0] = self.surrogate.observables(unit).T
        with np.errstate(over="ignore"):
            positions = (coordinates - binning.start[:, None]) / binning.width[:, None]
        cells, _, counted = self.archive.locate(positions, unit)
        worth = (self.archive.promise(cells) * counted).sum(axis=0) + settings.END_WORTH * self.ends.beyond(positions)
        merit, chance = np.log(worth + settings.LEAST_WORTH), self.surrogate.chance(unit)
        merit += settings.IDLE * np.minimum(merit, 0)  # a point that opens no cell is worth little, however safe
        if len(known):
            distances = np.sqrt(squared_distances(unit.astype(np.float32), known.astype(np.float32))) + 1e-4
            nearest, typical = distances.min(axis=1), np.sqrt(self.dimension / 6)  # between uniform points
            bands = (-np.log2(nearest)).clip(0, BANDS - 1).astype(np.int64)
            merit += settings.APART * np.log(np.where(bold, nearest, np.minimum(nearest, settings.NEAR * typical)))
            merit += settings.SPREAD * self.dimension * np.log(np.minimum(distances.mean(axis=1), typical))
        # In many dimensions the surrogate is too sure of itself far from its points, so its record corrects it.
        trust = np.minimum(np.log((self.promises[0] + 2) / (self.promises[1] + 2)), 0)
        return merit + np.where(bold, 1, settings.CAUTION) * (chance + trust[bands]), bands, chance

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
