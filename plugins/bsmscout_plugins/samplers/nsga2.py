"""The genetic algorithm NSGA-II, from Optuna."""

from typing import Any

import numpy as np
from pydantic import Field

from bsmscout.plugin import Feedback, Floats, Options, SamplerContext, State
from bsmscout_plugins.samplers.studies import OPTUNA, StudySampler


class NSGA2Options(Options):
    population: int = Field(50, ge=2, le=10_000)
    """Points in a generation, and parents kept."""
    crossover: float = Field(0.9, ge=0, le=1)
    """The probability that a child mixes two parents rather than copies one."""
    mutation: float | None = Field(None, ge=0, le=1)
    """The probability that a parameter of a child is drawn anew. By default, 1 over the number of parameters."""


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

    def _study(self, objectives: int, parents: list[Any], children: list[Any]) -> Any:
        """A study whose sampler sees these as the last generation's parents and children."""
        for number, trial in enumerate(parents + children):
            trial.number = number
        sampler = self.library_sampler(
            self.optuna.samplers.NSGAIISampler,
            self.generation,
            population_size=self.options.population,
            crossover_prob=self.options.crossover,
            mutation_prob=self.options.mutation,
        )
        sampler.get_parent_population = lambda study, generation: parents
        sampler.get_population = lambda study, generation: children
        return self.optuna.create_study(sampler=sampler, directions=["minimize"] * objectives)

    def ask(self) -> Floats:
        study = self._study(self.objectives.shape[1], self.finished_trials(self.parents, self.objectives), [])
        return self.points_of([study.ask(self.space) for _ in range(self.options.population)])

    def tell(self, feedback: Feedback) -> None:
        self.generation += 1
        if not len(self.parents) and np.isinf(feedback.score).all():
            return  # nothing to breed from: the next generation is random again
        values = feedback.score[:, None] if feedback.objectives is None else feedback.objectives
        children = self.finished_trials(feedback.unit, values)
        study = self._study(values.shape[1], self.finished_trials(self.parents, self.objectives), children)
        elite = sorted(study.sampler.select_parent(study, self.generation), key=lambda trial: trial.number)
        self.parents, self.objectives = self.points_of(elite), np.array([trial.values for trial in elite])

    def state(self) -> State:
        return {"generation": self.generation, "parents": self.parents, "objectives": self.objectives}

    def restore(self, state: State) -> None:
        self.generation, self.parents, self.objectives = state["generation"], state["parents"], state["objectives"]
