"""The sampler: it shares the evaluations among the search for the best fit and the maps."""

import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from bsmscout.plugin import (
    CHI2_TOTAL,
    Feedback,
    Findings,
    Floats,
    Ints,
    SamplerContext,
    State,
    StateFields,
    StreamSampler,
)
from bsmscout_plugins import migrations
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.global_search import MOST_STARTED, GlobalSearch
from bsmscout_plugins.samplers.profile.log_scales import LogScales
from bsmscout_plugins.samplers.profile.minimum import Minimum
from bsmscout_plugins.samplers.profile.options import ProfileOptions, mapped_columns
from bsmscout_plugins.samplers.profile.pool import CHI2, COORDINATES, Pool
from bsmscout_plugins.samplers.profile.profile_map import CHECK, ProfileMap
from bsmscout_plugins.samplers.profile.readout import Fit, findings
from bsmscout_plugins.samplers.profile.scheduler import SEARCH, Scheduler
from bsmscout_plugins.samplers.profile.settings import CHALLENGES, KEPT_ABOVE, Order, Purpose, depth
from bsmscout_plugins.samplers.solver.instances import START

BATCH = 256
"""A step has at most so many points by default. In a larger one, new descents take the places that are left."""
MOST_SEEDS = 64
"""So many of the `[seeds]` start a descent."""
LEAST_STEP, SPENT_PER_POINT, SPENT_PER_DESCENT = 48, 1000, 200
"""A long scan has cheap points, so small steps cost it more than the points in them. A step gets one more point, up
to the first number, and one more descent, for so many evaluations that are spent."""
DOUBT_TURNS = 16
"""A finished map looks for nodes in doubt once in so many turns, as that costs more than a step."""
IDLE_CHALLENGES = 0.3
"""The share of the tasks for idle workers that challenge a finished map, once the search is complete."""
FIELDS = StateFields("rng", "pool", "minimum", "search", "log_scales", "scheduler", "extremes", "spent", "open", "turn")


class Profile(StreamSampler):
    """The best fit, confidence intervals, and the profile likelihood on planes. It needs a `[likelihood]`."""

    options_model = ProfileOptions
    takes_seeds = True
    state_version = 2

    def __init__(self, options: ProfileOptions, context: SamplerContext) -> None:
        super().__init__(options, context)
        mapped = mapped_columns(options, context)
        names = list(dict.fromkeys(name for columns in mapped for name in columns))
        axes = {name: Coordinate(name, COORDINATES + k, context) for k, name in enumerate(names)}
        self.coordinates = list(axes.values())
        self.maps = []
        for columns in mapped:
            reach, nodes = depth(options.n_sigma, len(columns)), options.resolution * len(columns) // 2
            self.maps.append(ProfileMap([axes[name] for name in columns], reach, nodes, context.dimension))
        self.depth = depth(options.n_sigma, 2)
        self.rng = np.random.default_rng(context.seed)
        self.pool = Pool(len(names), context.dimension, [[axis.place for axis in each.axes] for each in self.maps])
        inputs = [name for term in context.terms for each in term.inputs for name in each.names]
        kept = dict.fromkeys([*context.parameters, *names, *inputs, *(term.column for term in context.terms)])
        self.minimum = Minimum(context, self.pool, self.rng, list(kept))
        self.search = GlobalSearch(context, self.minimum, options.smallest_basin, self.rng)
        self.log_scales = LogScales(self.coordinates, context)
        self.scheduler = Scheduler(context, len(names), self.maps)
        self.extremes = np.outer([math.inf, -math.inf], np.ones(self.pool.unit))
        """The lowest and highest value at each place of a row, among all valid points."""
        self.spent = self.open = self.turn = 0
        """The evaluations that are finished, those that are open, and how often the maps were advanced."""
        seeds = self.rng.permutation(context.seeds.unit)[:MOST_SEEDS] if context.seeds else ()
        self._give(SEARCH, [Order(Purpose.HOP, unit=unit) for unit in seeds])

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        return BATCH * runs

    def ask(self, count: int) -> tuple[Floats, Ints]:
        solver, units, tags = self.scheduler.solver, [], []
        # Workers are idle if it is asked while points are open, or for more points than usual.
        least = max(count - BATCH, min(self.spent // SPENT_PER_POINT, LEAST_STEP), 1)
        left, needed = count, count if self.open else min(least, count)
        for attempt in range(100):
            idle = max(needed - (count - left), 0) if attempt and not len(solver.ended()) else 0
            if idle and self.options.stop_when_converged and self.fit().converged():
                break
            stuck = left == count and not self.open
            if idle and not (stuck or self._may_fill()):
                break
            self._manage(idle, stuck)
            unit, tag = solver.ask(left)
            units.append(unit)
            tags.append(tag)
            left -= len(tag)
            if not left or (count - left >= needed and (attempt >= 2 or not len(solver.ended()))):
                break
        self.open += count - left
        return np.concatenate(units), np.concatenate(tags)

    def _give(self, index: int, orders: Sequence[Order], source: int = -1) -> list[tuple[int, Order, int]]:
        """Count the orders as running. Queue those with a starting point, and return the others."""
        for order in orders:
            if index == SEARCH:
                self.search.running += 1
            elif order.purpose == Purpose.CHALLENGE:
                self.maps[index].challenges += 1
            else:
                self.maps[index].running += 1
        self.scheduler.queue += [(index, order) for order in orders if order.unit is not None]
        return [(index, order, source) for order in orders if order.unit is None]

    def _manage(self, idle: int, stuck: bool) -> None:
        """Hear the tasks that have ended, and start new ones. `idle` workers lack work; if `stuck`, all do."""
        scheduler, minimum, solver = self.scheduler, self.minimum, self.scheduler.solver
        ended = solver.ended()
        ended = ended[: max(len(solver.free()) // 2, 8)]  # each may need instances for its neighbours
        follow_ups = self._hear(ended) if len(ended) else []
        best = minimum.chi2
        if len(minimum.modes) and (2 * minimum.descents >= self.search.first_descents or not self.search.running):
            self._give(SEARCH, minimum.polish(scheduler.noise))
            self._advance_maps(best)
        self._search(idle, stuck)
        scheduler.launch(follow_ups, ended, best, minimum.converged(scheduler.noise))

    def _hear(self, ended: Ints) -> list[tuple[int, Order, int]]:
        minimum, follow_ups = self.minimum, []
        rows, results = self.scheduler.collect(ended)
        useful = np.ones(len(rows), dtype=bool)
        for place, (source, (index, grid, result)) in enumerate(zip(ended.tolist(), results, strict=True)):
            if index == SEARCH:
                self.search.running -= 1
                self._give(SEARCH, minimum.hear(result, self.depth))
                continue
            profile = self.maps[index]
            profile.challenges -= result.purpose == Purpose.CHALLENGE
            profile.running -= result.purpose != Purpose.CHALLENGE
            if grid == profile.grids and result.key in profile.grid.nodes:
                new, orders = profile.hear(result, minimum.chi2)
                if new and self.context.steps and profile.stage == CHECK and result.score < math.inf:
                    fixed = [axis.dimension for axis in profile.axes]
                    orders += minimum.variants(Order(Purpose.TRY, result.key), result, fixed)
                follow_ups += self._give(index, orders, source)
                useful[place] = new or result.purpose == Purpose.CHALLENGE
        self.pool.add(rows[useful], minimum.chi2 + KEPT_ABOVE)
        return follow_ups

    def _advance_maps(self, best: float) -> None:
        movable, self.turn = self.scheduler.solver.movable, self.turn + 1
        lacking = 1.5 * movable * self.scheduler.opaque  # without residuals, each node measures slopes again
        unfinished = sum(len(each.axes) == 2 and not each.finished for each in self.maps)
        affordable = (int(self.context.budgets[0]) - self.spent - self.open) / max(unfinished, 1)
        starts = self.open // (movable + 3)  # with many workers, floods start from more nodes
        for index, profile in enumerate(self.maps):
            # A finished map has only to read the pool now and then.
            if not profile.running and (not profile.finished or (self.turn + index) % len(self.maps) == 0):
                self._choose_scales(profile, best)
                costs = 2 + lacking, 8 + movable + lacking  # of a node in each pass, as measured on known fits
                spreads = self.extremes[1] - self.extremes[0]
                self._give(index, profile.advance(self.pool, best, spreads, affordable, costs, starts))
            if profile.stage == CHECK and not profile.unchallenged:
                self._challenge(index, CHALLENGES - profile.unbeaten - profile.challenges)
            elif profile.finished and self.turn % DOUBT_TURNS == 0:
                self._challenge(index, 2 * len(profile.in_doubt(best)) - profile.challenges)

    def _choose_scales(self, profile: ProfileMap, best: float) -> None:
        """If a column of this map spans decades, make its coordinate logarithmic, and start its maps again."""
        for axis in (each for each in profile.axes if each in self.log_scales.free and not each.knee):
            good = self.pool.rows[self.pool.rows[:, CHI2] <= best + profile.depth, axis.place]
            if knee := self.log_scales.knee(axis, good):
                axis.knee = knee
                self.scheduler.bend(axis.place, knee)
                for rows in (self.pool.rows, self.minimum.row, self.minimum.modes, self.extremes):
                    rows[..., axis.place] = np.arcsinh(rows[..., axis.place] / knee)
                for each in (each for each in self.maps if axis in each.axes):
                    each.restart()

    def _challenge(self, index: int, count: int) -> None:
        if count > 0:
            profile = self.maps[index]
            numbers = range(first := profile.unbeaten + profile.challenges, first + count)
            keys = zip(numbers, profile.to_challenge(numbers, self.rng, self.minimum.chi2), strict=False)
            self._give(index, [Order(Purpose.CHALLENGE, key, self.search.challenger(number)) for number, key in keys])

    def _may_fill(self) -> bool:
        """Whether idle workers may take new descents. Thousands of them must not spend what the maps will need."""
        if self.minimum.chi2 == math.inf or all(each.finished for each in self.maps):
            return True
        solver = self.scheduler.solver
        return self.search.leaves_enough(solver.movable) and 2 * self.search.running < solver.capacity

    def _search(self, idle: int, stuck: bool) -> None:
        """Start the descents that are due, and more of them for idle workers."""
        search, minimum = self.search, self.minimum
        repeated = minimum.is_repeated(self.scheduler.noise)
        count = search.due(self.spent, repeated)
        if idle and (stuck or self._may_fill()):
            waiting = any(each.running for each in self.maps) or minimum.descents < search.first_descents
            nothing_valid = search.cost > 20 and minimum.chi2 == math.inf and not search.running
            more = max(math.ceil(idle / 2), 0 if waiting else self.spent // SPENT_PER_DESCENT)
            count = max(count, MOST_STARTED if nothing_valid else min(more, MOST_STARTED))
        spare = idle and (minimum.descents >= search.needed or not repeated)
        finished = [index for index, each in enumerate(self.maps) if spare and each.finished and not each.direct]
        count = max(min(count, self.scheduler.solver.capacity - len(self.scheduler.queue)), 0)
        if challenges := int(self.rng.binomial(count, IDLE_CHALLENGES)) if finished else 0:
            self._challenge(finished[self.rng.integers(len(finished))], challenges)
        self._give(SEARCH, [search.next_order(repeated) for _ in range(count - challenges)])

    def _rows(self, feedback: Feedback) -> Floats:
        """The points as rows of the pool. The chi2 of one that is not valid is inf. It also notes the best point."""
        chi2 = np.where(feedback.valid, feedback.columns[CHI2_TOTAL], math.inf)
        chi2[((feedback.unit < 0) | ~(feedback.unit <= 1)).any(axis=1)] = math.inf
        rows = np.column_stack(
            [chi2, feedback.point, *(axis.read(feedback) for axis in self.coordinates), feedback.unit]
        )
        self.spent += len(rows)
        if len(valid := rows[chi2 < math.inf, : self.pool.unit]):
            np.fmin(self.extremes[0], np.fmin.reduce(valid), out=self.extremes[0])
            np.fmax(self.extremes[1], np.fmax.reduce(valid), out=self.extremes[1])
            if chi2[index := int(chi2.argmin())] < self.minimum.chi2:
                self.minimum.see(rows[index], feedback, index)
        return rows

    def tell(self, feedback: Feedback) -> None:
        solver, rows = self.scheduler.solver, self._rows(feedback)
        self.open -= len(rows)
        owner, _, purpose = self.scheduler.tasks[feedback.tag // solver.slots, :3].T
        self.search.cost += int(np.count_nonzero(owner == SEARCH))
        if self.log_scales.wants_draws:
            starts = (purpose == Purpose.DESCENT) & (feedback.tag % solver.slots == START)
            self.log_scales.add_draws(rows[starts, : self.pool.unit])
        solver.tell(feedback.tag, solver.read(feedback, rows[:, COORDINATES : self.pool.unit].T))

    def learn(self, feedback: Feedback) -> None:
        rows = self._rows(feedback)
        self.search.cost = self.spent // 2  # the stored points count half for each purpose
        if self.minimum.chi2 < math.inf:
            self.pool.add(rows, self.minimum.chi2 + KEPT_ABOVE)
            self.minimum.modes = self.minimum.row[None]

    def fit(self) -> Fit:
        constant = [axis.name for axis in self.coordinates if np.ptp(self.extremes[:, axis.place]) == 0]
        return Fit(self.search, self.minimum, self.maps, self.scheduler.blockers, self.scheduler.noise, constant)

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return findings([run.fit() for run in runs])

    def state(self) -> State:
        return FIELDS.write(self, maps=[each.state() for each in self.maps], budget=int(self.context.budgets[0]))

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("profile", self, state, version)

    def restore(self, state: State) -> None:
        maps, budget = FIELDS.read(self, state, "maps", "budget")
        for each, saved in zip(self.maps, maps, strict=True):
            each.restore(saved)
            if budget != self.context.budgets[0]:  # a finer grid may now be affordable
                each.looked_at = math.inf
