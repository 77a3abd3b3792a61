"""CMA-ES with all runs advanced in lock-step: the search of arXiv:2402.07661."""

import numpy as np
from pydantic import Field

from bsmscout.plugin import (
    Bools,
    Feedback,
    Findings,
    Ints,
    OptionError,
    Options,
    Proposal,
    Sampler,
    SamplerContext,
    State,
)
from bsmscout_plugins.samplers.evolution import CMA_ES, default_population, first_step, random_starts, restart_findings

MOST_NUMBERS = 20_000_000
"""In the matrices of all runs together, all of which go into each checkpoint."""

# What lasts from one generation to the next, in the order in which `update` takes it.
ADAPTED = ("mean", "sigma", "covariance", "p_sigma", "p_c", "anchor", "age")

LOOK_EVERY = 10
"""Generations between two looks at the loss of a run that has no valid point."""
PROGRESS = 0.01
"""The least fall of that loss, as a share, that counts."""


class CMAESOptions(Options):
    step: float | None = Field(None, gt=0, le=1)
    """The first step size, as a share of the box: 1, or 0.01 with `[seeds]`."""
    population: int | None = Field(None, ge=4, le=4096)
    """Points in a generation of one run. By default 4 + floor(3 ln d), for d parameters."""
    widen: bool = True
    """Enlarge the step after a generation whose points all score the same, as valid ones do without novelty."""
    patience: int | None = Field(None, ge=1)
    """Restart a run after this many generations in a row without a valid point. By default, when it has stalled."""


class LockStepCMAES(Sampler):
    """Compiled CMA-ES with active covariance updates. With `[novelty]`, it goes on to explore the region it finds."""

    options_model = CMAESOptions
    scales = ("minmax", "none")
    takes_novelty = True
    takes_seeds = True
    citations = (CMA_ES,)

    def __init__(self, options: CMAESOptions, context: SamplerContext) -> None:
        from bsmscout_plugins.samplers import cmaes_kernels

        super().__init__(options, context)
        runs, d = context.runs, context.dimension
        self.kernels = cmaes_kernels
        self.population = options.population or default_population(d)
        if (numbers := runs * d * (d + 2 * self.population)) > MOST_NUMBERS:
            cause = f"{runs:,} runs of {self.population} points in {d} parameters need {numbers:,} numbers of state"
            raise OptionError("population", f"{cause}, and the limit is {MOST_NUMBERS:,}", "Use fewer runs.")
        self.weight_sums, self.rates = cmaes_kernels.constants(d, self.population)
        self.rng = np.random.default_rng(context.seed)
        self.mean, self.p_sigma, self.p_c, self.anchor = np.zeros((4, runs, d))
        self.sigma, self.covariance = np.zeros(runs), np.zeros((runs, d, d))
        self.age, self.barren = np.zeros((2, runs), dtype=np.int64)
        self.least = np.zeros(runs)  # the measure of `_stalled`, at its best since the last valid point
        # The span of the test for stagnation in arXiv:1604.00772, B.3.
        self.patience = np.full(runs, 120 + 30 * d // self.population)
        self.z, self.y = np.zeros((2, runs, self.population, d))
        self.waiting = np.zeros(runs, dtype=bool)  # asked, and not yet told
        self.factor, self.work = np.zeros((d, d)), np.zeros((3, max(self.population, d)))
        self.restarts = 0
        self._begin(np.arange(runs))

    def _begin(self, runs: Ints) -> None:
        context = self.context
        self.mean[runs] = random_starts(len(runs), context, self.rng)
        self.anchor[runs] = np.nan if context.seeds is None else self.mean[runs]
        self.sigma[runs] = first_step(self.options.step, 1.0, context)
        self.covariance[runs] = np.eye(context.dimension)
        self.p_sigma[runs] = self.p_c[runs] = self.age[runs] = self.barren[runs] = 0
        self.least[runs] = np.inf

    def ask(self, runs: Ints) -> Proposal:
        runs = np.array(runs, dtype=np.int64)  # one layout, so one compilation
        unit = np.empty((len(runs), *self.z.shape[1:]))
        self.kernels.sample(runs, self.rng, self.mean, self.sigma, self.covariance, self.z, self.y, self.factor, unit)
        self.waiting[runs] = True
        return Proposal(unit.reshape(-1, unit.shape[2]), runs.repeat(self.population), self.sigma.copy())

    def tell(self, feedback: Feedback) -> None:
        runs = np.array(feedback.run[:: self.population], dtype=np.int64)
        score = np.array(feedback.score).reshape(-1, self.population)
        spent = np.empty(len(runs), dtype=bool)
        fixed = (self.weight_sums, self.rates, self.options.widen, self.z, self.y, self.work)
        self.kernels.update(runs, score, spent, *fixed, *(getattr(self, name) for name in ADAPTED))
        self.waiting[runs] = False
        spent |= self._stalled(runs, feedback)
        if spent.any():
            self.restarts += int(np.count_nonzero(self.age[runs[spent]]))  # not those still seeking a physical point
            self._begin(runs[spent])

    def _stalled(self, runs: Ints, feedback: Feedback) -> Bools:
        """Which runs have had no valid point for too long; without the option `patience`, nor any progress."""
        found = feedback.valid.reshape(len(runs), -1).any(axis=1)
        self.barren[runs] = barren = np.where(found, 0, self.barren[runs] + 1)
        if self.options.patience:
            return barren >= self.options.patience
        self.least[runs[found]] = np.inf
        if not len(due := np.flatnonzero(barren % LOOK_EVERY == LOOK_EVERY - 1)):
            return np.zeros(len(runs), dtype=bool)
        # Scores may be scaled within each generation, so progress shows only in the violations.
        rows = due[:, None] * self.population + np.arange(self.population)
        loss = np.nansum(np.log1p(feedback.violations[:, rows]), axis=0).clip(1e-300, 1e300)
        measure = np.log(loss) + 2000 * feedback.skipped[rows]  # first by the stages skipped
        best = np.where(np.isinf(feedback.score[rows]), np.inf, measure).min(axis=1)
        better = best < self.least[runs[due]] - PROGRESS
        self.least[runs[due[better]]], self.barren[runs[due[better]]] = best[better], 0
        stalled = self.barren[runs] >= self.patience[runs]
        self.patience[runs[stalled]] *= 2  # so that no search is too slow for it
        return stalled

    def findings(self) -> Findings:
        return restart_findings(self.restarts)

    def state(self) -> State:
        arrays = {name: getattr(self, name) for name in (*ADAPTED, "barren", "least", "patience", "waiting")}
        asked = {"z": self.z[self.waiting], "y": self.y[self.waiting]}
        return {"arrays": arrays, **asked, "rng": self.rng.bit_generator.state, "restarts": self.restarts}

    def restore(self, state: State) -> None:
        for name, array in state["arrays"].items():
            getattr(self, name)[:] = array
        self.z[self.waiting], self.y[self.waiting] = state["z"], state["y"]
        self.rng.bit_generator.state, self.restarts = state["rng"], state["restarts"]
