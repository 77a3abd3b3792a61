"""Running a scan's calculators again, for the files that it did not keep."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bsmscout.engine.inspection import PoolInspector
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.steps import Steps
from bsmscout.errors import InputError, ScanError
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Model
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.reading import Settings, read_source
from bsmscout.manifest.tables import CalculatorTable, LossTable
from bsmscout.plugin import as_floats
from bsmscout.plugin.interface import Interface
from bsmscout.reader import Block, Scan
from bsmscout.store.folder import MANIFEST
from bsmscout.store.record import Record
from bsmscout.workers.pools import Pools

TOLERANCE = 1e-6
"""Of a column's largest value. Programs print 8 or 9 digits, and another machine may differ in the last."""
SAME_PROGRAMS = "Use the programs and data that the scan used, export a .csv file, or scan with `keep_files`"


def refuse_other_results(scan: Scan, stored: Any, now: Any, names: Iterable[str]) -> None:
    """An export would not be that of the scan if its points have other values in these columns now."""
    for name in () if scan.summary.get("noise") else names:
        old, new, axis = as_floats(stored[name]), as_floats(now[name]), scan.axes[name]
        slack = 0 if axis.kind == "text" else TOLERANCE * np.nan_to_num(np.abs(old), posinf=0).max(initial=0)
        for row in np.flatnonzero(~np.isclose(new, old, rtol=0, atol=slack, equal_nan=True)):
            raise ScanError(
                f"the valid point {np.asarray(stored['point'])[row]:.0f} of {scan.name} had {name} = "
                f"{axis.show(old[row])}, and now has {axis.show(new[row])}. {SAME_PROGRAMS}"
            )


class Rerun(PoolInspector):
    """The scan's calculators, started when first needed. Only those up to the wanted file must be installed."""

    def __init__(self, scan: Scan, settings: Settings, pools: Pools) -> None:
        super().__init__(pools, Record.read(scan.folders[0]))
        self.scan, self.settings = scan, settings
        self.obstacles: dict[str, InputError] = {}
        self._model: Model | None = None

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, None]:
        interface, obstacle = super().describe(table)
        if obstacle:
            self.obstacles[str(table.key[-1])] = obstacle
        return interface, None

    @property
    def model(self) -> Model:
        if self._model is None:
            registry = self.scan.saved.registry
            source = read_source(self.scan.folders[0] / MANIFEST, self.settings, registry)
            self._model = make_plan(source, registry, self).model
            for stage in self._model.stages:  # a file that is to be kept is made whole, with its decay tables
                kept = stage.table.core.model_copy(update={"keep_files": list(stage.interface.provides_files)})
                stage.table = replace(stage.table, core=kept)
        return self._model

    @property
    def files(self) -> list[str]:
        """Each "calculator/file" that it can give, in order."""
        return [name for stage in self.model.stages for name in stage.gives if "/" in name]

    def run(self, stored: Block, file: str) -> dict[str, dict[int, bytes]]:
        """The files of these points, from the stages up to the one that gives `file`."""
        last = next(stage for stage in self.model.stages if file in stage.gives)
        steps = self.model.steps[: self.model.steps.index(last) + 1]
        model = replace(self.model, steps=steps, bounds=[], noted=[], known_before={})
        for stage in model.stages:
            if obstacle := self.obstacles.get(stage.name):
                raise InputError(f"the scan did not keep {file}, and '{stage.name}' cannot make it again: {obstacle}")
        steps_only = Steps(model, LossTable(), gating=False)
        batch = Pipeline(steps_only, self.pools).evaluate(steps_only.from_parameters(stored))
        for row, point in enumerate(stored["point"].tolist()):
            if batch.reason(row) or row not in batch.files.get(file, ()):
                raise ScanError(f"point {point:.0f} was valid, but now gives no {file}. {batch.reason(row)}")
        refuse_other_results(self.scan, stored, batch, [n for stage in model.stages for n in stage.interface.provides])
        return batch.files
