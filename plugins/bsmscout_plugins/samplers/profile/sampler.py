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
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.minimum import Minimum
from bsmscout_plugins.samplers.profile.options import ProfileOptions, mapped_columns
from bsmscout_plugins.samplers.profile.pool import COORDINATES, Pool
from bsmscout_plugins.samplers.profile.profile_map import CHECK, ProfileMap
from bsmscout_plugins.samplers.profile.readout import Fit, findings
from bsmscout_plugins.samplers.profile.scheduler import SEARCH, Scheduler
from bsmscout_plugins.samplers.profile.settings import (
    CHALLENGES,
    DESCENTS,
    HITS,
    KEPT_ABOVE,
    SAME,
    SEARCH_SHARES,
    STOP_DESCENTS,
    STOP_SHARE,
    Order,
    Task,
    depth,
)

BATCH = 256
"""A step has at most so many points by default. In a larger one, new descents take the places that are left."""
FIRST_DESCENTS, MOST_SEEDS, LEAST_STEP = 8, 64, 48
"""Descents that run side by side, seeds that are used, and the points of a step in a long scan."""
FILLING_SHARE, DESCENT_STEPS = 0.5, 8
"""Of the budget, for descents that only keep workers busy; and about how often each measures its slopes."""
FIELDS = StateFields(
    "rng", "pool", "minimum", "scheduler", "extremes", "spent", "searched", "open", "searching", "turn"
)


class Profile(StreamSampler):
    """The best fit, confidence intervals, and the profile likelihood on planes. It needs a `[likelihood]`."""

    options_model = ProfileOptions
    takes_seeds = True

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
        self.scheduler = Scheduler(context, len(names), self.maps)
        self.extremes = np.outer([math.inf, -math.inf], np.ones(self.pool.unit))
        """The lowest and highest value at each place of a row, among all valid points."""
        self.spent = self.searched = self.open = self.searching = self.turn = 0
        """Evaluations: told, told for the search, and open. The search's running tasks. A count of its starts."""
        seeds = self.rng.permutation(context.seeds.unit)[:MOST_SEEDS] if context.seeds else ()
        self._give(SEARCH, [Order(Task.HOP, unit=unit) for unit in seeds])

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        return BATCH * runs

    def ask(self, count: int) -> tuple[Floats, Ints]:
        solver, units, tags = self.scheduler.solver, [], []
        # Workers wait if it is asked while points are open, or for more points than usual.
        left, needed = count, count if self.open else min(max(count - BATCH, self._least_step()), count)
        for attempt in range(100):
            idle = max(needed - (count - left), 0) if attempt and not len(solver.ended()) else 0
            if idle and self._may_stop():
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

    def _may_stop(self) -> bool:
        searched = self.minimum.descents >= STOP_DESCENTS or self.searched >= STOP_SHARE * self.context.budgets[0]
        return self.options.stop_when_converged and searched and self.fit().converged()

    def _give(self, index: int, orders: Sequence[Order], source: int = -1) -> list[tuple[int, Order, int]]:
        """Count the orders as running. Queue those with a starting point, and return the others."""
        for order in orders:
            if index == SEARCH:
                self.searching += 1
            elif order.task == Task.CHALLENGE:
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
        heirs = self._hear(ended) if len(ended) else []
        best = minimum.chi2
        if len(minimum.modes) and (2 * minimum.descents >= self._first_descents() or not self.searching):
            self._give(SEARCH, minimum.polish(scheduler.noise))
            self._advance_maps(best)
        self._search(idle, stuck)
        scheduler.launch(heirs, ended, best)

    def _hear(self, ended: Ints) -> list[tuple[int, Order, int]]:
        minimum, heirs = self.minimum, []
        rows, results = self.scheduler.collect(ended)
        useful = np.ones(len(rows), dtype=bool)
        for place, (source, (index, grid, result)) in enumerate(zip(ended.tolist(), results, strict=True)):
            if index == SEARCH:
                self.searching -= 1
                self._give(SEARCH, minimum.hear(result, self.depth))
                continue
            profile = self.maps[index]
            profile.challenges -= result.task == Task.CHALLENGE
            profile.running -= result.task != Task.CHALLENGE
            if grid == profile.grids and result.key in profile.grid.nodes:
                new, orders = profile.hear(result, minimum.chi2)
                if new and self.context.steps and profile.stage == CHECK and result.score < math.inf:
                    fixed = [axis.dimension for axis in profile.axes]
                    orders += minimum.variants(Order(Task.TRY, result.key), result, fixed)
                heirs += self._give(index, orders, source)
                useful[place] = new or result.task == Task.CHALLENGE
        self.pool.add(rows[useful], minimum.chi2 + KEPT_ABOVE)
        return heirs

    def _advance_maps(self, best: float) -> None:
        movable, self.turn = self.scheduler.solver.movable, self.turn + 1
        lacking = 1.5 * movable * self.scheduler.opaque
        unfinished = sum(len(each.axes) == 2 and not each.finished for each in self.maps)
        affordable = (int(self.context.budgets[0]) - self.spent - self.open) / max(unfinished, 1)
        starts = self.open // (movable + 3)  # with many workers, floods start from more nodes
        for index, profile in enumerate(self.maps):
            # A finished map has only to read the pool now and then.
            if not profile.running and (not profile.finished or (self.turn + index) % len(self.maps) == 0):
                costs = 2 + lacking, 8 + movable + lacking
                spreads = self.extremes[1] - self.extremes[0]
                self._give(index, profile.advance(self.pool, best, spreads, affordable, costs, starts))
            if profile.stage == CHECK and not profile.unchallenged:
                self._challenge(index, CHALLENGES - profile.unbeaten - profile.challenges)

    def _challenge(self, index: int, count: int) -> None:
        profile, orders = self.maps[index], []
        for number in self.rng.integers(4) + np.arange(count) if count > 0 and profile.grid.nodes else ():
            key = profile.challenge(self.rng, self.minimum.chi2)
            orders.append(Order(Task.CHALLENGE, key, self.minimum.challenger(number)))
        self._give(index, orders)

    def _least_step(self) -> int:
        """A long scan has cheap points. New descents then fill its small steps, which cost more than such points."""
        return int(np.clip(self.spent // 1000, 1, LEAST_STEP))

    def _first_descents(self) -> int:
        """Few enough for each to arrive within a small budget."""
        return int(np.clip(self.context.budgets[0] // (60 * (self.context.dimension + 1)), 1, FIRST_DESCENTS))

    def _may_fill(self) -> bool:
        """Whether idle workers may take new descents. Thousands of them must not spend what the maps will need."""
        solver = self.scheduler.solver
        promised = self.searched + self.searching * DESCENT_STEPS * (solver.movable + 1)
        waiting = self.minimum.chi2 < math.inf and not all(each.finished for each in self.maps)
        return not waiting or (
            promised < FILLING_SHARE * self.context.budgets[0] and 2 * self.searching < solver.capacity
        )

    def _search(self, idle: int, stuck: bool) -> None:
        minimum, first = self.minimum, self._first_descents()
        sure = minimum.hits(SAME + 5 * self.scheduler.noise) >= HITS
        owed = SEARCH_SHARES[sure + (sure and minimum.descents >= DESCENTS)] * self.spent - self.searched
        # A few descents cannot claim their share beside hundreds of nodes, so more of them run while it is owed.
        wanted = max(first, min(int(owed) // (4 * DESCENT_STEPS * (self.context.dimension + 1)), BATCH))
        count = wanted - self.searching if minimum.descents + self.searching < first or owed >= 0 else 0
        if idle and (stuck or self._may_fill()):
            waiting = any(each.running for each in self.maps) or minimum.descents < first
            hopeless = self.searched > 20 and minimum.chi2 == math.inf and not self.searching
            count = max(count, min(-(-idle // 2), 64), 64 * hopeless, 0 if waiting else min(64, self.spent // 200))
        for _ in range(min(count, self.scheduler.solver.capacity - len(self.scheduler.queue))):
            draw = self.rng.random() if minimum.descents >= (DESCENTS if sure else first) else 0.0
            index = int(self.rng.integers(len(self.maps))) if self.maps else 0
            if draw > 0.7 and idle and self.maps and self.maps[index].finished and not self.maps[index].direct:
                self._challenge(index, 1)
            elif draw > 0.5:
                self._give(SEARCH, [Order(Task.HOP, unit=minimum.hop())])
            else:
                self._give(SEARCH, [Order(Task.DESCENT, unit=minimum.random_start())])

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
        self.searched += int(np.count_nonzero(self.scheduler.tasks[feedback.tag // solver.slots, 0] == SEARCH))
        solver.tell(feedback.tag, solver.read(feedback, rows[:, COORDINATES : self.pool.unit].T))

    def learn(self, feedback: Feedback) -> None:
        rows = self._rows(feedback)
        self.searched = self.spent // 2  # the stored points count half for each purpose
        if self.minimum.chi2 < math.inf:
            self.pool.add(rows, self.minimum.chi2 + KEPT_ABOVE)
            self.minimum.modes = self.minimum.row[None]

    def fit(self) -> Fit:
        constant = [axis.name for axis in self.coordinates if np.ptp(self.extremes[:, axis.place]) == 0]
        return Fit(self.context, self.minimum, self.maps, self.scheduler.blockers, self.scheduler.noise, constant)

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return findings([run.fit() for run in runs])

    def state(self) -> State:
        return FIELDS.write(self, maps=[each.state() for each in self.maps], budget=int(self.context.budgets[0]))

    def restore(self, state: State) -> None:
        maps, budget = FIELDS.read(self, state, "maps", "budget")
        for each, saved in zip(self.maps, maps, strict=True):
            each.restore(saved)
            if budget != self.context.budgets[0]:  # a finer grid may now be affordable
                each.looked_at = math.inf
