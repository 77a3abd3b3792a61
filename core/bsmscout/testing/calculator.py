"""The calculator contract, tested on random points of a manifest's box."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest

from bsmscout.evaluation import evaluate
from bsmscout.manifest.reading import ManifestLike, read_source
from bsmscout.manifest.space import read_space
from bsmscout.manifest.tables import CalculatorTable
from bsmscout.plugin import Calculator, CalculatorContext, FunctionCalculator, Outcome, Status, Variable, as_floats
from bsmscout.registry import Registry
from bsmscout.result import Result
from bsmscout.scanning import run
from bsmscout.store.record import Record
from bsmscout.testing.common import OptionsSuite, leaving_alone


class CalculatorSuite(OptionsSuite):
    """The tests that every calculator must pass. Set `manifest`, from which its class and its options come."""

    table = "calculators"
    manifest: ManifestLike
    """A file, a shipped name or a dict."""
    name: str | None = None
    """Which of its calculators. By default the last."""
    settings: Mapping[str, Any] = {}
    """Changes to it, as for `bsmscout.run`."""
    plugins: Sequence[object] = ()
    """Objects with hooks, for a calculator that is not installed."""
    evaluations = 40
    """Lower it for a slow calculator. Some of the points must get values."""

    _scan: Result

    @pytest.fixture(autouse=True)
    def _find_calculator(self) -> None:
        registry = Registry(self.plugins)
        tables = read_source(self.manifest, self.settings, registry).table("calculators")
        self.name = self.name or list(tables)[-1]
        self.plugin = registry.load("calculator", tables[self.name]["use"])
        self.options = {
            key: value for key, value in tables[self.name].items() if key not in CalculatorTable.model_fields
        }

    @pytest.fixture
    def scan(self, tmp_path: Path) -> Result:
        """Made once for each class, with no constraints, so that nothing is gated."""
        if "_scan" not in vars(type(self)):
            settings = {**self.settings, "constraints": False, "novelty": False, "seeds": False, "loss": False}
            settings |= {"sampler.use": "random", "run.runs": 1, "run.keep": "all", "run.seed": 1}
            settings |= {"run.evaluations": self.evaluations, "report": False}
            type(self)._scan = run(self.manifest, tmp_path / "scan", set=settings, quiet=True, plugins=self.plugins)
        return self._scan

    def _make(self, scan: Result, scratch: Path) -> Calculator:
        """As a worker does."""
        calculator = self.plugin(self.parsed_options(), CalculatorContext(str(self.name), scratch))
        optional = getattr(calculator, "may_need", ())
        wanted = [*optional, *(scan.parameters if "*" in optional else ())]
        calculator.needs = list(dict.fromkeys([*calculator.needs, *(name for name in wanted if name in scan.columns)]))
        return calculator

    def test_gives_values(self, scan: Result, tmp_path: Path) -> None:
        rows = scan.points(status="valid")
        assert len(rows), f"every point was rejected: {scan.points('reason')['reason'].unique()}"
        calculator = self._make(scan, tmp_path)
        assert calculator.provides or calculator.provides_files or getattr(calculator, "discovers", False)
        assert (
            not calculator.provides or rows[Record.read(scan.folder).outputs[str(self.name)]].notna().to_numpy().any()
        )

    def test_a_scan_folder_repeats_it_in_another_order(self, scan: Result, tmp_path: Path) -> None:
        """The options survive being saved, and no result depends on chance or on earlier points."""
        rows = scan.points().iloc[::-1].reset_index(drop=True)
        again = evaluate(scan.folder / "manifest.toml", rows[list(scan.parameters)], quiet=True, plugins=self.plugins)
        names = [name for name in rows if name not in ("point", "run", "generation", "reason")]
        exact = self._make(scan, tmp_path).block is None
        pd.testing.assert_frame_equal(again[names], rows[names], check_exact=exact, check_dtype=False)

    def test_each_point_stands_alone(self, scan: Result, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
        """This one runs in the test's own process, where a debugger can follow."""
        calculator = self._make(scan, tmp_path)
        if calculator.needs_files:
            pytest.skip("it needs another calculator's files")
        monkeypatch.chdir(tmp_path)
        assert all(isinstance(text, str) for pair in calculator.setup().items() for text in pair)
        registry = Registry(self.plugins)
        special = read_space(read_source(scan.folder / "manifest.toml", (), registry), registry).box.variables
        calculator.arguments = {name: special[name] for name in calculator.needs if name in special}
        arguments = [special.get(name, Variable(name)) for name in calculator.needs]
        names = list(dict.fromkeys(name for argument in arguments for name in argument.columns))
        rows = scan.points(status=["valid", "unphysical"]).dropna(subset=names).head(8)
        given = {each.name: each.gather({name: as_floats(rows[name]) for name in names}) for each in arguments}
        columns = {name: column.copy() for name, column in given.items()}
        if isinstance(calculator, FunctionCalculator) and (calculator.discovers or calculator.discovers_kinds):
            found = calculator.discover(columns, len(rows))
            calculator.provides, calculator.variables = found.columns, found.variables
        together = _values(calculator.evaluate(columns, len(rows)), len(calculator.provides), len(rows))
        for row in reversed(range(len(rows))):
            point = {name: column[row : row + 1] for name, column in columns.items()}
            with leaving_alone(*columns.values()):
                alone = _values(calculator.evaluate(point, 1), len(calculator.provides), 1)
            np.testing.assert_allclose(alone[:, 0], together[:, row], rtol=0 if calculator.block is None else 1e-9)
        for name, column in columns.items():
            np.testing.assert_array_equal(column, given[name], err_msg="it changed a column that it was given")


def _values(outcome: Outcome, outputs: int, n: int) -> Any:
    assert outcome.values.shape == (outputs, n)
    values = outcome.values.copy()
    for row, (status, reason) in outcome.rejected.items():
        assert status in (Status.UNPHYSICAL, Status.FAILED) and isinstance(reason, str) and 0 <= row < n
        values[:, row] = np.nan
    return values
