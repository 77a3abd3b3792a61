"""The finished work of an `eval`, kept so that the same command goes on from it after a stop."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np

from bsmscout.engine.unfinished import SAVE_EVERY, Unfinished
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.resolved import resolve
from bsmscout.manifest.source import Source
from bsmscout.plugin import Floats
from bsmscout.store.commits import replace_file
from bsmscout.store.folder import FORMAT
from bsmscout.store.inputs import Inputs, digest
from bsmscout.store.watchlist import Watchlist

_WORTH_SAVING = 0.25
"""Seconds for a batch. A quicker one is computed again."""
_READS = "watchlist.json"


def fingerprint(source: Source, plan: Plan, all_stages: bool) -> bytes:
    """Saved work serves only the same physics."""
    inputs = Inputs(Path(os.devnull))
    tables = resolve(source, plan, inputs)
    physics = [tables.get(name) for name in ("parameters", "calculators", "derived", "constraints", "likelihood")]
    digests = [digest(path) for path in inputs.origins.values()]
    return json.dumps([FORMAT, physics, plan.model.versions, all_stages, digests]).encode()


class PartialWork:
    """Saves finished work in a folder, if there is one, and only while no file that was read has changed."""

    def __init__(self, folder: Path | None, physics: bytes) -> None:
        self.folder, self.physics = folder, physics
        self.watchlist, self._work = Watchlist(), Unfinished()
        self._parameters, self._began, self._due = np.empty((0, 0)), 0.0, 0.0
        if folder and (folder / _READS).exists():
            self.watchlist = Watchlist(json.loads((folder / _READS).read_bytes()))
            if self.watchlist.changed(self.watchlist.digests):
                self.discard()

    @property
    def size(self) -> int:
        """Of the batch under way."""
        return self._parameters.shape[1]

    def begin(self, parameters: Floats, work: Unfinished) -> None:
        """Load what was saved of this batch."""
        self._began = time.monotonic()
        self._due = self._began + SAVE_EVERY
        self._parameters, self._work = parameters, work
        if self.folder and self.folder.exists():
            for path in sorted(self.folder.glob(f"{self._key()}-*.npz")):
                work.load(path)

    def _key(self) -> str:
        return hashlib.sha256(self.physics + self._parameters.tobytes()).hexdigest()[:24]

    def end(self) -> None:
        self.watchlist.refuse_changes()
        if self._work.saved or time.monotonic() - self._began > _WORTH_SAVING:
            self.save()
        self._work.clear()

    def save_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.save()

    def save(self) -> None:
        if self.folder and self._work.changed:
            self.watchlist.refuse_changes()
            name = f"{self._key()}-{len(self._work.saved):08d}.npz"
            if content := self._work.save_as(name, np.arange(self.size)):
                self.folder.mkdir(exist_ok=True)
                replace_file(self.folder / _READS, json.dumps(self.watchlist.state()).encode())
                replace_file(self.folder / name, content)
        self._due = time.monotonic() + SAVE_EVERY

    def discard(self) -> None:
        self.watchlist = Watchlist()
        if self.folder and (self.folder / _READS).exists():
            shutil.rmtree(self.folder)
