"""Sharing points among workers, and finding the points to blame when a task is lost."""

import logging
import math
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bsmscout.plugin import Outcome
from bsmscout.workers.mailbox import wait_for
from bsmscout.workers.messages import Executor, Reply, Task
from bsmscout.workers.pools import Pools
from bsmscout.workers.thread_pool import ThreadPool

log = logging.getLogger("bsmscout")

LONGEST_TASK = 0.25
"""Seconds. Short tasks share out evenly, and little is lost with one."""
PATIENCE = 0.05
"""Seconds for which the driver waits for workers before it attends to other things."""
SHORTEST_TASK = {"thread": 3e-4, "process": 1e-3}
"""Seconds of work that repay the cost of a task."""
WORTH_SPREADING = 0.2
"""Seconds of work after which more workers are started unasked."""
FIRST_CALL = 30.0
"""Seconds of a first call that may be spent compiling, which more workers would only repeat."""
WORTH_SENDING = (1e-4, 0.05)
"""Seconds per point and of waiting work from which a kernel goes to the cluster."""


@dataclass(eq=False)
class Job:
    """Points that came to a stage together."""

    task: Task
    """All of them."""
    todo: deque[tuple[int, int]]
    """The ranges that no worker has."""
    running: int = 0
    retried: set[int] = field(default_factory=set)


class StageQueue:
    """The jobs that wait for one calculator or chain, and what its points cost."""

    def __init__(self, pool: Executor) -> None:
        self.pool, self.in_threads = pool, isinstance(pool, ThreadPool)
        self.shortest = SHORTEST_TASK["thread" if self.in_threads else "process"]
        self.jobs: deque[Job] = deque()
        self.waiting = self.running = self.done = 0
        """Points in `jobs`, tasks at work, and points finished."""
        self.cost: float | None = None
        """Recent seconds per point."""
        self.seconds, self.busy_since = 0.0, 0.0
        self.shares_files = False

    def add(self, job: Job, ranges: list[tuple[int, int]], urgent: bool) -> None:
        if ranges := [(start, stop) for start, stop in ranges if start < stop]:
            if not job.todo:
                (self.jobs.appendleft if urgent else self.jobs.append)(job)
            job.todo.extendleft(reversed(ranges))
            self.waiting += sum(stop - start for start, stop in ranges)

    def next_task(self, width: int, shortest: float) -> tuple[Job, Task]:
        """Tasks shrink towards the end of the waiting work, so that workers finish together."""
        job = self.jobs[0]
        start, stop = job.todo.popleft()
        block, size = job.task.calls[0].block or 1, 1
        if self.cost is not None:
            share = self.waiting if width == 1 else max(self.waiting / (2 * width), shortest / self.cost)
            size = max(1, min(math.ceil(share / block), int(max(LONGEST_TASK, shortest) / self.cost) // block))
        cut = min(stop, (start // block + size) * block)  # the same blocks whatever the timing
        if cut < stop:
            job.todo.appendleft((cut, stop))
        elif not job.todo:
            self.jobs.popleft()
        self.waiting -= cut - start
        return job, job.task.part(start, cut)

    def spreads(self, automatic: bool) -> bool:
        """Whether the waiting work is shared among the local workers."""
        work = (self.waiting + self.running) * (self.cost or 0.0)
        if not automatic:
            return self.cost is None or work > 2 * self.shortest
        so_far = self.seconds + (time.monotonic() - self.busy_since if self.running else 0.0)
        if self.shares_files or so_far < (FIRST_CALL if self.cost is None else WORTH_SPREADING):
            return False
        return work > 8 * self.shortest or so_far - self.seconds > WORTH_SPREADING  # the latter behind a slow point

    def worth_sending(self) -> bool:
        cost = self.cost or 0.0
        slow = self.seconds > WORTH_SPREADING and cost > WORTH_SENDING[0] and cost * self.waiting > WORTH_SENDING[1]
        return slow or not self.in_threads

    def learn(self, reply: Reply) -> None:
        cost = max(sum(reply.seconds) / reply.rows, 1e-9)
        if self.cost is not None:  # a first call may compile, and says little of later ones
            self.seconds += sum(reply.seconds)
        self.cost = cost if self.cost is None or cost < 0.01 * self.cost else 0.7 * self.cost + 0.3 * cost
        self.done += reply.rows
        self.shares_files |= any(outcome.shares_files for outcome in reply.outcomes)


class Dispatcher:
    """Gives free workers to the queues, the last stage first, so that started points finish soon."""

    def __init__(self, pools: Pools) -> None:
        self.pools = pools
        self.queues: list[StageQueue] = []
        self.spread = False
        """Whether two worker processes have ever been busy at once."""
        self._tasks: dict[Task, tuple[StageQueue, Job, Executor]] = {}
        self._load: dict[Any, int] = {}
        """The running tasks of each executor that has any."""
        self._warned: set[str] = set()

    @property
    def slots(self) -> int:
        """How many tasks can be under way at once."""
        if self.pools.isolation.serial:
            return 1
        sent = self.pools.cluster and any(queue.worth_sending() for queue in self.queues)
        return max(self.pools.cluster.slots(), 1) if sent and self.pools.cluster else self.pools.width

    @property
    def running(self) -> int:
        return len(self._tasks)

    def _start(self) -> bool:
        """Returns whether a task has ended already."""
        cluster, ended = self.pools.cluster, False
        for queue in reversed(self.queues):
            if not queue.jobs:
                continue
            executor: Executor
            if cluster and queue.worth_sending():
                executor, width, shortest = cluster, cluster.slots(), cluster.shortest
                free = width - self._load.get(cluster, 0)
            else:
                executor, shortest = queue.pool, queue.shortest
                width = self.pools.width if queue.spreads(self.pools.automatic) else 1
                free = min(width - queue.running, self.pools.width - self.running + self._load.get(cluster, 0))
            while queue.jobs and free > 0:
                job, task = queue.next_task(width, shortest)
                alone = not self._tasks and (width == 1 or not queue.jobs)
                self.spread |= not queue.in_threads and (executor is cluster or bool(self._tasks))
                self._tasks[task], self._load[executor] = (queue, job, executor), self._load.get(executor, 0) + 1
                queue.busy_since = queue.busy_since if queue.running else time.monotonic()
                queue.running, job.running, free = queue.running + 1, job.running + 1, free - 1
                executor.submit(task, alone)
                ended |= alone and isinstance(executor, ThreadPool)
        return ended

    def step(self, patience: float) -> list[tuple[Job, int, Reply]]:
        """Start tasks, and wait up to that long. Gives finished points: their job, first row and reply."""
        if self._start():
            patience = 0.0
        if len(self._load) != 1:
            wait_for(list(self._load), patience if self._load or any(q.jobs for q in self.queues) else 0.0)
            patience = 0.0
        finished = []
        for task, reply in [each for executor in list(self._load) for each in executor.collect(patience)]:
            queue, job, executor = self._tasks.pop(task)
            queue.running, job.running, queue.busy_since = queue.running - 1, job.running - 1, time.monotonic()
            self._load[executor] -= 1
            if not self._load[executor]:
                del self._load[executor]
            self._pass_on_messages(task, reply)
            start, rest = self._settle(queue, job, task, reply)
            queue.add(job, rest, urgent=True)
            if start is not None:
                finished.append((job, start, reply))
        return finished

    def _pass_on_messages(self, task: Task, reply: Reply) -> None:
        if reply.printed:
            log.debug("%s printed:\n%s", task.calls[0].name, reply.printed.rstrip())
        for call, outcome in zip(task.calls, reply.outcomes, strict=False):
            for text in (text for text in outcome.warnings if text not in self._warned):
                self._warned.add(text)
                log.warning("%s: %s", call.name, text)

    def share_warnings(self, other: "Dispatcher") -> None:
        """Show no warning that the other has shown."""
        self._warned = other._warned

    def _settle(
        self, queue: StageQueue, job: Job, task: Task, reply: Reply
    ) -> tuple[int | None, list[tuple[int, int]]]:
        """The first row that the reply covers, if any, and the ranges to run again."""
        if not reply.lost:
            queue.learn(reply)
            return task.start, [(task.start + reply.rows, task.stop)]
        culprit = 0 if task.stop - task.start == 1 else reply.culprit
        row, block = task.start + (culprit or 0), task.calls[0].block
        if reply.retry and row not in job.retried:
            job.retried.add(row)
            return None, [(task.start, task.stop)]
        if culprit is None:
            several = block and task.stop - task.start > block  # then the cut keeps its blocks whole
            middle = task.start + (block if block and several else (task.stop - task.start) // 2)
            return None, [(task.start, middle), (middle, task.stop)]
        verdict = reply.outcomes[0]
        reply.outcomes = [Outcome(np.full((len(call.provides or ()), 1), np.nan)) for call in task.calls]
        reply.outcomes[0].rejected, reply.outcomes[0].evidence = verdict.rejected, verdict.evidence
        return row, [(task.start, row), (row + 1, task.stop)]
