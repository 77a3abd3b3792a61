"""`posterior` against evidences and distributions that are known exactly."""

import math

import numpy as np
import pytest

import bsmscout
from bsmscout.errors import BsmscoutError
from samplers import known_evidences as known
from samplers.integrating import explore, explore_with_workers
from samplers.known_volumes import island_share

pytestmark = pytest.mark.usefixtures("compiled_solver")


def check(fit, found, largest_error):
    summary = found.findings.summary
    assert abs(summary["log_evidence"] - fit.log_evidence) < 3 * summary["log_evidence_error"] < 3 * largest_error
    assert island_share(fit, found.findings, found.unit) == pytest.approx(fit.share, abs=0.04)


@pytest.mark.parametrize(
    ("fit", "evaluations", "largest_error"),
    [
        (known.ring(4), 14_000, 0.1),
        (known.modes(3, [0.03, 0.01], [0.7, 0.3]), 10_000, 0.1),
        (known.plateau(3), 6000, 0.25),
        (known.cut(3), 8000, 0.15),
        (known.roots(-7, 4), 20_000, 0.15),
        (known.kinds(), 12_000, 0.1),
    ],
    ids=["ring", "modes", "plateau", "constraints", "narrow roots", "every kind of parameter"],
)
def test_evidence_and_shares(fit, evaluations, largest_error):
    check(fit, explore(fit, evaluations, seed=2), largest_error)


def test_the_neck_of_a_funnel_gets_its_share():
    fit = known.funnel(6)
    found = explore(fit, 20_000, seed=1)
    check(fit, found, 0.1)
    assert island_share(fit, found.findings, found.unit) == pytest.approx(fit.share, rel=0.12)


def test_in_order_of_arrival():
    fit = known.signs(3, 1)
    found = explore_with_workers(fit, 6000, 1, 24, tick=0.4)
    check(fit, found, 0.1)
    assert found.busy > 0.6


def test_a_checkpoint_holds_every_stage():
    whole, reloaded = (explore(known.ring(3), 4000, seed=1, reload_every=every) for every in (0, 5))
    assert np.array_equal(reloaded.unit, whole.unit) and reloaded.findings.summary == whole.findings.summary


def test_a_budget_that_is_too_small_gives_no_evidence():
    findings = explore(known.ring(12).opaque(), 500, seed=1).findings
    assert findings.summary["log_evidence"] is None and findings.sample is None and findings.unsettled


MANIFEST = {
    "parameters": {"x": {"range": [-5, 15]}, "m": {"normal": [1, 2]}},
    "likelihood": {"sum": {"on": "x + m", "value": 4, "error": 0.1}},
    "sampler": {"use": "posterior"},
    "run": {"evaluations": 6000, "seed": 1},
}


def test_a_normal_parameter_is_a_normalised_prior(tmp_path):
    result = bsmscout.run(MANIFEST, tmp_path / "scan", workers=1, quiet=True)
    sample = result.sample(["m"])
    assert result.summary["log_evidence"] == pytest.approx(math.log(math.sqrt(2 * math.pi) * 0.1 / 20), abs=0.06)
    assert np.sqrt(np.average((sample["m"] - 1) ** 2, weights=sample["weight"])) == pytest.approx(2, abs=0.12)


def test_it_needs_a_likelihood(tmp_path):
    with pytest.raises(BsmscoutError, match=r"needs a \[likelihood\]"):
        bsmscout.run({**MANIFEST, "likelihood": {}, "constraints": {"x": {"max": 1}}}, tmp_path / "scan", quiet=True)
