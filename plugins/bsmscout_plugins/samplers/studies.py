"""What the samplers on Optuna share: studies on the unit cube that resume exactly.

A study that is reloaded from its trials diverges from the original, because the state of Optuna's generator is lost.
So each generation gets a new Optuna sampler, seeded from the run's seed and the number of the generation.
"""

from typing import Any

import numpy as np

from bsmscout.plugin import Floats, RunSampler, SamplerContext

OPTUNA = """@inproceedings{Akiba:2019optuna,
  author = {Akiba, Takuya and Sano, Shotaro and Yanase, Toshihiko and Ohta, Takeru and Koyama, Masanori},
  title = {Optuna: A Next-generation Hyperparameter Optimization Framework},
  booktitle = {Proceedings of the 25th ACM SIGKDD International Conference on Knowledge Discovery and Data Mining},
  year = {2019},
  eprint = {1907.10902},
  archivePrefix = {arXiv}
}"""


class StudySampler(RunSampler):
    """One run, whose points are the trials of an Optuna study."""

    def __init__(self, options: Any, context: SamplerContext) -> None:
        import optuna

        super().__init__(options, context)
        self.optuna: Any = optuna
        self.space = {name: self._distribution(axis) for axis, name in enumerate(context.parameters)}

    def _distribution(self, axis: int) -> Any:
        """Optuna sees a discrete parameter as the number of its value, counted from 0."""
        kinds, count = self.optuna.distributions, self.context.steps.get(axis)
        if count is None:
            return kinds.FloatDistribution(0.0, 1.0)
        if axis in self.context.unordered:
            return kinds.CategoricalDistribution(range(count))
        return kinds.IntDistribution(0, count - 1)

    def new_study(self, objectives: int = 1, sampler: Any = None) -> Any:
        """Made in silence, and with the user's own level of logging left as it was."""
        logging = self.optuna.logging
        level = logging.get_verbosity()
        logging.set_verbosity(logging.WARNING)
        try:
            return self.optuna.create_study(sampler=sampler, directions=["minimize"] * objectives)
        finally:
            logging.set_verbosity(level)

    def stream(self, generation: int) -> np.random.SeedSequence:
        seed = self.context.seed
        return np.random.SeedSequence(seed.entropy, spawn_key=(*seed.spawn_key, generation))

    def library_sampler(self, kind: type, generation: int, **settings: Any) -> Any:
        """An Optuna sampler for one generation."""
        sampler = kind(seed=int(self.stream(generation).generate_state(1)[0]), **settings)
        # The space is fixed; a new sampler would work it out again from every trial so far.
        sampler.infer_relative_search_space = lambda study, trial: self.space
        return sampler

    def finished_trials(self, unit: Floats, values: Floats) -> list[Any]:
        """From points, shape (n, dimension), and their objectives, shape (n, m)."""
        points = unit.tolist()
        for axis, count in self.context.steps.items():
            for point in points:
                point[axis] = min(int(point[axis] * count), count - 1)
        return [
            self.optuna.trial.create_trial(
                params=dict(zip(self.space, point, strict=True)), distributions=self.space, values=objectives
            )
            for point, objectives in zip(points, values.tolist(), strict=True)
        ]

    def points_of(self, trials: list[Any]) -> Floats:
        asked = [trial.params for trial in trials]
        unit = np.array([[params[name] for name in self.space] for params in asked], dtype=float)
        for axis, count in self.context.steps.items():
            unit[:, axis] = (unit[:, axis] + 0.5) / count
        return unit
