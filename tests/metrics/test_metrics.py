import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import pdist

import bsmscout
from bsmscout import metrics
from bsmscout.metrics.bootstrap import average
from bsmscout.metrics.spread import PairDistance, Wasserstein
from bsmscout.plugin import Axis

MANIFEST = {
    "parameters": {"x": {"range": [0, 2]}, "y": {"range": [1, 100], "map": "log"}, "z": {"range": [0, "x"]}},
    "derived": {"r": "(x - 1)^2 + (log10(y) - 1)^2"},
    "constraints": {"r": {"max": 0.2}},
    "sampler": {"use": "random"},
    "run": {"runs": 4, "evaluations": 2000, "batch": 40, "seed": 1},
    "axes": {"x": {"range": [0.8, 1.8]}},
    "report": {"planes": [["x", "y"], ["y", "r"]]},
}


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    return bsmscout.run(MANIFEST, out=tmp_path_factory.mktemp("scan"), quiet=True)


def wasserstein(u):
    return stats.wasserstein_distance(u, (np.arange(20_000) + 0.5) / 20_000)


def test_each_run_agrees_with_scipy(scan):
    table = metrics.per_run(scan)
    for run, points in scan.points().groupby("run"):
        valid = points[points.status == "valid"]
        unit = np.array([valid.x / 2, np.log10(valid.y) / 2, valid.z / valid.x])
        assert table["efficiency"][run] == len(valid) / 500
        assert table["first_valid_generation"][run] == valid.generation.min()
        assert table["pair_distance"][run] == pytest.approx(pdist(unit.T).mean())
        assert table["wasserstein(z)"][run] == pytest.approx(wasserstein(unit[2]), abs=1e-3)
        assert table["wasserstein"][run] == pytest.approx(sum(map(wasserstein, unit)), abs=2e-3)
    summary = scan.summary["metrics"]
    assert summary["efficiency"]["per_run"] == table["efficiency"].tolist()
    low, high = summary["pair_distance"]["interval"]
    assert low < summary["pair_distance"]["mean"] == pytest.approx(table["pair_distance"].mean())
    assert summary["pair_distance"]["mean"] < high


def test_coverage_counts_the_cells_of_a_histogram(scan):
    valid = scan.points(status="valid")

    def cells(points):
        ranges = [(0.8, 1.8), (0, 2)]
        return np.count_nonzero(np.histogram2d(points.x, np.log10(points.y), 100, ranges)[0])

    fixed, loose = scan.summary["metrics"]["coverage"]
    assert (fixed["cells"], fixed["fixed_grid"], loose["fixed_grid"]) == (cells(valid), True, False)
    assert fixed["cells_per_run"]["mean"] == np.mean([cells(points) for _, points in valid.groupby("run")])
    ranges = [(0, 2), (valid.r.min(), valid.r.max())]
    assert loose["cells"] == np.count_nonzero(np.histogram2d(np.log10(valid.y), valid.r, 100, ranges)[0])
    assert (metrics.coverage(scan)["x", "y"] <= 700).sum() == cells(valid[valid.point < 700])


def test_default_planes_are_counted_and_decades_on_a_log_axis(tmp_path):
    (tmp_path / "limit.csv").write_text("0,1\n2,1\n")
    limit = {"use": "curve", "on": ["z", "steep"], "file": str(tmp_path / "limit.csv"), "allow": "below"}
    changes = {"derived.steep": "y^-9", "constraints.limit": limit, "report": False}
    scan = bsmscout.run(MANIFEST, out=tmp_path / "scan", set=changes, quiet=True)
    planes = [("z", "steep"), ("x", "y"), ("x", "z"), ("y", "z")]
    assert [tuple(each["plane"]) for each in scan.summary["metrics"]["coverage"]] == planes
    valid = scan.points(status="valid")
    decades = np.log10(valid.steep)
    expected = np.histogram2d(valid.z / valid.x, decades, 100, [(0, 1), (decades.min(), decades.max())])[0]
    assert len(metrics.coverage(scan)["z", "steep"]) == np.count_nonzero(expected)


def test_the_samplers_planes_are_counted_beside_the_reports(tmp_path):
    changes = {"sampler": {"use": "cover", "planes": [["z", "r"]], "surrogate": False}, "run.evaluations": 200}
    scan = bsmscout.run(MANIFEST, out=tmp_path, set=changes, quiet=True)
    assert [each["plane"] for each in scan.summary["metrics"]["coverage"]] == [["x", "y"], ["y", "r"], ["z", "r"]]


def test_rolling_windows_agree_with_pandas(scan):
    curves = metrics.rolling(scan, window=50, steps=10)
    points = scan.points().assign(efficiency=lambda p: p.status == "valid", place=lambda p: p.groupby("run").cumcount())
    expected = points.groupby(points.place // 50)[["efficiency", "loss"]].mean()
    for name, band in curves.items():
        assert band.evaluations.tolist() == list(range(50, 501, 50))
        np.testing.assert_allclose(band.mean, expected[name])
        assert (band.low <= band.mean).all() and (band.mean <= band.high).all()


def test_keeping_only_valid_points_changes_nothing(scan, tmp_path):
    lean = bsmscout.run(MANIFEST, out=tmp_path, set={"run.keep": "valid"}, quiet=True)
    untimed = {"first_valid_seconds": None}
    assert lean.summary["metrics"] | untimed == scan.metrics() | untimed
    np.testing.assert_array_equal(metrics.rolling(lean)["loss"].mean, metrics.rolling(scan)["loss"].mean)


def test_no_valid_point_gives_nulls(tmp_path):
    found = bsmscout.run(MANIFEST, out=tmp_path, set={"constraints.r.max": -1}, quiet=True).metrics()
    json.dumps(found, allow_nan=False)
    assert (found["runs_converged"], found["efficiency"]["mean"], found["coverage"][1]["cells"]) == (0, 0, 0)
    assert found["wasserstein"] == {"mean": None, "interval": None, "per_run": [None] * 4}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0, 1), min_size=1, max_size=20))
def test_wasserstein_is_within_a_bin(values):
    measure = Wasserstein(1, [Axis("u")])
    measure.add(np.zeros(len(values), dtype=int), np.array([values]))
    assert measure.distances()[0, 0] == pytest.approx(wasserstein(values), abs=1 / 1024)


def test_sampled_pairs_of_a_drifting_run():
    point = np.arange(300_000)
    measure = PairDistance(np.array([300_000.0]))
    for part in np.split(point, 6):
        measure.add(part * 0, part, np.array([part / 300_000]))
    measure.fold([Axis("u")])
    assert measure.distances()[0] == pytest.approx(1 / 3, rel=0.01)


def test_bootstrap_agrees_with_the_normal_interval():
    values = np.random.default_rng(3).normal(size=(400, 2))
    values[100:, 1] = np.nan
    mean, low, high = average(values)
    np.testing.assert_allclose(mean, np.nanmean(values, axis=0))
    np.testing.assert_allclose((high - low) / 2, 1.96 * np.nanstd(values, axis=0) / [20, 10], rtol=0.1)


@pytest.mark.parametrize("runs", [2, 3, 5, 10])
def test_the_interval_of_a_few_runs_holds_the_true_mean_as_often_as_it_says(runs):
    _, low, high = average(np.random.default_rng(runs).normal(10, 1, (runs, 1500)))
    assert ((low < 10) & (high > 10)).mean() == pytest.approx(0.95, abs=0.035)


def test_parameters_may_be_taken_a_few_at_a_time(scan, monkeypatch):
    together = metrics.per_run(scan)
    monkeypatch.setattr("bsmscout.metrics.summary.portions", lambda names, runs: [names[:1], names[1:]])
    for name, values in metrics.per_run(scan).items():
        np.testing.assert_allclose(values, together[name])


def test_metrics_load_no_heavy_library(scan):
    code = "import sys, bsmscout; bsmscout.load(sys.argv[1]).metrics(); print({'pandas', 'scipy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code, scan.folder], text=True) == "set()\n"


def test_discrete_and_periodic_parameters_are_measured_on_their_own_terms(tmp_path):
    parameters = {
        "n": {"range": [1, 4], "integer": True},
        "kind": {"choices": ["a", "b", "c"]},
        "phase": {"range": [0, 1], "periodic": True},
    }
    bounds = {"n": {"max": 2}, "ab": {"on": 'kind == "c"', "max": 0}, "near": {"on": "abs(phase - 0.5)", "min": 0.4}}
    manifest = {"parameters": parameters, "constraints": bounds, "sampler": {"use": "sobol"}}
    scan = bsmscout.run(manifest, out=tmp_path, set={"run.evaluations": 4096, "run.seed": 1}, quiet=True)
    table, valid = metrics.per_run(scan), scan.points(["n", "phase", 'kind == "a"'], status="valid")
    assert table["wasserstein(n)"][0] == pytest.approx(stats.wasserstein_distance(valid.n / 4, [0.25, 0.5, 0.75, 1]))
    assert table["wasserstein(kind)"][0] == pytest.approx(1 / 3)
    assert table["wasserstein(phase)"][0] == pytest.approx(0.2, abs=0.01)  # an arc of 0.2 spreads to both sides
    around = pdist(valid[["phase"]])
    squares = pdist(valid[["n"]] / 4) ** 2 + pdist(valid.iloc[:, 2:]) + np.minimum(around, 1 - around) ** 2
    assert table["pair_distance"][0] == pytest.approx(np.sqrt(squares).mean())
