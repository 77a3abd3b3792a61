"""The novelty detector contract."""

from pathlib import Path

import numpy as np
import pytest

from bsmscout.plugin import Detector, DetectorContext, Floats
from bsmscout.store.packing import pack, unpack
from bsmscout.testing.common import UNDER_TEST, OptionsSuite, leaving_alone, offering
from bsmscout.testing.landscapes import Scans


def _cloud(centre: float, count: int = 200, features: int = 2, seed: int = 0) -> Floats:
    return np.random.default_rng(seed).normal(centre, 0.03, (features, count))


def _learn(detector: Detector, x: Floats, run: int = 0) -> None:
    detector.learn(x, np.full(x.shape[1], run))


def _penalty(detector: Detector, x: Floats, run: int = 0) -> Floats:
    penalty = detector.penalty(x, np.full(x.shape[1], run))
    assert penalty.shape == (x.shape[1],)
    assert ((penalty >= 0) & (penalty <= 1)).all()
    return penalty


class DetectorSuite(OptionsSuite):
    """The tests that every novelty detector must pass. Set `plugin`."""

    table = "novelty"

    def make(self, runs: int = 1, features: int = 2) -> Detector:
        return self.plugin(self.parsed_options(), DetectorContext(runs, features, np.random.SeedSequence(1)))

    def test_no_penalty_before_any_point(self) -> None:
        assert not _penalty(self.make(), _cloud(0.5)).any()

    @pytest.mark.parametrize("features", [1, 2, 20])
    def test_known_ground_costs_more_than_new(self, features: int) -> None:
        detector = self.make(features=features)
        _learn(detector, _cloud(0.3, 1000, features))
        known, new = (_penalty(detector, _cloud(centre, 30, features, seed=1)) for centre in (0.3, 0.9))
        assert known.mean() > new.mean() + 0.1

    def test_runs_are_kept_apart(self) -> None:
        detector = self.make(runs=3)
        detector.learn(np.hstack([_cloud(0.3), _cloud(0.7)]), np.repeat([0, 2], 200))
        first, second, third = (_penalty(detector, _cloud(0.3, 30, seed=1), run) for run in range(3))
        assert not second.any()
        assert first.mean() > third.mean() + 0.2

    @pytest.mark.parametrize("kind", ["one point", "equal points", "missing", "all missing", "tiny", "huge"])
    def test_awkward_points(self, kind: str) -> None:
        x = _cloud(0.5)
        gaps = np.where(np.arange(200) % 5 == 0, np.resize([np.nan, np.inf, -np.inf], x.shape), x)
        awkward = {"one point": x[:, :1].copy(), "equal points": np.ones_like(x), "missing": gaps}
        awkward |= {"all missing": x * np.nan, "tiny": x * 1e-50, "huge": x * 1e50}
        detector = self.make()
        for _ in range(2):
            _learn(detector, awkward[kind])
            _penalty(detector, np.hstack([awkward[kind], x, gaps]))

    def test_state_survives_a_checkpoint(self) -> None:
        steady, rebuilt = self.make(runs=2), self.make(runs=2)
        for step, count in enumerate([1, 3, 200, 150, 5, 7]):
            x = _cloud(0.3 + step / 100, count, seed=step)
            saved, rebuilt = pack(rebuilt.state()), self.make(runs=2)
            rebuilt.restore(unpack(saved))
            for run in range(2):
                np.testing.assert_array_equal(_penalty(rebuilt, x, run), _penalty(steady, x, run))
            for detector in (steady, rebuilt):
                _learn(detector, x, step % 2)

    def test_leaves_points_and_global_generators_alone(self) -> None:
        detector, x = self.make(), _cloud(0.5)
        with leaving_alone(x):
            _learn(detector, x)
            _penalty(detector, x)

    def test_resumed_scan_equals_the_unbroken_one(self, tmp_path: Path) -> None:
        tables = {
            "sampler": {"use": "cmaes"},
            "novelty": {"spread": {"use": UNDER_TEST, **self.options}},
            "run": {"evaluations": 400, "seed": 1, "runs": 2},
        }
        Scans(tmp_path, tables, offering(detectors={UNDER_TEST: self.plugin})).check_resume("bowl", {})
