"""The sampler contract, tested through real scans."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from bsmscout.plugin import StreamSampler
from bsmscout.result import Result
from bsmscout.testing.common import UNDER_TEST, OptionsSuite, leaving_alone, offering
from bsmscout.testing.landscapes import SHAPES, Scans, assert_same_scan
from bsmscout.testing.reordering import told_out_of_order

DISCRETE = {
    "parameters.n": {"range": [1, 4], "integer": True},
    "parameters.order": {"choices": ["a", "b", "c"]},
    "derived.second": 'order == "b"',
    "constraints.kinds": {"on": "n + 2 * second", "min": 2},
}
EVERY_KIND = DISCRETE | {
    "parameters.phase": {"range": [0, "2*pi"], "periodic": True},
    "constraints.across": {"on": "cos(phase)", "min": -0.7},
}
"""Settings that add a whole number, a choice, and a phase whose valid values lie on both sides of the period's end."""


class SamplerSuite(OptionsSuite):
    """The tests that every sampler must pass. Set `plugin`.

    The core itself refuses a proposal of the wrong shape or outside the unit cube.
    """

    table = "sampler"
    evaluations = 400
    """Of most scans. Enough for several steps, and for a few valid points where a fifth of the box is valid."""
    spends_budget = True
    """False if it may finish early, as a grid does."""
    uses_seed = True
    """False if every seed gives the same points."""
    most_parameters = 100
    most_runs = 3
    likelihood: dict[str, Any] | None = None
    """The terms of a sampler that needs some, on the columns `x0` and `height`."""

    @pytest.fixture
    def scans(self, tmp_path: Path) -> Scans:
        return self._scans(tmp_path, self.plugin)

    def _scans(self, folder: Path, plugin: type) -> Scans:
        tables = {
            "sampler": {"use": UNDER_TEST, **self.options},
            "run": {"evaluations": self.evaluations, "seed": 1, "batch": 24},
            "likelihood": self.likelihood or {},
        }
        return Scans(folder, tables, offering(samplers={UNDER_TEST: plugin}))

    def _check(self, result: Result) -> None:
        spent, budget = result.summary["evaluations"], result.summary["budget"]
        assert result.summary["state"] == "finished"
        assert spent == budget if self.spends_budget else 0 < spent <= budget
        if result.has_sample:
            sample = pd.read_parquet(result.folder / "sample.parquet")
            assert sample["point"].is_unique
            assert sample["point"].isin(result.points("point", status="valid")["point"]).all()
            assert ((sample["weight"] > 0) & np.isfinite(sample["weight"])).all()

    @pytest.mark.parametrize("shape", SHAPES)
    def test_awkward_landscape(self, scans: Scans, shape: str) -> None:
        """Equal losses, unphysical and failed points, a box that is 99.9% unphysical, and losses of any size."""
        result = scans.run(shape)
        self._check(result)
        if shape in ("bowl", "all-valid", "rough"):
            assert result.summary["counts"]["valid"] > 0

    def test_one_parameter(self, scans: Scans) -> None:
        result = scans.run(dimension=1)
        self._check(result)
        assert result.summary["counts"]["valid"] > 0

    def test_many_parameters(self, scans: Scans) -> None:
        self._check(scans.run(dimension=self.most_parameters, settings={"run.evaluations": self.evaluations // 2}))

    def test_every_kind_of_parameter(self, scans: Scans) -> None:
        result = scans.run(dimension=1, settings=EVERY_KIND)
        self._check(result)
        points = result.points(["n", "order", "phase"])
        assert result.summary["counts"]["valid"] > 0
        assert set(points["n"]) <= {1, 2, 3, 4} and points["phase"].between(0, 2 * np.pi).all()
        assert points["n"].nunique() > 1 and points["order"].nunique() > 1
        for name, count in (("n", 4), ("order", 3)) if self.plugin.unbiased else ():
            assert np.abs(points[name].value_counts(normalize=True) - 1 / count).max() < 2 / np.sqrt(len(points))

    def test_discrete_parameters_alone(self, scans: Scans) -> None:
        """A sampler may finish early here, as there are only 36 different points."""
        settings = DISCRETE | {"parameters.x0": {"choices": [0.1, 0.7, 0.9]}}
        summary = scans.run(dimension=1, settings=settings).summary
        assert summary["state"] == "finished" and summary["counts"]["valid"] > 0

    def test_told_out_of_order(self, tmp_path: Path) -> None:
        if not issubclass(self.plugin, StreamSampler):
            pytest.skip("it hears of whole generations")
        result = self._scans(tmp_path, told_out_of_order(self.plugin)).run("rough")
        self._check(result)
        assert result.summary["counts"]["valid"] > 0

    def test_gated_stage(self, scans: Scans) -> None:
        costly = {"use": "landscape", "dimension": 1, "output": "late", "when": "others-pass"}
        result = scans.run(settings={"calculators.costly": costly, "constraints.late": {"max": -0.1}})
        self._check(result)
        assert result.points("late")["late"].isna().any()

    @pytest.mark.parametrize("each", [1, 33])
    def test_budget_is_shared_exactly(self, scans: Scans, each: int) -> None:
        runs = self.most_runs
        result = scans.run(settings={"run.runs": runs, "run.evaluations": each * runs + runs - 1})
        self._check(result)
        if self.spends_budget:
            assert np.bincount(result.points("run")["run"]).tolist() == [each + 1] * (runs - 1) + [each]

    def test_seed_is_the_only_source_of_chance(self, scans: Scans) -> None:
        settings = {"run.runs": min(2, self.most_runs), "run.evaluations": self.evaluations // 2}
        first = scans.run(settings=settings)  # imports may draw numbers, so they come first
        with leaving_alone():
            again = scans.run(settings=settings)
        assert_same_scan(again, first)
        if self.uses_seed:
            assert not scans.run(settings={**settings, "run.seed": 2}).points("x0").equals(first.points("x0"))
            courses = first.points(["run", "x0"]).groupby("run")["x0"].agg(tuple)
            assert courses.is_unique, "its runs repeat each other"

    def test_state_survives_a_checkpoint(self, scans: Scans) -> None:
        scans.check_checkpoints("rough", {"run.runs": min(2, self.most_runs)})

    def test_state_survives_a_checkpoint_with_every_kind_of_parameter(self, scans: Scans) -> None:
        scans.check_checkpoints("bowl", EVERY_KIND | {"run.evaluations": self.evaluations // 2})

    def test_resumed_scan_equals_the_unbroken_one(self, scans: Scans) -> None:
        scans.check_resume("bowl", {"run.runs": min(2, self.most_runs)})

    def test_extension(self, scans: Scans) -> None:
        if not self.plugin.extendable:
            pytest.skip("it is not extendable")
        short = scans.run(settings={"run.evaluations": self.evaluations // 2 + 1})
        rows, longer = short.points(), scans.resume(short, {"run.evaluations": self.evaluations})
        self._check(longer)
        assert len(rows) < longer.stored()
        assert longer.points().head(len(rows)).equals(rows)

    def test_every_loss_that_it_claims(self, scans: Scans) -> None:
        others = [{"loss.scale": each} for each in self.plugin.scales[1:]]
        others += [{"loss.aggregate": each} for each in self.plugin.aggregates[1:]]
        if not others:
            pytest.skip("it takes one loss only")
        for settings in others:
            self._check(scans.run("rough", settings={"constraints.x1": {"min": 0.5}, **settings}))

    def test_novelty(self, scans: Scans) -> None:
        if not self.plugin.takes_novelty:
            pytest.skip("it takes no novelty")
        self._check(scans.run("rough", settings={"novelty.spread": {"focus": "parameters"}}))

    def test_seeds(self, scans: Scans) -> None:
        if not self.plugin.takes_seeds:
            pytest.skip("it takes no seeds")
        result = scans.run(settings={"seeds.from": scans.run().folder})
        self._check(result)
        assert result.summary["counts"]["valid"] > 0
