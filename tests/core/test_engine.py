"""The loop, seen by a sampler that records what it is told."""

import json
import logging
import math
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest

import bsmscout
from bsmscout.plugin import Detector, RunSampler, hookimpl
from harness import DISC, table, write_scan


class Spy(RunSampler):
    scales = ("none", "minmax")
    aggregates = ("sum", "max", "vector")
    takes_novelty = True
    told: ClassVar[list] = []

    def __init__(self, options, context):
        super().__init__(options, context)
        self.rng = np.random.default_rng(context.seed)

    def ask(self):
        return self.rng.random((self.rng.integers(5, 12), self.context.dimension))

    def tell(self, feedback):
        self.told.append(feedback)

    def state(self):
        return {"rng": self.rng.bit_generator.state}

    def restore(self, state):
        self.rng.bit_generator.state = state["rng"]


class FirstCoordinate(Detector):
    def learn(self, x, run):
        pass

    def penalty(self, x, run):
        return x[0].copy()

    def state(self):
        return {}

    def restore(self, state):
        pass


class Plugins:
    @hookimpl
    def bsmscout_samplers(self):
        return {"spy": Spy}

    @hookimpl
    def bsmscout_detectors(self):
        return {"first": FirstCoordinate}


MANIFEST = {
    "parameters": {"x": {"range": [0, 10]}, "y": {"range": [0, 1]}},
    "derived": {"tiny": "1e-45 * y"},
    "constraints": {"x": {"min": 2, "max": 6, "weight": 3}, "sum": {"on": "x + 10*y", "max": 9}},
    "sampler": {"use": "spy"},
    "run": {"runs": 3, "evaluations": 400, "seed": 2},
}


def spy(out, manifest=MANIFEST, **settings):
    Spy.told.clear()
    result = bsmscout.run(manifest, out, set=settings, quiet=True, plugins=[Plugins()])
    return result, list(Spy.told)


@pytest.mark.parametrize("transform", ["log1p", "none"])
@pytest.mark.parametrize("scale", ["minmax", "none"])
@pytest.mark.parametrize("aggregate", ["sum", "max"])
def test_loss_and_score_equal_the_papers_formulas(tmp_path, transform, scale, aggregate):
    loss = {"transform": transform, "scale": scale, "aggregate": aggregate}
    novelty = {"a": {"use": "first", "focus": ["x"]}, "b": {"use": "first", "focus": ["y"]}}
    result, told = spy(tmp_path, loss=loss, novelty=novelty)
    stored = result.points().set_index("point")
    combine, shape = {"sum": sum, "max": max}[aggregate], math.log1p if transform == "log1p" else float
    assert len(told) > 30
    for feedback in told:
        rows = stored.loc[feedback.point]
        terms = [
            (shape(max(0, 2 - x, x - 6)), shape(max(0, x + 10 * y - 9))) for x, y in zip(rows.x, rows.y, strict=True)
        ]
        assert list(rows.loss) == pytest.approx([combine([3 * a, b]) for a, b in terms])
        assert list(rows.status == "valid") == [not any(pair) for pair in terms]
        scaled = np.array(terms)
        if scale == "minmax":
            scaled = (scaled - scaled.min(0)) / np.where(np.ptp(scaled, 0) > 0, np.ptp(scaled, 0), 1)
        expected = [1 + combine([3 * a, b]) if any(pair) else 0 for pair, (a, b) in zip(terms, scaled, strict=True)]
        assert feedback.score == pytest.approx(np.array(expected) + (rows.x / 10 + rows.y).to_numpy() / 2)


def test_a_tiny_violation_still_orders_points(tmp_path):
    _, told = spy(tmp_path, constraints={"x": False, "sum": False, "tiny": {"max": 0}})
    assert (np.argsort(told[0].score) == np.argsort(told[0].unit[:, 1])).all()
    assert not told[0].valid.any()


def test_vector_loss_has_an_objective_for_each_constraint(tmp_path):
    _, told = spy(tmp_path, loss={"aggregate": "vector", "transform": "none"})
    assert told[0].objectives == pytest.approx(told[0].violations.T * [3, 1])


def test_budgets_are_exact_and_a_cut_generation_is_not_told(tmp_path):
    result, told = spy(tmp_path)
    points = result.points()
    assert list(points.point) == list(range(400))
    assert list(points.groupby("run").size()) == [134, 133, 133]
    heard = np.concatenate([feedback.point for feedback in told])
    unheard = points[~points.point.isin(heard)]
    assert len(unheard)
    assert (unheard.generation == points.groupby("run").generation.transform("max")[unheard.index]).all()


def test_an_extended_scan_finishes_the_cut_generations(tmp_path):
    whole, whole_told = spy(tmp_path / "whole", **{"run.evaluations": 700})
    first, _ = spy(tmp_path / "parts")
    before = first.points()
    after = bsmscout.resume(tmp_path / "parts", set={"run.evaluations": 700}, quiet=True, plugins=[Plugins()]).points()
    pd.testing.assert_frame_equal(after[:400], before)
    by_run = [
        each.sort_values(["run", "point"], ignore_index=True).drop(columns="point") for each in (after, whole.points())
    ]
    pd.testing.assert_frame_equal(*by_run)
    assert sorted(tuple(f.score) for f in Spy.told) == sorted(tuple(f.score) for f in whole_told)


def test_summary_and_history_are_whole_when_only_valid_points_are_kept(tmp_path):
    everything, _ = spy(tmp_path / "all")
    kept, _ = spy(tmp_path / "valid", **{"run.keep": "valid"})
    points = table(tmp_path / "all")
    pd.testing.assert_frame_equal(table(tmp_path / "valid"), points[points.status == "valid"].reset_index(drop=True))
    pd.testing.assert_frame_equal(everything.points(), points)

    summary = json.loads((tmp_path / "valid" / "summary.json").read_text())
    fails_x, fails_sum = ~points.x.between(2, 6), points.x + 10 * points.y > 9
    assert summary["counts"] == {"unphysical": 0, "failed": 0, **points.status.value_counts()}
    assert summary["constraints"]["x"]["rejections"] == fails_x.sum()
    assert summary["constraints"]["sum"]["sole_rejections"] == (fails_sum & ~fails_x).sum()
    assert set(points.reason[fails_x & ~fails_sum]) == {"x"}
    history, groups = (
        kept.history().set_index(["run", "generation"]).sort_index(),
        points.groupby(["run", "generation"]),
    )
    assert list(history.evaluations) == list(groups.size())
    assert list(history.first_point) == list(groups.point.min())
    assert list(history.mean_loss) == pytest.approx(list(groups.loss.mean()))
    assert list(history.best_loss) == list(groups.loss.min())


def test_a_missing_or_infinite_value_never_passes(tmp_path):
    derived = {"root": "sqrt(x - 1)", "pole": "1 / floor(2*y)"}
    constraints = {"x": False, "sum": False, "root": {"min": 0}, "pole": {"min": 0}}
    result, told = spy(tmp_path, derived=derived, constraints=constraints)
    points = result.points()
    assert (points.status == np.where((points.x < 1) | (points.y < 0.5), "failed", "valid")).all()
    assert set(points.reason) == {"", "root is NaN", "pole is infinite"}
    assert np.isinf(points.loss[points.status == "failed"]).all()
    assert all(np.isinf(feedback.score[~feedback.valid]).all() for feedback in told)


def test_a_constraint_that_is_not_enforced_is_only_stored(tmp_path):
    result, _ = spy(tmp_path, **{"constraints.sum.enforce": False})
    points = table(result.folder)
    assert points.pass_sum.dtype == bool
    assert (points.pass_sum == (points.x + 10 * points.y <= 9)).all()
    assert ((points.status == "valid") == points.x.between(2, 6)).all()
    assert result.points(where="pass_sum").point.tolist() == points.point[points.pass_sum].tolist()


GATED = DISC.replace(
    "[calculators.model]",
    """
[calculators.last]
use = "python"
function = "model.py:h"
[calculators.costly]
use = "python"
function = "model.py:g"
when = "others-pass"
[derived]
twice = "2 * r"
[calculators.model]""",
).replace("r = { max = 0.5 }", 'late = { on = "1000 * w", min = 0 }\nr = { max = 0.5 }')
STAGES = """
def f(x, y): return {"r": (x * x + y * y) ** 0.5}
def g(x, twice): return {"z": x * twice}
def h(z): return {"w": z}
"""


def test_a_gated_stage_runs_only_for_points_that_pass_so_far(tmp_path):
    manifest = write_scan(tmp_path, STAGES, GATED)
    result, told = spy(tmp_path / "out", manifest, **{"sampler.use": "spy"})
    points = result.points()
    assert (points.w.isna() == (points.r > 0.5)).all()
    assert (points.status == np.where((points.r <= 0.5) & (points.x >= 0), "valid", "excluded")).all()
    assert result.summary["constraints"]["late"]["evaluated"] == (points.r <= 0.5).sum()

    score, skipped, point = (np.concatenate([getattr(f, name) for f in told]) for name in ("score", "skipped", "point"))
    assert (skipped == 2 * (points.r[point] > 0.5)).all()
    assert (np.argsort(score, kind="stable") == np.lexsort((points.loss[point], skipped))).all()

    everywhere = bsmscout.evaluate(manifest, result.folder, all_stages=True, quiet=True)
    assert everywhere.w.notna().all()
    assert (everywhere.status == points.status).all()


@pytest.mark.parametrize("name", ["3hdm/charged-masses", "examples/singlet"])
def test_the_number_of_workers_changes_nothing(tmp_path, name):
    settings = {"run.evaluations": 9000, "run.seed": 4, "run.keep": "all", "run.runs": 300, "sampler.use": "cmaes"}
    one, two = (bsmscout.run(name, tmp_path / str(n), set=settings, workers=n, quiet=True).points() for n in (1, 2))
    pd.testing.assert_frame_equal(one, two, check_exact=True)


def test_selection_from_a_result(tmp_path):
    result, _ = spy(tmp_path)
    points = result.points()
    chosen = result.points(["y", "point"], where="x > 5 and y < 0.5", status="excluded")
    expected = points.query("x > 5 and y < 0.5 and status == 'excluded'")[["y", "point"]]
    pd.testing.assert_frame_equal(chosen, expected.reset_index(drop=True))
    assert list(result.points("x", where="x > 99").columns) == ["x"]
    with pytest.raises(bsmscout.InputError, match="Did you mean 'tiny'"):
        result.points(["tinny"])


def test_a_scan_leaves_the_logger_as_it_found_it(tmp_path, caplog):
    manifest = {"parameters": {"x": {"range": [0, 1]}}, "constraints": {"x": {"max": 0.5}}}
    manifest |= {"sampler": {"use": "random"}, "run": {"evaluations": 4}}
    bsmscout.run(manifest, out=tmp_path / "scan", workers=1, quiet=True)
    log = logging.getLogger("bsmscout")
    log.debug("a detail")
    log.warning("a later warning")
    assert log.propagate and caplog.messages == ["a later warning"]
