"""`uniform` against volumes and distributions that are known exactly."""

import math
from dataclasses import replace

import numpy as np
import pytest

import bsmscout
from bsmscout.errors import ScanError
from bsmscout_plugins.samplers.integration import draws
from samplers import known_volumes as known
from samplers.integrating import context_of, explore, explore_with_workers, feedback_on, sampler_for

pytestmark = pytest.mark.usefixtures("compiled_solver")


def holds(region, summary):
    low, high = summary["log10_volume_interval"]
    return low <= region.log10_volume <= high


@pytest.mark.parametrize(
    ("region", "evaluations", "runs", "largest_error"),
    [
        (known.ball(2, -0.52), 300, 1, 0.06),
        (known.ball(1, -5), 3000, 1, 0.05),
        (known.ball(3, -20), 16_000, 1, 0.05),
        (known.terraces(3, -5), 8000, 1, 0.05),
        (known.unphysical(3, -6), 20_000, 1, 0.05),
        (known.scales(4, -6), 8000, 1, 0.15),
        (known.corner(6, -6), 10_000, 1, 0.05),
        (known.ball(3, -4, free=57), 12_000, 1, 0.3),
        (known.shell(4, -6), 12_000, 1, 0.4),
        (known.ball(3, -4), 9000, 3, 0.3),
    ],
    ids=["large", "1 parameter", "deep", "plateaus", "unphysical", "scales", "corner", "idle", "thin", "several runs"],
)
def test_intervals_hold_the_truth_and_are_narrow(region, evaluations, runs, largest_error):
    summary = explore(region, evaluations, 1, runs).findings.summary
    assert holds(region, summary) and summary["log10_volume_error"] < largest_error


def test_the_weights_make_the_sample_uniform():
    """In a ball, radius^dimension is uniform."""
    found = explore(known.ball(4, -5), 15_000, seed=1)
    point, weight = found.findings.sample()
    enclosed = (np.linalg.norm(found.unit[point] - 0.55, axis=1) / known.radius(4, -5)) ** 4
    assert len(set(point)) == len(point) and enclosed.max() <= 1
    assert np.histogram(enclosed, 5, (0, 1), weights=weight / weight.sum())[0] == pytest.approx(0.2, abs=0.025)


@pytest.mark.parametrize(
    ("region", "evaluations", "tolerance"),
    [
        (known.islands(6, -9, 0.5, steepness=4), 50_000, 0.03),
        (known.flavours(3, -6, [0.5, 0, 0.3, 0.2], [1, 1, 5, 30]), 20_000, 0.03),
        (known.flavours(3, -6, [0.7, 0.3], [1, 50], unordered=False), 12_000, 0.03),
        (known.phases(3, -6), 8000, 0.04),
    ],
    ids=["steep island", "choices", "integer", "periods"],
)
def test_each_part_gets_its_share(region, evaluations, tolerance):
    found = explore(region, evaluations, seed=1)
    assert known.island_share(region, found.findings, found.unit) == pytest.approx(region.share, abs=tolerance)
    assert holds(region, found.findings.summary)


def test_thin_islands_get_their_shares_as_well_as_the_effective_sample_says():
    """Over many seeds the share scatters by 0.10, as that of 25 independent points would."""
    region = known.shells(4, -7, steepness=10)
    scans = [explore(region, 100_000, seed) for seed in range(1, 5)]
    shares = [known.island_share(region, each.findings, each.unit) for each in scans]
    assert np.mean(shares) == pytest.approx(0.5, abs=0.17)
    assert 8 < np.median([each.findings.summary["effective_sample"] for each in scans]) < 50
    assert sum(holds(region, each.findings.summary) for each in scans) >= 3


@pytest.mark.parametrize(
    ("region", "count", "shift", "evaluations"),
    [
        (known.roots(3, -8, 6), 6, 0, 15_000),
        (known.phases_bounded(2, -8, 6, power=2), 6, 0.07, 15_000),
        (known.roots(6, -10, 12), 12, 0, 40_000),
    ],
    ids=["violation", "limit on a square", "many sheets"],
)
def test_every_narrow_root_of_a_phase_gets_its_share(region, count, shift, evaluations):
    found = explore(region, evaluations, seed=4)
    summary, (point, weight) = found.findings.summary, found.findings.sample()
    root = np.rint(count * (found.unit[point, 0] + shift)).astype(int) % count
    assert np.bincount(root, weight / weight.sum(), count) == pytest.approx(1 / count, rel=0.25)
    assert holds(region, summary) and summary["log10_volume_error"] < 0.05


def test_descents_hit_islands_that_are_narrower_than_their_first_probes():
    (sampler,) = explore(known.archipelago(2, -10, [1] * 8, seed=5), 6000, seed=5).samplers
    assert sampler.schedule.search.descents >= 3 and not sampler.schedule.search.given_up


def test_more_roots_than_the_budget_can_find_leave_the_scan_unsettled():
    region = known.phases_bounded(2, -5, 40)
    findings = explore(region, 8000, seed=1).findings
    assert findings.unsettled and holds(region, findings.summary)


def test_every_value_of_an_integer_is_measured():
    """Each of N = 1 to 6 has its own island, whose volume is in proportion to 1 / N."""

    def loss(unit):
        n = np.minimum(unit[:, 0] * 6, 5).astype(int) + 1
        return np.maximum([abs(5 * n * unit[:, 1] - 3) - 1e-3, abs(unit[:, 2] - n / 7) - 5e-3], 0)

    region = known.Region(3, math.log10(4e-6 * 2.45 / 6), loss, kinds={"steps": {0: 6}})
    assert holds(region, explore(region, 20_000, seed=1).findings.summary)


def test_a_large_region_is_sampled_plainly(monkeypatch):
    region = known.ball(2, -1)
    found = explore(region, 3000, seed=1)
    valid = np.flatnonzero(region.loss(found.unit) == 0)
    assert found.findings.summary["log10_volume"] == pytest.approx(np.log10(len(valid) / 3000))
    np.testing.assert_array_equal(found.findings.sample(), [valid, np.ones(len(valid))])

    monkeypatch.setattr(draws, "LARGEST_SAMPLE", 100)
    capped = explore(region, 3000, seed=1).findings
    assert capped.summary["log10_volume"] == found.findings.summary["log10_volume"]
    assert 100 <= len(capped.sample()[0]) < 150


@pytest.mark.parametrize("log10_volume", [-0.5, -5], ids=["large", "small"])
@pytest.mark.parametrize(
    "fails",
    [lambda x: (x[:, 0] * 1e9) % 1 < 0.6, lambda x: x[:, 1] > 0.55],
    ids=["at random", "half of the region"],
)
def test_the_interval_allows_for_failed_points(log10_volume, fails):
    ball = known.ball(2, log10_volume)
    findings = explore(replace(ball, loss=lambda x: np.where(fails(x), np.inf, ball.loss(x))), 8000, seed=1).findings
    assert findings.summary["log10_volume"] < log10_volume - 0.2
    assert log10_volume - 0.05 < findings.summary["log10_volume_interval"][1] < log10_volume + 1
    assert "of the points failed" in findings.lines[-1]


def test_the_bound_allows_for_failed_points():
    region = known.Region(2, -0.3, lambda x: np.where(x[:, 0] < 0.5, np.inf, 1.0))
    assert -0.31 < explore(region, 1000, seed=1).findings.summary["log10_volume_upper_bound"] < -0.2


def test_a_region_not_reached_gets_a_bound_and_no_number():
    findings = explore(known.ball(6, -20), 1000, seed=1).findings
    assert "log10_volume" not in findings.summary and findings.sample is None and findings.unsettled
    assert -20 < findings.summary["log10_level_reached"] < findings.summary["log10_volume_upper_bound"] < -1


def test_a_false_minimum_gives_no_bound_of_its_own():
    """The loss leads away from a needle, whose volume the levels of the minimum would underestimate by far."""
    needle = known.Region(2, -8, lambda x: (1 + known.beyond(x, 0.7, 0)) * (np.abs(x - 0.2).max(axis=1) > 5e-5))
    findings = explore(needle, 15_000, seed=1).findings
    assert -8 < findings.summary["log10_volume_upper_bound"] < -1 and "log10_level_reached" not in findings.summary
    assert any("may be empty" in line for line in findings.lines)


def test_the_interval_holds_a_needle_that_was_hit_once():
    """No slope leads to the needle, which is far larger than the island that the loss leads to."""
    size = known.radius(2, -11)
    region = known.Region(2, -3.05, lambda x: known.beyond(x, 0.7, size) * (np.abs(x - 0.1).max(axis=1) > 0.015))
    runs = [explore(region, 6000, seed) for seed in range(3)]
    hit = [each.findings.summary for each in runs if (np.abs(each.unit - 0.1).max(axis=1) <= 0.015).any()]
    assert hit and all(holds(region, summary) for summary in hit)


def test_a_budget_too_small_for_more_is_drawn_plainly():
    summary = explore(known.ball(2, -6), 4000, seed=1, runs=20).findings.summary
    assert summary["log10_volume_upper_bound"] == pytest.approx(np.log10(3 / 4000), abs=0.01)


def test_a_checkpoint_holds_every_stage():
    region = known.flavours(3, -6, [0.7, 0.3], [1, 5])
    whole, reloaded = explore(region, 9000, seed=1), explore(region, 9000, seed=1, reload_every=13)
    assert np.array_equal(reloaded.unit, whole.unit) and reloaded.findings.summary == whole.findings.summary


def test_a_state_that_lacks_a_field_is_refused():
    (sampler,) = explore(known.ball(2, -4), 500, seed=1).samplers
    state = sampler.state()
    del state["schedule"]["strata"][0]["simulation"]["families"]["gain"]
    with pytest.raises(ScanError, match="lacks 'gain'"):
        sampler.restore(state)


def test_many_workers_are_busy_and_slow_points_count_as_much_as_quick_ones():
    region = known.islands(3, -5, share=0.5)
    found = explore_with_workers(region, 12_000, 1, 32, lambda x: np.where(x[:, 0] < 0.5, 4, 1), tick=1.0)
    assert found.busy > 0.7 and holds(region, found.findings.summary)
    assert known.island_share(region, found.findings, found.unit) == pytest.approx(0.5, abs=0.04)


def test_stored_rows_show_an_island_and_enter_no_estimate():
    """No slope leads to the cube, and all stored rows lie in it."""
    size, side = known.radius(3, -6), 0.01
    cube = lambda x: np.abs(x - 0.1).max(axis=1) <= side / 2  # noqa: E731
    region = known.Region(3, math.log10(2e-6), lambda x: known.beyond(x, 0.7, size) * ~cube(x))
    sampler, rng = sampler_for(context_of(region, 21_000, seed=1).for_run(0)), np.random.default_rng(1)
    sampler.learn(feedback_on(region, 0.1 + side * (rng.random((1000, 3)) - 0.5), 0))
    assert sampler.findings([sampler]).summary["log10_volume_upper_bound"] == 0
    while left := 21_000 - sampler.told:
        unit, tags = sampler.ask(min(left, 256))
        sampler.tell(feedback_on(region, unit, sampler.told, tags))
    findings = sampler.findings([sampler])
    assert findings.summary["log10_volume"] == pytest.approx(region.log10_volume, abs=0.05)
    assert findings.sample()[0].min() >= 1000 and findings.summary["integral"]["evaluations"] == 20_000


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
        "constraints": {"faint": {"max": 5e-48}, "z": {"max": 5e-3}},
        "sampler": {"use": "uniform"},
        "run": {"evaluations": 3000, "seed": 1, "keep": "valid"},
    }
    whole = bsmscout.run(manifest, tmp_path / "whole", workers=1, quiet=True)
    summary, sample = whole.summary, whole.sample()
    assert abs(summary["log10_volume"] + 4) < 3 * summary["log10_volume_error"] < 1
    assert len(sample) > 100 and (sample["status"] == "valid").all()
    assert summary["counts"]["failed"] and "% of the points failed" in summary["findings"][-1]
    assert "depends on the parameters' ranges and maps" in summary["findings"][-2]

    bsmscout.run(manifest, tmp_path / "broken", set={"run.stop_after_valid": 100}, workers=1, quiet=True)
    broken = bsmscout.resume(tmp_path / "broken", set={"run.stop_after_valid": False}, workers=1, quiet=True)
    assert broken.sample().equals(sample) and broken.summary["log10_volume"] == summary["log10_volume"]

    longer = bsmscout.resume(tmp_path / "broken", set={"run.evaluations": 7000}, workers=1, quiet=True).summary
    assert abs(longer["log10_volume"] + 4) < 3 * longer["log10_volume_error"] < 3 * summary["log10_volume_error"]
