"""`uniform` against volumes and distributions that are known exactly."""

import numpy as np
import pytest

import bsmscout
from samplers import known_volumes as known
from samplers.integrating import explore


def test_the_weights_make_the_sample_uniform():
    """In a ball, radius^dimension is uniform."""
    found = explore(known.ball(4, -5), 20_000, seed=1)
    point, weight = found.findings.sample()
    enclosed = (np.linalg.norm(found.unit[point] - 0.55, axis=1) / known.radius(4, -5)) ** 4
    assert len(set(point)) == len(point) and enclosed.max() <= 1
    assert np.histogram(enclosed, 5, (0, 1), weights=weight / weight.sum())[0] == pytest.approx(0.2, abs=0.025)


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
