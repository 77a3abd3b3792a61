"""The likelihood contract."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bsmscout.evaluation import evaluate
from bsmscout.plugin import Expression, Floats, Term
from bsmscout.scanning import run
from bsmscout.testing.common import UNDER_TEST, OptionsSuite, leaving_alone, offering


class LikelihoodSuite(OptionsSuite):
    """The tests that every term of the likelihood must pass.

    Set `plugin`, `options`, some `points` (numbers, or tuples for several columns), and the `chi2` of each.
    """

    table = "likelihood"
    points: Sequence[Any]
    chi2: Sequence[float]

    def _columns(self, factors: Sequence[float] = (1,)) -> dict[str, Floats]:
        values = np.array(self.points, dtype=float).reshape(len(self.points), -1).T
        return {f"x{k}": np.concatenate([row * factor for factor in factors]) for k, row in enumerate(values)}

    def _term(self) -> Term:
        likelihood = self.plugin(self.parsed_options(), tuple(self._columns()))
        return Term("term", likelihood, tuple(map(Expression, (*likelihood.on, *likelihood.needs))))

    def test_examples(self) -> None:
        term, columns = self._term(), self._columns()
        with leaving_alone(values := term.values(columns)):
            chi2, residuals = term.likelihood.chi2(*values), term.likelihood.residuals(*values)
        np.testing.assert_allclose(chi2, self.chi2, rtol=1e-3, atol=1e-9)
        assert residuals.shape == (term.likelihood.size, len(chi2))
        assert np.isfinite(residuals).all()
        assert term.pulls(columns).shape in [(rows, len(chi2)) for rows in (0, 1, len(columns))]

    def test_each_point_stands_alone(self) -> None:
        """Also far from the examples, at zero, with the signs reversed, and beside missing values."""
        term, columns = self._term(), self._columns((1, 0.9, 1.1, -1, 0, 1e-100, 1e100, np.nan))
        for method in (term.chi2, term.residuals, term.pulls):
            alone = [method({name: row[k : k + 1] for name, row in columns.items()}) for k in range(len(columns["x0"]))]
            np.testing.assert_allclose(method(columns), np.concatenate(alone, axis=-1), rtol=1e-12)

    def test_a_scan_folder_repeats_it(self, tmp_path: Path) -> None:
        columns, plugins = self._columns(), [offering(likelihoods={UNDER_TEST: self.plugin})]
        manifest = {
            "parameters": {name: {"range": [0, 1]} for name in columns},
            "likelihood": {"term": {"use": UNDER_TEST, "on": list(columns), **self.options}},
            "sampler": {"use": "random"},
            "run": {"evaluations": 1, "fail_fast": False},
        }
        saved = run(manifest, tmp_path / "scan", quiet=True, plugins=plugins).folder / "manifest.toml"
        rows = evaluate(saved, pd.DataFrame(columns), quiet=True, plugins=plugins)
        np.testing.assert_allclose(rows["chi2_total"], self.chi2, rtol=1e-3, atol=1e-9)
