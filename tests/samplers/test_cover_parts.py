"""The parts of `cover`, each against an independent answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import nnls
from scipy.stats import multivariate_normal

from bsmscout.plugin import Axis, SamplerContext, Seeds
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.process import Process, first_settings
from bsmscout_plugins.samplers.cover.projection import project, workspace
from bsmscout_plugins.samplers.cover.seeding import spread_seeds
from bsmscout_plugins.samplers.cover.warps import candidates


def context(planes=(), budget=1000, seeds=None):
    axes = {"x": Axis("x", dimension=0), "y": Axis("y", dimension=1), "free": Axis("free")}
    seed = np.random.SeedSequence(1)
    return SamplerContext(("x", "y"), np.array([budget]), seed, axes=axes, planes=planes, seeds=seeds)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12))
@settings(max_examples=60)
def test_projection_is_the_nearest_feasible_point(seed, dimension, count):
    rng = np.random.default_rng(seed)
    normals = rng.standard_normal((count, dimension))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    inner = rng.standard_normal(dimension)
    needs = normals @ inner - rng.random(count)
    start = rng.standard_normal(dimension)
    step = start.copy()
    limits = np.where(inner > 0, 1, -1) * (np.abs(inner) + rng.random(dimension))
    spare = np.vstack([normals, np.zeros((dimension, dimension))]), np.append(needs, np.zeros(dimension))
    project(step, *spare, count, 0, 0.1, limits.copy(), *workspace(dimension))
    normals, needs = np.vstack([normals, -np.diag(np.sign(limits))]), np.append(needs, -np.abs(limits))

    # Least-distance programming, by Lawson and Hanson's reduction to non-negative least squares.
    matrix, target = np.vstack([normals.T, needs - normals @ start]), np.eye(dimension + 1)[-1]
    residual = matrix @ nnls(matrix, target)[0] - target
    assert step == pytest.approx(start - residual[:-1] / residual[-1], abs=1e-5)


def test_a_wish_yields_to_a_bound():
    step = np.zeros(2)
    project(step, np.array([[1.0, 0], [-1.0, 0]]), np.array([5.0, -1.0]), 2, 1, 0.01, np.full(2, np.inf), *workspace(2))
    assert step == pytest.approx([1, 0], abs=1e-4)


def test_the_gradient_of_the_process_is_that_of_the_likelihood():
    unit = np.random.default_rng(1).random((30, 2))
    y = np.sin(4 * unit[:, 0]) + unit[:, 1]

    def likelihood(at):
        r = np.linalg.norm((unit[:, None] - unit) * np.exp(at[:2]), axis=2)
        kernel = (1 + r + r**2 / 3) * np.exp(-r) + np.exp(at[2]) * np.eye(30)
        variance = (y - y.mean()) @ np.linalg.solve(kernel, y - y.mean()) / 30
        return multivariate_normal.logpdf(y - y.mean(), cov=variance * kernel)

    at = first_settings(2)  # where the prior has no slope
    process = Process(unit, at)
    process.fit(y[:, None])
    slopes = [(likelihood(at + h) - likelihood(at - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert process.gradient == pytest.approx(slopes, rel=1e-4)
    assert process.predict(np.array([[0.5, 0.5]]))[0].item() == pytest.approx(np.sin(2) + 0.5, abs=0.02)


@pytest.mark.parametrize("size", [1e-45, 1, 1e200])
def test_warps_keep_order_and_can_be_undone(size):
    values = size * np.geomspace(0.01, 30, 40)
    warps = candidates(values, size * np.array([-np.inf, 1.0]), thorough=True)
    assert {warp.power for warp in warps} == {0, 0.5, 1, 2}
    for warp in warps:
        assert (np.diff(warp(values)) > 0).all()
        assert warp.undo(warp(values)) / values == pytest.approx(1, rel=1e-6)
        slope = (warp(values * (1 + 1e-5)) - warp(values * (1 - 1e-5))) / (2e-5 * values / warp.size)
        assert np.exp(warp.log_slope(values)) == pytest.approx(slope, rel=1e-3)


def test_the_atlas_counts_as_a_histogram_does():
    unit = np.vstack([np.random.default_rng(1).random((3000, 2)) ** 2, [[0, 0], [1, 1]]])
    atlas = Atlas(context([("x", "y")]))
    gain, opened = atlas.record(unit, unit)
    expected = np.histogram2d(*unit.T, 100, [(0, 1), (0, 1)])[0]
    assert (atlas.hits[0] == expected).all()
    assert opened[0] == atlas.filled[0] == np.count_nonzero(expected) == np.count_nonzero(gain >= 1)


@pytest.mark.parametrize(
    "column", [lambda t: 1e3 * t - 400, lambda t: 10 ** (12 * t - 50), lambda t: np.sinh(30 * t - 15)]
)
def test_an_axis_with_no_range_spreads_its_points_over_the_cells(column):
    rng, atlas = np.random.default_rng(1), Atlas(context([("x", "free")]))
    for width in np.geomspace(1e-4, 1, 20):  # the range grows, as in a scan
        unit = 0.5 + width * (rng.random((int(20 + 2000 * width), 2)) - 0.5)
        atlas.record(unit, np.column_stack([unit[:, 0], column(unit[:, 1]), unit[:, 1]]))
    assert atlas.hits[0].sum() == atlas.hits[1].sum()
    rows = atlas.hits[0].sum(axis=0)
    assert np.count_nonzero(rows) > 80 and rows.max() < 0.12 * rows.sum()


def test_seeds_are_taken_from_everywhere():
    unit = np.random.default_rng(1).random((1_000_000, 2))
    unit[2000:] = 0.1 + 0.01 * unit[2000:]
    chosen = spread_seeds(np.random.default_rng(1), context(seeds=Seeds(unit, {})))
    assert len(chosen) == 100 and np.count_nonzero(np.histogram2d(*chosen.T, 8)[0]) > 55
