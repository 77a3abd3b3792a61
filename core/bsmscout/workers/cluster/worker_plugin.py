"""A scan's calculators on one Dask worker.

They run in child processes, as on the driver's machine, so a crash or a hang never costs the Dask worker. Arguments and
results travel as bytes, which Dask neither unpickles nor takes for the keys of other tasks.
"""

import asyncio
import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psutil
from distributed import Status, Worker, WorkerPlugin, get_worker
from distributed.system import MEMORY_LIMIT

from bsmscout.errors import InputError
from bsmscout.store.watchlist import Usage
from bsmscout.workers.cluster.bundle import Bundle
from bsmscout.workers.dispatch import PATIENCE
from bsmscout.workers.fork_server import ForkServer
from bsmscout.workers.messages import FilePolicy, Reply, Task
from bsmscout.workers.process_pool import ProcessPool

WHOLE_WORKER = 1 << 20
"""How much of the scan's Dask resource a ready worker has. A task takes 1, or all of it to run alone."""
LONGEST_TASK = 2.0
"""Seconds of work that the driver plans for a task at most. After twice that, the finished points are sent back."""
_LINGER = 1.0
"""Seconds. A queue ends a job's processes one by one, and the first to go must not count as a crash."""
_FULL = 0.9
"""The share of the memory at which a task is given up."""
_POLICY = FilePolicy(private=True, trusted=True)


class WorkerLost(Exception):
    """The worker has ended or has left the scan."""


class MemoryFull(Exception):
    """The task was given up before the worker ran out of memory."""


@dataclass
class Request:
    """A task, and how it must run."""

    task: Task
    fresh: bool = False
    """In a new process."""
    alone: bool = False
    """With no other process beside it. Its start is announced to the driver."""
    memory: float | None = None
    """Give it up before the worker uses this many bytes."""


def _memory_in_use() -> int:
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


class Calculators(WorkerPlugin):
    """Stays while the worker holds the result `token`, which Dask drops when the driver leaves, even by SIGKILL."""

    def __init__(self, name: str, token: str, bundle: Bundle, originals: list[str | None]) -> None:
        self.name, self._token, self._bundle, self._originals = name, token, bundle, originals
        self._server, self._change, self._closed = ForkServer(), threading.Condition(), False
        self._pools: list[ProcessPool] = []
        self._busy: set[ProcessPool] = set()
        self._wanted: set[Any] = set()
        """The keys of the running tasks that have not been cancelled."""
        self.usage: list[Usage] = []
        """What processes have used while they loaded, until a result takes it along."""

    async def setup(self, worker: Worker) -> None:
        self._worker = worker
        if self._token not in worker.data:
            await worker.plugin_remove(self.name)
            raise WorkerLost
        await asyncio.to_thread(self._load)
        await worker.set_resources(**{self.name: WHOLE_WORKER})
        if worker.status == Status.running:  # only a change of status makes Dask look again at tasks with no worker
            worker.status = Status.paused
            worker.status = Status.running

    def transition(self, key: Any, start: str, finish: str, **_: Any) -> None:
        if finish == "cancelled":
            self._wanted.discard(key)
        elif key == self._token and finish == "forgotten":
            self._worker.loop.add_callback(self._worker.plugin_remove, self.name)

    async def teardown(self, worker: Worker) -> None:
        worker.state.total_resources.pop(self.name, None)
        self._closed = True
        await asyncio.to_thread(self._close)

    def _load(self) -> None:
        self._bundle.refuse_other_packages()
        with self._change:
            # The folder of a child that gets no work: the fork server removes it even if this process is killed.
            _, self._idle_child, home = self._server.spawn()
            self._specs = self._bundle.unpack(home, self._originals)
        for name in self._specs:
            try:
                with self._pool(name) as pool:
                    interface, obstacle = pool.add(pool.specs.pop(name))
                if obstacle:
                    raise obstacle
            except InputError as error:
                raise InputError(f"the calculator '{name}' cannot start: {error}") from None
            self._bundle.refuse_other_calculator(name, interface)

    def _close(self) -> None:
        with self._change:
            self._change.wait_for(lambda: not self._busy, 2 * _LINGER)  # a calculator may hang while it loads
            self._end_idle_processes()
            self._server.close()

    def _end_idle_processes(self) -> None:
        with self._change:
            for pool in set(self._pools) - self._busy:
                pool.close()

    @contextmanager
    def _pool(self, name: str) -> Iterator[ProcessPool]:
        """One with a single process, which no other thread is using."""
        with self._change:
            if self._closed:
                raise WorkerLost
            free = (each for each in self._pools if name in each.specs and each not in self._busy)
            if (pool := next(free, None)) is None:
                self._pools.append(pool := ProcessPool(self._server, _POLICY, self.usage, 2 * LONGEST_TASK))
                pool.specs = {each: self._specs[each] for each in self._bundle.together[name]}
            self._busy.add(pool)
        try:
            yield pool
        except Exception as error:
            pool.close()
            time.sleep(0 if self._closed or isinstance(error, WorkerLost | MemoryFull) else _LINGER)
            if self._closed:
                raise WorkerLost from error
            raise
        finally:
            with self._change:
                self._busy.remove(pool)
                self._change.notify()

    def run(self, key: Any, request: Request) -> Reply:
        self._wanted.add(key)
        if request.alone:
            self._end_idle_processes()  # what earlier points have left in them must not count against this one
            self._worker.log_event(self.name, key)
            time.sleep(_LINGER / 2)  # so that the event is sent before the point can end the worker
        with self._pool(request.task.calls[0].name) as pool:
            if request.fresh:
                pool.close()
            pool.submit(request.task)
            while not (ended := pool.collect(PATIENCE)):
                if self._closed or key not in self._wanted:
                    raise WorkerLost
                if request.memory and _memory_in_use() > _FULL * min(request.memory, MEMORY_LIMIT):
                    raise MemoryFull
        self._wanted.discard(key)
        time.sleep(_LINGER if (reply := ended[0][1]).retry else 0)
        if self._closed:
            raise WorkerLost
        return reply


async def set_up(name: str, token: str, bundle: bytes, originals: list[str | None], dask_worker: Worker) -> None:
    """Load the calculators, and open the worker to the scan's tasks."""
    await dask_worker.plugin_add(Calculators(name, token, pickle.loads(bundle), originals), name, catch_errors=False)


def evaluate(message: bytes) -> bytes:
    """The Dask task. It gives the worker's address, the reply or an error, and what loading has used."""
    worker, (name, request), usage = get_worker(), pickle.loads(message), list[Usage]()
    result: Reply | Exception = WorkerLost()
    if isinstance(plugin := worker.plugins.get(name), Calculators):
        try:
            result = plugin.run(worker.get_current_task(), request)
            with suppress(IndexError):  # other threads take from the list too
                while True:
                    usage.append(plugin.usage.pop())
        except Exception as error:
            result = error
    return pickle.dumps((worker.address, result, usage), pickle.HIGHEST_PROTOCOL)
