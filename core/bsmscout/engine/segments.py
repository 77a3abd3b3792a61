"""The stretches of a model that one task computes: a calculator, or a chain of the user's per-point functions."""

import functools
import pickle
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.steps import Steps
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Stage
from bsmscout.plugin import Bound, Ints, Outcome, Status
from bsmscout.status import Timeout
from bsmscout.text_codes import number_texts
from bsmscout.workers.messages import Call, Task
from bsmscout.workers.pools import Pools

MAX_REASON = 300


@dataclass
class Piece:
    """What a segment gave for some points."""

    ids: Ints
    """In rising order."""
    outcomes: list[Outcome]
    """For each of its stages."""
    blamed: int | None = None
    """If the point's worker was lost: the stage that was running. The first outcome then has the reason."""


def _pickled(bounds: Iterable[Bound]) -> Iterable[bytes]:
    for bound in bounds:
        with suppress(pickle.PicklingError, AttributeError, TypeError):  # the driver alone tests such a bound
            yield pickle.dumps(bound)


class Segment:
    """Stages that run in one task, with the formulas before and between them."""

    def __init__(self, steps: Steps, before: list[Formula], stage: Stage, singly: bool) -> None:
        self.steps, self.before = steps, before
        self.stages, self._between = [stage], [list[Formula]()]
        self.calls = [call_of(stage, block=1 if singly else stage.interface.block)]
        self.names = list(stage.interface.needs)
        """The columns that a task takes along."""
        self._made = set(stage.interface.provides)
        self._outputs = [steps.model.rows_of(stage.interface.provides)]

    @property
    def name(self) -> str:
        return "+".join(stage.name for stage in self.stages)

    @functools.cached_property
    def _text_rows(self) -> list[int]:
        return [row for row, name in enumerate(self.names) if self.steps.model.stored.get(name) is str]

    def extend(self, between: list[Formula], stage: Stage) -> bool:
        """Chain another stage to these, unless it needs something that only the driver can compute."""
        bounds = gate.bounds.values() if (gate := self.steps.gates.get(stage.name)) else ()
        wanted = {*stage.interface.needs, *(name for bound in bounds for name in bound.on)}
        formulas: list[Formula] = []
        for step in reversed([step for each in (*self._between, between) for step in each]):
            if step.name in wanted - self._made:
                formulas.insert(0, step)
                wanted.update(step.needs)
        if any(type(step) is not Formula for step in formulas):
            return False
        self._made.update(step.name for step in formulas)
        self.names += sorted(wanted - self._made - set(self.names))
        self._made.update(stage.interface.provides)
        texts = tuple((step.name, step.expression.text) for step in formulas)
        self.calls.append(call_of(stage, formulas=texts, gate=tuple(_pickled(bounds))))
        self.stages.append(stage)
        self._between.append(between)
        self._outputs.append(self.steps.model.rows_of(stage.interface.provides))
        return True

    def enter(self, batch: Batch) -> tuple[Ints, Task]:
        """The rows that reach the segment, and the task for them."""
        for step in self.before:
            self.steps.compute(step, batch)
        inputs = batch.matrix[[batch.rows[name] for name in self.names]]
        self._admit(self.stages[0], batch, bool(np.isnan(inputs).any()))
        rows = np.flatnonzero(batch.live)
        needed = dict.fromkeys(name for call in self.calls for name in call.needs_files)
        files = {name: [batch.files.get(name, {}).get(row, b"") for row in rows.tolist()] for name in needed}
        inputs = inputs if len(rows) == batch.n else np.take(inputs, rows, axis=1)
        texts = number_texts(inputs[self._text_rows])[1] if self._text_rows else ()
        return rows, Task(tuple(self.calls), tuple(self.names), inputs, files, texts=tuple(texts))

    def _admit(self, stage: Stage, batch: Batch, lacking: bool) -> None:
        """Apply its gate. A point that lacks an input fails here."""
        self.steps.gate(stage, batch)
        if lacking:
            self.steps.refuse_missing(stage, batch)
        for name in stage.interface.needs_files:
            missing = np.array([row not in batch.files.get(name, ()) for row in range(batch.n)], dtype=bool)
            batch.reject(missing, Status.FAILED, f"{stage.name}: its input {name} was not written")

    def leave(self, batch: Batch, pieces: Sequence[Piece]) -> None:
        """Fill in the results of the points that reached the segment."""
        places = [_rows_of(piece.ids, batch.ids) for piece in pieces]
        whole = len(pieces) == 1 and len(pieces[0].ids) == batch.n
        for place, (stage, outputs) in enumerate(zip(self.stages, self._outputs, strict=True)):
            if place:
                for step in self._between[place]:
                    self.steps.compute(step, batch)
                self._admit(stage, batch, lacking=True)
            if not whole:
                batch.matrix[outputs] = np.nan
            unwanted = np.flatnonzero(~batch.live) if place else None
            for piece, rows in zip(pieces, places, strict=True):
                outcome = piece.outcomes[place]
                both = not (isinstance(outputs, slice) or isinstance(rows, slice))
                batch.matrix[outputs[:, None] if both else outputs, rows] = outcome.values  # type: ignore[index]
                if outcome.rejected or outcome.files:
                    name = stage.name if piece.blamed is None else self.stages[piece.blamed].name
                    _take_verdicts(name, stage, outcome, np.arange(batch.n)[rows], batch)
            if unwanted is not None:
                _blank(stage, batch, unwanted)


def call_of(stage: Stage, **more: object) -> Call:
    """The stage's part in a task. `more` has further fields of `Call`."""
    interface = stage.interface
    more |= {
        "arguments": () if all(each.plain for each in stage.arguments) else stage.arguments,
        "outputs": stage.outputs,
        "whole_files": stage.whole_files,
    }
    return Call(stage.name, interface.needs, interface.provides, interface.needs_files, **more)  # type: ignore[arg-type]


def _rows_of(some: Ints, ids: Ints) -> slice | Ints:
    """A slice where it can be, which saves a copy."""
    start = int(ids.searchsorted(some[0]))
    return slice(start, start + len(some)) if ids[start + len(some) - 1] == some[-1] else ids.searchsorted(some)


def _blank(stage: Stage, batch: Batch, rows: Ints) -> None:
    outputs = np.array([batch.rows[name] for name in stage.interface.provides], dtype=np.int64)
    batch.matrix[outputs[:, None], rows] = np.nan


def _verdict(name: str, status: Status, reason: str) -> tuple[Status, str]:
    text = f"{name}: " + " ".join(reason.split())[:MAX_REASON].encode(errors="backslashreplace").decode()
    status = Status.UNPHYSICAL if status == Status.UNPHYSICAL else Status.FAILED
    return status, Timeout(text) if isinstance(reason, Timeout) else text


def _take_verdicts(name: str, stage: Stage, outcome: Outcome, points: Ints, batch: Batch) -> None:
    if rejected := outcome.rejected:
        kinds = {verdict: code for code, verdict in enumerate(dict.fromkeys(rejected.values()))}
        rows = points[np.fromiter(rejected, np.int64, len(rejected))]
        which = np.fromiter(map(kinds.__getitem__, rejected.values()), np.int64) if len(kinds) > 1 else 0 * rows
        live = batch.live[rows]
        batch.reject_each(rows[live], [_verdict(name, *kind) for kind in kinds], which[live])
        if len(failed := rows[batch.status[rows] == Status.FAILED.value]):
            _blank(stage, batch, failed)
    batch.evidence.update((int(points[row]), files) for row, files in outcome.evidence.items())
    for row, files in outcome.files.items():
        for file, content in files.items():
            batch.files.setdefault(f"{stage.name}/{file}", {})[int(points[row])] = content


def make_segments(steps: Steps, pools: Pools) -> tuple[list[Segment], list[Formula]]:
    """A model's segments, and the formulas after the last."""
    segments: list[Segment] = []
    formulas: list[Formula] = []
    for step in steps.model.steps:
        if isinstance(step, Formula):
            formulas.append(step)
            continue
        last = segments[-1].stages[-1] if segments else None
        alike = last and last.interface.by_point and step.interface.by_point
        alike = alike and last and not {last.name, step.name}.intersection(steps.reused)
        if not (
            last and alike and pools.local[last.name] is pools.local[step.name] and segments[-1].extend(formulas, step)
        ):
            segments.append(Segment(steps, formulas, step, step.name in pools.isolation.singly))
        formulas = []
    return segments, formulas
