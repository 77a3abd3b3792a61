"""CMA-ES with restarts of growing population (IPOP), on the `cma` package."""

import importlib
import math
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from bsmscout.plugin import Feedback, Findings, Floats, Options, RunSampler, SamplerContext, State, StateFields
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

MOST_GROWTH = 512
"""The population stops growing at this multiple of the first."""

SETTINGS = {
    "seed": np.nan,  # any other value reseeds NumPy's global generator
    "CMA_mirrors": 0,  # mirrored samples draw from it
    "verbose": -9,
    "verb_log": 0,
    "signals_filename": "",
    "conditioncov_alleviate": False,  # restart instead of changing coordinates
    "maxiter": np.inf,
    "tolupsigma": np.inf,
    # These tests take one generation of valid points, which all score 0, for the end. `_flat_for_long` replaces them.
    "tolflatfitness": np.inf,
    "tolfun": 0,
    "tolfunhist": 0,
    "tolstagnation": 0,
    "tolxstagnation": False,
}

SAVED = StateFields("rng", "restarts", "flat", "asked", "jump")
SAVED_OF_CMA = (("mean", "sigma", "pc", "countiter"), ("C", "B", "D", "count_tell", "last_update"), ("ps",))
"""Further fields: attributes of the strategy, its Gaussian and its step control. They are the method's own quantities
(arXiv:1604.00772), which mean the same in every version of `cma`."""


def _import_cma() -> ModuleType:
    """`cma` does without these modules if they are absent. They take over a second, and we need neither."""
    absent = [name for name in ("scipy.stats", "matplotlib", "matplotlib.pyplot") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        with warnings.catch_warnings(action="ignore"):
            return importlib.import_module("cma")
    finally:
        for name in absent:
            del sys.modules[name]


class PyCMAOptions(Options):
    """The options of the sampler `pycma`."""

    start: Literal["centre", "random"] = "centre"
    """Where in the box the first search begins. Restarts begin at random. With `[seeds]`, all begin at a seed."""
    step: float | None = Field(None, gt=0, le=1)
    """The first step size, as a share of the box: 1/6, or 0.01 with `[seeds]`."""
    population: int | None = Field(None, ge=4, le=10_000)
    """Points in a generation before any restart. By default 4 + floor(3 ln d), for d parameters."""
    growth: float = Field(2.0, ge=1, le=10)
    """The factor by which each restart enlarges the population, up to 512 times the first."""


class PyCMA(RunSampler):
    """CMA-ES from the `cma` package, restarted with twice the population whenever it has converged."""

    options_model = PyCMAOptions
    scales = ("minmax", "none")
    takes_novelty = True
    takes_seeds = True
    state_version = 2
    citations = (
        CMA_ES,
        """@inproceedings{Auger:2005ipop,
  author = {Auger, Anne and Hansen, Nikolaus},
  title = {A Restart {CMA} Evolution Strategy With Increasing Population Size},
  booktitle = {2005 IEEE Congress on Evolutionary Computation},
  pages = {1769--1776},
  year = {2005}
}""",
    )

    def __init__(self, options: PyCMAOptions, context: SamplerContext) -> None:
        super().__init__(options, context)
        self.cma = _import_cma()
        self.rng = np.random.default_rng(context.seed)
        self.restarts = 0
        self.asked = np.empty((0, context.dimension))  # before reflection into the box
        self.jump = np.zeros(context.dimension)
        self.stored = StoredStarts(context)
        self._begin(np.full(context.dimension, 0.5) if options.start == "centre" and context.seeds is None else None)

    def _begin(self, mean: Floats | None = None, step: float | None = None) -> None:
        context, options = self.context, self.options
        mean = random_starts(1, context, self.rng)[0] if mean is None else mean
        step = first_step(options.step or step, 1 / 6, context)
        growth = math.exp(min(self.restarts * math.log(options.growth), math.log(MOST_GROWTH)))
        population = round((options.population or default_population(context.dimension)) * growth)
        settings = {**SETTINGS, "popsize": population, "randn": lambda *shape: self.rng.standard_normal(shape)}
        # From 300 parameters on, the default step control would draw from NumPy's global generator.
        settings["AdaptSigma"] = self.cma.sigma_adaptation.CMAAdaptSigmaCSA
        with warnings.catch_warnings(action="ignore"):  # of one dimension, and of large populations
            self.strategy = self.cma.CMAEvolutionStrategy(mean, step, settings)
        self.strategy.adapt_sigma.initialize(self.strategy)  # some versions leave that to the first generation
        self.flat = 0

    def learn(self, feedback: Feedback) -> None:
        for point in self.stored.better(feedback).values():
            self._begin(point, SEEDED_STEP)

    def ask(self) -> Floats:
        self.asked = np.array(self.strategy.ask())
        self.step_size = float(self.strategy.sigma)
        unit, periodic = 1 - np.abs(1 - self.asked % 2), list(self.context.periodic)
        if periodic:
            unit[:, periodic] = self.asked[:, periodic] % 1
        if self.context.steps:
            (self.jump,) = jump(unit[None], self.context, self.rng)
        return unit

    def tell(self, feedback: Feedback) -> None:
        score = feedback.score
        if np.isfinite(score).any():
            # Ranks are all that CMA-ES uses, and they are never infinite.
            self._teach(self.asked, np.argsort(np.argsort(score, kind="stable")))
            if self.context.steps:
                (self.strategy.mean,) = follow(self.strategy.mean[None], self.jump[None], score[None], self.context)
        if self._flat_for_long(score) or (np.isfinite(score).any() and self.strategy.stop()):
            self.restarts += 1
            self._begin()

    def _teach(self, points: Any, ranks: Any) -> None:
        self.strategy.tell(list(points), [float(rank) for rank in ranks], check_points=False)

    def _flat_for_long(self, score: Floats) -> bool:
        """Whether 10 + 30 d / population generations in a row had nothing to rank (arXiv:1604.00772, B.3)."""
        self.flat = self.flat + 1 if score.max() <= score.min() * (1 + 1e-12) else 0
        return self.flat >= 10 + 30 * self.context.dimension / len(score)

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        return restart_findings(sum(run.restarts for run in runs))

    def _attributes(self) -> list[tuple[Any, str]]:
        parts = (self.strategy, self.strategy.sm, self.strategy.adapt_sigma)
        return [(part, name) for part, names in zip(parts, SAVED_OF_CMA, strict=True) for name in names]

    def state(self) -> State:
        return SAVED.write(self, **{name: getattr(part, name) for part, name in self._attributes()})

    def restore(self, state: State) -> None:
        names = [name for _, name in self._attributes()]
        SAVED.read(self, state, *names)
        self._begin()
        if state["countiter"]:  # `cma` completes its own set-up during the first generation
            points = self.strategy.ask()
            self._teach(points, range(len(points)))
        self.strategy.ask()  # or it would refuse to be told
        for part, name in self._attributes():
            if isinstance(state[name], np.ndarray):
                getattr(part, name)[:] = state[name]  # in place: rounding depends on the layout
            else:
                setattr(part, name, state[name])
        SAVED.read(self, state, *names)  # again, as the lines above have drawn random numbers

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("pycma", self, state, version)
