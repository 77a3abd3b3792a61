"""The sampler: shares the evaluations among its searches, by what each has lately added to the map."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Self

import numpy as np
from pydantic import Field

from bsmscout.plugin import (
    Bools,
    Column,
    Feedback,
    Findings,
    Floats,
    Ints,
    OptionError,
    Options,
    SamplerContext,
    State,
    StateFields,
    Status,
    StreamSampler,
)
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.challenge import Challenge
from bsmscout_plugins.samplers.cover.climbs import Climbs
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.findings import findings
from bsmscout_plugins.samplers.cover.growth import Growth
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.cover.moves import BlindMoves
from bsmscout_plugins.samplers.cover.planes import make_archive
from bsmscout_plugins.samplers.cover.population import SlopeFreeSearch
from bsmscout_plugins.samplers.cover.screening import Screening
from bsmscout_plugins.samplers.cover.seeding import spread_seeds
from bsmscout_plugins.samplers.cover.shares import CHOICES, least_shares, shares
from bsmscout_plugins.samplers.cover.sweeps import Sweeps
from bsmscout_plugins.samplers.cover.tasks import TASKS
from bsmscout_plugins.samplers.searches import Allocator, SearchMethod
from bsmscout_plugins.samplers.solver import Quantities

if TYPE_CHECKING:
    from bsmscout_plugins.samplers.cover.guide import Guide

SOURCES = 7
CLIMBS, MOVES, POPULATION, SWEEPS, SCREENING, GUIDE, SEEDS = range(SOURCES)
"""The source of a point is its tag modulo SOURCES."""
FIELDS = StateFields(
    "rng",
    "archive",
    "edges",
    "ends",
    "growth",
    "climbs",
    "moves",
    "population",
    "sweeps",
    "screening",
    "allocator",
    "seeds",
    "open",
    "unsurveyed",
    "owed",
    "shares",
)


class CoverOptions(Options):
    """The `[sampler]` table of `cover`."""

    planes: list[tuple[Column, Column]] | None = None
    """Pairs of columns to fill. By default those of `[report]`, or else pairs of parameters."""
    extremes: list[Column] = Field(default_factory=list)
    """Columns whose lowest and highest allowed values are wanted."""
    surrogate: bool | None = None
    """Whether to screen candidates with a model learnt from all points, which costs 0.1 to 1 ms per point.
    By default, only with at most 20,000 evaluations per run."""


class Cover(StreamSampler):
    """Finds the allowed region, pushes its edges on each plane, and says what holds them."""

    options_model = CoverOptions
    takes_seeds = True
    state_version = 3

    def __init__(self, options: CoverOptions, context: SamplerContext) -> None:
        super().__init__(options, context)
        rng = self.rng = np.random.default_rng(context.seed)
        budget = int(context.budgets[0])
        self.archive, judged = make_archive(context, options.extremes)
        binning = self.archive.binning
        self.quantities = Quantities(context, observables=int((binning.dimensions < 0).sum()))
        self.edges, self.ends = Edges(self.archive, judged), Ends(binning, options.extremes, context, self.quantities)
        self.growth = Growth(len(self.archive.layers))
        self.climbs = Climbs(rng, context, self.quantities, self.edges, self.ends)
        self.moves, self.population = BlindMoves(rng, context, self.edges), SlopeFreeSearch(rng, context)
        self.sweeps, self.screening = Sweeps(rng, context, self.climbs), Screening(rng, context, self.climbs)
        self.challenge = Challenge(self.climbs, self.sweeps, self.screening)
        self.searches: list[SearchMethod[Heard]]
        self.searches = [self.climbs, self.moves, self.population, self.sweeps, self.screening]
        self.guide: Guide | None = None
        if budget <= settings.SMALL_BUDGET if options.surrogate is None else options.surrogate:
            from bsmscout_plugins.samplers.cover import guide

            self.guide = guide.Guide(rng, context, self.quantities, self.moves, self.ends)
            self.searches.append(self.guide)
        self.allocator = Allocator(len(CHOICES), settings.MEMORY_SHARE * budget + 200, settings.DOUBT)
        self.seeds = spread_seeds(rng, context)
        """Those still to be proposed."""
        self.open = self.unsurveyed = 0
        """Points that have not come back, and evaluations since the edge was surveyed."""
        self.owed = np.zeros(GUIDE + 1)
        """The points that each search should have had by its share, less those that it was asked for."""
        self.shares = self._least_shares() / self._least_shares().sum()
        """Of each choice, as of the last survey."""
        if context.seed.spawn_key[-1:] >= (most := settings.MEMORY // (3 * self.archive.nbytes),):  # the run's number
            cause = (
                f"cover keeps a map of {3 * self.archive.nbytes / 1e6:.1f} MB for each run, and at most {most:,} maps"
            )
            raise OptionError("use", cause, "Lower run.runs: one run fills the most.")

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        sizes = [min(evaluations // runs // batches, most) for batches, most in settings.BATCH_SIZES]
        return runs * max(settings.LEAST_BATCH, *sizes)

    @property
    def found(self) -> bool:
        return bool(self.archive.filled.any() or (self.ends.point >= 0).any())

    def _survey(self) -> None:
        """Look at the edge again, and share the evaluations anew."""
        self.edges.survey()
        self.unsurveyed, self.climbs.awaited = 0, self.challenge.awaited
        self.shares = shares(self._least_shares(), self.allocator, self.challenge, self.growth)

    def _least_shares(self) -> Floats:
        return least_shares(self.found, self.guide is not None, len(self.sweeps.swept) > 0)

    def ask(self, count: int) -> tuple[Floats, Ints]:
        if len(self.seeds):
            unit, self.seeds = self.seeds[:count], self.seeds[count:]
            self.open += len(unit)
            return unit, np.full(len(unit), SEEDS)
        if not (self.open or self.found):
            # No worker is known to be free, and a few descents that get all evaluations arrive first.
            count = min(count, max(settings.LEAST_BATCH, self.growth.evaluations // settings.RAMP))
        self.climbs.shares, others = self.shares[: len(TASKS)], self.shares[len(TASKS) :]
        self.climbs.rate = self.allocator.gains.sum() / (self.allocator.costs.sum() + 1)
        self.owed += count * np.append(self.climbs.shares.sum(), others)
        asked: list[tuple[Floats, Ints]] = []

        def take(source: int, wanted: int) -> int:
            unit, tags = self.searches[source].ask(wanted)
            asked.append((unit, tags * SOURCES + source))
            self.owed[source] -= len(tags)
            return len(tags)

        left = count
        for source in range(len(self.searches) - 1, CLIMBS, -1):
            # Each call has a fixed cost, so a search waits until it is owed a fair part of the batch.
            if left and self.owed[source] >= max(1, count / 3):
                left -= take(source, min(int(self.owed[source]), left))
        left -= take(CLIMBS, left) if left else 0
        if left:
            take(POPULATION if not self.found else MOVES if self.guide is None else GUIDE, left)
        self.owed = self.owed.clip(-self.context.batch, self.context.batch)
        self.open += count
        return np.concatenate([unit for unit, _ in asked]), np.concatenate([tags for _, tags in asked])

    def _record(self, feedback: Feedback, keep: Bools) -> Heard:
        """Enter points in the map. Those that `keep` allows may become starting points."""
        binning, found = self.archive.binning, self.found
        plain, distance = binning.plain(feedback), self.context.loss.distance(feedback)
        gain, cells = self.archive.record(feedback.unit, plain, distance, feedback.point, keep | (not found))
        refitted = (self.edges.refits != self.archive.refits).any()
        self.edges.note_filled(cells)
        results = self.quantities.read(feedback, binning.coordinates(plain)[binning.dimensions < 0])
        gain += settings.END_WORTH * self.ends.record(feedback, results, plain)
        self.growth.note(len(gain), self.archive.opened)
        self.unsurveyed += len(gain)
        due = min(max(settings.SURVEY_SHARE * self.growth.evaluations, settings.SURVEY_LEAST), settings.SURVEY_MOST)
        if self.found and (refitted or not found or self.unsurveyed >= due):
            self._survey()
        heard = Heard(results, feedback.violations.T, distance, gain, feedback.status == Status.FAILED)
        self.climbs.side.remember(results.unit[keep], results.skipped[keep] >= 0)
        if self.guide is not None:
            self.guide.remember(heard, keep)
        return heard

    def tell(self, feedback: Feedback) -> None:
        tags, source = np.divmod(feedback.tag, SOURCES)
        self.open -= len(tags)
        heard = self._record(feedback, (source != CLIMBS) | ~self.climbs.probes(tags))
        choices = np.where(source == CLIMBS, self.climbs.tasks_of(tags * (source == CLIMBS)), len(TASKS) - 1 + source)
        self.allocator.add(choices[source != SEEDS], heard.gain[source != SEEDS])
        self.allocator.gains[: len(TASKS)] += settings.PROOF_WORTH * self.climbs.proofs
        self.climbs.proofs[:] = 0
        for number, search in enumerate(self.searches):
            if len(rows := np.flatnonzero(source == number)):
                search.tell(tags[rows], heard.take(rows))
        if len(rows := np.flatnonzero((source == SEEDS) & ~feedback.valid)):
            self.population.adopt(heard.take(rows))

    def learn(self, feedback: Feedback) -> None:
        if (inside := feedback.inside).any():
            self._record(feedback.take(inside), np.ones(int(inside.sum()), dtype=bool))
            if self.found:
                self._survey()

    def advice(self, seconds_per_point: float) -> list[str]:
        if self.options.surrogate is None and self.guide is None and seconds_per_point > 0.01:
            return ["The calculators are slow, so `surrogate = true` under [sampler] may save evaluations."]
        return []

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return findings(runs)

    def state(self) -> State:
        return FIELDS.write(self, guide=self.guide and self.guide.state())

    def restore(self, state: State) -> None:
        (guide,) = FIELDS.read(self, state, "guide")
        if self.guide is not None and guide is not None:  # a scan that was extended may have outgrown its guide
            self.guide.restore(guide)

    def upgrade(self, state: State, version: int) -> None:
        """Earlier versions belong to other searches, so the map is rebuilt from the stored rows."""
