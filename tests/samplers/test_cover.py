"""`cover` through real scans, on regions whose shape is known."""

import numpy as np
import pytest

import bsmscout
from benchmarks import cover_problems as problems
from bsmscout.plugin import Calculator, Constraint, InputError, Options, Outcome, hookimpl


def bumps(x, y, z):
    return {"r": np.hypot(x - 0.7, y - 0.3), "sigma": 10 ** (20 * z - 50), "patchy": np.where(x > 0.7, y, np.nan)}


class Bumps(Calculator):
    runs_in, needs, provides = "thread", ("x", "y", "z"), ("r", "sigma", "patchy")

    def evaluate(self, columns, n):
        return Outcome(np.array(list(bumps(*(columns[name] for name in self.needs)).values())))


class Small(Constraint):
    """Not an interval, so `cover` sees only its violation."""

    options_model = Options

    def violation(self, r):
        return r - 0.05


class Plugins:
    @staticmethod
    @hookimpl
    def bsmscout_calculators():
        return {"bumps": Bumps, "shape": problems.ShapeCalculator}

    @staticmethod
    @hookimpl
    def bsmscout_constraints():
        return {"small": Small}


@pytest.fixture
def scan(tmp_path):
    def run(manifest, evaluations, **settings):
        settings = {"run.evaluations": evaluations, "run.seed": 1} | settings
        out = tmp_path / str(len(list(tmp_path.iterdir())))
        return bsmscout.run(manifest, out=out, set=settings, workers=1, quiet=True, plugins=[Plugins])

    return run


def bumpy(constraints, *planes):
    return {
        "parameters": {name: {"range": [0, 1]} for name in "xyz"},
        "calculators": {"bumps": {"use": "bumps"}},
        "constraints": constraints,
        "sampler": {"use": "cover", "surrogate": False} | ({"planes": list(planes)} if planes else {}),
        "run": {"batch": 64},
    }


def filled(result, a, b):
    points = result.points([a, b], status="valid")
    return np.histogram2d(points[a], points[b], 100, [(0, 1), (0, 1)])[0] > 0


@pytest.mark.parametrize(("name", "dimension"), [("shell", 6), ("filament", 4), ("islands", 3), ("unphysical", 6)])
def test_the_area_is_filled_and_the_summary_says_so(scan, name, dimension):
    shape = problems.SHAPES[name]
    result = scan(problems.manifest(name, dimension), 100_000, **{"run.batch": 400})
    cells = filled(result, *shape.plane)
    assert shape.area(dimension)[cells].sum() > 0.97
    (plane,) = result.summary["cover"]
    assert (plane["plane"], plane["cells"]) == (list(shape.plane), cells.sum())
    assert plane["recent_share"] < 0.03


@pytest.mark.parametrize("seed", range(4))
def test_a_map_that_stops_growing_turns_to_the_islands_that_it_lacks(scan, seed):
    result = scan(problems.manifest("islands", 8), 21_000, **{"run.seed": seed, "run.batch": 50})
    assert problems.SHAPES["islands"].area(8)[filled(result, "x0", "x1")].sum() > 0.98


def test_the_surrogate_saves_evaluations(scan):
    guided, blind = (scan(problems.manifest("shell", 5), 600, **{"sampler.surrogate": on}) for on in (True, False))
    assert guided.summary["cover"][0]["growing"]
    assert guided.summary["counts"]["valid"] > 350  # random points would give 1
    assert filled(guided, "x0", "x1").sum() > 1.5 * filled(blind, "x0", "x1").sum()


def test_the_surrogate_is_not_believed_where_it_has_been_wrong(scan):
    result = scan(problems.manifest("shell", 30), 2000, **{"run.seed": 5})
    assert filled(result, "x0", "x1").sum() > 850  # about 1,200, and 320 if it is believed


def test_violations_of_any_size_are_heeded(scan):
    bounds = {"sigma": {"min": 1e-45, "max": 1.1e-45}, "far": {"on": "1e5 * r", "max": 1e3}}
    assert scan(bumpy(bounds), 6000).summary["counts"]["valid"] > 1000  # 6e-7 of the box


@pytest.mark.parametrize("surrogate", [False, True])
def test_a_constraint_that_is_no_interval(scan, surrogate):
    result = scan(bumpy({"r": {"use": "small"}}, ["x", "y"]), 1500, **{"sampler.surrogate": surrogate})
    assert filled(result, "x", "y").sum() > 70  # of an area of 78.5 cells


def test_an_observable_that_spans_decades_is_filled_in_all_of_them(scan):
    points = scan(bumpy({"r": {"max": 0.1}}, ["x", "sigma"]), 10_000).points(["x", "sigma"], status="valid")
    counts = np.histogram2d(points["x"], np.log10(points["sigma"]), [10, 20], [(0.6, 0.8), (-50, -30)])[0]
    assert (counts > 0).mean() > 0.95


def test_a_full_plane_has_levelled_off(scan):
    summary = scan(bumpy({"r": {"max": 0.035}}, ["x", "y"]), 4000).summary
    assert not summary["cover"][0]["growing"] and "levelled off" in summary["findings"][1]


@pytest.mark.parametrize("surrogate", [False, True])
def test_a_plane_that_is_partly_missing_or_constant(scan, surrogate):
    manifest = bumpy({"r": {"max": 0.1}}, ["x", "patchy"], ["one", "y"]) | {"derived": {"one": "1 + 0 * r"}}
    summary = scan(manifest, 1500, **{"sampler.surrogate": surrogate}).summary
    patchy, constant = summary["metrics"]["coverage"]
    assert patchy["cells"] > 150 and 19 <= constant["cells"] <= 21
    assert [plane["cells"] for plane in summary["cover"]] == [None, None]  # no second count, on another grid


def test_no_point_is_evaluated_twice(scan):
    points = scan(bumpy({"r": {"max": 0.01}}, ["x", "y"]), 8000).points(["x", "y", "z"], status="valid")
    assert len(points) > 1000 and points.duplicated().mean() < 0.001


def test_runs_are_counted_together(scan):
    result = scan(bumpy({"r": {"max": 0.3}}, ["x", "y"]), 1500, **{"run.runs": 3})
    assert result.summary["cover"][0]["cells"] == filled(result, "x", "y").sum()


def test_more_runs_than_memory_holds_are_refused(scan, monkeypatch):
    monkeypatch.setattr("bsmscout_plugins.samplers.cover.sampler.MEMORY", 4_000_000)
    assert scan(bumpy({"r": {"max": 0.3}}), 100, **{"run.runs": 3}).summary["runs"] == 3
    with pytest.raises(InputError, match=r"at most 3 maps\. Lower run\.runs"):
        scan(bumpy({"r": {"max": 0.3}}), 100, **{"run.runs": 4})


def test_nothing_valid_is_not_called_excluded(scan):
    summary = scan(bumpy({"r": {"max": -1}}), 500).summary
    assert summary["cover"] == [] and "No valid point" in summary["findings"][0]


def test_seeds_that_are_no_longer_valid_lead_to_the_region(scan):
    plateau = "min(r, 0.002)"  # nothing points the way from further out
    earlier = scan(bumpy({"r": {"min": 0.001, "max": 0.002}}), 3000)
    manifest = bumpy({"near": {"on": plateau, "max": 0.0003}})
    assert scan(manifest, 3000).summary["counts"]["valid"] == 0
    assert scan(manifest | {"seeds": {"from": [str(earlier.folder)]}}, 3000).summary["counts"]["valid"] > 100


def test_a_scan_may_outgrow_its_surrogate(scan):
    first = scan(problems.manifest("islands", 2), 150, **{"run.batch": 100})
    longer = bsmscout.resume(first.folder, set={"run.evaluations": 21_000}, quiet=True, plugins=[Plugins])
    assert problems.SHAPES["islands"].area(2)[filled(longer, "x0", "x1")].sum() > 0.99


def test_the_quickstart_finds_thousands_of_valid_points(scan):
    assert scan("3hdm/quickstart", 60_000).summary["counts"]["valid"] > 3000
