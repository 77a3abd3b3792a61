"""`profile` on fits whose answers follow from algebra."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.errors import InputError
from bsmscout.testing.landscapes import assert_same_scan
from likelihood.known_fits import Fit, ring, ring_profile

pytestmark = pytest.mark.usefixtures("compiled_solver")
BRIEF = {"stop_when_converged": True, "smallest_basin": 0.1}


def converged(fit, folder, *columns):
    found = fit.run(folder / "scan", 9000, planes=[], columns=list(columns), **BRIEF).summary["fit"]
    assert found["converged"], found["open"]
    return found


def assert_interval(found, name, level, *pieces):
    expected = np.array(pieces)
    assert np.shape(found["intervals"][name][level]) == expected.shape
    assert (abs(found["intervals"][name][level] - expected) <= 0.02 * np.diff(expected)).all()


def gaussian(u, width=0.05):
    """u0 = 0.4 and u1 = 0.6, each with this width and with a correlation of 0.8."""
    x, y = (u[0] - 0.4) / width, (u[1] - 0.6) / width
    return np.array([x, (y - 0.8 * x) / 0.6])


def rounded(values, u):
    return np.array([[float(f"{value:.7e}") for value in row] for row in values + 50]) - 50


def noisy(values, u):
    return values + 1e-3 * np.sin(1e12 * np.sqrt(2 + u[0] + 2 * u[1]))


@pytest.mark.parametrize(
    ("fit", "width"),
    [
        (Fit(lambda u: gaussian(u, 1e-6), 3), 1e-6),
        (Fit(gaussian, 2, summed=True, blur=rounded), 0.05),
        (Fit(gaussian, 2, blur=noisy), 0.05),
    ],
    ids=["a millionth of the box, and a flat direction", "one rounded chi2", "noise"],
)
def test_intervals_of_a_gaussian(tmp_path, fit, width):
    found = converged(fit, tmp_path, "u0")
    assert found["chi2_min"] == pytest.approx(0, abs=0.01)
    assert_interval(found, "u0", "68", (0.4 - width, 0.4 + width))
    assert_interval(found, "u0", "95", (0.4 - 2 * width, 0.4 + 2 * width))


@pytest.mark.parametrize(
    ("fit", "bound"),
    [
        (Fit(gaussian, 2, {"constraints": {"cut": {"on": "u0 + u1", "max": 0.9}}}), "cut"),
        (Fit(lambda u: gaussian(u) + np.where(u[0] + u[1] > 0.9, np.nan, 0), 2), "unphysical"),
    ],
)
def test_best_fit_on_a_bound(tmp_path, fit, bound):
    fit.tables |= {"derived": {"both": "u0 + u1"}, "axes": {"both": {"range": [0.8, 0.85], "map": "log"}}}
    found, variance = converged(fit, tmp_path, "both"), 3.6 * 0.05**2
    assert found["chi2_min"] == pytest.approx(0.01 / variance, abs=0.01)
    assert found["on_bound"] == [bound] and found["limited_by"]["both"]["95"] == [["", bound]]
    assert_interval(found, "both", "95", (1 - np.sqrt(0.01 + 4 * variance), 0.9))


def test_minimum_in_the_kink_of_a_bound(tmp_path):
    corner = {"constraints": {"largest": {"on": "max(u0 - 0.3, u1 - 0.5)", "max": 0}}}
    assert converged(Fit(gaussian, 2, corner), tmp_path)["chi2_min"] == pytest.approx(4 + 0.16 / 0.36, abs=0.01)


def test_an_interval_converges_along_a_kink_of_chi2(tmp_path):
    fit = Fit(lambda u: np.array([(u[0] - 0.4) / 0.05, 1 + 20 * abs(u[1] - u[0])]), 2)
    assert_interval(converged(fit, tmp_path, "u0"), "u0", "95", (0.3, 0.5))


def test_a_wide_mode_that_hides_under_a_narrow_one(tmp_path):
    def modes(u):
        wide = u[1] > 0.5
        return np.array([(u[0] - 0.5) / np.where(wide, 0.06, 0.01), (u[1] - 0.25) * (u[1] - 0.75) / 0.01, 0.6 * wide])

    assert_interval(converged(Fit(modes, 2), tmp_path, "u0"), "u0", "68", (0.452, 0.548))


def test_whole_numbers_choices_and_phases(tmp_path):
    def residuals(u):
        return np.array([np.sin(np.pi * u[0]) / 0.1, (u[1] - 12) / 2.5, 1.5 * u[2]])

    kinds = {
        "u0": {"range": [0, 1], "periodic": True},
        "u1": {"range": [1, 30], "integer": True},
        "u2": {"choices": [3, 0, 1]},
    }
    found, end = converged(Fit(residuals, 3, {"parameters": kinds}), tmp_path, "u0", "u1", "u2"), np.arcsin(0.1) / np.pi
    assert_interval(found, "u0", "68", (0, end), (1 - end, 1))
    assert found["intervals"]["u1"]["68"] == [[10, 14]]
    assert found["intervals"]["u2"] == {"68": [[0, 0]], "95": [[0, 0], [1, 1]]}


def scan(folder, parameters, likelihood, column, converged=True, **tables):
    sampler = {"planes": [], "columns": column, **BRIEF}
    manifest = {"parameters": parameters, "likelihood": likelihood, "sampler": sampler, **tables}
    summary = bsmscout.run(
        manifest, folder / "scan", set={"run.seed": 1, "run.evaluations": 2000}, workers=1, quiet=True
    ).summary
    assert summary["fit"]["converged"] == converged
    return summary["fit"], "\n".join(summary["findings"])


def test_an_interval_reaches_across_the_seam_of_a_phase(tmp_path):
    phase = {"d": {"range": [0, 2 * np.pi], "periodic": True}, "z": {"range": [0, 1]}}
    found, _ = scan(tmp_path, phase, {"a": {"on": "sin(d)", "value": -0.1, "error": 0.15}}, "d")
    up, down = np.arcsin([0.05, 0.25])
    assert_interval(found, "d", "68", (0, up), (np.pi - up, np.pi + down), (2 * np.pi - down, 2 * np.pi))


def test_the_peak_of_a_residual_is_not_noise(tmp_path):
    bump = {"a": {"on": "exp(-(m - 95)^2 / 2)", "value": 1.3, "error": 0.1}}
    manifest = {"parameters": {"m": {"range": [10, 1000], "map": "log"}}, "likelihood": bump}
    settings = {"run.seed": 2, "run.evaluations": 1500, "sampler.planes": []}
    summary = bsmscout.run(manifest, tmp_path / "scan", set=settings, workers=1, quiet=True).summary
    found, lines = summary["fit"], "\n".join(summary["findings"])
    assert found["chi2_min"] == pytest.approx(9, abs=1e-3) and "noise" not in lines
    assert f"under {100 * (1 - 0.05 ** (1 / found['descents'])):.2g}% of the box" in lines
    assert f"the search for other minima ({found['descents']} of 998 descents)" in found["open"]


def test_it_does_not_stop_before_it_has_seen_a_resonance_of_the_stated_size(tmp_path):
    """No slope leads to the resonance."""
    fit = Fit(lambda u: np.where(abs(u - 0.8123) < 0.015, (u - 0.8123) / 0.005, 3.0), 1)
    options = {"planes": [], "columns": [], "stop_when_converged": True, "smallest_basin": 0.03}
    summary = fit.run(tmp_path / "scan", 30_000, **options).summary
    assert summary["fit"]["chi2_min"] < 0.01 and summary["fit"]["missed_basin"] <= 0.03
    assert summary["fit"]["converged"] and summary["evaluations"] < 5000


def test_a_fit_with_a_state_of_version_1_goes_on(tmp_path):
    """It has 60 points, and log10(BR) = -4 +- 1."""
    folder = shutil.copytree(Path(__file__).with_name("earlier_fit"), tmp_path / "scan")
    found = bsmscout.resume(folder, set={"run.evaluations": 900}, workers=1, quiet=True).summary["fit"]
    np.testing.assert_allclose(found["intervals"]["BR"]["95"], [[1e-6, 1e-2]], rtol=0.05)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_observable_that_spans_decades_gets_a_log_scale(tmp_path, sign):
    box, term = {"y": {"range": [1e-8, 1], "map": "log"}}, {"a": {"on": "log10(abs(BR))", "value": -16, "error": 4}}
    found, _ = scan(tmp_path, box, term, "BR", derived={"BR": f"{sign} * y^4"})
    np.testing.assert_allclose(np.log10(np.abs(found["intervals"]["BR"]["95"]))[:, ::sign], [[-24, -8]], atol=0.1)


def test_an_upper_limit_on_a_cancellation_keeps_linear_cells_and_converges(tmp_path):
    box, term = {"y": {"range": [0, 1]}}, {"rate": {"use": "limit", "max": 0.01, "cl": 0.9545}}
    found, _ = scan(tmp_path, box, term, "rate", derived={"rate": "(y - 0.3)^2"})
    assert_interval(found, "rate", "95", (0, 0.01))
    assert pd.read_parquet(tmp_path / "scan/cells.parquet")["x_low"].quantile(0.75) > 0.005


def test_a_low_end_beyond_the_reach_of_linear_cells_is_not_called_converged(tmp_path):
    """Only a cancellation makes this column small, so the box gives no sign of a log scale."""
    term = {"a": {"on": "log10(gap)", "value": -6, "error": 2.6}}
    found, _ = scan(tmp_path, {"y": {"range": [0, 1]}}, term, "gap", converged=False, derived={"gap": "(y - 0.3)^2"})
    assert 'the low end of gap, until it has map = "log"' in found["open"]


def test_nuisance_parameter_counts_once(tmp_path):
    box = {"x": {"range": [0, 20]}, "shift": {"normal": [1, 0.4]}}
    found, _ = scan(tmp_path, box, {"a": {"on": "x + shift", "value": 10, "error": 0.3}}, "x")
    assert_interval(found, "x", "68", (8.5, 9.5))
    assert found["pulls"] == pytest.approx({"a": 0, "shift": 0}, abs=0.01)


def test_a_plane_holds_the_profile_and_a_short_scan_claims_nothing(tmp_path):
    fit, options = Fit(ring, 3), {"planes": [["u0", "u1"]], "columns": [], "resolution": 16, **BRIEF}
    short = fit.run(tmp_path / "scan", 500, **options)
    assert short.summary["unsettled"] and set(pd.read_parquet(short.folder / "cells.parquet")["state"]) == {"open"}
    whole = bsmscout.resume(short.folder, set={"run.evaluations": 20_000}, quiet=True, plugins=fit.plugins)
    assert whole.summary["fit"]["converged"]
    cells = pd.read_parquet(whole.folder / "cells.parquet").merge(whole.points(), on="point")
    assert set(cells["state"]) == {"allowed"} and (cells["chi2"] - cells["chi2_total"]).abs().max() < 1e-9
    np.testing.assert_allclose(cells["chi2"], ring_profile(cells["u0"], cells["u1"]), atol=0.05, rtol=0.01)
    assert (cells["u0"].between(cells["x_low"], cells["x_high"])).all()
    area = ((cells["x_high"] - cells["x_low"]) * (cells["y_high"] - cells["y_low"]))[cells["chi2"] < 6.18].sum()
    assert area == pytest.approx((ring_profile(*np.mgrid[0:1:400j, 0:1:400j]) < 6.18).mean(), rel=0.06)


def test_resuming_in_the_middle_of_a_map_changes_nothing(tmp_path):
    fit = Fit(ring, 3, {"constraints": {"u2": {"max": 0.7}}})
    options = {"planes": [["u0", "u2"]], "resolution": 8}
    broken = fit.run(tmp_path / "broken", 2000, settings={"run.stop_after_valid": 900}, **options)
    resumed = bsmscout.resume(broken.folder, set={"run.stop_after_valid": False}, quiet=True, plugins=fit.plugins)
    assert_same_scan(resumed, fit.run(tmp_path / "whole", 2000, **options))


def test_a_recast_rebuilds_the_fit_from_the_stored_points(tmp_path):
    fit = Fit(gaussian, 2)
    first = fit.run(tmp_path / "first", 1500, columns=["u0"], resolution=16)
    settings = {"likelihood.data.error": [0.5, 0.5]}
    found = bsmscout.recast(first.folder, out=tmp_path / "second", set=settings, quiet=True, plugins=fit.plugins)
    assert found.summary["unsettled"] and len(pd.read_parquet(found.folder / "cells.parquet")) > 30
    np.testing.assert_allclose(found.summary["fit"]["intervals"]["u0"]["95"], [[0.35, 0.45]], atol=0.01)


def test_an_unknown_side_of_an_error_lists_each_known_one_once(tmp_path):
    with pytest.raises(InputError, match=r"Known: plus, minus\."):
        scan(tmp_path, {"x": {"range": [0, 1]}}, {"x": {"value": 1, "error": {"up": 0.1, "down": 0.2}}}, "x")


def test_it_needs_a_likelihood(tmp_path):
    with pytest.raises(InputError, match=r"needs a \[likelihood\]"):
        bsmscout.run({"parameters": {"x": {"range": [0, 1]}}, "sampler": {"use": "profile"}}, tmp_path / "scan")
