"""Any outlier detector of the `pyod` package, refitted on a bounded sample."""

import importlib
import inspect
import pkgutil
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.random import mtrand
from pydantic import Field

from bsmscout.plugin import Detector, DetectorContext, Floats, Ints, OptionError, Options, State, require, suggest

MOST_NUMBERS = 50_000_000
"""In the samples of all runs together, all of which go into each checkpoint."""
FARTHEST = 1e6
"""In widths of the sample. Some models compute in single precision."""


class PyODOptions(Options):
    model: str = "KNN"
    """The name of a class in `pyod.models`, such as "KNN", "LOF", "IForest" or "KDE"."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of that class, such as { n_neighbors = 10 }."""
    sample: int = Field(1000, ge=20, le=100_000)
    """The most valid points to fit on. Beyond that, a uniform sample of all so far is kept."""
    refit: float = Field(0.1, ge=0, le=1)
    """Refit once the new valid points are this share of the sample. With 0, after every generation that has one."""


class PyOD(Detector):
    """Any detector of the `pyod` package. Far slower than `hbos`, but most of them see correlations between columns."""

    options_model = PyODOptions
    citations = (
        """@article{Zhao:2019pyod,
  author = {Zhao, Yue and Nasrullah, Zain and Li, Zheng},
  title = {{PyOD}: A {Python} Toolbox for Scalable Outlier Detection},
  journal = {Journal of Machine Learning Research},
  volume = {20},
  number = {96},
  pages = {1--7},
  year = {2019}
}""",
    )

    def __init__(self, options: PyODOptions, context: DetectorContext) -> None:
        super().__init__(options, context)
        if (numbers := context.runs * context.features * options.sample) > MOST_NUMBERS:
            cause = f"the samples of all runs would hold {numbers:,} numbers, and the limit is {MOST_NUMBERS:,}"
            raise OptionError("sample", cause, "Use a smaller sample, or shared = true.")
        self.kind = _model_class(options.model)
        self.known = inspect.signature(self.kind).parameters
        self.rng = np.random.default_rng(context.seed)
        self.seed = int(self.rng.integers(2**31))
        self._try_arguments()
        self.samples = [np.empty((0, context.features))] * context.runs
        self.fresh = list(self.samples)  # learnt since the last fit
        self.seen = np.zeros(context.runs, dtype=np.int64)
        self.fits: dict[int, Callable[[Floats], Floats]] = {}

    def _try_arguments(self) -> None:
        name = self.options.model
        for argument in self.options.arguments:
            if argument not in self.known:
                raise OptionError("arguments", f"{name} has no argument '{argument}'", suggest(argument, self.known))
        trial = self.rng.random((min(self.options.sample, 1000), self.context.features))
        try:
            with _contained(self.seed):
                self._model().fit(trial).decision_function(trial[:4])
        except Exception as error:
            option = "arguments" if self.options.arguments else "model"
            cause = f"{name} fails on random points in {self.context.features} columns: {error}"
            raise OptionError(option, cause.rstrip(".")) from error

    def _model(self) -> Any:
        seeded = {"random_state": self.seed} if "random_state" in self.known else {}
        return self.kind(**{**seeded, **self.options.arguments})

    def learn(self, x: Floats, run: Ints) -> None:
        for r, _, points in _by_run(x, run):
            fresh = self.fresh[r] = np.concatenate([self.fresh[r], points])
            if len(fresh) < self.options.refit * len(self.samples[r]):
                continue
            # Reservoir sampling: the i-th point takes the place of a kept one with probability size / i.
            room = self.options.sample - len(self.samples[r])
            sample = np.concatenate([self.samples[r], fresh[:room]])
            place = self.rng.integers(self.seen[r] + 1 + np.arange(len(fresh))[room:])
            sample[place[place < len(sample)]] = fresh[room:][place < len(sample)]
            self.seen[r] += len(fresh)
            self.samples[r], self.fresh[r] = sample, np.empty_like(fresh[:0])
            self.fits.pop(r, None)

    def penalty(self, x: Floats, run: Ints) -> Floats:
        penalty = np.zeros(len(run))
        for r, rows, points in _by_run(x, run):
            if self.seen[r]:
                if r not in self.fits:
                    with _contained(self.seed):
                        self.fits[r] = self._fit(self.samples[r])
                with _contained(self.seed):
                    penalty[rows] = np.nan_to_num(self.fits[r](points)).clip(0, 1)
        return penalty

    def _fit(self, sample: Floats) -> Callable[[Floats], Floats]:
        """From points to their penalties, given this sample. It depends on nothing else, so a resume can repeat it."""
        middle, width = np.nanmedian(sample, axis=0), np.nanmax(sample, axis=0) - np.nanmin(sample, axis=0)
        width = np.where(width > 0, width, np.where(middle == 0, 1.0, np.abs(middle)))

        def scaled(points: Floats) -> Floats:  # a missing value counts as its column's median
            return np.nan_to_num((points - middle) / width).clip(-FARTHEST, FARTHEST)

        kept = scaled(sample)
        try:
            model = self._model().fit(kept)
            usual, rare = np.min(model.decision_scores_), np.max(model.decision_scores_)
            model.decision_function(kept[:1])
        except Exception:  # the arguments passed their trial, so these points are too few or too alike for the model
            usual = rare = np.nan
        if usual < rare < np.inf:  # pyod's `predict_proba`, without its overhead
            return lambda points: (rare - model.decision_function(scaled(points))) / (rare - usual)
        return lambda points: np.array([1 - np.linalg.norm(kept - point, axis=1).min() for point in scaled(points)])

    def state(self) -> State:
        state: State = {"rng": self.rng.bit_generator.state, "seen": self.seen}
        for name in ("samples", "fresh"):
            parts = getattr(self, name)
            state[name] = {"points": np.concatenate(parts), "ends": np.cumsum([len(part) for part in parts])}
        return state

    def restore(self, state: State) -> None:
        self.rng.bit_generator.state, self.seen[:] = state["rng"], state["seen"]
        for name in ("samples", "fresh"):
            setattr(self, name, np.split(np.array(state[name]["points"]), state[name]["ends"][:-1]))


def _model_class(name: str) -> type:
    def plain(word: str) -> str:
        return word.lower().replace("_", "")

    modules = {plain(found.name): found.name for found in pkgutil.iter_modules(require("pyod.models", "pyod").__path__)}
    if plain(name) in modules:
        try:
            module = importlib.import_module(f"pyod.models.{modules[plain(name)]}")
        except ImportError as error:
            raise OptionError("model", f"{name} needs a package that is not installed: {error}") from error
        for found, kind in inspect.getmembers(module, inspect.isclass):
            if plain(found) == plain(name) and hasattr(kind, "decision_function"):
                return kind
    others = [module for key, module in modules.items() if key != plain(name) and not key.startswith("base")]
    raise OptionError("model", f"pyod has no detector '{name}'", suggest(name, others))


def _by_run(x: Floats, run: Ints) -> Iterator[tuple[int, Ints, Floats]]:
    """Each run, its rows that have any value, and their points, shape (n, features), with NaN for what is missing."""
    finite = np.isfinite(x)
    rows = np.flatnonzero(finite.any(axis=0))
    points = np.where(finite, x, np.nan).T
    for own in np.split(rows, np.flatnonzero(np.diff(run[rows])) + 1) if len(rows) else ():
        yield int(run[own[0]]), own, np.ascontiguousarray(points[own])


@contextmanager
def _contained(seed: int) -> Iterator[None]:
    """Hide a model's warnings. Some draw from NumPy's global generator, so lend them one and put the user's back."""
    users, state = mtrand.get_bit_generator(), np.random.get_state(legacy=False)  # noqa: NPY002
    mtrand.set_bit_generator(np.random.PCG64(seed))
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        mtrand.set_bit_generator(users)
        np.random.set_state(state)  # noqa: NPY002
