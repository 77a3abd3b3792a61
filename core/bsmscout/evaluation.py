"""Running the calculators and constraints on given points."""

import hashlib
import json
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bsmscout.display import Display, displaying
from bsmscout.engine.batch import Batch
from bsmscout.engine.driver import CHECKPOINT_EVERY
from bsmscout.engine.inspection import CrewInspector
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.signals import stop_requests
from bsmscout.errors import InputError, Interrupted
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.resolved import resolve
from bsmscout.manifest.source import ManifestLike, Settings, Source, read_source
from bsmscout.plugin import Floats, Outcome
from bsmscout.point_source import PointSource
from bsmscout.registry import Registry
from bsmscout.status import STATUS_NAMES
from bsmscout.store.commits import replace_file
from bsmscout.store.inputs import Inputs, digest
from bsmscout.store.packing import pack, read_state
from bsmscout.store.watchlist import InputChanged, Watchlist
from bsmscout.tables import numbers, write_table
from bsmscout.workers.crew import Crew
from bsmscout.workers.dispatch import SharedFile

log = logging.getLogger("bsmscout")

Points: TypeAlias = str | os.PathLike[str] | pd.DataFrame
_WORTH_SAVING = 0.25
"""Seconds for a batch. A quicker one is computed again."""
_READS = "reads.json"
_VERDICT = ("status", "reason", "loss")


def evaluate(
    manifest: ManifestLike,
    points: Points,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> pd.DataFrame:
    """One row for each of the points (a DataFrame, a CSV or Parquet file, or a scan folder), in their order.

    `all_stages` ignores `when`. `sample` takes that many rows at random, always the same ones.
    """
    with ExitStack() as stack:
        job = _Evaluation(stack, manifest, set, all_stages, workers, quiet, plugins)
        return pd.concat(list(job.frames(PointSource(points), sample)), ignore_index=True)


def evaluate_to_file(
    manifest: ManifestLike,
    points: Path,
    out: Path,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """As `evaluate`, in bounded memory. Finished work waits in `OUT.partial` until the end. Returns the counts."""
    if out.resolve() == points.resolve() or out.resolve().is_relative_to(points.resolve() / "points"):
        raise InputError(f"{out} would replace or join the input. Choose another --out")
    with ExitStack() as stack:
        job = _Evaluation(stack, manifest, set, all_stages, workers, quiet, ())
        job.keep_work_in(out.with_name(f"{out.name}.partial"))
        job.stop_requested = stack.enter_context(stop_requests())
        write_table(job.frames(PointSource(points), sample), out)
        job.discard_saved_work()
        return job.counts


def _fingerprint(source: Source, plan: Plan, all_stages: bool) -> bytes:
    """Saved work serves only the same physics."""
    inputs = Inputs(Path(os.devnull))
    tables = resolve(source, plan, inputs)
    physics = [tables.get(name) for name in ("parameters", "calculators", "derived", "constraints")]
    versions = [dict(stage.interface.versions) for stage in plan.model.stages]
    return json.dumps([physics, versions, all_stages, [digest(path) for path in inputs.origins.values()]]).encode()


class _Evaluation:
    def __init__(
        self,
        stack: ExitStack,
        manifest: ManifestLike,
        settings: Settings,
        all_stages: bool,
        workers: int | None,
        quiet: bool,
        plugins: Iterable[object],
    ) -> None:
        self.display: Display = stack.enter_context(displaying(quiet))
        crew, registry = stack.enter_context(Crew(workers)), Registry(plugins)
        source = read_source(manifest, settings, registry)
        plan = make_plan(source, registry, CrewInspector(crew))
        crew.join_cluster(plan)
        self.model, self.fingerprint = plan.model, _fingerprint(source, plan, all_stages)
        self.pipeline = Pipeline(plan.model, plan.loss, crew.dispatchers, gating=not all_stages)
        self.pipeline.watcher = self._watch
        self.saved_work: Path | None = None
        self.watchlist = Watchlist()
        self.stop_requested = threading.Event()
        self.counts = dict.fromkeys(STATUS_NAMES, 0)
        self._total, self._key, self._next_save = 0, "", 0.0

    def frames(self, source: PointSource, sample: int | None) -> Iterator[pd.DataFrame]:
        free = self.model.box.names
        found = source.find(free, [*self.model.columns, *_VERDICT])
        self._total = rows = len(source)
        chosen = None
        if sample is not None and sample < rows:
            self._total, chosen = sample, np.sort(np.random.default_rng(0).choice(rows, sample, replace=False))
        start, overridden = 0, dict[str, None]()
        with_files = any(stage.interface.provides_files for stage in self.model.stages)  # a batch holds them all
        for given in source.frames(rows=1 << 11 if with_files else 1 << 16):
            position = np.arange(start, start := start + len(given))
            if chosen is not None:
                position = chosen[np.searchsorted(chosen, start - len(given)) : np.searchsorted(chosen, start)]
                given = given.iloc[position - (start - len(given))]
            batch = self._evaluate({name: numbers(given, found[name], source.name) for name in free})
            for name in (step.name for step in self.model.box.steps if step.name in found and step.name not in free):
                if given[found[name]].dtype.kind in "iuf" and not np.allclose(
                    given[found[name]], batch[name], 1e-5, 0, True
                ):
                    overridden[name] = None
            yield self._frame(given, position, batch, found)
        if overridden:
            log.warning(
                "The manifest fixes or derives %s, so the input's other values were not used.", ", ".join(overridden)
            )

    def _frame(self, given: pd.DataFrame, position: Any, batch: Batch, found: dict[str, str]) -> pd.DataFrame:
        replaced = [own for name, own in found.items() if own == name or name in self.model.box.names]
        carried = given.drop(columns=replaced).reset_index(drop=True)
        if "point" not in carried:
            carried.insert(0, "point", position)
        names = ["", *(bound.name for bound in self.model.bounds)]
        codes = batch.worst()
        codes[list(batch.reasons)] = len(names) + np.arange(len(batch.reasons))
        reasons = pd.Series([*names, *batch.reasons.values()], dtype=str).take(codes).reset_index(drop=True)
        verdict = {
            "status": pd.Series(STATUS_NAMES).take(batch.status).reset_index(drop=True),
            "reason": reasons,
            "loss": batch.loss,
        }
        values = pd.DataFrame(batch.matrix[: len(self.model.columns)].T, columns=self.model.columns, copy=False)
        values = values.astype(dict.fromkeys(self.model.flags, bool)) if self.model.flags else values
        first = [name for name in ("point", "run", "generation") if name in carried]
        return pd.concat([carried[first], pd.DataFrame(verdict), values, carried.drop(columns=first)], axis=1)

    def _evaluate(self, parameters: dict[str, Floats]) -> Batch:
        if self.saved_work:
            hashed = hashlib.sha256(self.fingerprint + np.array(list(parameters.values())).tobytes())
            self._key, self._next_save = hashed.hexdigest()[:24], time.monotonic() + CHECKPOINT_EVERY
            for path in sorted(self.saved_work.glob(f"{self._key}-*.npz")):
                self.pipeline.memo.restore(path.name, read_state(path))
        began = time.monotonic()
        try:
            batch = self.pipeline.from_parameters(parameters)
        except SharedFile:
            self.discard_saved_work()
            raise
        self._refuse_changed_inputs()
        if self.pipeline.memo.saved or time.monotonic() - began > _WORTH_SAVING:
            self._save()
        self.pipeline.memo.clear()
        for name, count in zip(STATUS_NAMES, np.bincount(batch.status, minlength=len(STATUS_NAMES)), strict=True):
            self.counts[name] += int(count)
        return batch

    def keep_work_in(self, folder: Path) -> None:
        """Work that was saved there earlier serves unless a file that its calculators read has changed."""
        self.saved_work = folder
        if (folder / _READS).exists():
            self.watchlist = Watchlist(json.loads((folder / _READS).read_bytes()))
            if self.watchlist.changed(self.watchlist.digests):
                self.discard_saved_work()

    def discard_saved_work(self) -> None:
        self.watchlist = Watchlist()
        if self.saved_work and (self.saved_work / _READS).exists():
            shutil.rmtree(self.saved_work)

    def _refuse_changed_inputs(self) -> None:
        try:
            self.watchlist.refuse_changes()
        except InputChanged as change:
            raise InputError(f"{change.paths[0]} changed while it was in use. Run the command again") from None

    def _save(self) -> None:
        memo = self.pipeline.memo
        if self.saved_work and memo.changed:
            self._refuse_changed_inputs()
            self.saved_work.mkdir(exist_ok=True)
            replace_file(self.saved_work / _READS, json.dumps(self.watchlist.digests).encode())
            memo.saved.append(f"{self._key}-{len(memo.saved):08d}.npz")
            replace_file(self.saved_work / memo.saved[-1], pack(memo.take_unsaved()))
        self._next_save = time.monotonic() + CHECKPOINT_EVERY

    def _watch(self, stage: str, outcome: Outcome | None) -> None:
        self.watchlist.see(outcome.paths if outcome else {})
        if self.stop_requested.is_set():
            self.pipeline.memo.distrust_failures()
            self._save()
            raise Interrupted("Stopped. The same command goes on from the work that is finished.")
        if time.monotonic() > self._next_save:
            self._save()
        self.display.update(self._progress)

    def _progress(self) -> dict[str, Any]:
        done, under_way = sum(self.counts.values()), self.pipeline.rows_done()
        return {"evaluations": done, "under_way": under_way, "budget": self._total, "counts": self.counts}
