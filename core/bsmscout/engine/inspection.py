"""Asking the calculators about themselves while a manifest is checked."""

import time
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bsmscout.engine.guard import ENOUGH, AllFailed
from bsmscout.engine.pipeline import Pipeline, stage_task
from bsmscout.errors import InputError, OptionError
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.tables import CalculatorTable, ClusterTable, LossTable
from bsmscout.plugin import Status
from bsmscout.plugin.interface import Interface
from bsmscout.store.record import Record
from bsmscout.workers.crew import Crew
from bsmscout.workers.messages import Spec

_TRIAL_SIZES = (4, 16, 64, 256, *[1024] * 20)
_TRIAL_SECONDS = 60.0


class CrewInspector:
    def __init__(self, crew: Crew, earlier: Record | None = None) -> None:
        self.crew, self.origins = crew, earlier.origins if earlier else {}
        self.outputs = earlier.outputs if earlier else {}
        """Those that an earlier sitting discovered."""

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, InputError | None]:
        timeout = table.core.timeout or table.plugin.default_timeout
        return self.crew.hire(Spec(str(table.key[-1]), table.plugin, table.given, timeout, self.origins))

    def check_cluster(self, table: ClusterTable) -> None:
        from bsmscout.workers.cluster import check_cluster

        check_cluster(table)

    def discover(self, before: Model, stage: Stage) -> Sequence[str]:
        if stage.name in self.outputs:
            return self.outputs[stage.name]
        pipeline = Pipeline(before, LossTable(), self.crew.dispatchers, gating=False)
        executor = self.crew.dispatchers[stage.name].local.executor
        rng, began = np.random.default_rng(0), time.monotonic()
        tried, status, reason, evidence = 0, Status.UNPHYSICAL, "no point got this far", {}
        for size in _TRIAL_SIZES:
            points, task = stage_task(before, stage, pipeline.from_unit(rng.random((size, len(before.box.names)))))
            pipeline.memo.clear()
            if len(points):
                executor.submit(replace(task, provides=None), alone=True)
                while not (ended := executor.collect(0.05)):
                    pass
                if not (reply := ended[0][1]).casualty:
                    return reply.discovered
                (status, reason), evidence = reply.outcome.rejected[0], reply.outcome.evidence.get(0, {})
                tried += len(points)
            if time.monotonic() - began > _TRIAL_SECONDS or (status == Status.FAILED and tried > ENOUGH):
                break
        if status == Status.FAILED:
            raise AllFailed(tried, f"{stage.name}: {reason}", evidence)
        raise OptionError("outputs", f"its outputs did not show at {tried:,} trial points ({reason})", "List them.")
