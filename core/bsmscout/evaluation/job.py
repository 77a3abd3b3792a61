"""The loop of one `eval`."""

import logging
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from bsmscout.engine.batch import Batch
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.remedies import with_remedies
from bsmscout.engine.verification import Irreproducible
from bsmscout.engine.waiting import completed
from bsmscout.errors import InputError, Interrupted
from bsmscout.evaluation.partial import PartialWork, fingerprint
from bsmscout.evaluation.rows import VERDICT, output_rows, overridden
from bsmscout.plugin import Floats
from bsmscout.point_source import Points, PointSource
from bsmscout.session import Session
from bsmscout.status import STATUS_NAMES
from bsmscout.store.watchlist import InputChanged

log = logging.getLogger("bsmscout")

T = TypeVar("T")
_BATCH_CELLS = 1 << 21
_BATCH_WITH_FILES = 1 << 11
"""Points. A batch holds all their files in memory."""


class Evaluation:
    """The plan and the progress of one `eval`."""

    def __init__(self, session: Session, all_stages: bool, partial: Path | None = None) -> None:
        self.plan = plan = session.plan()
        session.join_cluster(plan)
        self.display, self.model, self._pools, self._gating = session.display, plan.model, session.pools, not all_stages
        self.partial = PartialWork(partial, fingerprint(session.source, plan, all_stages))
        self.stop_requested = threading.Event()
        self.counts = dict.fromkeys(STATUS_NAMES, 0)
        self._total = 0

    def run(
        self, points: Points, sample: int | None, consume: Callable[[Iterator[pd.DataFrame]], T], **reading: Any
    ) -> T:
        """Give the rows to `consume`, which starts again if a check fails. `reading` goes to the `PointSource`."""

        def attempt(evaluator: Evaluator) -> T:
            self._evaluator, self.counts = evaluator, dict.fromkeys(STATUS_NAMES, 0)
            try:
                return consume(
                    self._frames(PointSource(points, self.model.box.names, self.model.variables, **reading), sample)
                )
            except (Irreproducible, InputChanged) as error:
                self.partial.discard()
                if isinstance(error, InputChanged):
                    raise InputError(f"{error.changes[0]}, while it was in use. Run the command again") from None
                raise

        return with_remedies(
            lambda: Evaluator(self.plan, self._pools, self.partial.watchlist, False, self._gating), attempt
        )

    def _frames(self, source: PointSource, sample: int | None) -> Iterator[pd.DataFrame]:
        model = self.model
        found = source.find(model.box.names, [*model.columns, *VERDICT])
        self._total, chosen = len(source), None
        if sample is not None and sample < self._total:
            self._total, chosen = sample, np.sort(np.random.default_rng(0).choice(self._total, sample, replace=False))
        with_files = any(stage.interface.provides_files for stage in model.stages)
        size = _BATCH_WITH_FILES if with_files else max(_BATCH_WITH_FILES, _BATCH_CELLS // (len(model.rows) + 8))
        axes = [self.plan.axes[name] for name in model.box.names]
        stop, unused = 0, dict[str, None]()
        for given in source.frames(rows=size):
            start, stop = stop, stop + len(given)
            position = np.arange(start, stop)
            if chosen is not None:
                position = chosen[np.searchsorted(chosen, start) : np.searchsorted(chosen, stop)]
                given = given.iloc[position - start]
            batch = self._evaluate(
                np.array([source.floats(given, found[axis.name], axis, strict=True) for axis in axes])
            )
            unused.update(dict.fromkeys(overridden(model, batch, given, found)))
            yield output_rows(model, batch, given, found, position)
            self._attend()
        completed(self._evaluator.finish(), self._attend)
        self._evaluator.conclude()
        if unused:
            log.warning(
                "The manifest fixes or derives %s, so the input's other values were not used.", ", ".join(unused)
            )

    def _evaluate(self, parameters: Floats) -> Batch:
        evaluator = self._evaluator
        self.partial.begin(parameters, evaluator.pipeline.unfinished)
        batch = evaluator.steps.from_parameters(dict(zip(self.model.box.names, parameters, strict=True)))
        batch = completed(evaluator.evaluate(batch), self._attend) if batch.n else evaluator.steps.conclude(batch)
        self.partial.end()
        for name, count in zip(STATUS_NAMES, np.bincount(batch.status, minlength=len(STATUS_NAMES)), strict=True):
            self.counts[name] += int(count)
        return batch

    def _attend(self) -> None:
        if self.stop_requested.is_set():
            self.partial.save()
            raise Interrupted("Stopped. The same command goes on from the work that is finished.")
        self.partial.save_if_due()
        self.display.update(self._progress)

    def _progress(self) -> dict[str, Any]:
        done, inside = sum(self.counts.values()), self._evaluator.pipeline.inside
        under_way = self.partial.size - inside if inside else 0
        return {"evaluations": done, "under_way": under_way, "budget": self._total, "counts": self.counts}
