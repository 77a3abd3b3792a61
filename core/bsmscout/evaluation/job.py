"""The loop of one `eval`."""

import logging
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bsmscout.engine.batch import Batch
from bsmscout.engine.pipeline import Pipeline
from bsmscout.errors import Interrupted
from bsmscout.evaluation.partial import PartialWork, fingerprint
from bsmscout.evaluation.rows import VERDICT, output_rows, overridden
from bsmscout.plugin import Floats, Outcome
from bsmscout.point_source import Points, PointSource
from bsmscout.session import Session
from bsmscout.status import STATUS_NAMES
from bsmscout.tables import numbers
from bsmscout.workers.sharing import SharedFile

log = logging.getLogger("bsmscout")

_BATCH_CELLS = 1 << 21
_BATCH_WITH_FILES = 1 << 11
"""Points. A batch holds all their files in memory."""


class Evaluation:
    def __init__(self, session: Session, all_stages: bool, partial: Path | None = None) -> None:
        self.plan = plan = session.plan()
        session.crew.join_cluster(plan)
        self.display, self.model = session.display, plan.model
        self.pipeline = Pipeline(plan.model, plan.loss, session.crew.dispatchers, gating=not all_stages)
        self.pipeline.watcher = self._watch
        self.partial = PartialWork(partial, fingerprint(session.source, plan, all_stages), self.pipeline.memo)
        self.stop_requested = threading.Event()
        self.counts = dict.fromkeys(STATUS_NAMES, 0)
        self._total = 0

    def frames(self, points: Points, sample: int | None) -> Iterator[pd.DataFrame]:
        model = self.model
        source = PointSource(points, model.box.names)
        found = source.find(model.box.names, [*model.columns, *VERDICT])
        self._total, chosen = len(source), None
        if sample is not None and sample < self._total:
            self._total, chosen = sample, np.sort(np.random.default_rng(0).choice(self._total, sample, replace=False))
        with_files = any(stage.interface.provides_files for stage in model.stages)
        size = _BATCH_WITH_FILES if with_files else max(_BATCH_WITH_FILES, _BATCH_CELLS // (len(model.rows) + 8))
        stop, unused = 0, dict[str, None]()
        for given in source.frames(rows=size):
            start, stop = stop, stop + len(given)
            position = np.arange(start, stop)
            if chosen is not None:
                position = chosen[np.searchsorted(chosen, start) : np.searchsorted(chosen, stop)]
                given = given.iloc[position - start]
            batch = self._evaluate(np.array([numbers(given, found[name], source.name) for name in model.box.names]))
            unused.update(dict.fromkeys(overridden(model, batch, given, found)))
            yield output_rows(model, batch, given, found, position)
            self._watch("", None)
        if unused:
            log.warning(
                "The manifest fixes or derives %s, so the input's other values were not used.", ", ".join(unused)
            )

    def _evaluate(self, parameters: Floats) -> Batch:
        self.partial.begin(parameters)
        try:
            batch = self.pipeline.from_parameters(dict(zip(self.model.box.names, parameters, strict=True)))
        except SharedFile:
            self.partial.discard()
            raise
        self.partial.end()
        for name, count in zip(STATUS_NAMES, np.bincount(batch.status, minlength=len(STATUS_NAMES)), strict=True):
            self.counts[name] += int(count)
        return batch

    def _watch(self, stage: str, outcome: Outcome | None) -> None:
        self.partial.watchlist.see(outcome.paths if outcome else {})
        if self.stop_requested.is_set():
            self.pipeline.memo.distrust_failures()
            self.partial.save()
            raise Interrupted("Stopped. The same command goes on from the work that is finished.")
        self.partial.save_if_due()
        self.display.update(self._progress)

    def _progress(self) -> dict[str, Any]:
        done, under_way = sum(self.counts.values()), self.pipeline.rows_done()
        return {"evaluations": done, "under_way": under_way, "budget": self._total, "counts": self.counts}
