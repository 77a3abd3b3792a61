"""The loop of one `eval`."""

import logging
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.remedies import with_remedies
from bsmscout.engine.saved_work import SavedWork, fingerprint
from bsmscout.engine.verification import Irreproducible
from bsmscout.engine.waiting import completed
from bsmscout.errors import InputError
from bsmscout.evaluation.rows import VERDICT, output_rows, overridden
from bsmscout.point_source import PointsLike, PointSource
from bsmscout.session import Session
from bsmscout.status import STATUS_NAMES
from bsmscout.store.watchlist import InputChanged

log = logging.getLogger("bsmscout")

T = TypeVar("T")
_BATCH_CELLS = 1 << 21
_BATCH_WITH_FILES = 1 << 11
"""The most points of a batch whose calculators give files, since a batch holds these in memory."""


class Evaluation:
    """The plan and the progress of one `eval`."""

    def __init__(self, session: Session, all_stages: bool, partial: Path | None = None) -> None:
        self.plan = plan = session.plan()
        session.join_cluster(plan)
        self.model, self._pools, self._gating = plan.model, session.pools, not all_stages
        stopped = "Stopped. The same command goes on from the work that is finished."
        self.work = SavedWork(partial, fingerprint(session.source, plan, all_stages), session.display.update, stopped)

    def run(
        self,
        points: PointsLike,
        sample: int | None,
        consume: Callable[[Iterator[pd.DataFrame]], T],
        columns: Mapping[str, int | str] | None,
    ) -> T:
        """Give the rows to `consume`, which starts again if a check fails. The rest is as in `evaluate`."""

        def attempt(evaluator: Evaluator) -> T:
            self.work.counts = dict.fromkeys(STATUS_NAMES, 0)
            try:
                source = PointSource(points, self.model.box.names, self.model.variables, columns)
                return consume(self._frames(evaluator, source, sample))
            except (Irreproducible, InputChanged) as error:
                self.work.discard()
                if isinstance(error, InputChanged):
                    raise InputError(f"{error.changes[0]}, while it was in use. Run the command again") from None
                raise

        return with_remedies(
            lambda: Evaluator(self.plan, self._pools, self.work.watchlist, False, self._gating), attempt
        )

    def _frames(self, evaluator: Evaluator, source: PointSource, sample: int | None) -> Iterator[pd.DataFrame]:
        model, work = self.model, self.work
        found = source.find(model.box.names, [*model.columns, *VERDICT])
        work.total, chosen = len(source), None
        if sample is not None and sample < work.total:
            work.total, chosen = sample, np.sort(np.random.default_rng(0).choice(work.total, sample, replace=False))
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
            parameters = np.array([source.floats(given, found[axis.name], axis, strict=True) for axis in axes])
            batch = work.evaluate(evaluator, parameters)
            for status, name in enumerate(STATUS_NAMES):
                work.counts[name] += int(np.count_nonzero(batch.status == status))
            unused.update(dict.fromkeys(overridden(model, batch, given, found)))
            yield output_rows(model, batch, given, found, position)
            work.attend()
        completed(evaluator.finish(), work.attend)
        evaluator.conclude()
        if unused:
            log.warning(
                "The manifest fixes or derives %s, so the input's other values were not used.", ", ".join(unused)
            )
