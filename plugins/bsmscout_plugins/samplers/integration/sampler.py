"""What `uniform` and `posterior` share: the stream of points, and which method gets them next."""

from typing import Any, ClassVar

import numpy as np

from bsmscout.plugin import (
    CHI2_TOTAL,
    Feedback,
    Floats,
    Ints,
    Options,
    SamplerContext,
    State,
    StateFields,
    Status,
    StreamSampler,
)
from bsmscout_plugins.samplers.integration.importance import ImportanceRound
from bsmscout_plugins.samplers.integration.population import Population
from bsmscout_plugins.samplers.integration.schedule import Schedule

DRAWS, SEARCH, FIRST_ROUND, FIRST_STRATUM, TASKS = 0, 1, 2, 512, 1024
"""A tag is TASKS times the number that a task gave to the point, plus the number of the task."""
LEARNT = 200
"""Of each piece of stored rows, so many valid points are taken as results of the search for islands."""


def _task_of(each: ImportanceRound) -> int:
    """Only the last few rounds have open points, so their numbers may repeat."""
    return FIRST_ROUND + each.number % 256


class Integrator(StreamSampler):
    """Integrates the likelihood, or 1, over the allowed part of the box, and gives a weighted sample of it."""

    likelihood: ClassVar[bool]
    citations = (
        """@article{Au:2001,
    author = "Au, Siu-Kui and Beck, James L.",
    title = "{Estimation of small failure probabilities in high dimensions by subset simulation}",
    journal = "Probabilistic Engineering Mechanics",
    volume = "16",
    pages = "263--277",
    year = "2001"
}""",
        """@article{Dau:2022,
    author = "Dau, Hai-Dang and Chopin, Nicolas",
    title = "{Waste-free sequential Monte Carlo}",
    eprint = "2011.02328",
    archivePrefix = "arXiv",
    journal = "J. R. Stat. Soc. B",
    volume = "84",
    pages = "114--148",
    year = "2022"
}""",
        """@article{Cappe:2008,
    author = "Cappe, Olivier and Douc, Randal and Guillin, Arnaud and Marin, Jean-Michel and Robert, Christian P.",
    title = "{Adaptive importance sampling in general mixture classes}",
    eprint = "0710.4242",
    archivePrefix = "arXiv",
    journal = "Statistics and Computing",
    volume = "18",
    pages = "447--459",
    year = "2008"
}""",
    )
    aggregates = ("sum",)
    unbiased = False  # only its weighted sample is

    FIELDS = StateFields("rng", "units", "asked", "told", "failed", "workers", "schedule")

    def __init__(self, options: Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.rng = np.random.default_rng(context.seed)
        self.units = np.zeros(len(context.bounds))
        """For each constraint, its median violation when it was first seen to fail, and 0 before that."""
        self.asked = self.told = self.failed = 0
        self.workers = 0
        """The most points that were open or wanted at one time, if it was ever asked before it had been told."""
        self.schedule = Schedule(context, self.likelihood)

    def ask(self, count: int) -> tuple[Floats, Ints]:
        if self.asked > self.told:
            self.workers = max(self.workers, self.asked - self.told + count)
        schedule, left = self.schedule, max(int(self.context.budgets[0]) - self.asked, count)
        while True:
            schedule.advance(left, self.workers, self.rng)
            unit, tags = self._propose(count)
            if len(tags) or self.asked > self.told:
                break
        if len(tags) < count and self.asked > self.told and schedule.use_idle_workers(count - len(tags)):
            unit, tags = (
                np.concatenate(both) for both in zip((unit, tags), self._propose(count - len(tags)), strict=True)
            )
        self.asked += len(tags)
        return unit, tags

    def _propose(self, count: int) -> tuple[Floats, Ints]:
        """Chains come first, as each of their steps waits for the one before."""
        schedule, rng = self.schedule, self.rng
        tasks: list[tuple[int, Any]]
        tasks = [(FIRST_STRATUM + k, each.simulation) for k, each in enumerate(schedule.strata) if each.simulation]
        tasks += [(_task_of(each), each) for each in schedule.sampling.rounds[-1:]]
        unit, slots = schedule.draws.ask(count, self.context.dimension, rng)
        units, tags = [unit], [slots * TASKS + DRAWS]
        for number, task in [*tasks, (SEARCH, schedule.search)]:
            if (count := count - len(tags[-1])) <= 0:
                break
            unit, slots = task.ask(count, rng)
            units.append(unit)
            tags.append(slots * TASKS + number)
        return np.concatenate(units), np.concatenate(tags)

    def tell(self, feedback: Feedback) -> None:
        if not len(feedback.tag):  # points that an earlier release had proposed
            self.learn(feedback)
            return
        schedule, results, failed = self.schedule, self._read(feedback), feedback.status == Status.FAILED.value
        slots, tasks = np.divmod(feedback.tag, TASKS)
        for task in np.unique(tasks).tolist():
            rows = np.flatnonzero(tasks == task)
            if task == DRAWS:
                schedule.tell_draws(results[rows], failed[rows])
            elif task == SEARCH:
                schedule.search.tell(slots[rows], feedback.take(rows), results[rows])
            elif task >= FIRST_STRATUM:
                schedule.tell_stratum(task - FIRST_STRATUM, slots[rows], results[rows], failed[rows], self.rng)
            else:
                (own,) = (each for each in schedule.sampling.rounds if _task_of(each) == task)
                schedule.tell_round(own, slots[rows], results[rows], failed[rows], self.workers, self.rng)

    def learn(self, feedback: Feedback) -> None:
        """Stored rows come from no known distribution, so no estimate uses them. They only show where to look."""
        self.asked += len(feedback.unit)
        results = self._read(feedback)
        found = results[results.valid & feedback.inside]
        self.schedule.learn(found[self.rng.permutation(len(found))[:LEARNT]], len(results))

    def _read(self, feedback: Feedback) -> Population:
        """With a scale for each constraint, all tighten together whatever their units."""
        self.told += len(feedback.unit)
        self.failed += int(np.count_nonzero(feedback.status == Status.FAILED.value))
        unscaled = np.flatnonzero(self.units == 0)
        for row in unscaled[(feedback.violations[unscaled] > 0).any(axis=1)]:
            self.units[row] = np.median(feedback.violations[row][feedback.violations[row] > 0])
        chi2 = np.where(feedback.valid, feedback.columns[CHI2_TOTAL] if self.likelihood else 0.0, 0.0)
        return Population(feedback.unit, self.context.loss.distance(feedback, self.units), chi2, feedback.point)

    def state(self) -> State:
        return self.FIELDS.write(self)

    def restore(self, state: State) -> None:
        self.FIELDS.read(self, state)
