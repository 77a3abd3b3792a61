"""The finished work of an `eval`, kept so that the same command goes on from it after a stop."""

import hashlib
import json
import os
import shutil
import time
from pathlib import Path

import numpy as np

from bsmscout.engine.memo import SAVE_EVERY, Memo
from bsmscout.errors import InputError
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.resolved import resolve
from bsmscout.manifest.source import Source
from bsmscout.plugin import Floats
from bsmscout.store.commits import replace_file
from bsmscout.store.inputs import Inputs, digest
from bsmscout.store.watchlist import InputChanged, Watchlist

_WORTH_SAVING = 0.25
"""Seconds for a batch. A quicker one is computed again."""
_READS = "reads.json"


def fingerprint(source: Source, plan: Plan, all_stages: bool) -> bytes:
    """Saved work serves only the same physics."""
    inputs = Inputs(Path(os.devnull))
    tables = resolve(source, plan, inputs)
    physics = [tables.get(name) for name in ("parameters", "calculators", "derived", "constraints", "likelihood")]
    digests = [digest(path) for path in inputs.origins.values()]
    return json.dumps([physics, plan.model.versions, all_stages, digests]).encode()


class PartialWork:
    """Saves a pipeline's memo in a folder, if there is one, and only while no file that was read has changed."""

    def __init__(self, folder: Path | None, physics: bytes, memo: Memo) -> None:
        self.folder, self.physics, self.memo = folder, physics, memo
        self.watchlist = Watchlist()
        self._parameters, self._began, self._due = np.empty(0), 0.0, 0.0
        if folder and (folder / _READS).exists():
            self.watchlist = Watchlist(json.loads((folder / _READS).read_bytes()))
            if self.watchlist.changed(self.watchlist.digests):
                self.discard()

    def begin(self, parameters: Floats) -> None:
        """Put what was saved of this batch into the memo."""
        self._began = time.monotonic()
        self._due = self._began + SAVE_EVERY
        self._parameters = parameters
        if self.folder and self.folder.exists():
            for path in sorted(self.folder.glob(f"{self._key()}-*.npz")):
                self.memo.load(path)

    def _key(self) -> str:
        return hashlib.sha256(self.physics + self._parameters.tobytes()).hexdigest()[:24]

    def end(self) -> None:
        self._refuse_changed_inputs()
        if self.memo.saved or time.monotonic() - self._began > _WORTH_SAVING:
            self.save()
        self.memo.clear()

    def save_if_due(self) -> None:
        if time.monotonic() > self._due:
            self.save()

    def save(self) -> None:
        if self.folder and self.memo.changed:
            self._refuse_changed_inputs()
            self.folder.mkdir(exist_ok=True)
            replace_file(self.folder / _READS, json.dumps(self.watchlist.digests).encode())
            name = f"{self._key()}-{len(self.memo.saved):08d}.npz"
            replace_file(self.folder / name, self.memo.save_as(name))
        self._due = time.monotonic() + SAVE_EVERY

    def discard(self) -> None:
        self.watchlist = Watchlist()
        if self.folder and (self.folder / _READS).exists():
            shutil.rmtree(self.folder)

    def _refuse_changed_inputs(self) -> None:
        try:
            self.watchlist.refuse_changes()
        except InputChanged as change:
            raise InputError(f"{change.paths[0]} changed while it was in use. Run the command again") from None
