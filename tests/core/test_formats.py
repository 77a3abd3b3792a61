"""Scan folders that released versions wrote. They are never written again: every later version must open them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import bsmscout


@pytest.mark.parametrize("saved", sorted(Path(__file__).with_name("formats").iterdir()), ids=lambda path: path.name)
def test_an_earlier_folder_opens_whole_and_goes_on(tmp_path, saved):
    folder = shutil.copytree(saved, tmp_path / "scan")
    result = bsmscout.load(folder)
    points, budget = result.points(), result.manifest["run"]["evaluations"]
    assert len(points) == result.history().evaluations.sum() == result.summary["evaluations"] == budget
    assert result.metrics()["efficiency"]["mean"] == pytest.approx((points.status == "valid").mean())

    longer = bsmscout.resume(folder, set={"run.evaluations": 2 * budget}, quiet=True).points()
    pd.testing.assert_frame_equal(longer[:budget], points)
    assert list(longer.point) == list(range(2 * budget))
    valid = longer.status == "valid"
    assert (valid == (longer.x**2 + longer.y**2 <= result.manifest["constraints"]["r2"]["max"])).all()
    assert valid[budget:].sum() > valid[:budget].sum() / 2  # the sampler has kept what it had learnt
