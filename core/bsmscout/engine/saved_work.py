"""Evaluating given points for `eval` and `recast`, so that the same command goes on from its work after a stop."""

import hashlib
import json
import shutil
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.unfinished import SAVE_EVERY
from bsmscout.engine.waiting import completed
from bsmscout.errors import Interrupted
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.resolved import resolve
from bsmscout.manifest.source import Source
from bsmscout.plugin import Floats
from bsmscout.status import STATUS_NAMES
from bsmscout.store.commits import replace_file
from bsmscout.store.folder import FORMAT
from bsmscout.store.inputs import Inputs, digest
from bsmscout.store.watchlist import Watchlist

_WORTH_SAVING = 0.25
"""Seconds for a batch. A quicker one is computed again."""
_READS = "watchlist.json"


def fingerprint(source: Source, plan: Plan, all_stages: bool) -> bytes:
    """All that decides the results. Saved work is taken up only under the same fingerprint."""
    inputs = Inputs()
    tables = resolve(source, plan, inputs)
    physics = [tables.get(name) for name in ("parameters", "calculators", "derived", "constraints", "likelihood")]
    digests = [digest(path) for path in inputs.origins.values()]
    return json.dumps([FORMAT, physics, plan.model.versions, all_stages, digests]).encode()


class SavedWork:
    """Evaluates batches, shows the progress, and saves finished work in `folder`, if there is one.

    Nothing is saved or taken up once a file that a calculator read has changed. `stopped` is the message after a stop.
    """

    def __init__(self, folder: Path | None, physics: bytes, show: Callable[[Any], None], stopped: str) -> None:
        self.folder, self.physics, self._show, self._stopped = folder, physics, show, stopped
        self.stop = threading.Event()
        self.total, self.counts = 0, dict.fromkeys(STATUS_NAMES, 0)
        """For the display: all points, and by status those that are done. The owner sets both."""
        self.watchlist = Watchlist()
        self._pipeline: Pipeline | None = None
        self._parameters, self._due = np.empty((0, 0)), 0.0
        if folder and (folder / _READS).exists():
            self.watchlist = Watchlist(json.loads((folder / _READS).read_bytes()))
            if self.watchlist.changed(self.watchlist.digests):
                self.discard()

    def evaluate(self, evaluator: Evaluator, parameters: Floats) -> Batch:
        """The judged points. `parameters` has a row for each free parameter."""
        steps, work, began = evaluator.steps, evaluator.pipeline.unfinished, time.monotonic()
        self._parameters, self._pipeline, self._due = parameters, evaluator.pipeline, began + SAVE_EVERY
        if self.folder and self.folder.exists():
            for path in sorted(self.folder.glob(f"{self._key()}-*.npz")):
                work.load(path)
        batch = steps.from_parameters(dict(zip(steps.model.box.names, parameters, strict=True)))
        batch = completed(evaluator.evaluate(batch), self.attend) if batch.n else steps.conclude(batch)
        self.watchlist.refuse_changes()
        if work.saved or time.monotonic() - began > _WORTH_SAVING:
            self._save()
        work.clear()
        return batch

    def attend(self) -> None:
        """Save the work if it is time, and update the display. Raises `Interrupted` once `stop` is set."""
        if (stopping := self.stop.is_set()) or time.monotonic() > self._due:
            self._save()
        if stopping:
            raise Interrupted(self._stopped)
        self._show(self._progress)

    def _progress(self) -> dict[str, Any]:
        inside, done = self._pipeline.inside if self._pipeline else 0, sum(self.counts.values())
        under_way = self._parameters.shape[1] - inside if inside else 0
        return {"evaluations": done, "under_way": under_way, "budget": self.total, "counts": self.counts}

    def _key(self) -> str:
        return hashlib.sha256(self.physics + self._parameters.tobytes()).hexdigest()[:24]

    def _save(self) -> None:
        if self.folder and self._pipeline and (work := self._pipeline.unfinished).changed:
            self.watchlist.refuse_changes()
            name = f"{self._key()}-{len(work.saved):08d}.npz"
            if content := work.save_as(name, np.arange(self._parameters.shape[1])):
                self.folder.mkdir(exist_ok=True)
                replace_file(self.folder / _READS, json.dumps(self.watchlist.state()).encode())
                replace_file(self.folder / name, content)
        self._due = time.monotonic() + SAVE_EVERY

    def discard(self) -> None:
        self.watchlist = Watchlist()
        if self.folder and (self.folder / _READS).exists():
            shutil.rmtree(self.folder)
