"""Asking the calculators about themselves while a manifest is checked."""

import time
from dataclasses import replace

import numpy as np

from bsmscout.engine.fail_fast import ENOUGH, AllFailed
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.segments import Segment
from bsmscout.engine.steps import Steps
from bsmscout.errors import InputError, OptionError
from bsmscout.manifest.checking import PluginTable
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.tables import CalculatorTable, ClusterTable, LossTable
from bsmscout.plugin import Discovery, Status
from bsmscout.plugin.interface import Interface
from bsmscout.store.record import Record
from bsmscout.workers.messages import Spec
from bsmscout.workers.pools import Pools

_TRIAL_SIZES = (4, 16, 64, 256, *[1024] * 20)
_TRIAL_SECONDS = 60.0
_SHORT_TRIAL_SECONDS = 5.0
"""Once the names of the outputs are known, the scan can start without more, and take them for real numbers."""


class PoolInspector:
    """An `Inspector` that starts the first worker of each calculator, and asks the calculator there."""

    def __init__(self, pools: Pools, earlier: Record | None = None) -> None:
        self.pools, self.workers = pools, pools.width
        self.origins = earlier.origins if earlier else {}
        self.earlier = earlier

    def describe(self, table: PluginTable[CalculatorTable]) -> tuple[Interface, InputError | None]:
        timeout = table.core.timeout or table.plugin.default_timeout
        return self.pools.add(Spec(str(table.key[-1]), table.plugin, table.given, timeout, self.origins))

    def check_cluster(self, table: ClusterTable) -> None:
        from bsmscout.workers.cluster import check_cluster

        check_cluster(table)

    def discover(self, before: Model, stage: Stage) -> Discovery | str:
        if self.earlier and stage.name in self.earlier.outputs:
            return self.earlier.discovery(stage.name)
        steps, executor = Steps(before, LossTable(), gating=False), self.pools.local[stage.name]
        untried = replace(stage, interface=replace(stage.interface, provides=()))  # its outputs have no columns yet
        pipeline, segment = Pipeline(steps, self.pools), Segment(steps, [], untried, singly=False)
        rng, began = np.random.default_rng(0), time.monotonic()
        tried, status, reason, evidence = 0, Status.UNPHYSICAL, "no point got this far", {}
        found: Discovery | None = None
        for size in _TRIAL_SIZES:
            batch = pipeline.evaluate(steps.from_unit(rng.random((size, len(before.box.names)))))
            points, task = segment.enter(batch)
            if len(points):
                executor.submit(replace(task, calls=(replace(task.calls[0], provides=None),)), alone=True)
                while not (ended := executor.collect(0.05)):
                    pass
                self.pools.unseen += filter(None, [(reply := ended[0][1]).usage])
                found, tried = reply.discovered or found, tried + len(points)
                if reply.lost:
                    (status, reason), evidence = reply.outcomes[0].rejected[0], reply.outcomes[0].evidence.get(0, {})
            patience = _TRIAL_SECONDS if stage.interface.discovers and not found else _SHORT_TRIAL_SECONDS
            if (found and found.final) or time.monotonic() - began > patience:
                break
            if status == Status.FAILED and tried > ENOUGH:
                break
        if found or not stage.interface.discovers:
            return found or reason
        if status == Status.FAILED:
            raise AllFailed(tried, f"{stage.name}: {reason}", evidence)
        raise OptionError("outputs", f"its outputs did not show at {tried:,} trial points ({reason})", "List them.")
