"""Recasts and merges, against fresh evaluations of the same points."""

import math
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.capture.versions import only_adds
from harness import DISC, RADIUS, command, contents, start, wait_for, write_scan

MODEL = """
import os, time
def log(name, x):
    with open(os.path.join(os.environ["CALLS"], name), "a") as file:
        print(x, file=file)
def f(x, y):
    log("f", x)
    assert y < 0.95
    return {"r": (x * x + y * y) ** 0.5, "unphysical": y < -0.95}
"""
LATE = """
def g(x, r):
    log("g", x)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return {"z": x * r}
"""
FORMULAS = {
    "parameters": {"x": {"range": [-1, 1]}, "y": {"range": [-1, 1]}},
    "derived": {"r": "hypot(x, y)"},
    "constraints": {"r": {"max": 0.5}},
    "sampler": {"use": "random"},
    "run": {"evaluations": 4000, "seed": 1},
}


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CALLS", str(tmp_path / "calls"))
    Path("calls").mkdir()


def calls(name):
    """Since the last look."""
    path = Path("calls", name)
    found = path.read_text().split() if path.exists() else []
    path.unlink(missing_ok=True)
    return found


def run(manifest, out, *settings):
    return bsmscout.run(manifest, out, set=settings, workers=1, quiet=True)


def recast(scans, out, *settings, **options):
    return bsmscout.recast(scans, out, set=settings, workers=1, quiet=True, **options)


def assert_like_fresh(result, fresh, but=()):
    pd.testing.assert_frame_equal(*(each.points().drop(columns=list(but)) for each in (result, fresh)))
    pd.testing.assert_frame_equal(*(each.history().drop(columns="seconds") for each in (result, fresh)))
    for key in ("counts", "constraints", "reasons", "evaluations", "unbiased"):
        assert result.summary[key] == fresh.summary[key], key


def test_new_bounds_and_columns_run_no_calculator_and_say_what_they_changed():
    manifest, changes = write_scan(Path(), MODEL), ["constraints.r.max=0.7", "derived.s=x+r", "constraints.s.min=0.2"]
    old = run(manifest, "old")
    fresh, before = run(manifest, "fresh", *changes), contents(Path("old"))
    calls("f")
    new = recast("old", "new", *changes)
    assert not calls("f") and contents(Path("old")) == before
    assert_like_fresh(new, fresh)
    was, now = (each.points().status == "valid" for each in (old, new))
    assert new.summary["recast"] == {"removed": {"s": (was & ~now).sum()}, "restored": {"r": (now & ~was).sum()}}
    longer = bsmscout.resume("new", set=["run.evaluations=900"], quiet=True).points()
    assert list(longer.point) == list(range(900)) and longer.x.is_unique
    with pytest.raises(bsmscout.InputError, match="Choose another --out"):
        recast("old", "new")
    with pytest.raises(bsmscout.InputError, match="not narrow it"):
        recast("old", "narrow", "parameters.x.range=[0, 1]")
    assert not Path("narrow").exists()


def test_a_gated_stage_runs_only_for_the_points_that_now_pass():
    gated = ["calculators.late={use='python', function='late/more.py:g', when='others-pass'}", "constraints.z.max=0.1"]
    manifest = write_scan(Path(), MODEL)
    Path("late").mkdir()
    Path("late/more.py").write_text(MODEL + LATE)
    points, fresh = run(manifest, "old", *gated).points(), run(manifest, "fresh", *gated, "constraints.r.max=0.6")
    calls("f"), calls("g")
    assert_like_fresh(recast("old", "new", "constraints.r.max=0.6"), fresh)
    assert not calls("f")
    assert set(map(float, calls("g"))) == set(points.x[(points.r > 0.5) & (points.r <= 0.6) & (abs(points.y) < 0.95)])
    tighter = recast("old", "tighter", "constraints.r.max=0.3")
    assert bsmscout.resume(tighter, set=["run.evaluations=650"], quiet=True).stored() == 650


def test_a_calculator_added_to_the_same_file_runs_alone_and_a_stop_loses_little():
    manifest = write_scan(Path(), MODEL)
    run(manifest, "old")
    write_scan(Path(), MODEL + LATE, DISC + "[calculators.late]\nuse = 'python'\nfunction = 'model.py:g'\n")
    fresh = run(manifest, "fresh")
    calls("f"), calls("g")
    process = start("recast", "old", "--out", "new", "--manifest", manifest, env=os.environ | {"PAUSE": "0.02"})
    wait_for(lambda: list(Path("new").glob("state/recast/work/*.npz")))
    process.send_signal(signal.SIGTERM)
    assert "bsmscout resume new" in process.communicate(timeout=120)[0]
    assert "not finished" in command("export", "new", "--out", "points.csv", status=2)
    done = calls("g")
    assert_like_fresh(bsmscout.resume("new", workers=1, quiet=True), fresh)
    assert len(set(calls("g"))) < 600 - len(done) / 2
    assert len(calls("f")) < 300  # the checks


def test_an_added_function_that_needs_the_state_of_an_old_one_gets_it():
    model = "S = [0.0]\ndef f(x, y):\n    S[0] = x\n    return {'r': y}\ndef g(r):\n    return {'z': S[0]}"
    run(write_scan(Path(), model), "old", "run.evaluations=100")
    points = recast("old", "new", "calculators.late={use='python', function='model.py:g'}").points()
    assert (points.z == points.x).all()


@pytest.mark.parametrize("change", ["constant", "source", "data"])
def test_a_calculator_whose_inputs_have_changed_runs_again(change):
    model = "K = float(open('k.txt').read())\ndef f(x, y, c):\n    return {'r': 1.0 * K * c * x}"
    manifest = write_scan(Path(), model, DISC.replace("[calc", "c = 1\n[calc"))
    Path("k.txt").write_text("1")
    run(manifest, "old")
    Path("k.txt").write_text("2" if change == "data" else "1")
    Path("model.py").write_text(model.replace("1.0", "2.0") if change == "source" else model)
    points = recast("old", "new", *["parameters.c=2"] * (change == "constant"), manifest=manifest).points()
    assert (points.r == 2 * points.x).all()


@pytest.mark.parametrize(
    ("added", "harmless"),
    [
        ("# a comment\nimport math\nN = 3\ndef g(): return K", True),
        ("@functools.cache\ndef g(): return K", True),
        ("@TERMS.append\ndef g(): return K", False),
        ("K = 2", False),
        ("def abs(x): return x", False),
        ("configure()", False),
        ("N = configure()", False),
        ("from other import *", False),
    ],
)
def test_which_additions_leave_old_code_as_it_was(added, harmless):
    old = "import functools\nK, TERMS = 1, []\ndef f(x): return K * abs(x)\n"
    assert only_adds(old.encode(), (old + added).encode()) == harmless


def test_loosening_a_scan_that_kept_only_valid_points_gets_a_warning(capsys):
    run(FORMULAS, "old", "run.keep=valid")
    tighter, fresh = recast("old", "new", "constraints.r.max=0.4"), run(FORMULAS, "fresh", "constraints.r.max=0.4")
    assert "kept only" not in capsys.readouterr().err
    assert tighter.summary["counts"] == fresh.summary["counts"]
    assert list(tighter.history().valid) == list(fresh.history().valid)
    assert not recast("old", "looser", "constraints.r.max=0.6").summary["unbiased"]
    assert "kept only its valid points" in capsys.readouterr().err


def test_a_volume_follows_a_tighter_bound_and_is_dropped_under_a_looser_one():
    run(FORMULAS, "old", "sampler.use=uniform", "constraints.r.max=0.05", "run.evaluations=20000")
    half = recast("old", "half", "constraints.x.min=0")
    low, high = half.summary["log10_volume_interval"]
    assert low < math.log10(math.pi * 0.05**2 / 8) < high < low + 0.2
    assert np.average(half.sample().x, weights=half.sample().weight) == pytest.approx(0.2 / 3 / math.pi, rel=0.1)
    looser = recast("old", "looser", "constraints.r.max=0.06")
    assert "log10_volume" not in looser.summary and not looser.has_sample
    assert any("dropped" in line and "constraints.r" in line for line in looser.summary["findings"])


@pytest.mark.parametrize("change", ["constraints.near.max=0.5", "likelihood.r.error=1"])
def test_a_bound_that_is_loosened_through_something_else_drops_the_volume(change):
    near = {"near": {"on": "r", "max": 0.3, "enforce": False}, "far": {"on": "r", "min": 1.3, "enforce": False}}
    constraints = near | {"either": {"use": "any", "of": list(near)}, "chi2_total": {"max": 4}}
    tables = {"constraints": constraints, "likelihood": {"r": {"value": 0, "error": 0.1}}}
    assert run(FORMULAS | tables, "old", "sampler.use=uniform", "run.evaluations=3000").has_sample
    looser = recast("old", "looser", change)
    assert "log10_volume" not in looser.summary and not looser.has_sample


def test_a_new_value_for_an_optional_argument_may_loosen_a_bound(capsys):
    run(write_scan(Path(), "def f(x, y, k=1.0): return {'r': abs(x) / k}"), "old", "run.keep=valid")
    assert not recast("old", "new", "parameters.k=3").summary["unbiased"]
    assert "after the change of calculators.model are missing" in capsys.readouterr().err


def test_a_constant_in_a_range_changes_the_box():
    run(FORMULAS, "old", "parameters.top=1", "derived.end=2*top", "parameters.x.range=[0, 'end']")
    assert not recast("old", "wider", "parameters.top=2").summary["unbiased"]
    with pytest.raises(bsmscout.InputError, match="outside the new range of x"):
        recast("old", "narrower", "parameters.top=0.1")


def test_a_nuisance_parameter_that_enters_a_fit_is_no_longer_a_fair_sample():
    run(FORMULAS, "old", "parameters.y={normal=[0, 0.1]}", "run.evaluations=50")
    assert not recast("old", "fit", "likelihood.r={value=0, error=1}").summary["unbiased"]


def test_comments_and_docstrings_are_no_physics():
    run(write_scan(Path()), "first")
    manifest = write_scan(Path(), "# The disc.\n" + RADIUS.replace(":\n", ':\n    """Its radius."""\n'))
    run(manifest, "second", "run.seed=2")
    bsmscout.merge(["first", "second"], "both", quiet=True)
    assert bsmscout.resume("both", set=["run.evaluations=1250"], quiet=True).stored() == 1250


def test_an_added_term_reweights_a_posterior():
    terms = ["constraints=false", "sampler.use=posterior", "likelihood.x={value=0, error=0.1}"]
    run(FORMULAS, "old", *terms, "run.evaluations=20000")
    summary = recast("old", "new", "likelihood.y={value=0, error=0.2}").summary
    assert abs(summary["log_evidence"] - math.log(2 * math.pi * 0.02 / 4)) < 3 * summary["log_evidence_error"] < 0.2


def test_cells_that_a_new_bound_empties_are_open_and_a_resume_refills_them():
    settings = ["parameters.z={range=[-1, 1]}", "sampler.use=cover", "report.planes=[['x', 'y']]"]
    run(FORMULAS, "old", *settings, "run.evaluations=6000")
    new = recast("old", "new", "constraints.z.min=0.8")
    assert new.summary["unsettled"] and "blocked" not in set(new.cells["state"])
    refilled = bsmscout.resume("new", set=["run.evaluations=12000"], quiet=True)
    assert refilled.summary["cover"][0]["cells"] > 2 * new.summary["cover"][0]["cells"]


def test_a_merged_scan_traces_its_points_counts_a_seed_once_and_goes_on():
    parts = {f"seed{n}": run(FORMULAS, f"seed{n}", f"run.seed={n}", f"run.evaluations={n}000") for n in (1, 2)}
    run(FORMULAS, "again", "run.seed=2", "run.evaluations=500")
    assert "same random numbers" in command("merge", *parts, "again", "--out", "all")
    points = bsmscout.load("all").points()
    assert list(points.point) == list(range(3000))
    for name, part in parts.items():
        own = points[points.source_scan == name]
        assert list(own.x) == list(part.points().x[own.source_point])
    longer = bsmscout.resume("all", set=["run.evaluations=3500"], quiet=True)
    pd.testing.assert_frame_equal(pd.read_parquet("all/points")[:3000], points)
    assert longer.points().x.is_unique and longer.summary["counts"]["valid"] == (longer.points().r <= 0.5).sum()
    assert list(recast("all", "cut", "constraints.x.min=0").points().source_scan) == list(longer.points().source_scan)


def test_merge_refuses_other_physics_and_recast_brings_it_in_line():
    run(FORMULAS, "a"), run(FORMULAS, "b", "run.seed=2", "constraints.r.max=0.6")
    with pytest.raises(bsmscout.InputError, match=r"constraints\.r\.max is 0\.5"):
        bsmscout.merge(["a", "b"], "all")
    points = recast(["a", "b"], "all").points()
    assert len(points) == 8000 and ((points.status == "valid") == (points.r <= 0.5)).all()


def test_merge_pools_volumes_and_weights():
    small = ["sampler.use=uniform", "constraints.r.max=0.05", "run.evaluations=10000"]
    parts = [run(FORMULAS, str(seed), *small, f"run.seed={seed}") for seed in (1, 2, 3)]
    merged = bsmscout.merge(parts, "all", quiet=True)
    value, error = (merged.summary[key] for key in ("log10_volume", "log10_volume_error"))
    assert abs(value - math.log10(math.pi * 0.05**2 / 4)) < 3 * error
    pd.testing.assert_frame_equal(merged.sample(["x", "y"]), bsmscout.load(parts).sample(["x", "y"]))
    assert bsmscout.resume("all", quiet=True).summary["log10_volume"] == value
