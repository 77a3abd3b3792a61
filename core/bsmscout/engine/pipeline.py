"""Taking batches through the calculators. A point goes on to its next stage without waiting for its batch."""

import time
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bsmscout.allocator import keep_freed_memory
from bsmscout.engine.batch import Batch
from bsmscout.engine.segments import Piece, make_segments
from bsmscout.engine.steps import Steps
from bsmscout.engine.unfinished import Unfinished
from bsmscout.plugin import Bools, Ints, encode_text
from bsmscout.workers.dispatch import PATIENCE, Dispatcher, Job, StageQueue
from bsmscout.workers.messages import Reply
from bsmscout.workers.pools import Pools

GATHER = 0.02
"""Seconds for which finished points wait for the rest of their batch. Cheap batches then stay whole."""
GRAIN = 0.05
"""Seconds of work to ask for at once for each free worker."""
REMOTE_GRAIN = 64
"""Points that each worker of a cluster may have at once, where one task must be long to repay its cost."""


@dataclass(eq=False, kw_only=True)
class _Visit(Job):
    """A batch at one segment."""

    batch: Batch
    place: int
    ids: Ints
    """Of the task's points."""
    urgent: bool
    pieces: list[Piece]
    since: float
    left: Bools | None = None
    """The rows that are still here, once some have gone on."""


@dataclass
class StepResult:
    """What has ended during one step."""

    batches: list[Batch] = field(default_factory=list)
    """Judged points."""
    replies: list[tuple[list[str], Ints, Reply]] = field(default_factory=list)
    """Finished tasks: their stages, their points' ids, and what came back."""


class Pipeline:
    """Takes any number of batches at once through the segments of a model.

    The ids of the points must rise. Points with negative ids belong to checks, and their work is never saved.
    """

    def __init__(self, steps: Steps, pools: Pools, exact: bool = True) -> None:
        """With `exact`, vectorized calculators get the same blocks of points whatever the timing."""
        keep_freed_memory()
        self.steps, self.pools = steps, pools
        self.segments, self._after = make_segments(steps, pools)
        self.dispatcher = Dispatcher(pools)
        self.dispatcher.queues = [StageQueue(pools.local[segment.stages[0].name]) for segment in self.segments]
        blocks = [exact and (segment.calls[0].block or 1) > 1 for segment in self.segments]
        self._stay_whole = [any(blocks[place + 1 :]) for place in range(len(blocks))]
        self.unfinished = Unfinished()
        self.seconds: dict[str, float] = defaultdict(float)
        """Spent in each calculator, summed over the workers."""
        self.inside = self._through = 0
        """The points that have not come out yet, and those that have."""
        self._backlog: deque[tuple[Batch, int]] = deque()
        """Where points go through one at a time: each waiting batch, and its next row."""
        self._gathering: dict[_Visit, None] = {}
        self._progress = StepResult()

    def wanted(self, batch: int) -> int:
        """How many more points would keep the workers busy, given the usual size of a batch."""
        if not self.inside and not self.segments:
            return batch
        slots, queues = self.dispatcher.slots, self.dispatcher.queues
        cost = sum((queue.cost or 0.0) * queue.done for queue in queues) / max(self._through, 1)
        remote = self.pools.cluster.shortest if self.pools.cluster and self.pools.cluster.workers else 0.0
        grain = max(1, int(max(GRAIN, remote) / cost) if cost else 1)
        room = (slots - self.dispatcher.running) * grain - sum(queue.waiting for queue in queues)
        return min(room, max(batch, slots * max(4, min(grain, REMOTE_GRAIN) if remote else 0)) - self.inside)

    def submit(self, batch: Batch, urgent: bool = False) -> None:
        """Take a batch whose box is filled in. An urgent one overtakes those that wait."""
        self.inside += batch.n
        if self.pools.isolation.serial:
            (self._backlog.appendleft if urgent else self._backlog.append)((batch, 0))
        else:
            self._arrive(batch, 0, urgent)

    def step(self, patience: float = PATIENCE) -> StepResult:
        """Keep the workers busy, and wait up to that many seconds for something to end."""
        if self._backlog and not (self.dispatcher.running or any(queue.jobs for queue in self.dispatcher.queues)):
            batch, row = self._backlog.popleft()
            if row + 1 < batch.n:
                self._backlog.appendleft((batch, row + 1))
            self._arrive(batch.take(np.array([row])), 0, False)
        patience = 0.0 if self._progress.batches else min(patience, GATHER) if self._gathering else patience
        for visit, start, reply in self.dispatcher.step(patience):
            assert isinstance(visit, _Visit)
            self._receive(visit, visit.ids[start : start + reply.rows], reply)
        now = time.monotonic()
        for visit in list(self._gathering):
            if not (visit.todo or visit.running) or now - visit.since > GATHER:
                del self._gathering[visit]
                self._depart(visit)
        progress, self._progress = self._progress, StepResult()
        done = sum(batch.n for batch in progress.batches)
        self.inside, self._through = self.inside - done, self._through + done
        return progress

    def evaluate(self, batch: Batch) -> Batch:
        """One batch from start to end, with no checks."""
        self.submit(batch)
        parts: list[Batch] = []
        while self.inside:
            progress = self.step()
            parts += progress.batches
            self.pools.unseen += [reply.usage for *_, reply in progress.replies if reply.usage]
        self.unfinished.clear()
        return in_order(parts)

    def _arrive(self, batch: Batch, place: int, urgent: bool) -> None:
        if place == len(self.segments):
            for step in self._after:
                self.steps.compute(step, batch)
            self._progress.batches.append(self.steps.conclude(batch))
            return
        rows, task = self.segments[place].enter(batch)
        ids = batch.ids if len(rows) == batch.n else batch.ids[rows]
        pieces = self.unfinished.restored(self.segments[place].name, ids)
        ranges: list[Any] = [(0, len(ids))] if len(ids) else []
        if pieces:
            lacking = ~np.isin(ids, np.concatenate([piece.ids for piece in pieces]))
            ranges = np.flatnonzero(np.diff(lacking, prepend=False, append=False)).reshape(-1, 2).tolist()
        visit = _Visit(
            task, deque(), batch=batch, place=place, ids=ids, urgent=urgent, pieces=pieces, since=time.monotonic()
        )
        if ranges:
            self.dispatcher.queues[place].add(visit, ranges, urgent)
        else:
            self._depart(visit)

    def _receive(self, visit: _Visit, ids: Ints, reply: Reply) -> None:
        segment, piece = self.segments[visit.place], Piece(ids, reply.outcomes, reply.call if reply.lost else None)
        names = [stage.name for stage in segment.stages]
        for name, seconds in zip(names, reply.seconds, strict=False):
            self.seconds[name] += seconds
        for word in (word for outcome in reply.outcomes for word in outcome.texts):
            encode_text(word)  # so that this process can decode it
        if ids[0] >= 0:
            self.unfinished.add(segment.name, piece)
        visit.pieces.append(piece)
        self._gathering[visit] = None
        self._progress.replies.append((names, ids, reply))

    def _depart(self, visit: _Visit) -> None:
        """Send on all of a batch that is left, or else the points that are finished."""
        batch, pieces = visit.batch, visit.pieces
        visit.pieces, visit.since = [], time.monotonic()
        if visit.todo or visit.running:
            if self._stay_whole[visit.place]:  # points that end here change no later block
                visit.pieces = [piece for piece in pieces if len(piece.outcomes[0].rejected) < len(piece.ids)]
                pieces = [piece for piece in pieces if len(piece.outcomes[0].rejected) == len(piece.ids)]
            if not pieces:
                return
            rows = np.unique(batch.ids.searchsorted(np.concatenate([piece.ids for piece in pieces])))
            visit.left = np.ones(batch.n, dtype=bool) if visit.left is None else visit.left
            visit.left[rows] = False
            batch = batch.take(rows)
        elif visit.left is not None:
            batch = batch.take(np.flatnonzero(visit.left))
        self.segments[visit.place].leave(batch, pieces)
        self._arrive(batch, visit.place + 1, visit.urgent)


def in_order(parts: list[Batch]) -> Batch:
    """One batch, sorted by id."""
    whole = Batch.join(parts)
    return whole if len(parts) == 1 else whole.take(np.argsort(whole.ids))
