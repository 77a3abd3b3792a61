"""The parts of `cover`, each against an independent answer."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_dilation
from scipy.stats import multivariate_normal

from bsmscout.plugin import Axis, SamplerContext, Seeds
from bsmscout_plugins.samplers.cover import causes, verdict
from bsmscout_plugins.samplers.cover.edges import Edges, touching
from bsmscout_plugins.samplers.cover.gaussian_process import GaussianProcess, first_settings
from bsmscout_plugins.samplers.cover.physical import PhysicalSide
from bsmscout_plugins.samplers.cover.planes import make_archive
from bsmscout_plugins.samplers.cover.seeding import spread_seeds
from bsmscout_plugins.samplers.cover.sweeps import POINTS, dips
from bsmscout_plugins.samplers.cover.transforms import candidates


def context(planes=(), budget=1000, seeds=None):
    axes = {"x": Axis("x", (0, 1), dimension=0), "y": Axis("y", (0, 1), dimension=1), "free": Axis("free")}
    seed = np.random.SeedSequence(1)
    return SamplerContext(("x", "y"), np.array([budget]), seed, axes=axes, planes=planes, seeds=seeds)


def test_the_gradient_of_the_process_is_that_of_the_likelihood():
    unit = np.random.default_rng(1).random((30, 2))
    y = np.sin(4 * unit[:, 0]) + unit[:, 1]

    def likelihood(at):
        r = np.linalg.norm((unit[:, None] - unit) * np.exp(at[:2]), axis=2)
        kernel = (1 + r + r**2 / 3) * np.exp(-r) + np.exp(at[2]) * np.eye(30)
        variance = (y - y.mean()) @ np.linalg.solve(kernel, y - y.mean()) / 30
        return multivariate_normal.logpdf(y - y.mean(), cov=variance * kernel)

    at = first_settings(2)  # where the prior has no slope
    process = GaussianProcess(unit, at)
    process.fit(y[:, None])
    slopes = [(likelihood(at + h) - likelihood(at - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    assert process.gradient == pytest.approx(slopes, rel=1e-4)
    assert process.predict(np.array([[0.5, 0.5]]))[0].item() == pytest.approx(np.sin(2) + 0.5, abs=0.02)


@pytest.mark.parametrize("size", [1e-45, 1, 1e200])
def test_transforms_keep_order_and_can_be_undone(size):
    values = size * np.geomspace(0.01, 30, 40)
    transforms = candidates(values, size * np.array([-np.inf, 1.0]), thorough=True)
    assert {transform.power for transform in transforms} == {0, 0.5, 1, 2}
    for transform in transforms:
        assert (np.diff(transform(values)) > 0).all()
        assert transform.undo(transform(values)) / values == pytest.approx(1, rel=1e-6)
        slope = (transform(values * (1 + 1e-5)) - transform(values * (1 - 1e-5))) / (2e-5 * values / transform.size)
        assert np.exp(transform.log_slope(values)) == pytest.approx(slope, rel=1e-3)


def record(archive, unit, *more):
    count = len(unit)
    return archive.record(unit, np.array([*unit.T, *more]), np.zeros(count), np.arange(count), np.ones(count, bool))


def test_the_archive_counts_as_a_histogram_does():
    unit = np.vstack([np.random.default_rng(1).random((3000, 2)) ** 2, [[0, 0], [1, 1]]])
    archive, _ = make_archive(context([("x", "y")]), [])
    gain, opened = record(archive, unit)
    expected = np.histogram2d(*unit.T, 100, [(0, 1), (0, 1)])[0] > 0
    assert (archive.grid()[0] == expected).all()
    assert len(opened) == archive.filled[0] == expected.sum() == np.count_nonzero(gain)


@pytest.mark.parametrize(
    "column", [lambda t: 1e3 * t - 400, lambda t: 10 ** (12 * t - 50), lambda t: np.sinh(30 * t - 15)]
)
def test_an_axis_with_no_range_spreads_its_points_over_the_cells(column):
    rng, (archive, _) = np.random.default_rng(1), make_archive(context([("x", "y"), ("x", "free")]), [])
    for width in np.geomspace(1e-4, 1, 20):  # the range grows, as in a scan
        unit = 0.5 + width * (rng.random((int(20 + 2000 * width), 2)) - 0.5)
        record(archive, unit, column(unit[:, 1]))
    rows = archive.grid()[1].sum(axis=0)
    assert np.count_nonzero(rows) > 80 and rows.max() < 0.12 * rows.sum()
    low, high = archive.binning.edges(2)
    cells = np.flatnonzero(archive.grid()[1])
    values = archive.marks[10_000 + cells, 1]
    assert ((low[cells % 100] <= values) & (values <= high[cells % 100])).all()


@given(st.integers(0, 10**6))
@settings(max_examples=20)
def test_the_edge_is_what_a_dilation_adds(seed):
    filled = np.random.default_rng(seed).random((2, 9, 9)) < 0.1
    assert (touching(filled) == binary_dilation(filled, np.ones((1, 3, 3))) & ~filled).all()


def test_a_plane_on_which_holds_were_overturned_asks_for_more():
    archive, judged = make_archive(context([("x", "y")]), [])
    edges, cells = Edges(archive, judged), np.array([0, 1])
    for climb in (1, 1, 2):  # one climb counts once
        assert not edges.closed(cells)[0].any()
        edges.note_failures(cells, np.ones(2, bool), np.zeros(2, bool), np.full(2, climb), np.ones((2, 3), int))
    assert edges.closed(cells)[0].all()
    edges.note_filled(record(archive, np.array([[0.005, 0.005]]))[1])
    assert not edges.closed(cells[1:])[0].any()


def test_seeds_are_taken_from_everywhere():
    unit = np.random.default_rng(1).random((1_000_000, 2))
    unit[2000:] = 0.1 + 0.01 * unit[2000:]
    chosen = spread_seeds(np.random.default_rng(1), context(seeds=Seeds(unit, {})))
    assert len(chosen) == 100 and np.count_nonzero(np.histogram2d(*chosen.T, 8)[0]) > 55


@given(st.integers(0, POINTS - 1), st.sampled_from([-1, 1]))
@settings(max_examples=30)
def test_a_dip_stands_out_only_if_it_leads_towards_its_bound(place, side):
    smooth = side * (5 + np.exp(np.linspace(0, 1, POINTS)))[:, None]
    low, high = np.sort([[-side * np.inf], [0.0]], axis=0)
    spike = side * 0.5 * (np.arange(POINTS) == place)[:, None]
    assert not dips(smooth, low, high, np.zeros(0)).any()
    assert dips(smooth - spike, low, high, np.zeros(0))[place]
    assert not dips(smooth + spike, low, high, np.zeros(0))[place]
    assert dips(smooth + spike, low[:0], high[:0], np.array([0.1]))[place]  # as an observable


def test_the_physical_side_is_that_of_the_limit():
    unit, side = np.random.default_rng(1).random((400, 4)), PhysicalSide(4)
    side.remember(unit, unit[:, 2] > unit[:, 0])
    (direction,) = side.directions(np.array([[0.4, 0.7, 0.41, 0.2]]))
    assert direction @ [-1, 0, 1, 0] > 0.95 * 2**0.5 * np.linalg.norm(direction)


def test_a_constraint_is_not_taken_for_the_box_or_for_failed_points():
    named = causes.names_of([causes.BOX, causes.FIRST_BOUND, causes.FIRST_BOUND + 1], ["box", "mh"])
    assert named == ["box", "the constraint box", "mh"]


def test_neighbours_outvote_a_stray_cause_and_agree_on_an_order():
    a, b, c = causes.FIRST_BOUND + np.arange(3)
    named = [[a, b, 0], [b, a, 0], [a, b, 0], [c, 0, 0], [0, 0, 0], [a, b, 0], [a, b, 0]] + [[c, 0, causes.BOX]] * 6
    agreed = verdict._agreed(np.array([*range(7), *range(20, 26)]), np.array(named)).tolist()
    assert agreed == [[a, b, 0]] * 4 + [[0, 0, 0]] + [[a, b, 0]] * 2 + [[c, causes.BOX, 0]] * 6
