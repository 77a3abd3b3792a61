"""A scan's presence on one Dask worker. The three functions at the end are the Dask tasks.

Calculators run in the same child processes as on the driver's machine, so a crash or a hang never costs the Dask
worker. Arguments and results travel as bytes, which Dask neither unpickles nor takes for the keys of other tasks.
"""

import pickle
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil
from distributed import Status, get_worker
from distributed.system import MEMORY_LIMIT

from bsmscout.errors import InputError
from bsmscout.workers.cluster.orders import Loss
from bsmscout.workers.cluster.parcel import Parcel
from bsmscout.workers.dispatch import PATIENCE
from bsmscout.workers.fork_server import ForkServer
from bsmscout.workers.messages import FilePolicy, Reply, Task
from bsmscout.workers.process_pool import ProcessPool

_LOOK_EVERY = 0.25
_HURRY_AFTER = 4.0
"""Seconds. Twice the longest task that the driver plans."""
_LINGER = 1.0
"""Seconds. A queue ends a job's processes one by one, and the first to go must not count as a crash."""
_FULL = 0.9
"""The share of the memory at which a watched task is given up."""

_POLICY = FilePolicy(private=True, trusted=True)

_outposts: dict[str, "Outpost"] = {}


class Gone(Exception):
    """The outpost has closed, through no fault of the task or the machine."""


def _memory_in_use() -> int:
    """By this process and all that it has started."""
    total = 0
    for process in (psutil.Process(), *psutil.Process().children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


class Outpost:
    """Lives while the Dask worker holds the result named `token`.

    The driver's future keeps that result there, and the scheduler drops it when the driver leaves, even by SIGKILL.
    """

    def __init__(self, token: str, parcel: Parcel, originals: list[str | None]) -> None:
        self.token, self.parcel, self.worker = token, parcel, get_worker()
        self.nursery = ForkServer()
        try:
            # The folder of a child that is given no work: the nursery removes it even if this process is killed.
            _, self._idle_child, home = self.nursery.spawn()
            self.specs = parcel.unpack(home, originals)
        except BaseException:
            self.nursery.close()
            raise
        self._executors: list[ProcessPool] = []
        self._busy: set[ProcessPool] = set()
        self._change = threading.Condition()
        self._closed = False
        _outposts[token] = self
        threading.Thread(target=self._close_when_unwanted, name="bsmscout-outpost", daemon=True).start()

    @property
    def _wanted(self) -> bool:
        leaving = self.worker.status in (Status.closing, Status.closed, Status.failed)
        return not (leaving or self._closed) and self.token in self.worker.data

    def _close_when_unwanted(self) -> None:
        while self._wanted:
            time.sleep(_LOOK_EVERY)
        del _outposts[self.token]
        with self._change:
            self._closed = True
            self._change.wait_for(lambda: not self._busy, 2 * _LINGER)  # a calculator may hang while it loads
        try:
            for executor in self._executors:
                executor.close()
        finally:
            self.nursery.close()
            self._idle_child.close()

    @contextmanager
    def _executor(self, name: str) -> Iterator[ProcessPool]:
        """One that no other thread is using."""
        with self._change:
            if self._closed:
                raise Gone
            free = (each for each in self._executors if name in each.specs and each not in self._busy)
            if (executor := next(free, None)) is None:
                self._executors.append(executor := ProcessPool(self.nursery, _POLICY, [], _HURRY_AFTER))
                executor.specs = {each: self.specs[each] for each in self.parcel.together[name]}
            self._busy.add(executor)
        try:
            yield executor
        except Exception as error:
            time.sleep(_LINGER if self._wanted else 0)
            if not self._wanted:
                raise Gone from error
            raise
        finally:
            with self._change:
                self._busy.remove(executor)
                self._change.notify()

    def try_calculators(self) -> None:
        self.parcel.refuse_other_packages()
        for name in self.specs:
            try:
                with self._executor(name) as executor:
                    interface, obstacle = executor.add(executor.specs.pop(name))
                if obstacle:
                    raise obstacle
            except InputError as error:
                raise InputError(f"the calculator '{name}' cannot start: {error}") from None
            self.parcel.refuse_other_calculator(name, interface)

    def end_idle_processes(self) -> None:
        """What earlier points have left in them must not count against the next."""
        with self._change:
            for executor in set(self._executors) - self._busy:
                executor.close()

    def run(self, name: str, task: Task, memory: float | None) -> Reply | Loss:
        """With `memory`, give the task up before the worker uses that many bytes."""
        with self._executor(name) as executor:
            executor.submit(task)
            while not (ended := executor.collect(PATIENCE)):
                if not self._wanted:
                    raise Gone
                if memory and _memory_in_use() > _FULL * memory:
                    executor.close()
                    return Loss(None)
        reply = ended[0][1]
        time.sleep(_LINGER if reply.retry else 0)
        if not self._wanted:
            raise Gone
        return reply


def _find(token: bytes) -> Outpost:
    with suppress(KeyError):
        return _outposts[token.decode()]
    raise Gone


def deliver(token: bytes, parcel: bytes, originals: bytes) -> None:
    Outpost(token.decode(), pickle.loads(parcel), pickle.loads(originals))


def try_calculators(token: bytes) -> None:
    _find(token).try_calculators()


def evaluate(token: bytes, name: str, task: bytes, memory: float | None, alone: bool) -> bytes:
    outpost = _find(token)
    if alone:
        outpost.end_idle_processes()
    result = outpost.run(name, pickle.loads(task), memory and min(memory, MEMORY_LIMIT))
    return pickle.dumps(result, pickle.HIGHEST_PROTOCOL)
