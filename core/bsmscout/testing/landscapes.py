"""Small real scans of awkward functions, for the suites of samplers and detectors."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from bsmscout.engine.sampler_setup import make_sampler
from bsmscout.engine.search import Search
from bsmscout.plugin import Calculator, CalculatorContext, Columns, Options, Outcome, Status
from bsmscout.result import Result
from bsmscout.scanning import resume, run
from bsmscout.store.packing import pack, unpack
from bsmscout.testing.common import offering

SHAPES = ("bowl", "flat", "all-valid", "rough", "mostly-unphysical", "all-unphysical", "tiny", "huge")


class LandscapeOptions(Options):
    """Which of the `SHAPES` the landscape has, over how many parameters, and the name of its height."""

    shape: str = "bowl"
    dimension: int = 3
    output: str = "height"


class Landscape(Calculator):
    """A height that is valid at 0 and below. The bowl's valid ball is off the centre, and reaches a face of the box."""

    options_model = LandscapeOptions
    runs_in = "thread"

    def __init__(self, options: LandscapeOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.needs = [f"x{index}" for index in range(options.dimension)]
        self.provides = [options.output]

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        shape, first = self.options.shape, columns["x0"]
        bowl = np.sqrt(sum((columns[name] - 0.8) ** 2 for name in self.needs) / len(self.needs)) - 0.25
        factor, offset = {"flat": (0, 1), "all-valid": (0, 0), "tiny": (1e-300, 0), "huge": (1e300, 0)}.get(
            shape, (1, 0)
        )
        outcome = Outcome((factor * bowl + offset)[None, :])
        stripe = (first * 40).astype(int) % 4
        unphysical = {"rough": stripe == 0, "mostly-unphysical": abs(first - 0.8) > 5e-4, "all-unphysical": first >= 0}
        for row in np.flatnonzero(unphysical.get(shape, [])):
            outcome.rejected[int(row)] = (Status.UNPHYSICAL, "no model")
        if shape == "rough":
            outcome.values[0, stripe == 2] = np.nan
        return outcome


class Scans:
    """Runs scans of `Landscape` with some more plugins, each into a new folder."""

    def __init__(self, folder: Path, tables: Mapping[str, Any], plugins: object) -> None:
        self._folder, self._tables, self._count = folder, tables, 0
        self._plugins = [offering(calculators={"landscape": Landscape}), plugins]

    def run(self, shape: str = "bowl", dimension: int = 3, settings: Mapping[str, Any] | None = None) -> Result:
        manifest = {
            "parameters": {f"x{index}": {"range": [0, 1]} for index in range(dimension)},
            "calculators": {"model": {"use": "landscape", "shape": shape, "dimension": dimension}},
            "constraints": {"height": {"max": 0}},
            **self._tables,
        }
        self._count += 1
        out = self._folder / str(self._count)
        return run(manifest, out, set=settings or {}, workers=1, quiet=True, plugins=self._plugins)

    def resume(self, result: Result, settings: Mapping[str, Any]) -> Result:
        return resume(result.folder, set=settings, workers=1, quiet=True, plugins=self._plugins)

    def check_resume(self, shape: str, settings: Mapping[str, Any]) -> None:
        """A scan that is stopped twice equals the unbroken one."""
        whole = self.run(shape, settings=settings)
        valid = whole.summary["counts"]["valid"]
        assert valid >= 3, "too few valid points to stop at: raise `evaluations`"
        broken = self.run(shape, settings={**settings, "run.stop_after_valid": valid // 3})
        assert broken.summary["evaluations"] < whole.summary["evaluations"], "one step was all: raise `evaluations`"
        self.resume(broken, {"run.stop_after_valid": 2 * valid // 3})
        assert_same_scan(self.resume(broken, {"run.stop_after_valid": False}), whole)

    def check_checkpoints(self, shape: str, settings: Mapping[str, Any]) -> None:
        """The same if the sampler is rebuilt from a checkpoint time and again, also between `ask` and `tell`."""
        whole, calls = self.run(shape, settings=settings), [0]

        def forgetful(method: Any) -> Any:
            def call(search: Search, *arguments: Any) -> Any:
                calls[0] += 1
                if calls[0] < 8 or calls[0] % 7 == 0:
                    findings = search.sampler.findings()
                    if findings.sample:
                        findings.sample()
                    saved, search.sampler = pack(search.sampler.state()), make_sampler(search.plan, None)
                    search.sampler.restore(unpack(saved), search.sampler.kind.state_version)
                return method(search, *arguments)

            return call

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Search, "ask", forgetful(Search.ask))
            patch.setattr(Search, "tell", forgetful(Search.tell))
            assert_same_scan(self.run(shape, settings=settings), whole)


def assert_same_scan(found: Result, expected: Result) -> None:
    assert_frame_equal(found.points(), expected.points(), check_exact=True)
    assert found.summary["findings"] == expected.summary["findings"]
    assert found.has_sample == expected.has_sample
    if expected.has_sample:
        assert_frame_equal(found.sample(), expected.sample(), check_exact=True)
