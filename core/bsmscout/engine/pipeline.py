"""Taking a batch through the box, the calculators and the constraints."""

import time
from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from bsmscout.allocator import keep_freed_memory
from bsmscout.engine.batch import Batch
from bsmscout.engine.chi2 import add_term
from bsmscout.engine.judge import BoundGroup, Judge
from bsmscout.engine.memo import Memo
from bsmscout.manifest.box import Formula
from bsmscout.manifest.likelihood import TermStep
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.tables import LossTable
from bsmscout.plugin import Columns, Floats, Ints, Outcome, Status
from bsmscout.workers.dispatch import Dispatcher
from bsmscout.workers.messages import Task

MAX_REASON = 300
Watcher = Callable[[str, Outcome | None], None]
"""Called with a stage's name and each piece of work that it finishes, and with None now and then in between."""


def stage_task(model: Model, stage: Stage, batch: Batch) -> tuple[Ints, Task]:
    """The points that reach a stage, and its inputs for them. A point that lacks an input fails here."""
    interface = stage.interface
    inputs = batch.matrix[[model.rows[name] for name in interface.needs]]
    if np.isnan(inputs).any():
        for name, column in zip(interface.needs, inputs, strict=True):
            batch.reject(np.isnan(column), Status.FAILED, f"{stage.name}: its input {name} is NaN")
    for name in interface.needs_files:
        lacking = np.array([row not in batch.files.get(name, ()) for row in range(batch.n)], dtype=bool)
        batch.reject(lacking, Status.FAILED, f"{stage.name}: its input {name} was not written")
    points = np.flatnonzero(batch.live)
    files = {name: [batch.files[name][row] for row in points.tolist()] for name in interface.needs_files}
    inputs = inputs if len(points) == batch.n else np.take(inputs, points, axis=1)
    return points, Task(0, inputs, files, interface.needs, interface.provides)


def _verdict(stage: Stage, status: Status, reason: str) -> tuple[Status, str]:
    text = f"{stage.name}: {' '.join(reason.split())[:MAX_REASON]}"
    return (Status.UNPHYSICAL if status == Status.UNPHYSICAL else Status.FAILED), text


class Pipeline:
    def __init__(
        self, model: Model, loss: LossTable, dispatchers: Mapping[str, Dispatcher], gating: bool = True
    ) -> None:
        self.model, self.dispatchers, self.gating = model, dispatchers, gating
        keep_freed_memory()
        self.judge = Judge(model, loss)
        self.memo = Memo()
        """Its owner clears it after each batch."""
        self._passed_over = 0
        self.watcher: Watcher = lambda stage, outcome: None
        self.seconds: dict[str, float] = defaultdict(float)
        """Spent on each stage."""
        self._outputs = {stage.name: model.rows_of(stage.interface.provides) for stage in model.stages}
        edges = [0, *model.known_before.values()] if gating else [0]
        self._gates = {
            name: BoundGroup(model, *edges[i : i + 2]) for i, name in enumerate(model.known_before) if gating
        }
        self._last = BoundGroup(model, edges[-1], len(model.bounds))

    def from_unit(self, unit: Floats) -> Batch:
        return self._evaluate(Batch(self.model, len(unit)), unit)

    def from_parameters(self, parameters: Columns) -> Batch:
        names = self.model.box.names
        batch = Batch(self.model, len(parameters[names[0]]))
        for name in names:
            batch[name] = parameters[name]
            batch.reject(~np.isfinite(batch[name]), Status.FAILED, f"{name} is not a finite number")
        return self._evaluate(batch, None)

    def rows_done(self) -> int:
        """How many points of the batch under way are through its last stage, or will not reach it."""
        last = self.model.stages[-1].name if self.model.stages else ""
        return done + self._passed_over if (done := self.memo.rows_done(last)) else 0

    def _evaluate(self, batch: Batch, unit: Floats | None) -> Batch:
        for points, reason in self.model.box.fill(batch, unit):
            batch.reject(points, Status.UNPHYSICAL, reason)
        for step in self.model.steps:
            if isinstance(step, TermStep):
                add_term(step.term, batch)
                continue
            if isinstance(step, Formula):
                batch[step.name] = step.expression(batch)
                continue
            if gate := self._gates.get(step.name):
                gate.test(batch)
                known = batch.violations[: self.model.known_before[step.name]]
                batch.status[batch.live & (known > 0).any(axis=0)] = Status.EXCLUDED
            if self._gates:
                batch.skipped += batch.status == Status.EXCLUDED.value
            began = time.perf_counter()
            self._calculate(step, batch)
            self.seconds[step.name] += time.perf_counter() - began
        self._last.test(batch)
        self.judge.conclude(batch)
        return batch

    def _calculate(self, stage: Stage, batch: Batch) -> None:
        points, task = stage_task(self.model, stage, batch)
        self._passed_over = batch.n - len(points)
        pieces = self.memo.pieces(stage.name)
        if len(points):
            for piece in self.dispatchers[stage.name].run(task, list(pieces)):
                if piece:
                    self.memo.add(stage.name, piece)
                self.watcher(stage.name, piece.outcome if piece else None)

        outputs = self._outputs[stage.name]
        whole = len(points) == batch.n
        if not whole:
            batch.matrix[outputs] = np.nan
        for piece in pieces:
            if whole:
                batch.matrix[outputs, piece.start : piece.stop] = piece.outcome.values
            else:
                rows = outputs if isinstance(outputs, slice) else outputs[:, None]
                batch.matrix[rows, points[piece.start : piece.stop]] = piece.outcome.values
            if piece.outcome.rejected or piece.outcome.files:
                self._take_verdicts(stage, piece.outcome, points[piece.start : piece.stop], batch)

    def _take_verdicts(self, stage: Stage, outcome: Outcome, points: Ints, batch: Batch) -> None:
        if rejected := outcome.rejected:
            kinds = {verdict: code for code, verdict in enumerate(dict.fromkeys(rejected.values()))}
            rows = points[np.fromiter(rejected, np.int64, len(rejected))]
            which = np.fromiter(map(kinds.__getitem__, rejected.values()), np.int64) if len(kinds) > 1 else 0
            batch.reject_each(rows, [_verdict(stage, *kind) for kind in kinds], which)
            if len(failed := rows[batch.status[rows] == Status.FAILED.value]):
                batch.matrix[np.ix_([batch.rows[name] for name in stage.interface.provides], failed)] = np.nan
        batch.evidence.update((int(points[row]), files) for row, files in outcome.evidence.items())
        for row, files in outcome.files.items():
            for name, content in files.items():
                batch.files.setdefault(f"{stage.name}/{name}", {})[int(points[row])] = content
