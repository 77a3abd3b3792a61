"""Failures of the machine are never stored as failures of the points."""

import errno
import fcntl
from pathlib import Path

import pandas as pd
import pytest

import bsmscout
from bsmscout.engine import slow_points
from bsmscout.store import folder
from harness import RADIUS, command, write_scan


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(model, *settings, out="out", **options):
    return bsmscout.run(write_scan(Path(), model), out, set=settings, quiet=True, **options)


def with_outage(symptom, end="None"):
    """From its 300th call until `end`, unless the file `mended` exists."""
    return f"""
        import os
        CALLS = [0]
        def f(x, y):
            CALLS[0] += 1
            if y > 0.9 or (300 < CALLS[0] < ({end} or 1e9) and not os.path.exists("mended")):
                {symptom}
            return {{"r": x}}
    """


@pytest.mark.parametrize("order", ["fixed", "arrival"])
@pytest.mark.parametrize("symptom", ["raise OSError('no licence')", "x = float('nan')"])
def test_an_outage_stops_the_scan_and_none_of_its_failures_is_stored(symptom, order):
    settings = (f"run.order={order}", "sampler.use=cmaes", "run.runs=8", "run.evaluations=2000")
    with pytest.raises(bsmscout.ScanError, match=r"(?s)has worked before now fails.*bsmscout resume out"):
        scan(with_outage(symptom), *settings, workers=1)
    assert 0 < bsmscout.load("out").stored() <= 300
    Path("mended").touch()
    points = bsmscout.resume("out", quiet=True).points()
    assert len(points) == 2000
    assert ((points.status == "failed") == (points.y > 0.9)).all()


def test_an_outage_that_looks_like_unphysical_points_stops_the_scan_too():
    model = """
        import os
        CALLS = [0]
        def f(x, y):
            CALLS[0] += 1
            CALLS[0] == 300 and os.mkdir(os.environ["DOWN"])
            return {"r": x, "unphysical": os.path.exists(os.environ["DOWN"])}
    """
    with pytest.MonkeyPatch.context() as patch, pytest.raises(bsmscout.ScanError, match="out of reach"):
        patch.setenv("DOWN", str(Path("down").absolute()))
        scan(model)
    assert not bsmscout.load("out").summary["counts"]["unphysical"]


def test_the_failures_of_an_outage_that_has_passed_are_tried_again():
    """Even if they speak of a timeout. Only a point that was stopped at its own time limit is not repeated."""
    points = scan(with_outage("raise OSError(f'server: timeout after {y > 0.9}')", end=320), workers=1).points()
    assert ((points.status == "failed") == (points.y > 0.9)).all()


def test_a_calculator_that_fails_at_random_is_no_outage():
    model = "import random\ndef f(x, y):\n    return {'r': x / (random.random() < 0.7)}"
    assert scan(model, "run.evaluations=3000", "run.batch=8").stored() == 3000


def test_three_chance_failures_at_the_start_are_no_outage():
    model = "CALLS = []\ndef f(x, y):\n    CALLS.append(x)\n    return {'r': 1 / (not 4 <= len(CALLS) <= 7)}"
    assert scan(model, "run.evaluations=8", "run.batch=1", "calculators.model.verify=false", workers=1).stored() == 8


def test_failed_points_can_be_tried_again():
    model = "import os\ndef f(x, y):\n    return {'r': x / (y < 0.5 or (y < 0.9 and os.path.exists('mended')))}"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bsmscout.store.parts.PART_BYTES", 1)
        first = scan(model).summary["counts"]["failed"]
        Path("mended").touch()
        retried = bsmscout.resume("out", retry_failed=True, quiet=True)
    whole = scan(model, out="whole")
    assert 0 < retried.summary["counts"]["failed"] < first
    pd.testing.assert_frame_equal(retried.points(), whole.points())
    pd.testing.assert_frame_equal(*(each.history().drop(columns="seconds") for each in (retried, whole)))
    for key in ("counts", "constraints", "reasons"):
        assert retried.summary[key] == whole.summary[key]


@pytest.mark.parametrize("sampler", ["profile", "cover"])
def test_a_fit_and_a_map_hear_of_the_points_that_were_tried_again(sampler):
    model = "import os\ndef f(x, y):\n    return {'r': abs(x) / (y < 0.3 or os.path.exists('mended'))}"
    terms = ["likelihood.y={value=0.6, error=0.1}", "likelihood.r={value=0, error=0.1}"] * (sampler == "profile")
    scan(model, f"sampler.use={sampler}", "run.evaluations=300", *terms)
    Path("mended").touch()
    result = bsmscout.resume("out", retry_failed=True, quiet=True)
    points = result.points(status="valid")
    assert result.stored() == 300 and points.y.max() > 0.3 and result.summary["unsettled"]
    if terms:
        assert result.summary["fit"]["chi2_min"] == points.chi2_total.min() < 9
    else:
        assert result.cells["y_high"][result.cells["state"] == "allowed"].max() >= points.y.max()
    longer = bsmscout.resume("out", set=["run.evaluations=400"], quiet=True).points(["x", "y"])
    assert longer[300:].merge(longer[:300].drop_duplicates()).shape[0] < 10


def test_a_point_that_hangs_is_named_and_fails_by_default(monkeypatch, capsys):
    from bsmscout_plugins.calculators.python import PythonCalculator

    assert PythonCalculator.default_timeout == 3600
    monkeypatch.setattr(PythonCalculator, "default_timeout", 2.5)
    monkeypatch.setattr(slow_points, "SLOW", 0.2)
    model = "import time\ndef f(x, y):\n    time.sleep(1000 * (x + y > 1.4))\n    return {'r': x}"
    points = scan(model, "sampler.use=grid", "run.evaluations=16").points()
    (hung,) = points[points.x + points.y > 1.4].itertuples()
    assert list(points.point[points.status == "failed"]) == [hung.point]
    assert f"model has been at the point x = {hung.x:.9g}, y = {hung.y:.9g}" in capsys.readouterr().err


def test_an_error_text_that_is_not_utf8_is_stored():
    model = "import os\ndef f(x, y):\n    assert y < 0.9, os.fsdecode(b'caf\\xe9')\n    return {'r': x}"
    assert "AssertionError: caf" in command("run", write_scan(Path(), model), "--out", "scan-12:30:00")
    points = bsmscout.load("scan-12:30:00").points()
    assert ((points.status == "failed") == (points.y >= 0.9)).all()


def test_a_file_system_without_locks_still_keeps_a_second_scan_out(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", refuse)
    scan(RADIUS)
    with folder.locked(Path("out")), pytest.raises(bsmscout.InputError, match="another scan is running"):
        bsmscout.resume("out", quiet=True)
    assert bsmscout.resume("out", set=["run.evaluations=700"], quiet=True).stored() == 700
