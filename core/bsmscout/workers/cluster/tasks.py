"""Tasks on a cluster, and when a point is to blame for the end of a worker.

Most workers end by their wall time or by pre-emption, and Dask simply runs their tasks elsewhere. A task that it gives
up runs alone. There a point must fill the memory, or end three workers after the same time, as chance does not.
"""

import asyncio
import math
import pickle
import time
import uuid
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
from distributed import KilledWorker

from bsmscout.errors import PointFailed, ScanError
from bsmscout.workers.cluster import worker_plugin
from bsmscout.workers.cluster.connection import LOOK_EVERY, LOSSES, Connection, RemoteWorker
from bsmscout.workers.cluster.scheduler import ALONE_AFTER
from bsmscout.workers.cluster.worker_plugin import MemoryFull, Request, WorkerLost
from bsmscout.workers.mailbox import Mailbox
from bsmscout.workers.messages import Reply, Task, lost_task

COOL_OFF = 60.0
"""Seconds after a loss for which a task that runs alone goes only to a newer worker. Jobs often end together."""
ALIKE, JITTER = 3, 2.0
"""How many workers a point must have ended after the same time, to within a tenth and this many seconds."""
NO_MEMORY = "needs more memory than a worker has"
NO_END = "ends its worker at every try, as when it outgrows a job's memory or wall time"
_TASK_COST, _SHORTEST = 0.02, 0.1
"""Seconds that Dask spends on a task, and the least work for one. The more threads, the longer a task must be."""
_SPARE = 0.25
"""Tasks that wait for each thread, so that it is not idle while a reply travels."""


def is_to_blame(lives: Sequence[float]) -> bool:
    """From the seconds for which a point had run alone, each time that its worker ended."""
    return len(last := lives[-ALIKE:]) == ALIKE and min(last) > 0.9 * max(last) - JITTER


class TaskResult(NamedTuple):
    """What came of a task on a cluster."""

    task: Task
    reply: Reply
    worker: RemoteWorker | None
    """None if the reply is the driver's own verdict on a task that was lost."""


class DaskTasks:
    """Runs tasks on whichever workers are ready."""

    def __init__(self, connection: Connection) -> None:
        self.connection, self.results = connection, Mailbox[TaskResult]()
        self._running: set[asyncio.Task[None]] = set()
        self._suspects: set[bytes] = set()
        """The points of the tasks that Dask has given up."""
        self._memory: float | None = None
        """The limit for all tasks, once a point has failed for lack of memory."""

    def slots(self) -> int:
        return max(1, math.ceil((1 + _SPARE) * self.connection.threads))

    @property
    def shortest(self) -> float:
        return min(max(_SHORTEST, _TASK_COST * self.connection.threads), worker_plugin.LONGEST_TASK)

    def submit(self, task: Task, worker: RemoteWorker | None = None, fresh: bool = False) -> None:
        """A task for one given worker goes first there, and has no result if that worker leaves."""
        self.connection.call(self._start, Request(task, fresh), worker, self.results)

    def refuse(self, worker: RemoteWorker, cause: str) -> None:
        worker.refused = True
        self.connection.call(self.connection.refuse, worker, ScanError(cause))

    def cancel(self) -> None:
        """Drop all tasks."""
        self.results = Mailbox()
        if self._running:
            self.connection.call(lambda: [each.cancel() for each in self._running])

    def _start(self, request: Request, worker: RemoteWorker | None, results: Mailbox[TaskResult]) -> None:
        async def deliver() -> None:
            try:
                results.put(await (self._try(request, worker) if worker else self._insist(request.task)))
            except LOSSES:
                pass
            except Exception as error:
                self.connection.failure = self.connection.failure or error

        self._running.add(running := asyncio.create_task(deliver()))
        running.add_done_callback(self._running.discard)

    async def _insist(self, task: Task) -> TaskResult:
        """Try until the task has finished, or there is evidence against it."""
        suspected = self._suspects and not self._suspects.isdisjoint(map(bytes, task.inputs.T))
        losses, lost_at = ALONE_AFTER if suspected else 0, -math.inf
        while losses < ALONE_AFTER:
            try:
                return await self._try(Request(task, memory=self._memory))
            except MemoryFull:
                break
            except LOSSES as loss:
                losses += loss.allowed_failures + 1 if isinstance(loss, KilledWorker) else 1
                lost_at = time.monotonic()
                await asyncio.sleep(LOOK_EVERY)
        self._suspects.update(points := set(map(bytes, task.inputs.T)))
        result = await self._try_alone(task, lost_at)
        if result.worker or len(points) == 1:
            self._suspects -= points
        return result

    async def _try_alone(self, task: Task, lost_at: float) -> TaskResult:
        """A verdict on several points names no culprit, so the dispatcher halves the task."""
        connection, lives = self.connection, list[float]()
        while not (is_to_blame(lives) or (lives and task.stop - task.start > 1)):
            newest = max(connection.ready, key=lambda each: each.joined_at, default=None)
            if newest is None or (newest.joined_at < lost_at and time.monotonic() < lost_at + COOL_OFF):
                await asyncio.sleep(LOOK_EVERY)
                continue
            key = f"alone-{uuid.uuid4().hex}"
            try:
                return await self._try(Request(task, alone=True, memory=connection.provider.memory), newest, key)
            except MemoryFull:
                self._memory = connection.provider.memory
                return TaskResult(task, lost_task(PointFailed(NO_MEMORY)), None)
            except LOSSES:
                lost_at = time.monotonic()
                lives += [lost_at - connection.started[key]] if key in connection.started and not newest.refused else []
        return TaskResult(task, lost_task(PointFailed(NO_END)), None)

    async def _try(self, request: Request, only: RemoteWorker | None = None, key: str = "") -> TaskResult:
        connection = self.connection
        while not connection.ready:
            await asyncio.sleep(LOOK_EVERY / 5)
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
            future = connection.client.submit(
                worker_plugin.evaluate,
                pickle.dumps((connection.name, request), pickle.HIGHEST_PROTOCOL),
                key=key or f"bsmscout-{uuid.uuid4().hex}",
                resources={connection.name: worker_plugin.WHOLE_WORKER if request.alone else 1},
                workers=only and [only.address],
                priority=int(only is not None),
            )
        waits: list[asyncio.Future[Any]] = [
            asyncio.ensure_future(each) for each in ([future, only.gone.wait()] if only else [future])
        ]
        try:
            if waits[0] not in (await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED))[0]:
                raise WorkerLost
            address, reply, usage = pickle.loads(waits[0].result())
        finally:
            for each in waits:
                each.cancel()
            future.release()
        if isinstance(reply, WorkerLost | MemoryFull):
            raise reply
        if (worker := connection.known.get(address)) and isinstance(reply, Reply):
            worker.unseen += usage
            return TaskResult(request.task, reply, worker)
        if worker:
            connection.refuse(worker, reply)
        raise WorkerLost
