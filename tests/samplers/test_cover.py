"""`cover` through real scans, on regions whose shape is known."""

import subprocess
import sys

import numpy as np
import pandas as pd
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


@pytest.mark.parametrize(("name", "dimension"), [("shell", 6), ("sheet", 5), ("filament", 5), ("unphysical", 6)])
def test_the_area_is_filled_and_the_summary_says_so(scan, name, dimension):
    shape = problems.SHAPES[name]
    result = scan(problems.manifest(name, dimension), 70_000, **{"run.batch": 400})
    cells = filled(result, *shape.plane)
    assert shape.area(dimension)[cells].sum() > 0.97
    (plane,) = result.summary["cover"]
    assert (plane["plane"], plane["cells"]) == (list(shape.plane), cells.sum())


@pytest.mark.parametrize("seed", [1, 2])
def test_a_map_that_stops_growing_turns_to_the_islands_that_it_lacks(scan, seed):
    result = scan(problems.manifest("islands", 8), 21_000, **{"run.seed": seed, "run.batch": 50})
    assert problems.SHAPES["islands"].area(8)[filled(result, "x0", "x1")].sum() > 0.95


def test_the_surrogate_saves_evaluations(scan):
    guided, blind = (scan(problems.manifest("shell", 5), 600, **{"sampler.surrogate": on}) for on in (True, False))
    assert guided.summary["cover"][0]["growing"]
    assert guided.summary["counts"]["valid"] > 250  # random points would give 1
    assert filled(guided, "x0", "x1").sum() > 1.5 * filled(blind, "x0", "x1").sum()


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


@pytest.mark.parametrize("surrogate", [False, True])
def test_a_plane_that_is_partly_missing_or_constant(scan, surrogate):
    manifest = bumpy({"r": {"max": 0.1}}, ["x", "patchy"], ["one", "y"]) | {"derived": {"one": "1 + 0 * r"}}
    summary = scan(manifest, 4000, **{"sampler.surrogate": surrogate}).summary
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
    monkeypatch.setattr("bsmscout_plugins.samplers.cover.settings.MEMORY", 4_000_000)
    with pytest.raises(InputError, match=r"at most \d maps\. Lower run\.runs"):
        scan(bumpy({"r": {"max": 0.3}}), 100, **{"run.runs": 10})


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


def formulas(count, constraints, sampler, **parameters):
    return {
        "parameters": {name: {"range": [0, 1]} for name in "xyzuvwst"[:count]} | parameters,
        "constraints": constraints,
        "sampler": {"surrogate": False} | sampler,
        "run": {"batch": 64, "keep": "valid"},
    }


def cells_of(result):
    return pd.read_parquet(result.folder / "cells.parquet")


BALL = "sqrt((x - 0.05)^2 + (y - 0.5)^2 + (z - 0.5)^2)"


def test_a_settled_map_has_every_cell_and_names_what_holds_each_edge(scan):
    bounds = {"ball": {"on": BALL, "max": 0.123}, "roof": {"on": "y", "max": 0.555}, "idle": {"on": "z", "max": 0.9}}
    manifest = formulas(3, bounds, {"planes": [["x", "y"]], "extremes": ["total"]}) | {"derived": {"total": "x + z"}}
    result = scan(manifest, 50_000, **{"run.batch": 125})
    summary, cells = result.summary, cells_of(result)
    assert not summary["unsettled"] and summary["cover"][0]["edge"]["open"] == 0
    assert summary["islands"]["smallest_basin"] == pytest.approx(3 / summary["islands"]["descents"], rel=0.01)

    nearest = np.clip(0.05, cells.x_low, cells.x_high) - 0.05, np.clip(0.5, cells.y_low, cells.y_high) - 0.5
    allowed = (np.hypot(*nearest) < 0.123) & (cells.y_low < 0.555)
    assert ((cells.state == "allowed") == allowed).mean() > 0.9997 and set(cells.state) == {"allowed", "blocked"}
    assert set(cells.blocked_by[(cells.x_high < 0.1) & (cells.y_low > 0.555)]) == {"roof"}
    assert set(cells.blocked_by[~allowed & (cells.y_high < 0.5)]) == {"ball"}
    points = result.points(["point", "x"]).set_index("point").x
    shown = cells[cells.state == "allowed"]
    assert points[shown.point].to_numpy() == pytest.approx(shown.x_low + 0.005, abs=0.00501)

    high, ranges = summary["extremes"]["total"]["high"], summary["ranges"]
    assert high["value"] == pytest.approx(0.55 + 0.123 * 2**0.5, abs=1e-4) and high["limited_by"] == ["ball"]
    assert ranges["x"]["low"]["limited_by"] == ["box"] and ranges["y"]["high"]["limited_by"] == ["roof"]


def test_a_map_that_may_lack_an_island_is_not_settled(scan):
    result = scan(problems.TWO_ISLANDS, 15_000, **{"sampler.surrogate": False, "sampler.planes": [["x0", "x1"]]})
    cells = cells_of(result)
    assert result.summary["unsettled"] and result.summary["islands"]["descents"] > 30
    assert not (cells.state[(abs(cells.x_low - 0.7) < 0.015) & (abs(cells.y_low - 0.7) < 0.015)] == "blocked").any()


def test_screening_finds_an_island_whose_basin_the_descents_would_miss(scan):
    """The slopes lead to the second ball from 0.02% of the box, and 500 descents settle a map."""
    far, near = (f"sqrt((x - {at})^2 + (y - {at})^2 + (z - {at})^2)" for at in (0.7, 0.3))
    bounds = {"v": {"on": f"min({near} - 0.02, 40 * ({far} - 0.02))", "max": 0}}
    result = scan(formulas(3, bounds, {"planes": [["x", "y"]]}), 100_000, **{"run.batch": 300})
    assert filled(result, "x", "y")[69:71, 69:71].all() and result.summary["islands"]["descents"] < 3000


def test_an_edge_with_no_slopes_is_judged_on_weaker_evidence(scan):
    bound = {"on": "floor(max(abs(x - 0.5), abs(y - 0.5)) / 0.045)", "max": 0}
    summary = scan(formulas(2, {"steps": bound}, {}), 16_000).summary
    (plane,) = summary["cover"]
    assert plane["evidence"] == "trials" and list(plane["blocked_by"]) == ["steps"]
    assert "failed attempts alone" in " ".join(summary["findings"])


def test_each_value_of_a_choice_is_filled(scan):
    bound = {"on": 'sqrt((x - 0.5)^2 + (y - 0.5)^2 + (z - 0.2 - 0.1 * n)^2) * (1 + (kind == "b"))', "max": 0.12}
    more = {"kind": {"choices": ["a", "b"]}, "n": {"range": [1, 4], "integer": True}}
    result = scan(
        formulas(3, {"ball": bound}, {"planes": [["x", "y"], ["n", "z"]]}, **more), 20_000, **{"run.batch": 100}
    )
    points = result.points(["x", "y", "kind"])
    for kind, radius in (("a", 12), ("b", 6)):
        own = points[points.kind == kind]
        assert np.count_nonzero(np.histogram2d(own.x, own.y, 100, [(0, 1), (0, 1)])[0]) > np.pi * radius**2
    cells = cells_of(result).query("x == 'n' and state == 'allowed'")
    assert cells.groupby("x_low").y_high.max().to_dict() == pytest.approx(
        {1: 0.42, 2: 0.52, 3: 0.62, 4: 0.72}, abs=0.011
    )


def test_a_gated_bound_guides_the_search(scan):
    manifest = problems.manifest("shell", 12)
    manifest["calculators"]["shape"]["when"] = "others-pass"
    manifest["constraints"]["gate"] = {"on": "x2 + x3 * x4", "min": 0.9, "max": 0.901}
    manifest["sampler"] = {"surrogate": False}
    assert scan(manifest, 1500).summary["counts"]["valid"] > 100  # under 1e-7 of the box


def test_a_small_scan_loads_no_numba(tmp_path):
    manifest = formulas(3, {"ball": {"on": BALL, "max": 0.2}}, {"surrogate": True}) | {"run": {"evaluations": 100}}
    code = f"import sys, bsmscout; bsmscout.run({manifest!r}, 'out', quiet=True); print('numba' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).strip() == "False"


def test_a_scan_with_fitted_axes_resumes_exactly(scan):
    bounds = {"r": {"max": 0.2}, "a": {"on": "x + z", "max": 1.3}, "b": {"on": "y * z", "min": 0.05}}
    manifest = bumpy(bounds, ["patchy", "sigma"])
    manifest["sampler"]["extremes"] = ["patchy", "r"]
    whole, broken = scan(manifest, 3000), scan(manifest, 3000, **{"run.stop_after_valid": 500})
    broken = bsmscout.resume(broken.folder, set={"run.stop_after_valid": False}, quiet=True, plugins=[Plugins])
    assert broken.points().equals(whole.points())


def test_an_extreme_that_is_no_number_is_refused(scan):
    with pytest.raises(InputError, match="kind is text or a choice"):
        scan(formulas(1, {}, {"extremes": ["kind"]}, kind={"choices": ["a", "b"]}), 100)
    with pytest.raises(InputError, match="sigma"):
        scan(bumpy({"r": {"max": 0.2}}), 100, **{"sampler.extremes": ["sigm"]})


def test_an_edge_is_not_called_held_where_a_narrow_dip_in_a_hidden_parameter_passes_it(scan):
    bound = {"on": "y * (2 - z) * (1 - 0.9 * exp(-((z - 0.1) / 0.004)^2))", "max": 0.1}
    manifest = formulas(3, {"r": bound, "narrow": {"on": "x", "max": 0.1}}, {"planes": [["x", "y"]], "extremes": ["y"]})
    result = scan(manifest, 8000)
    cells, high = cells_of(result), result.summary["extremes"]["y"]["high"]
    assert not (cells.state[(cells.x_high < 0.1) & (cells.y_high < 0.52)] == "blocked").any()
    assert high["value"] > 0.52 or not high["limited_by"]  # 0.1 / 0.19 in the dip, and 0.1 elsewhere


def test_a_blind_spot_in_two_hidden_parameters_is_found_before_the_map_is_settled(scan):
    dip = "1 - 0.95 * exp(-((z - 0.08) / 0.005)^2 - ((u - 0.12) / 0.005)^2)"
    bounds = {"r": {"on": f"y * (2 - z) * ({dip})", "max": 0.05}, "narrow": {"on": "x", "max": 0.1}}
    cells = cells_of(scan(formulas(4, bounds, {"planes": [["x", "y"]]}), 80_000, **{"run.batch": 400}))
    assert (cells.state[(cells.x_high < 0.1) & (cells.y_high < 0.5)] == "allowed").mean() > 0.9  # 0.05 outside the dip


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_thin_strip_is_followed_along_a_limit_of_physical_points(scan, seed):
    """As in coannihilation, where a third mass, z, must stay above the first and is held down by another bound."""
    bounds = {"strip": {"on": "y - x + 0 * sqrt(z - x)", "min": 0, "max": 0.002}, "light": {"on": "z - x", "max": 0.05}}
    manifest = formulas(3, bounds, {"planes": [["x", "y"]]}) | {"run": {}}
    assert np.ptp(scan(manifest, 600, **{"run.seed": seed}).points(["x"], status="valid").x) > 0.9


@pytest.mark.parametrize("on", ["abs(dipole)", "size"])
def test_a_cancellation_under_a_limit_on_a_size_is_followed(scan, on):
    bounds = {"edm": {"on": on, "max": 1e-5}, "both": {"on": "abs(z) + abs(x - x)", "min": 0, "max": 0.9}}
    manifest = formulas(4, bounds, {"planes": [["x", "y"]]})
    manifest["derived"] = {"dipole": "x * (z + 0.5) - y * sin(3 * u)", "size": "abs (dipole)"}
    assert filled(scan(manifest, 8000), "x", "y").sum() > 1400  # about 100 without the sign


def test_a_narrow_curved_valley_is_followed(scan):
    valley = "(z - 0.2 - 0.5 * x * y)^2 + (u - 0.5 - 0.3 * sin(3 * x + 2 * y))^2"
    manifest = formulas(4, {"valley": {"on": valley, "max": 1e-5}}, {"planes": [["x", "y"]]})
    assert filled(scan(manifest, 20_000), "x", "y").sum() > 5000


@pytest.mark.parametrize("planes", [[["x", "y"]], [["x", "rate"]]])
def test_an_extreme_far_below_the_usual_values_is_found(scan, planes):
    manifest = formulas(3, {"rate": {"max": 0.1}}, {"planes": planes, "extremes": ["rate"]})
    manifest["derived"] = {"rate": "10^(-4 * y) * (1e-6 + (x - 0.3)^2 + (z - x)^2)"}
    manifest["axes"] = {"rate": {"range": [0, 0.1]}}
    assert scan(manifest, 8000).summary["extremes"]["rate"]["low"]["value"] == pytest.approx(1e-10, rel=0.01)


def test_an_end_at_a_bound_on_its_own_column_needs_no_further_evidence(scan):
    manifest = formulas(3, {"sum": {"max": 1.5}}, {"extremes": ["sum"]}) | {"derived": {"sum": "x + y^2 + z"}}
    summary = scan(manifest, 4000).summary
    low, high = summary["extremes"]["sum"].values()
    assert not low["limited_by"]  # too few fresh starts have been made
    assert high["limited_by"] == ["sum"] and high["value"] == pytest.approx(1.5, rel=1e-4)


def test_an_end_names_all_that_holds_it(scan):
    """The largest x needs y at the end of its range, z on a bound with little leverage, and a root that exists."""
    bounds = {"root": {"on": "sqrt(0.5 * y + 0.02 * z - x)", "max": 9}, "weak": {"on": "z", "max": 0.5}}
    summary = scan(
        formulas(3, bounds, {"planes": [["x", "z"]], "extremes": ["x"]}), 24_000, **{"run.batch": 100}
    ).summary
    high = summary["extremes"]["x"]["high"]
    assert high["value"] == pytest.approx(0.51, abs=0.002) and {"failed", "box"} <= set(high["limited_by"])
    assert summary["unsettled"] and "nothing is known of them" in summary["findings"][-2]

    bounds["root"] = {"on": "x - 0.5 * y - 0.02 * z", "max": 0}
    summary = scan(
        formulas(3, bounds, {"planes": [["x", "z"]], "extremes": ["x"]}), 24_000, **{"run.batch": 100}
    ).summary
    assert summary["extremes"]["x"]["high"]["limited_by"] == ["root", "weak", "box"]
