import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout_plugins.calculators.threehdm import BOUNDED
from bsmscout_plugins.calculators.threehdm.block import PARAMETERS
from higgstools.scalars import real
from threehdm.points import REFERENCE, rotations, with_soft_masses

POINTS = pd.DataFrame(REFERENCE[list(PARAMETERS)])
NOVELTY = ["parameters", "observables", "angles", "signal-strengths", "charged-masses"]
NEW_SCALARS = ["H1", "H2", "A1", "A2", "C1", "C2"]


def scan(name, folder, evaluations, **settings):
    settings = {"run.evaluations": evaluations, "run.seed": 1, "run.keep": "all"} | settings
    return bsmscout.run(f"3hdm/{name}", out=folder / "scan", set=settings, workers=1, quiet=True)


def test_the_bounds_judge_the_reference_points_alike():
    judged = bsmscout.evaluate("3hdm/model", POINTS, workers=1, quiet=True)
    assert judged["status"].tolist() == ["valid" if valid else "excluded" for valid in REFERENCE["valid"]]


@pytest.mark.parametrize("name", ["no-novelty", *NOVELTY, "light-charged", "random"])
def test_the_scans_run_under_the_61_bounds(name, tmp_path):
    result = scan(name, tmp_path, 1200)
    assert tuple(result.summary["constraints"]) == BOUNDED
    assert result.summary["counts"]["excluded"] == 1200
    assert result.points(["mC1", "mC2"]).max(axis=None) <= (150 if name == "light-charged" else 1000)


@pytest.mark.parametrize("name", ["al1", "al2"])
def test_alignment_samplers_fill_their_region_of_the_box(name, tmp_path):
    points = scan(name, tmp_path, 2000).points()
    assert points["within_al1"].all()
    assert points["within_al2"].mean() == 1 if name == "al2" else points["within_al2"].mean() < 0.02
    assert points[list(PARAMETERS[:5])].abs().max(axis=None) <= np.pi / 2
    assert points[list(PARAMETERS[7:13])].stack().between(100, 1000).all()
    ratio = points["alpha1"] / np.arctan(points["tan_beta1"])
    assert (ratio.min(), ratio.max()) == pytest.approx((0.5, 1.5), abs=0.03)


def test_al2_takes_its_soft_masses_from_the_charged_mass_matrix(tmp_path):
    for point in scan("al2", tmp_path, 20).points(PARAMETERS).to_dict("records"):
        assert point == pytest.approx(with_soft_masses(point, rotations(point)[2], "mC1", "mC2"), abs=1e-6)


@real
def test_collider_limits_see_only_the_points_that_pass_the_rest():
    judged = bsmscout.evaluate("3hdm/hb-cover", POINTS, workers=1, quiet=True)
    ratios = judged[[f"hb_ratio_{name}" for name in NEW_SCALARS]]
    assert ratios.notna().all(axis=1).tolist() == (REFERENCE["valid"] == 1).tolist()
    assert set(judged["status"]) == {"valid", "excluded"}
    assert (judged["status"] == "valid").tolist() == (ratios < 1).all(axis=1).tolist()


@real
@pytest.mark.parametrize("name", NOVELTY)
def test_the_scans_with_collider_limits_have_67_bounds(name, tmp_path):
    result = scan(f"hb-{name}", tmp_path, 2400)
    assert set(result.summary["constraints"]) == {*BOUNDED, *(f"hb_ratio_{name}" for name in NEW_SCALARS)}
    assert result.manifest["novelty"]
