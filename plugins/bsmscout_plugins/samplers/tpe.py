"""The tree-structured Parzen estimator, from Optuna."""

import functools
import warnings
from typing import Any

import numpy as np
from pydantic import Field

from bsmscout.plugin import Feedback, Floats, Options, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.studies import OPTUNA, StudySampler

# Optuna's time for one proposal grows with the points that it remembers times the parameters. See docs/methods.md.
SECONDS_PER_POINT_AND_PARAMETER = 1e-6
SECONDS_AT_LEAST = 1e-3
GOOD = 25
"""The most points that Optuna counts as good: those of the least score."""


class TPEOptions(Options):
    """The options of the sampler `tpe`."""

    startup: int = Field(10, ge=1)
    """Random points before the first model is fitted."""
    candidates: int = Field(24, ge=1, le=10_000)
    """Draws from the density of the good points, of which the most promising one is proposed."""
    multivariate: bool = True
    """Model the parameters jointly, as arXiv:2206.09223 does, rather than one by one."""
    paper: bool = False
    """Behave as Optuna 2.8 did in arXiv:2206.09223: wider kernels, and ties between points broken by chance."""
    memory: int = Field(2000, ge=500)
    """The most points to learn from. Beyond it, the oldest quarter is forgotten, except for the best points."""


@functools.cache
def _scott_estimator() -> type:
    """Optuna's Parzen estimator, with one width for all kernels, as in the joint model of Optuna 2.8."""
    from optuna.samplers._tpe.parzen_estimator import _ParzenEstimator

    class ScottEstimator(_ParzenEstimator):
        def _calculate_distributions(self, observations: Any, *arguments: Any) -> Any:
            kernels: Any = super()._calculate_distributions(observations, *arguments)
            if hasattr(kernels, "sigma") and (n := len(observations)):  # categories have no width
                # Scott's rule, with Optuna's factor and floor. The last kernel is the prior, as wide as the range.
                share = max(0.2 * n ** (-1 / (len(self._search_space) + 4)), 1 / min(100, n + 2))
                kernels.sigma[:-1] = share * kernels.sigma[-1]
            return kernels

    return ScottEstimator


class TPE(StudySampler):
    """Optuna's tree-structured Parzen estimator, for costly models."""

    options_model = TPEOptions
    citations = (
        OPTUNA,
        """@inproceedings{Bergstra:2011tpe,
  author = {Bergstra, James and Bardenet, R{\\'e}mi and Bengio, Yoshua and K{\\'e}gl, Bal{\\'a}zs},
  title = {Algorithms for Hyper-Parameter Optimization},
  booktitle = {Advances in Neural Information Processing Systems 24},
  year = {2011}
}""",
    )

    def __init__(self, options: TPEOptions, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.study = self.new_study()
        self.asked: list[Any] = []
        self.told = 0
        self.history = np.empty((0, context.dimension + 1))  # each point of the study, and its score
        self.physical = False

    @classmethod
    def default_batch(cls, evaluations: int, runs: int, dimension: int) -> int:
        return runs

    def ask(self) -> Floats:
        samplers = self.optuna.samplers
        if self.physical and self.told >= self.options.startup:
            with warnings.catch_warnings(action="ignore", category=self.optuna.exceptions.ExperimentalWarning):
                sampler = self.library_sampler(
                    samplers.TPESampler,
                    self.told,
                    n_startup_trials=0,
                    n_ei_candidates=self.options.candidates,
                    multivariate=self.options.multivariate,
                    constant_liar=self.context.batch > 1,  # keeps the points of one step apart
                )
            if self.options.paper:
                self.study._get_trials = self._shuffled_trials
            if self.options.paper and self.options.multivariate:
                sampler._parzen_estimator_cls = _scott_estimator()
            if not self.options.multivariate:
                del sampler.infer_relative_search_space
        else:  # unphysical points alone have no best ones to imitate
            sampler = self.library_sampler(samplers.RandomSampler, self.told)
        self.study.sampler = sampler
        self.asked = [self.study.ask(self.space) for _ in range(self.context.batch)]
        return self.points_of(self.asked)

    def _shuffled_trials(self, *arguments: Any, **keywords: Any) -> list[Any]:
        """Optuna 2.8 ranked the points by an unstable sort, so each step took other valid points as the good ones."""
        trials = self.optuna.Study._get_trials(self.study, *arguments, **keywords)
        return [trials[row] for row in np.random.default_rng(self.stream(self.told)).permutation(len(trials))]

    def tell(self, feedback: Feedback) -> None:
        self.told += len(feedback.score)
        self.physical |= bool(np.isfinite(feedback.score).any())
        self.history = np.vstack([self.history, np.column_stack([feedback.unit, feedback.score])])
        if len(self.history) > self.options.memory:
            kept = np.arange(len(self.history)) >= len(self.history) - 3 * self.options.memory // 4
            kept[np.argsort(self.history[:, -1], kind="stable")[:GOOD]] = True
            self._remember(self.history[kept])
        elif self.asked:
            for trial, score in zip(self.asked, feedback.score.tolist(), strict=True):
                self.study.tell(trial, score)
        else:  # they were asked before a resume
            self._remember(self.history)

    def learn(self, feedback: Feedback) -> None:
        self.tell(feedback.take(feedback.inside))

    def _remember(self, history: Floats) -> None:
        """Begin a new study, of these points."""
        self.history, self.study = history, self.new_study()
        self.study.add_trials(self.finished_trials(history[:, :-1], history[:, -1:]))

    def advice(self, seconds_per_point: float) -> list[str]:
        budget = int(self.context.budgets[0])
        slope = SECONDS_PER_POINT_AND_PARAMETER * (self.context.dimension + 2)
        most = min(budget, self.options.memory)
        mean = SECONDS_AT_LEAST + slope * most * (1 - most / max(budget, 1) / 2)
        if mean <= seconds_per_point:
            return []
        even = int((seconds_per_point - SECONDS_AT_LEAST) / slope)
        since = f"after about {even:,} points of a run" if even > 0 else "from the start"
        return [
            f"TPE will cost more than the calculators {since}: a run of {budget:,} spends roughly "
            f"{mean * budget:,.0f} s in it. Lower sampler.memory, or use cmaes or cover."
        ]

    def state(self) -> State:
        return {"history": self.history, "forgotten": self.told - len(self.history)}

    def restore(self, state: State) -> None:
        history, forgotten = StateFields().read(self, state, "history", "forgotten")
        self._remember(history)
        self.told = len(history) + forgotten
        self.physical = bool(np.isfinite(self.history[:, -1]).any())
