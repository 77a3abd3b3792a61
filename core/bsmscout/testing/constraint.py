"""The constraint contract."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bsmscout.evaluation import evaluate
from bsmscout.plugin import Floats
from bsmscout.scanning import run
from bsmscout.testing.common import UNDER_TEST, OptionsSuite, leaving_alone, offering


class ConstraintSuite(OptionsSuite):
    """The tests that every constraint must pass.

    Set `plugin`, `options`, and points that pass and fail: numbers, or tuples where it is on several columns.
    """

    table = "constraints"
    passing: Sequence[Any]
    failing: Sequence[Any]

    def _examples(self) -> Floats:
        assert len(self.passing) and len(self.failing)
        return np.array([*self.passing, *self.failing], dtype=float).reshape(-1, self.plugin.arity).T.copy()

    def test_examples(self) -> None:
        constraint, columns = self.plugin(self.parsed_options()), self._examples()
        with leaving_alone(columns):
            violation = constraint.violation(*columns)
        assert violation.shape == (len(self.passing) + len(self.failing),)
        assert (violation[: len(self.passing)] <= 0).all()
        assert (violation[len(self.passing) :] > 0).all()

    def test_each_point_stands_alone(self) -> None:
        """Also far from the examples, at zero and with the signs reversed."""
        constraint = self.plugin(self.parsed_options())
        columns = np.hstack([self._examples() * factor for factor in (1, 0.9, 1.1, -1, 0, 1e-100, 1e100)])
        with np.errstate(all="ignore"):
            alone = [constraint.violation(*point[:, None])[0] for point in columns.T]
            np.testing.assert_allclose(constraint.violation(*columns), alone, rtol=1e-12)

    def test_a_scan_folder_repeats_it(self, tmp_path: Path) -> None:
        names, plugins = [f"x{k}" for k in range(self.plugin.arity)], [offering(constraints={UNDER_TEST: self.plugin})]
        manifest = {
            "parameters": {name: {"range": [0, 1]} for name in names},
            "constraints": {"bound": {"use": UNDER_TEST, "on": names, **self.options}},
            "sampler": {"use": "random"},
            "run": {"evaluations": 1, "fail_fast": False},
        }
        saved = run(manifest, tmp_path / "scan", quiet=True, plugins=plugins).folder / "manifest.toml"
        rows = evaluate(saved, pd.DataFrame(self._examples().T, columns=names), quiet=True, plugins=plugins)
        assert rows["status"].tolist() == ["valid"] * len(self.passing) + ["excluded"] * len(self.failing)
