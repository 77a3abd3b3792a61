"""`uniform` against volumes and distributions that are known exactly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bsmscout
from bsmscout_plugins.samplers.uniform import tally
from bsmscout_plugins.samplers.uniform.descent import Descent
from bsmscout_plugins.samplers.uniform.families import Families
from bsmscout_plugins.samplers.uniform.gaps import Groups
from bsmscout_plugins.samplers.uniform.moves import Moves
from samplers import known_volumes as known


@pytest.mark.parametrize(
    ("region", "evaluations", "runs", "largest_error"),
    [
        (known.ball(2, -0.52), 300, 1, 0.05),
        (known.ball(1, -5), 4000, 1, 0.4),
        (known.ball(3, -20), 40_000, 1, 0.6),
        (known.terraces(3, -5), 10_000, 1, 0.4),
        (known.unphysical(3, -6), 20_000, 1, 0.5),
        (known.scales(4, -6), 10_000, 1, 0.4),
        (known.shell(4, -4), 12_000, 4, 0.3),
    ],
    ids=["large", "one parameter", "deep", "plateaus", "unphysical", "scales", "several runs"],
)
def test_intervals_hold_the_truth_and_are_narrow(region, evaluations, runs, largest_error):
    found = [known.explore(region, evaluations, seed, runs)[0].summary for seed in range(12)]
    low, high = np.transpose([summary["log10_volume_interval"] for summary in found])
    assert np.sum((low <= region.log10_volume) & (region.log10_volume <= high)) >= 10
    assert np.median([summary["log10_volume_error"] for summary in found]) < largest_error


def test_a_hundred_parameters():
    findings, unit = known.explore(known.ball(3, -4, free=97), 40_000, seed=1)
    assert findings.summary["log10_volume"] == pytest.approx(-4, abs=0.4)
    point, weight = findings.sample()
    assert np.average((unit[point, 3:] - 0.5) ** 2, weights=weight, axis=0).mean() == pytest.approx(1 / 12, rel=0.05)


def test_islands_get_their_shares():
    region = known.islands(3, -6)
    shares = [known.island_share(region, *known.explore(region, 100_000, seed)) for seed in range(5)]
    assert np.mean(shares) == pytest.approx(region.share, abs=0.04)


@pytest.mark.parametrize(
    ("region", "evaluations"),
    [
        (known.islands(4, -8, 0.5, steepness=3), 100_000),
        (known.islands(1, -6, 0.5, steepness=20), 30_000),
        (known.resonances(10, -5, steepness=30), 60_000),
        (known.sheet_and_ball(3, -6), 60_000),
    ],
    ids=["steep", "one parameter", "sheets", "unlike shapes"],
)
def test_an_island_that_one_level_for_all_would_lose_is_kept(region, evaluations):
    found = [known.explore(region, evaluations, seed) for seed in range(4)]
    assert np.mean([known.island_share(region, *each) for each in found]) == pytest.approx(0.5, abs=0.12)
    assert np.mean([each.summary["log10_volume"] for each, _ in found]) == pytest.approx(region.log10_volume, abs=0.2)


def test_narrow_roots_among_idle_parameters():
    region = known.roots(3, -8, 6)
    found = [known.explore(region, 15_000, seed)[0].summary for seed in range(12)]
    assert max(abs(summary.get("log10_volume", 0) - region.log10_volume) for summary in found) < 1
    assert np.median([summary["log10_volume_error"] for summary in found]) < 0.5


@pytest.mark.parametrize("level", [0.0, 1e-9], ids=["seems to have arrived", "out of reach"])
def test_a_level_set_far_too_low_is_chosen_again(monkeypatch, level):
    """Copies of one lucky point can set such a level."""
    choose, mistakes = Descent._next_level, [level]

    def next_level(descent):
        if not (descent.depth and mistakes):
            return choose(descent)
        descent.islands.targets = np.full_like(descent.islands.targets, level)
        return mistakes.pop()

    monkeypatch.setattr(Descent, "_next_level", next_level)
    findings, _ = known.explore(known.ball(2, -8), 10_000, seed=1)
    assert findings.summary["log10_volume"] == pytest.approx(-8, abs=0.6)
    assert not any("ended in a minimum" in line for line in findings.lines)


def test_a_gap_is_found_among_idle_parameters_and_only_where_there_is_one():
    rng = np.random.default_rng(0)
    turn = np.linalg.qr(rng.standard_normal((12, 12)))[0]
    unit, before = rng.random((2, 400, 12)) * np.append(1e-3, np.ones(11))
    travel = (unit - before) @ turn
    assert not Groups.among(unit @ turn, travel, 1.25).group.any()
    unit[:2, 0] += 0.02
    group = Groups.among(unit @ turn, travel, 1.25).of(unit @ turn)
    assert group[0] == group[1] and (group[2:] == 1 - group[0]).all()


def test_a_checkpoint_holds_the_islands():
    region = known.islands(2, -6, 0.5, steepness=4)
    whole, unit = known.explore(region, 20_000, seed=1)
    restored, again = known.explore(region, 20_000, seed=1, restore=True)
    assert 0.2 < known.island_share(region, whole, unit) < 0.8
    assert restored.summary == whole.summary and np.array_equal(again, unit)


def test_the_weights_make_the_sample_uniform():
    """In a ball, radius^dimension is uniform. Steps are refused most near the edge, so repeats matter there."""
    findings, unit = known.explore(known.ball(4, -5), 200_000, seed=1)
    point, weight = findings.sample()
    assert len(set(point)) == len(point) and (weight == np.rint(weight)).all() and weight.max() > 5
    enclosed = (np.linalg.norm(unit[point] - 0.55, axis=1) / known.radius(4, -5)) ** 4
    assert enclosed.max() <= 1
    assert stats.kstest(np.repeat(enclosed, weight.astype(int)), "uniform").statistic < 0.04


def test_a_large_region_is_sampled_plainly(monkeypatch):
    region = known.ball(2, -1)
    findings, unit = known.explore(region, 3000, seed=1)
    valid = np.flatnonzero(region.loss(unit) == 0)
    assert findings.summary["log10_volume"] == pytest.approx(np.log10(len(valid) / 3000))
    np.testing.assert_array_equal(findings.sample(), [valid, np.ones(len(valid))])

    monkeypatch.setattr(tally, "LARGEST_SAMPLE", 100)
    capped = known.explore(region, 3000, seed=1)[0]
    assert capped.summary == findings.summary and 100 <= len(capped.sample()[0]) < 150


def test_a_region_not_reached_gets_a_bound_and_no_number():
    for seed in range(10):
        findings, _ = known.explore(known.ball(6, -20), 2000, seed)
        assert findings.summary.keys() == {"log10_volume_upper_bound", "log10_level_reached"}
        assert -20 < findings.summary["log10_level_reached"] < -3 < findings.summary["log10_volume_upper_bound"]
        assert "Too few points are valid" in findings.lines[0] and findings.sample is None and findings.unsettled


@pytest.mark.parametrize(("evaluations", "recognised"), [(30_000, True), (2500, False)])
def test_the_bound_holds_in_a_false_minimum(evaluations, recognised):
    """The loss leads away from a needle, whose volume the levels of the trap would underestimate by far."""
    needle = known.Region(2, -6, lambda x: (1 + known.beyond(x, 0.7, 0)) * (x.max(axis=1) > 1e-3))
    findings, _ = known.explore(needle, evaluations, seed=1)
    assert -6 < findings.summary["log10_volume_upper_bound"] < -1
    assert any("may be empty" in line for line in findings.lines) == recognised
    assert ("log10_level_reached" in findings.summary) != recognised


def test_the_error_covers_a_needle_that_was_hit_and_lost():
    """No slope leads to the needle, which is far larger than the island that the loss leads to."""
    size = known.radius(2, -11)
    region = known.Region(2, -3.05, lambda x: known.beyond(x, 0.7, size) * (np.abs(x - 0.1).max(axis=1) > 0.015))
    lost = 0
    for seed in range(15):
        findings, unit = known.explore(region, 5000, seed)
        hit = np.abs(unit - 0.1).max(axis=1) <= 0.015
        if hit.any() and findings.sample and not hit[findings.sample()[0]].any():
            lost += 1
            assert findings.summary["log10_volume_interval"][1] > -3.05 and "lacks an island" in findings.lines[1]
    assert lost


def test_the_error_covers_the_luck_of_the_runs_that_arrive():
    """Those that overestimate the volume get there first."""
    found = [known.explore(known.ball(3, -6), 15_000, seed, runs=10)[0] for seed in range(4)]
    for findings in found:
        assert any("runs reached the region" in line for line in findings.lines)
        assert findings.summary["log10_volume_interval"][0] < -6


def test_a_budget_too_small_for_a_descent_is_drawn_plainly():
    findings, _ = known.explore(known.ball(2, -6), 20_000, seed=1, runs=100)
    assert findings.summary == {"log10_volume_upper_bound": pytest.approx(np.log10(3 / 20_000), abs=0.01)}


@settings(max_examples=15)
@given(st.integers(1, 12), st.floats(1e-3, 1), st.floats(0, 1), st.integers(0, 1000))
def test_moves_are_as_likely_as_their_reverses(dimension, size, correlation, seed):
    """Then, whatever the guides, they keep uniform points uniform: in the cube, and in any part of it."""
    rng = np.random.default_rng(seed)
    guides = correlation * rng.random((20_000, 1)) + (1 - correlation) * rng.random((20_000, dimension))
    unit = rng.random(guides.shape)
    moves = Moves(guides, size * rng.uniform(0.1, 1, (3, 3 + dimension)), starts=np.array([0, 3, 9000]))
    moved = moves.propose(unit, rng.integers(3, size=len(unit)), 100, rng)
    assert moved.min() >= 0 and moved.max() <= 1
    for part in (lambda x: x[:, 0] < 0.1, lambda x: x[:, 0] + x[:, -1] < 0.5, lambda x: x[:, 0] - x[:, -1] > 0.5):
        entering, leaving = np.sum(part(moved) & ~part(unit)), np.sum(part(unit) & ~part(moved))
        assert abs(entering - leaving) <= 4 * np.sqrt(entering + leaving)


def test_the_error_sees_chains_that_do_not_mix():
    """Over four levels, luck that lasts adds up as 4^2, and fresh luck as 4."""
    rng = np.random.default_rng(0)
    lasting, fresh, luck = Families.found(2000), Families.found(2000), rng.poisson(20, (4, 2000))
    for level in range(4):
        lasting, fresh = lasting.credited(luck[0]), fresh.credited(luck[level])
    assert fresh.moments()[0] == pytest.approx(4 / luck[0].sum(), rel=0.1)
    assert lasting.moments()[0] == pytest.approx(16 / luck[0].sum(), rel=0.1)


MODEL = """
import numpy as np

def cheap(x, y):
    return {"faint": 1e-45 * abs(x - 0.5)}

def costly(y):
    return {"z": np.where(y > 0.9, np.nan, abs(y - 0.3))}
"""


def test_real_scan_with_a_gate_and_failures_resumes_exactly(tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    stage = {"use": "python", "vectorized": True}
    manifest = {
        "parameters": {"x": {"range": [0, 1]}, "y": {"range": [0, 1]}},
        "calculators": {
            "cheap": {**stage, "function": f"{tmp_path}/model.py:cheap"},
            "costly": {**stage, "function": f"{tmp_path}/model.py:costly", "when": "others-pass"},
        },
        "constraints": {"faint": {"max": 5e-49}, "z": {"max": 5e-4}},
        "sampler": {"use": "uniform"},
        "run": {"evaluations": 20_000, "seed": 1, "keep": "valid"},
    }
    whole = bsmscout.run(manifest, tmp_path / "whole", workers=1, quiet=True)
    summary, sample = whole.summary, whole.sample()
    assert abs(summary["log10_volume"] + 6) < 3 * summary["log10_volume_error"] < 1
    assert len(sample) > 100 and (sample["status"] == "valid").all()
    assert summary["counts"]["failed"] and "% of the points failed" in summary["findings"][-1]
    assert "depends on the parameters' ranges and maps" in summary["findings"][-2]

    bsmscout.run(manifest, tmp_path / "broken", set={"run.stop_after_valid": 100}, workers=1, quiet=True)
    broken = bsmscout.resume(tmp_path / "broken", set={"run.stop_after_valid": False}, workers=1, quiet=True)
    assert broken.sample().equals(sample) and broken.summary["log10_volume"] == summary["log10_volume"]

    longer = bsmscout.resume(tmp_path / "broken", set={"run.evaluations": 120_000}, workers=1, quiet=True).summary
    assert abs(longer["log10_volume"] + 6) < 3 * longer["log10_volume_error"] < 2 * summary["log10_volume_error"]
