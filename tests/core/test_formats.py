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
    points = result.points()
    assert len(points) == result.history().evaluations.sum() == result.summary["evaluations"] == 40
    assert ((points.status == "valid") == (points.x**2 + points.y**2 <= 0.5)).all()
    assert result.metrics()["efficiency"]["mean"] == pytest.approx((points.status == "valid").mean())
    longer = bsmscout.resume(folder, set={"run.evaluations": 80}, quiet=True).points()
    pd.testing.assert_frame_equal(longer[:40], points)
    assert list(longer.point) == list(range(80))
