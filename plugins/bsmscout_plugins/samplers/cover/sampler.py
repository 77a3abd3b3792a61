"""The sampler: shares each batch among its searches, by what each has lately added to the map."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from bsmscout.plugin import Column, Feedback, Findings, Floats, OptionError, Options, RunSampler, SamplerContext, State
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.growth import Growth, findings
from bsmscout_plugins.samplers.cover.moves import Moves
from bsmscout_plugins.samplers.cover.part import Batch, Part, Payoffs
from bsmscout_plugins.samplers.cover.population import Population
from bsmscout_plugins.samplers.cover.readout import Readout
from bsmscout_plugins.samplers.cover.seeding import spread_seeds
from bsmscout_plugins.samplers.cover.walkers import Walkers

SMALL_BUDGET = 20_000
"""Evaluations per run up to which the calculators are taken to be slow."""
MEMORY = 6 * 10**9
"""Bytes that the maps of all runs together may come to."""
WALKERS, POPULATION, MOVES, GUIDE = range(4)


class CoverOptions(Options):
    planes: list[tuple[Column, Column]] | None = None
    """Pairs of columns to fill. By default those of `[report]`, or else pairs of parameters."""
    surrogate: bool | None = None
    """Whether to screen candidates with a model learnt from all points, which costs 0.1 to 1 ms per point.
    By default, only with at most 20,000 evaluations per run."""


class Cover(Part, RunSampler):
    """Finds the allowed region, and fills the planes out to its edges."""

    options_model = CoverOptions
    takes_seeds = True
    saved = ("atlas", "growth", "population", "walkers", "moves", "seeds", "counts", "payoffs", "unsurveyed")

    def __init__(self, options: CoverOptions, context: SamplerContext) -> None:
        super().__init__(options, context)
        rng = self.rng = np.random.default_rng(context.seed)
        budget, dimension = int(context.budgets[0]), context.dimension
        self.budget = budget
        self.atlas = Atlas(context)
        if context.seed.spawn_key[-1:] >= (most := MEMORY // self.atlas.nbytes,):  # the key ends with the run's number
            cause = f"cover keeps a map of {self.atlas.nbytes / 1e6:.1f} MB for each run, and at most {most:,} maps"
            raise OptionError("use", cause, "Lower run.runs: one run fills the most.")
        self.growth = Growth(len(self.atlas.names))
        self.readout = Readout(context, self.atlas.axes)
        self.population = Population(rng, self.readout, dimension, budget)
        self.walkers = Walkers(rng, self.atlas, self.readout, dimension, context.batch)
        self.moves = Moves(rng, self.atlas)
        self.guide = None
        if budget <= SMALL_BUDGET if options.surrogate is None else options.surrogate:
            from bsmscout_plugins.samplers.cover.guide import Guide

            self.guide = Guide(rng, self.atlas, self.readout, dimension, budget)
        self.searches: list[Any] = [self.walkers, self.population, self.moves, self.guide]
        self.seeds = spread_seeds(rng, context)
        """Those still to be evaluated."""
        self.counts = [0, 0, 0, 0]
        """Points last asked of each search."""
        self.payoffs = Payoffs(4, memory=0.95, doubt=3)
        self.unsurveyed = 0
        """Evaluations since the atlas weighed its blocks."""

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        # Walkers take one step per batch, so they need many batches; but each batch has a fixed cost.
        each = evaluations // runs
        return runs * min(max(16, min(each // 200, 50), each // 1000), 1024)

    def _shares(self) -> Floats:
        """Of the next batch, for each search."""
        if not len(self.atlas.stock):
            if not self.population.informed:
                return np.array([0.0, 1.0, 0.0, 0.0])
            # A region that the guide does not find soon is too small for its model.
            guided = np.exp(-self.growth.evaluations / 2000) if self.guide else 0.0
            return guided * np.array([0.35, 0.15, 0.0, 0.5]) + (1 - guided) * np.array([0.5, 0.5, 0.0, 0.0])
        # Walkers and the population open new ground, for which the others then take the credit.
        least, rates = np.array([0.6, 0.08, 0.1, 0.0]), self.payoffs.rates() ** 4
        if self.guide:
            spare = min(max(self.budget / 2000, 1) ** 0.7, 6)
            least = np.array([0.02 * spare, 0.012 * spare, 0.0, 0.1])
        else:
            rates[GUIDE] = 0
        return least + (1 - least.sum()) * rates / rates.sum()

    def ask(self) -> Floats:
        n = min(self.context.batch, self.budget - self.growth.evaluations)
        if len(self.seeds) or n <= 0:
            self.counts = [0, 0, 0, 0]
            return self.seeds[: max(n, 0)]
        counts = self.counts = self.rng.multinomial(n, self._shares()).tolist()
        stillness = self.growth.stillness(self.atlas)
        asked = [self.walkers.ask(counts[WALKERS], self.population.unit, stillness)] if counts[WALKERS] else []
        unused = counts[WALKERS] - sum(map(len, asked))
        counts[WALKERS] -= unused
        counts[GUIDE if self.guide else MOVES if len(self.atlas.stock) else POPULATION] += unused
        asked += [search.ask(count) for search, count in zip(self.searches[1:], counts[1:], strict=True) if count]
        return np.concatenate(asked)

    def tell(self, feedback: Feedback) -> None:
        unit, valid, values = np.array(feedback.unit, order="C"), feedback.valid, self.readout.values(feedback)
        gain = np.zeros(len(unit))
        gain[valid], opened = self.atlas.record(unit[valid], self.readout.coordinates(unit, values)[valid])
        batch = Batch(unit, valid, np.where(np.isfinite(feedback.score), feedback.skipped, np.inf), values, gain)
        self.growth.note(len(unit), opened)
        self.unsurveyed += len(unit)
        if self.unsurveyed >= min(self.growth.evaluations / 50, 4000) if len(self.atlas.stock) else valid.any():
            self.atlas.survey()
            self.unsurveyed = 0

        probe = np.zeros(len(unit), dtype=bool)
        if self.counts[WALKERS]:
            probe[: self.counts[WALKERS]] = self.walkers.probes >= 0
        if self.guide:
            self.guide.remember(batch, ~probe)
        if len(self.seeds):
            self.seeds = self.seeds[len(unit) :]
            return self.population.adopt(batch)
        start = 0
        for search, count in zip(self.searches, self.counts, strict=True):
            if count and search:  # a scan that was extended may have outgrown its guide
                search.tell(batch.take(slice(start, start + count)))
            start += count
        # Probes pay off later, so they are charged at half price.
        self.payoffs.add(np.repeat(np.arange(4), self.counts), gain, 1 - 0.5 * probe)

    def advice(self, seconds_per_point: float) -> list[str]:
        if self.options.surrogate is None and not self.guide and seconds_per_point > 0.01:
            return ["The calculators are slow, so `surrogate = true` under [sampler] may save evaluations."]
        return []

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return findings([run.atlas for run in runs], [run.growth for run in runs])

    def state(self) -> State:
        return super().state() | {"rng": self.rng.bit_generator.state, "guide": self.guide and self.guide.state()}

    def restore(self, state: State) -> None:
        super().restore(state)
        self.rng.bit_generator.state = state["rng"]
        if self.guide and state["guide"]:
            self.guide.restore(state["guide"])
