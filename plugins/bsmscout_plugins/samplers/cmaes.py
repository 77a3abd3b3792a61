"""CMA-ES with all runs advanced in lock-step: the search of arXiv:2402.07661."""

import numpy as np
from pydantic import Field

from bsmscout.plugin import (
    Bools,
    Feedback,
    Findings,
    Ints,
    Loss,
    OptionError,
    Options,
    Proposal,
    Sampler,
    SamplerContext,
    State,
    StateFields,
)
from bsmscout_plugins import migrations
from bsmscout_plugins.samplers.evolution import (
    CMA_ES,
    SEEDED_STEP,
    StoredStarts,
    default_population,
    first_step,
    random_starts,
    restart_findings,
)
from bsmscout_plugins.samplers.jumps import follow, jump

MOST_NUMBERS = 20_000_000
"""In the matrices of all runs together, all of which go into each checkpoint."""

SAVED = StateFields(
    *("mean", "sigma", "covariance", "p_sigma", "p_c", "anchor", "age"),
    *("idle_generations", "least_distance", "patience", "waiting", "jumps", "rng", "restarts"),
)

LOOK_EVERY = 10
"""Generations between two looks at the loss of a run that has no valid point."""
PROGRESS = 0.01
"""The least fall of that loss, as a share, that counts."""


class CMAESOptions(Options):
    """The options of the sampler `cmaes`."""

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
    state_version = 2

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
        self.periodic = np.isin(np.arange(d), list(context.periodic))
        self.mean, self.p_sigma, self.p_c, self.anchor, self.jumps = np.zeros((5, runs, d))
        self.sigma, self.covariance = np.zeros(runs), np.zeros((runs, d, d))
        self.age, self.idle_generations = np.zeros((2, runs), dtype=np.int64)
        self.least_distance = np.zeros(runs)  # since the last valid point
        # The span of the test for stagnation in arXiv:1604.00772, B.3.
        self.patience = np.full(runs, 120 + 30 * d // self.population)
        self.z, self.y = np.zeros((2, runs, self.population, d))
        self.waiting = np.zeros(runs, dtype=bool)  # asked, and not yet told
        self.factor, self.work = np.zeros((d, d)), np.zeros((3, max(self.population, d)))
        self.restarts = 0
        self.stored = StoredStarts(context)
        self._begin(np.arange(runs))

    def _begin(self, runs: Ints) -> None:
        context = self.context
        self.mean[runs] = random_starts(len(runs), context, self.rng)
        self.anchor[runs] = np.nan if context.seeds is None else self.mean[runs]
        self.sigma[runs] = first_step(self.options.step, 1.0, context)
        self.covariance[runs] = np.eye(context.dimension)
        self.p_sigma[runs] = self.p_c[runs] = self.age[runs] = self.idle_generations[runs] = 0
        self.least_distance[runs] = np.inf

    def learn(self, feedback: Feedback) -> None:
        for run, point in self.stored.better(feedback).items():
            self.mean[run] = self.anchor[run] = point
            self.sigma[run] = self.options.step or SEEDED_STEP

    def ask(self, runs: Ints) -> Proposal:
        runs = np.array(runs, dtype=np.int64)  # one layout, so one compilation
        unit = np.empty((len(runs), *self.z.shape[1:]))
        gaussian = (self.mean, self.sigma, self.covariance)
        self.kernels.sample(runs, self.rng, *gaussian, self.periodic, self.z, self.y, self.factor, unit)
        if self.context.steps:
            self.jumps[runs] = jump(unit, self.context, self.rng)
        self.waiting[runs] = True
        return Proposal(unit.reshape(-1, unit.shape[2]), runs.repeat(self.population), self.sigma.copy())

    def tell(self, feedback: Feedback) -> None:
        runs = np.array(feedback.run[:: self.population], dtype=np.int64)
        score = np.array(feedback.score).reshape(-1, self.population)
        spent = np.empty(len(runs), dtype=bool)
        fixed = (self.weight_sums, self.rates, self.options.widen, self.z, self.y, self.work)
        adapted = (self.mean, self.sigma, self.covariance, self.p_sigma, self.p_c, self.anchor)
        self.kernels.update(runs, score, spent, *fixed, *adapted, self.age)
        if self.context.steps:
            self.mean[runs] = follow(self.mean[runs], self.jumps[runs], score, self.context)
        self.waiting[runs] = False
        spent |= self._stalled(runs, feedback)
        if spent.any():
            self.restarts += int(np.count_nonzero(self.age[runs[spent]]))  # not those still seeking a physical point
            self._begin(runs[spent])

    def _stalled(self, runs: Ints, feedback: Feedback) -> Bools:
        """Which runs have had no valid point for too long; without the option `patience`, nor any progress."""
        found = feedback.valid.reshape(len(runs), -1).any(axis=1)
        self.idle_generations[runs] = idle = np.where(found, 0, self.idle_generations[runs] + 1)
        if self.options.patience:
            return idle >= self.options.patience
        self.least_distance[runs[found]] = np.inf
        if not len(due := np.flatnonzero(idle % LOOK_EVERY == LOOK_EVERY - 1)):
            return np.zeros(len(runs), dtype=bool)
        # Scores may be scaled within each generation, so progress is judged by the default loss, unscaled.
        rows = due[:, None] * self.population + np.arange(self.population)
        best = Loss().distance(feedback.take(rows.ravel())).reshape(rows.shape).min(axis=1)
        (loss, skipped), (least, fewest) = Loss.decode(best), Loss.decode(self.least_distance[runs[due]])
        better = (skipped < fewest) | ((skipped == fewest) & (loss < least * np.exp(-PROGRESS)))
        self.least_distance[runs[due[better]]], self.idle_generations[runs[due[better]]] = best[better], 0
        stalled = self.idle_generations[runs] >= self.patience[runs]
        self.patience[runs[stalled]] *= 2  # so that no search is too slow for it
        return stalled

    def findings(self) -> Findings:
        return restart_findings(self.restarts)

    def state(self) -> State:
        return SAVED.write(self, z=self.z[self.waiting], y=self.y[self.waiting])

    def restore(self, state: State) -> None:
        z, y = SAVED.read(self, state, "z", "y")
        self.z[self.waiting], self.y[self.waiting] = z, y

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("cmaes", self, state, version)
