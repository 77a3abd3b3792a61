"""Any outlier detector of the `pyod` package, refitted on a bounded sample."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field

from bsmscout.plugin import Detector, DetectorContext, Floats, Ints, OptionError, Options, State, StateFields
from bsmscout_plugins import migrations
from bsmscout_plugins.novelty.neighbours import Neighbours
from bsmscout_plugins.novelty.pyod_models import LibraryModel

MOST_NUMBERS = 50_000_000
"""In the samples of all runs together, all of which go into each checkpoint."""
FARTHEST = 1e6
"""In widths of the sample. Some models compute in single precision."""
MOST_COMPARED = 4000
"""The largest sample for which KNN compares every pair. Beyond it, the library's trees may be quicker."""
SAVED = StateFields("rng", "seen")


class PyODOptions(Options):
    """The options of the detector `pyod`."""

    model: str = "KNN"
    """The name of a class in `pyod.models`, such as "KNN", "LOF", "IForest" or "KDE"."""
    arguments: dict[str, Any] = Field(default_factory=dict)
    """Keyword arguments of that class, such as { n_neighbors = 10 }."""
    sample: int = Field(1000, ge=20, le=100_000)
    """The most valid points to fit on. Beyond that, a uniform sample of all so far is kept."""
    refit: float = Field(0.1, ge=0, le=1)
    """Refit after about this many new valid points, as a share of the sample. With 0, whenever the sample changes."""


class PyOD(Detector):
    """Any detector of the `pyod` package. Slower than `hbos`, but most of them see correlations between columns."""

    options_model = PyODOptions
    state_version = 2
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
        self.rng = np.random.default_rng(context.seed)
        self.seed = int(self.rng.integers(2**31))
        if isinstance(model := self._model(), LibraryModel):
            self._try(model)
        self.samples = [np.empty((0, context.features))] * context.runs
        self.fresh = list(self.samples)  # chosen for the sample since the last fit
        self.seen = np.zeros(context.runs, dtype=np.int64)
        self.fits: dict[int, Callable[[Floats], Floats]] = {}

    def _model(self) -> Neighbours | LibraryModel:
        options = self.options
        k = options.arguments.get("n_neighbors", 5)
        plain_knn = options.model.upper() == "KNN" and options.arguments.keys() <= {"n_neighbors"}
        if plain_knn and isinstance(k, int) and 0 < k < options.sample <= MOST_COMPARED:
            return Neighbours(k)
        return LibraryModel(options.model, options.arguments, self.seed)

    def _try(self, model: LibraryModel) -> None:
        """Refuse a model that cannot tell a cloud of points that it has learnt from another."""
        name, features = self.options.model, self.context.features
        cloud = np.random.default_rng(0).normal(0, 0.15, (min(self.options.sample, 1000), features))
        asked = np.vstack([cloud[:20], cloud[:20] + 2])
        try:
            first, second = (model.fit(learnt).decision_function(asked) for learnt in (cloud, cloud + 2))
        except Exception as error:
            cause = f"{name} fails on random points in {features} columns: {error}"
            raise OptionError("arguments" if self.options.arguments else "model", cause.rstrip(".")) from error
        if not (first[:20].mean() < first[20:].mean() and second[20:].mean() < second[:20].mean()):
            cause = f"{name} does not tell the points that it has learnt from new ones"
            raise OptionError("model", cause, 'Try "KNN" or "LOF".')

    def learn(self, x: Floats, run: Ints) -> None:
        """Reservoir sampling: the i-th point is chosen with probability size / i, and takes a random one's place."""
        size = self.options.sample
        for r, _, points in _by_run(x, run):
            chosen = self.rng.random(len(points)) * (self.seen[r] + 1 + np.arange(len(points))) < size
            self.seen[r] += len(points)
            fresh = self.fresh[r] = np.concatenate([self.fresh[r], points[chosen]])
            # A run lingers in a new region until the model knows of it, so the delay must not grow with the scan.
            if len(fresh) and len(fresh) * max(self.seen[r] / size, 1) >= self.options.refit * len(self.samples[r]):
                room = size - len(self.samples[r])
                sample = np.concatenate([self.samples[r], fresh[:room]])
                sample[self.rng.integers(size, size=len(fresh[room:]))] = fresh[room:]
                self.samples[r], self.fresh[r] = sample, np.empty_like(fresh[:0])
                self.fits.pop(r, None)

    def penalty(self, x: Floats, run: Ints) -> Floats:
        penalty = np.zeros(len(run))
        for r, rows, points in _by_run(x, run):
            if self.seen[r]:
                if r not in self.fits:
                    self.fits[r] = self._fit(self.samples[r])
                penalty[rows] = self.fits[r](points)
        return np.nan_to_num(penalty).clip(0, 1)

    def _fit(self, sample: Floats) -> Callable[[Floats], Floats]:
        """From points to their penalties, given this sample. It depends on nothing else, so a resume can repeat it."""
        ordered, columns = np.sort(sample, axis=0), np.arange(sample.shape[1])  # NaN sorts last
        last = np.count_nonzero(~np.isnan(sample), axis=0) - 1
        middle, width = ordered[last // 2, columns], ordered[last, columns] - ordered[0]
        width = np.where(width > 0, width, np.where(middle == 0, 1.0, np.abs(middle)))

        def scaled(points: Floats) -> Floats:  # a missing value counts as its column's median
            points = ((points - middle) / width).clip(-FARTHEST, FARTHEST)
            return np.where(np.isnan(points), 0.0, points)

        kept = scaled(sample)
        try:
            model = self._model().fit(kept)
            usual, rare = np.min(model.decision_scores_), np.max(model.decision_scores_)
            model.decision_function(kept[:1])
        except Exception:  # the arguments passed their trial, so these points are too few or too alike for the model
            usual = rare = np.nan
        if usual < rare < np.inf:  # pyod's `predict_proba`, without its overhead
            return lambda points: (rare - model.decision_function(scaled(points))) / (rare - usual)
        nearest = Neighbours(1).fit(np.vstack([kept, kept[:1]]))
        return lambda points: 1 - nearest.decision_function(scaled(points))

    def state(self) -> State:
        samples_ends, fresh_ends = (np.cumsum([len(part) for part in parts]) for parts in (self.samples, self.fresh))
        samples, fresh = np.concatenate(self.samples), np.concatenate(self.fresh)
        return SAVED.write(self, samples=samples, samples_ends=samples_ends, fresh=fresh, fresh_ends=fresh_ends)

    def restore(self, state: State) -> None:
        samples, fresh, *ends = SAVED.read(self, state, "samples", "fresh", "samples_ends", "fresh_ends")
        self.samples, self.fresh = np.split(samples, ends[0][:-1]), np.split(fresh, ends[1][:-1])

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("pyod", self, state, version)


def _by_run(x: Floats, run: Ints) -> Iterator[tuple[int, Ints, Floats]]:
    """Each run, its rows that have any value, and their points, shape (n, features), with NaN for what is missing."""
    finite = np.isfinite(x)
    rows = np.flatnonzero(finite.any(axis=0))
    points, run = np.ascontiguousarray(np.where(finite, x, np.nan).T[rows]), run[rows]
    for start, stop in pairwise([*np.flatnonzero(np.diff(run, prepend=-1)).tolist(), len(run)]):
        yield int(run[start]), rows[start:stop], points[start:stop]
