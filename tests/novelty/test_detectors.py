"""The detectors against pyod itself, and the incremental histograms against NumPy's."""

import importlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import spearmanr

from bsmscout.plugin import DetectorContext, OptionError
from bsmscout_plugins.novelty.hbos import HBOS
from bsmscout_plugins.novelty.hbos_kernels import ORIGIN, PER_WIDTH
from bsmscout_plugins.novelty.pyod import PyOD


class Single:
    """One density, taught points of shape (n, features)."""

    def __init__(self, kind, features, **options):
        if kind is PyOD:
            pytest.importorskip("pyod")
        self.detector = kind(kind.options_model(**options), DetectorContext(1, features, np.random.SeedSequence(1)))

    def _call(self, method, points):
        return method(np.array(points, dtype=float).T.copy(), np.zeros(len(points), dtype=np.int64))

    def learn(self, points, at_a_time=6):
        for start in range(0, len(points), at_a_time):
            self._call(self.detector.learn, points[start : start + at_a_time])
        return self

    def penalty(self, points):
        return self._call(self.detector.penalty, points)


def wandering(features):
    """Points as a run finds them, spreading from a speck to a range a thousand times as wide, and some to score."""
    rng = np.random.default_rng(features)
    steps = np.minimum(np.geomspace(1e-4, 1e3, 1000), 1)[:, None, None]
    path = np.cumsum(0.3 * steps * rng.normal(size=(1000, 1, features)), axis=0)
    points = (path + steps * rng.normal(size=(1000, 6, features))).reshape(-1, features)
    return points, rng.choice(points[3000:], 400) + 0.5 * rng.normal(size=(400, features))


def by_pyod(name, points, queries, **arguments):
    pytest.importorskip("pyod")
    model = getattr(importlib.import_module(f"pyod.models.{name.lower()}"), name)(**arguments)
    low, width = points.min(axis=0), np.ptp(points, axis=0)
    return model.fit((points - low) / width).predict_proba((queries - low) / width)[:, 0]


@pytest.mark.parametrize("features", [2, 16, 70])
def test_hbos_ranks_and_scales_as_pyod_does(features):
    points, queries = wandering(features)
    ours, theirs = Single(HBOS, features).learn(points).penalty(queries), by_pyod("HBOS", points, queries, n_bins=100)
    assert spearmanr(ours, theirs)[0] > 0.9
    assert np.abs(ours - theirs).mean() < 0.1


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.floats(), min_size=1, max_size=40), st.sampled_from([2, 7, 100]))
def test_hbos_takes_any_floats(values, bins):
    points = np.array(values)[:, None]
    density = Single(HBOS, 1, bins=bins).learn(points)
    counts, penalty = density.detector.counts[0, 0], density.penalty(points)
    assert counts[1:-1].sum() == counts.sum() == np.isfinite(values).sum()
    assert ((penalty >= 0) & (penalty <= 1)).all()


@pytest.mark.parametrize(("offset", "size"), [(0, 1), (-500, 3), (1e-45, 1e-47), (1e12, 1e12)])
def test_hbos_counts_stay_exact_as_the_range_grows(offset, size):
    points = offset + size * wandering(1)[0]
    detector = Single(HBOS, 1).learn(points).detector
    counts, frame = detector.counts[0, 0], detector.frame[0, 0]
    edges = (frame[ORIGIN] + np.arange(len(counts) + 1)) / frame[PER_WIDTH]
    assert np.array_equal(counts, np.histogram(points, edges)[0])
    assert 70 <= np.ptp(np.flatnonzero(counts)) + 1 <= 142


@pytest.mark.parametrize("kind", [HBOS, PyOD])
def test_one_point_is_dense_and_all_else_is_new(kind):
    assert Single(kind, 2).learn([[3.0, 0.0]]).penalty([[3, 0], [30, 5], [np.nan, np.inf]]).tolist() == [1, 0, 0]


@pytest.mark.parametrize("kind", [HBOS, PyOD])
@pytest.mark.parametrize("idle", [7.0, np.nan])
def test_a_constant_or_missing_column_changes_nothing(kind, idle):
    points, queries = (part[-400:] for part in wandering(1))
    padded = [np.column_stack([part, np.full(len(part), idle)]) for part in (points, queries)]
    expected = Single(kind, 1).learn(points).penalty(queries)
    assert np.ptp(expected) > 0.9
    assert Single(kind, 2).learn(padded[0]).penalty(padded[1]) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("model", "arguments"),
    [("KNN", {}), ("KNN", {"n_neighbors": 9}), ("KNN", {"method": "mean"}), ("LOF", {}), ("KDE", {"bandwidth": 0.1})],
)
@pytest.mark.parametrize("features", [2, 30])
def test_pyod_gives_the_models_own_probability(model, arguments, features):
    points, queries = wandering(features)
    density = Single(PyOD, features, model=model, arguments=arguments, refit=0).learn(points[::10])
    assert density.penalty(queries) == pytest.approx(by_pyod(model, points[::10], queries, **arguments), abs=1e-6)


def test_pyod_keeps_a_bounded_and_even_sample():
    detector = Single(PyOD, 1, sample=400).learn(np.linspace(0, 1, 20_000)[:, None], at_a_time=25).detector
    assert np.abs(np.sort(detector.samples[0][:, 0]) - np.linspace(0, 1, 400)).max() < 0.08
    assert len(detector.fresh[0]) < 40


@pytest.mark.parametrize("model", ["LODA", "GMM"])
def test_pyod_repeats_random_models_and_leaves_the_global_generator(model):
    points, queries = (part[-200:] for part in wandering(3))
    np.random.standard_normal()  # noqa: NPY002
    before = str(np.random.get_state())  # noqa: NPY002
    first, second = (Single(PyOD, 3, model=model).learn(points).penalty(queries) for _ in range(2))
    assert np.array_equal(first, second)
    assert str(np.random.get_state()) == before  # noqa: NPY002


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "IForrest"}, "Did you mean 'iforest'"),
        ({"arguments": {"n_neighbours": 3}}, "Did you mean 'n_neighbors'"),
        ({"arguments": {"n_neighbors": -1}}, "arguments: KNN fails"),
        ({"model": "MAD"}, "model: MAD fails on random points in 2 columns"),
        ({"model": "SOS", "sample": 50}, "model: SOS does not tell the points that it has learnt from new ones"),
    ],
)
def test_pyod_refuses_what_cannot_work(options, message):
    with pytest.raises(OptionError, match=message):
        Single(PyOD, 2, **options)
