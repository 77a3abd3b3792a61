"""Which method gets the next evaluations."""

import itertools
import math
from dataclasses import replace
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Ints, SamplerContext, StateFields
from bsmscout_plugins.samplers.integration import plan
from bsmscout_plugins.samplers.integration.adaptation import MOST_DIMENSIONS, AdaptiveSampling
from bsmscout_plugins.samplers.integration.draws import PlainDraws
from bsmscout_plugins.samplers.integration.estimate import Estimate, summed
from bsmscout_plugins.samplers.integration.importance import ImportanceRound
from bsmscout_plugins.samplers.integration.islands import IslandCheck
from bsmscout_plugins.samplers.integration.population import Population, log_sum
from bsmscout_plugins.samplers.integration.saved import Saved
from bsmscout_plugins.samplers.integration.search import IslandSearch
from bsmscout_plugins.samplers.integration.strata import TRIES, Stratum, categories

IN_VAIN, MOST_ISLANDS = 4, 200
"""So many boxes round islands are tried even if none holds a real share of the integral, and so many in all."""
USEFUL, NEGLIGIBLE = 4.0, 6.0
"""In ln(integral) below the largest stratum: a box has a real share down to the first number, and is worth sampling
down to the second."""
UNSEEN = 0.05
"""Where there are several islands, the search goes on while more than this share may be unseen."""
LAST_STEPS = 8
"""The next stage does not wait for the search's last so many points per worker. Few descents are left to give them."""
FEWEST_MODES = 3
"""The slopes at the ends of so many descents are enough for a first mixture."""
MOST_LEARNT = 2000
"""So many stored valid points are kept as places to look."""
RARE_HITS = 20
"""Up to so many valid plain draws are kept as places to look. Each may be an island to which no slope leads."""


class Schedule(Saved):
    """The stages of one run, of which `advance` starts the next. See docs/uniform.md."""

    FIELDS = StateFields("draws", "search", "sampling", "learnt", "fresh", "measured", "missed", "hint", "unseen")
    PARTS: ClassVar = {"strata": Stratum, "earlier": Estimate}

    def __init__(self, context: SamplerContext, likelihood: bool) -> None:
        self.context, self.likelihood = context, likelihood
        self._kinds = np.array(
            [np.isin(np.arange(context.dimension), list(kind)) for kind in (context.periodic, context.unordered)]
        )
        self.draws, self.search = PlainDraws(), IslandSearch(context, likelihood)
        self.sampling = AdaptiveSampling(context.dimension)
        self.strata: list[Stratum] = []
        """One for each category, and then one for each island that needed a box."""
        self.earlier: list[Estimate] = []
        """What an earlier release had measured."""
        self.learnt = self.measured = 0
        """The stored rows that it heard of, and the cost of the last large simulations."""
        self.fresh = False
        """Whether a simulation has ended since importance sampling began."""
        self.missed, self.hint = 0, -math.inf
        """The valid points of the search that no sample accounts for, and the largest of their `end_sizes`."""
        self.unseen = 0.0
        """See `IslandCheck.unseen`."""

    @property
    def budget(self) -> int:
        return int(self.context.budgets[0]) - self.learnt

    @property
    def islands(self) -> list[Stratum]:
        return [each for each in self.strata if each.seed is not None]

    def learn(self, valid: Population, count: int) -> None:
        """Of so many stored rows, these valid ones count as results of the search."""
        self.learnt += count
        self.search.add(valid[: max(MOST_LEARNT - len(self.search.ends), 10)])

    def tell_draws(self, results: Population, failed: Bools) -> None:
        self.draws.tell(results, failed)
        if self.draws.valid <= RARE_HITS:
            self.search.add(results[results.valid], -math.log(self.draws.size))

    def tell_stratum(
        self, index: int, rows: Ints, results: Population, failed: Bools, rng: np.random.Generator
    ) -> None:
        stratum = self.strata[index]
        run = stratum.simulation
        assert run is not None
        if run.limits[-1] and not run.moved and results.valid.any():  # the first hit of a level may be an island
            size = run.log_integrals[-1] - math.log(run.steps.sum() + len(rows))
            self.search.add(results[results.valid][:1], size)
        run.tell(rows, results, failed, rng)
        if run.paused:
            if len(self.search.linearisations.unit) >= FEWEST_MODES and not stratum.guide:
                stratum.allowance = min(stratum.allowance, int(plan.SCOUTING * self.budget / len(self.strata)))
            stratum.steer(rng)
            if stratum.simulation is None and (own := stratum.estimate()):
                self.fresh |= (
                    own.log > max(found.log for each in self.strata if (found := each.estimate())) - NEGLIGIBLE
                )

    def tell_round(
        self,
        own: ImportanceRound,
        rows: Ints,
        results: Population,
        failed: Bools,
        workers: int,
        rng: np.random.Generator,
    ) -> None:
        own.tell(rows, results, failed, rng)
        if not own.used and own.has_ended(min(workers, own.size // 4)):
            own.used = True
            self.sampling.learn_from(own, rng)
        if own.has_ended():
            self.sampling.close(own, self.budget, rng)

    def use_idle_workers(self, count: int) -> bool:
        """While the chains wait for their slowest, let the search go on."""
        if not self.strata or self.search.allowance >= plan.IDLE_SEARCH * self.budget:
            return False
        self.search.allowance += count * self.search.solver.slots
        return True

    def advance(self, left: int, workers: int, rng: np.random.Generator) -> None:
        """Start the next stage, unless one is under way."""
        draws, sampling = self.draws, self.sampling
        if self.search.allowance and not sampling.started and not self.search.busy:
            early = plan.early_search(self.budget, self.search.cost, len(self.search.ends))
            self.search.allowance = max(self.search.allowance, early)
        if draws.asked < draws.size or 2 * draws.told < draws.size or any(each.simulation for each in self.strata):
            return
        if not all(each.used for each in sampling.rounds):
            return
        if not self.strata and self._draw(left):
            return
        searching = self.search.busy and self.search.allowance - self.search.cost > LAST_STEPS * workers
        if (searching and self.search.cost) or self._scout(left, workers):
            return
        if self.fresh:
            self._begin_sampling()
        if not len(sampling.training) and len(self.search.linearisations.unit) >= FEWEST_MODES:
            found = self.search.found[self.search.found.chi2 <= self.search.linearisations.chi2.max()]
            sampling.begin(found, np.full(len(found), 1 / len(found)), np.ones(len(found)), -math.inf)
        patient = sampling.cost < plan.TRIAL * self.budget * (1 + sampling.is_improving) or len(sampling.estimates) < 3
        patient = patient and len(sampling.training) > 0 and not sampling.is_hopeless
        if sampling.is_sound or not patient:
            # A poor mixture says little of what is separate, so a large simulation comes before the islands.
            ready = sampling.is_sound or self.measured or self.likelihood or not len(sampling.training)
            if self._search_further(left) or (ready and self._scout_islands(left)):
                return
            if (sampling.works or not patient) and self._measure(left, workers):
                return
        if not len(sampling.training) or left < plan.SMALLEST_ROUND or self.context.dimension > MOST_DIMENSIONS:
            self._compare_with_search()
            draws.size += min(left, max(draws.size, 100))
            return
        sampling.fit(self._kinds[0], self.search.linearisations)
        missed = self.search.found.unit[self._compare_with_search().rare]
        sampling.start_round(rng.permutation(missed), self.budget, left, workers, rng)

    def _draw(self, left: int) -> bool:
        """Plain draws come first, and go on while the region is large. One that only seemed large is found out."""
        draws, first = self.draws, plan.first_draws(self.budget)
        least = max(2, plan.COMMON * draws.told) if draws.size <= first else plan.COMMON / 3 * draws.told
        if not draws.size or left < plan.SMALLEST_BUDGET - first or (draws.valid >= least and not self.likelihood):
            draws.size += min(left, max(draws.size, first))
            return True
        # Each category needs at least 12 levels of the smallest size.
        effort = plan.scouting_effort(0, self.context.dimension, 0)
        self.strata = categories(self.context, int(left / (12 * effort)))
        return False

    def _start(self, stratum: Stratum, shape: tuple[int, int], allowance: int) -> None:
        """An island's box leaves out the boxes before it, and a category leaves out all."""
        before = itertools.takewhile(lambda each: each is not stratum, self.islands)
        holes = [each.box for each in before if each.estimates or each.simulation]
        stratum.start(shape, allowance, holes, self.likelihood, self._kinds)

    def _scout(self, left: int, workers: int) -> bool:
        """Find the depth of each category. Try again while nothing else leads to the region."""
        self.search.allowance = max(self.search.allowance, int(plan.FIRST_SEARCH * self.budget))
        costs = [each.estimates[-1].cost for each in self.strata if each.estimates]
        blind = not costs and not (len(self.search.ends) and len(self.islands) < TRIES)
        wanted = [each for each in self.strata if each.seed is None and not each.estimates]
        wanted = [each for each in wanted if each.failures < (math.inf if blind else 2 if costs else 1)]
        for each in wanted:
            share = len(wanted)
            effort = plan.scouting_effort(left // share, self.context.dimension, workers // share, each.failures)
            allowance = (left if not costs else min(left // 5, 8 * max(costs) * share)) // share
            self._start(each, plan.scouting_shape(effort, self.context.dimension, workers // share), allowance)
        return bool(wanted)

    def _begin_sampling(self) -> None:
        """Each stratum counts for the fit, even one that seems small: its box may hold only a part of its island."""
        known = [(each.states, found) for each in self.strata if (found := each.estimate()) and len(each.states)]
        total = log_sum([found.log for _, found in known])
        shares = [np.full(len(states), math.exp(found.log - total) / len(states)) for states, found in known]
        training = [np.full(len(states), min(found.effective / len(states), 1.0)) for states, found in known]
        self.fresh = False
        if known:
            states = Population.joined([states for states, _ in known])
            floor = total - 3 * replace(summed([found for _, found in known]), doubt=0.0).error - 2
            self.sampling.begin(states, np.concatenate(shares), np.concatenate(training), floor)

    def _spare(self, left: int) -> float:
        """What a large enough sample leaves of the budget."""
        return left - plan.ENOUGH / self.sampling.efficiency if self.sampling.works else 0.0

    def _search_further(self, left: int) -> bool:
        wanted = min(plan.WHOLE_SEARCH * self.budget, self.search.cost + 0.8 * self._spare(left))
        if self.sampling.is_sound and self._compare_with_search().unseen > UNSEEN:
            needed = 2 * self.search.cost * self.unseen / UNSEEN
            wanted = max(wanted, min(plan.WHOLE_SEARCH * self.budget, self.search.cost + 0.55 * left, needed))
        if wanted < 1.5 * self.search.allowance:
            return False
        self.search.allowance = int(wanted)
        return self.search.busy

    def _compare_with_search(self) -> IslandCheck:
        found = self.search.found
        comparison = IslandCheck(found, self.sampling, self.strata, self.context)
        self.sampling.missed, self.missed = comparison.missed_share, len(comparison.separate)
        self.unseen = comparison.unseen
        self.hint = float(np.max((self.search.end_sizes.rows - found.chi2 / 2)[comparison.separate], initial=-math.inf))
        return comparison

    def _scout_islands(self, left: int) -> bool:
        """Measure boxes round the separate points. Each box that holds a real share allows more of them."""
        islands, found = self.islands, [own.log for each in self.strata if (own := each.estimate())]
        spent = sum(each.lost + (each.estimates[0].cost if each.estimates else 0) for each in islands)
        useful = sum(own.log > max(found) - USEFUL for each in islands if (own := each.estimate()))
        room = min(plan.ISLANDS * self.budget - spent, left * 0.8) if found else left
        effort = plan.scouting_effort(min(self.budget, 100_000), self.context.dimension, 0)
        most = min(2 + 2 * useful, int(room / (15 * effort)), min(IN_VAIN + 3 * useful, MOST_ISLANDS) - len(islands))
        new = list(itertools.islice(self._compare_with_search().new_strata(), max(most, 0)))
        self.strata += new
        for each in new:
            self._start(each, plan.scouting_shape(effort, self.context.dimension, 0), int(room / len(new)))
        return bool(new)

    def _measure(self, left: int, workers: int) -> bool:
        """Large simulations, where importance sampling fails or leaves a spare budget. Larger strata get more."""
        known, sampling = [(each, found) for each in self.strata if (found := each.estimate())], self.sampling
        self._compare_with_search()
        if sampling.works:  # their many chains are another search for islands
            budget = min(0.8 * self._spare(left), plan.SECOND_OPINION * self.budget) / (1 + 2 * bool(self.measured))
        elif self.likelihood:  # tempering lags in a curved valley, so any progress of the mixture is worth more
            budget = 0.7 * left * sampling.is_hopeless
        else:
            budget = left * (0.7 if not sampling.is_hopeless else 0.92 if self.missed else 1.0)
        if not known or budget < (1.5 if sampling.works else 0.6) * max(self.measured, known[0][1].cost):
            return False
        self.measured = int(budget)
        total = log_sum([found.log for _, found in known])
        shares = np.array([math.exp((found.log - total) * 0.7) * len(each.guide) for each, found in known])
        shares /= shares.sum()
        for (each, found), share in zip(known, shares, strict=True):
            if (allowance := int(share * self.measured)) > 0.5 * found.cost:
                shape = plan.first_shape(allowance, len(each.guide) - 1, self.context.dimension, int(share * workers))
                self._start(each, shape, allowance)
        return any(each.simulation for each in self.strata)
