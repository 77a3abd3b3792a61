"""CMA-ES with restarts of growing population (IPOP), on the `cma` package."""

import math
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field

from bsmscout.plugin import Feedback, Findings, Floats, Options, RunSampler, SamplerContext, State, require
from bsmscout_plugins.samplers.evolution import CMA_ES, default_population, first_step, random_starts, restart_findings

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

SAVED = (("mean", "sigma", "pc", "countiter"), ("C", "B", "D", "count_tell", "last_update"), ("ps",))
"""Of the strategy, its Gaussian and its step control. These are the method's own quantities (arXiv:1604.00772), which
mean the same in every version of `cma`; all else follows from the settings."""


def _import_cma() -> ModuleType:
    """`cma` does without these modules if they are absent. They take over a second, and we need neither."""
    absent = [name for name in ("scipy.stats", "matplotlib", "matplotlib.pyplot") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(absent))  # type: ignore[arg-type]
    try:
        with warnings.catch_warnings(action="ignore"):
            return require("cma", "cma")
    finally:
        for name in absent:
            del sys.modules[name]


class PyCMAOptions(Options):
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
        self._begin(centre=options.start == "centre" and context.seeds is None)

    def _begin(self, centre: bool = False) -> None:
        context, options = self.context, self.options
        mean = np.full(context.dimension, 0.5) if centre else random_starts(1, context, self.rng)[0]
        growth = math.exp(min(self.restarts * math.log(options.growth), math.log(MOST_GROWTH)))
        population = round((options.population or default_population(context.dimension)) * growth)
        settings = {**SETTINGS, "popsize": population, "randn": lambda *shape: self.rng.standard_normal(shape)}
        # From 300 parameters on, the default step control would draw from NumPy's global generator.
        settings["AdaptSigma"] = self.cma.sigma_adaptation.CMAAdaptSigmaCSA
        with warnings.catch_warnings(action="ignore"):  # of one dimension, and of large populations
            self.strategy = self.cma.CMAEvolutionStrategy(mean, first_step(options.step, 1 / 6, context), settings)
        self.strategy.adapt_sigma.initialize(self.strategy)  # some versions leave that to the first generation
        self.flat = 0

    def ask(self) -> Floats:
        self.asked = np.array(self.strategy.ask())
        self.step_size = float(self.strategy.sigma)
        return 1 - np.abs(1 - self.asked % 2)

    def tell(self, feedback: Feedback) -> None:
        score = feedback.score
        if np.isfinite(score).any():
            # Ranks are all that CMA-ES uses, and they are never infinite.
            self._teach(self.asked, np.argsort(np.argsort(score, kind="stable")))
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

    def _parts(self) -> list[Any]:
        return [self.strategy, self.strategy.sm, self.strategy.adapt_sigma]

    def state(self) -> State:
        parts = []
        for part, names in zip(self._parts(), SAVED, strict=True):
            values = {name: getattr(part, name) for name in names}
            arrays = {name: value for name, value in values.items() if isinstance(value, np.ndarray)}
            parts.append({"arrays": arrays, "scalars": {name: values[name] for name in values if name not in arrays}})
        own = {"rng": self.rng.bit_generator.state, "restarts": self.restarts, "flat": self.flat, "asked": self.asked}
        return {**own, "parts": parts}

    def restore(self, state: State) -> None:
        self.restarts = state["restarts"]
        self._begin()
        if state["parts"][0]["scalars"]["countiter"]:  # `cma` completes its own set-up during the first generation
            points = self.strategy.ask()
            self._teach(points, range(len(points)))
        self.strategy.ask()  # or it would refuse to be told
        for part, names, saved in zip(self._parts(), SAVED, state["parts"], strict=True):
            for name in names:
                if name in saved["scalars"]:
                    setattr(part, name, saved["scalars"][name])
                elif name in saved["arrays"]:
                    getattr(part, name)[:] = saved["arrays"][name]  # in place: rounding depends on the layout
        self.rng.bit_generator.state, self.flat, self.asked = state["rng"], state["flat"], state["asked"]
