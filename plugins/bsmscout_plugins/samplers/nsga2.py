"""The genetic algorithm NSGA-II, from Optuna."""

from typing import Any
from zlib import crc32

import numpy as np
from pydantic import Field

from bsmscout.plugin import Feedback, Floats, Options, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.studies import OPTUNA, StudySampler

REMEMBERED = 10_000
"""The latest points of a run, which no child repeats."""
ATTEMPTS = 20
"""Children to breed for each place in a generation, before repeats are let in. Without mutation, all may be."""
SAVED = StateFields("generation", "parents", "objectives")


class NSGA2Options(Options):
    """The options of the sampler `nsga2`."""

    population: int = Field(50, ge=2, le=10_000)
    """Points in a generation, and parents kept."""
    crossover: float = Field(0.9, ge=0, le=1)
    """The probability that a child mixes two parents rather than copies one."""
    mutation: float | None = Field(None, ge=0, le=1)
    """The probability that a parameter of a child is drawn anew. By default 1/d for d parameters, and at most 1/2."""
    repeats: bool = False
    """Let a child repeat an earlier point, as Optuna does. Over half of the valid rows may then be copies."""


class NSGA2(StudySampler):
    """Optuna's NSGA-II. Under `aggregate = "vector"` each constraint is an objective of its own."""

    # Only the parents outlive a generation, so time per point, memory and checkpoints do not grow.

    options_model = NSGA2Options
    aggregates = ("sum", "max", "vector")
    citations = (
        OPTUNA,
        """@article{Deb:2002nsga2,
  author = {Deb, Kalyanmoy and Pratap, Amrit and Agarwal, Sameer and Meyarivan, T.},
  title = {A fast and elitist multiobjective genetic algorithm: {NSGA-II}},
  journal = {IEEE Transactions on Evolutionary Computation},
  volume = {6},
  pages = {182--197},
  year = {2002}
}""",
    )

    def __init__(self, options: NSGA2Options, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.generation = 0
        self.parents = np.empty((0, context.dimension))
        self.objectives = np.empty((0, 1))
        self.latest: list[int] = []  # checksums of points

    def _study(self, objectives: int, parents: list[Any], children: list[Any]) -> Any:
        """A study whose sampler sees these as the last generation's parents and children."""
        for number, trial in enumerate(parents + children):
            trial.number = number
        mutation = self.options.mutation
        sampler = self.library_sampler(
            self.optuna.samplers.NSGAIISampler,
            self.generation,
            population_size=self.options.population,
            crossover_prob=self.options.crossover,
            mutation_prob=1 / max(self.context.dimension, 2) if mutation is None else mutation,
        )
        sampler.get_parent_population = lambda study, generation: parents
        sampler.get_population = lambda study, generation: children
        return self.new_study(objectives, sampler)

    def ask(self) -> Floats:
        study = self._study(self.objectives.shape[1], self.finished_trials(self.parents, self.objectives), [])
        children: list[Floats] = []
        known, attempts = set(self.latest), ATTEMPTS * self.options.population
        while len(children) < self.options.population:
            (child,) = self.points_of([study.ask(self.space)])
            checksum, attempts = crc32(child.tobytes()), attempts - 1
            if self.options.repeats or attempts < 0 or checksum not in known:
                children.append(child)
                known.add(checksum)
        return np.array(children)

    def tell(self, feedback: Feedback) -> None:
        self.generation += 1
        self.latest = [*self.latest, *(crc32(point.tobytes()) for point in feedback.unit)][-REMEMBERED:]
        if not len(self.parents) and np.isinf(feedback.score).all():
            return  # nothing to breed from: the next generation is random again
        values = feedback.score[:, None] if feedback.objectives is None else feedback.objectives
        children = self.finished_trials(feedback.unit, values)
        study = self._study(values.shape[1], self.finished_trials(self.parents, self.objectives), children)
        elite = sorted(study.sampler.select_parent(study, self.generation), key=lambda trial: trial.number)
        self.parents, self.objectives = self.points_of(elite), np.array([trial.values for trial in elite])

    def learn(self, feedback: Feedback) -> None:
        """The best stored points, and among equals the latest, compete for places as parents."""
        rows = np.flatnonzero(feedback.inside)[::-1]
        rows = rows[np.argsort(feedback.score[rows], kind="stable")[: self.options.population]]
        if len(rows) and len(rows) + len(self.parents) > 1:  # a child needs two parents
            self.tell(feedback.take(rows))

    def state(self) -> State:
        return SAVED.write(self, latest=np.array(self.latest, dtype=np.uint32))

    def restore(self, state: State) -> None:
        (latest,) = SAVED.read(self, state, "latest")
        self.latest = latest.tolist()
