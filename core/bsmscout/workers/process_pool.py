"""Running calculators in worker processes, where a crash or a hang costs one point."""

import logging
import pickle
import selectors
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from bsmscout.errors import InputError, PointFailed, ScanError
from bsmscout.status import Timeout
from bsmscout.store.watchlist import Usage
from bsmscout.workers.fork_server import ForkServer
from bsmscout.workers.host import Description
from bsmscout.workers.messages import FilePolicy, Reply, Spec, Task, lost_task
from bsmscout.workers.worker import CALL, HURRY, PAUSED, ROW, open_signals

log = logging.getLogger("bsmscout")

HURRY_AFTER = 0.5
"""Seconds after which a worker hands back the points that it has finished."""
_LOOK_EVERY = 0.04
"""Seconds between looks at the clocks of all workers."""
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


def _describe_exit(code: int) -> str:
    return f"crashed: {signal.strsignal(-code)}" if code < 0 else f"ended its process with exit status {code}"


class _Process:
    """The driver's view of one worker."""

    def __init__(self, server: ForkServer) -> None:
        self.pid, self.connection, home = server.spawn()
        self.signals = open_signals(home)
        self.ready = False

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # its death shows at the next read
            self.connection.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def begin(self, task: Task) -> None:
        self.signals[ROW], self.signals[HURRY], self.signals[CALL] = -1, 0, 0
        self.place = (-1, 0)
        """The row and the call that it was last seen working on."""
        self.began = self.place_began = time.monotonic()
        self.send(task)

    def look(self, now: float, hurry_after: float) -> None:
        if now - self.began > hurry_after:
            self.signals[HURRY] = 1
        if (place := (self.signals[ROW], self.signals[CALL])) != self.place or self.signals[PAUSED]:
            self.place, self.place_began = place, now


class ProcessPool:
    """Workers that each hold the same calculators. There are as many as there are tasks at once."""

    def __init__(
        self, server: ForkServer, policy: FilePolicy, usage: list[Usage], hurry_after: float = HURRY_AFTER
    ) -> None:
        """What workers use while they load is added to `usage`."""
        self.server, self.policy, self.usage, self.hurry_after = server, policy, usage, hurry_after
        self.specs: dict[str, Spec] = {}
        self._idle: list[_Process] = []
        self._busy: dict[_Process, Task] = {}
        self._selector = selectors.DefaultSelector()
        self._spawned = False
        self._said: set[str] = set()
        self._failed_starts, self._next_look = 0, 0.0

    def fileno(self) -> int:
        return self._selector.fileno()

    def _spawn(self, specs: list[Spec]) -> _Process:
        worker = _Process(self.server)
        worker.send(replace(self.policy, first=not (self._spawned or self.policy.checking)))
        self._spawned = True
        worker.send(specs)
        return worker

    def add(self, spec: Spec) -> Description:
        """Load one more calculator, before any task is running, and wait for what it says of itself."""
        while len(self._idle) > 1:
            self._end(self._idle.pop())
        if self._idle:
            (worker := self._idle.pop()).send([spec])
        else:
            worker = self._spawn([*self.specs.values(), spec])
        try:
            while isinstance(message := worker.connection.recv(), str):
                self._say(message)
        except (EOFError, ConnectionError):
            code, output = self._end(worker)
            raise InputError(f"it {_describe_exit(code)} while it was loading. {output[-500:]}".strip()) from None
        (*_, description), usage = message
        worker.ready = True
        self._idle.append(worker)
        self.usage += [usage] if usage else []
        if isinstance(description, InputError):
            raise description
        self.specs[spec.name] = spec
        return description

    def submit(self, task: Task, alone: bool = False) -> None:
        worker = self._idle.pop() if self._idle else self._spawn(list(self.specs.values()))
        self._busy[worker] = task
        self._selector.register(worker.connection, selectors.EVENT_READ, worker)
        if worker.ready:
            worker.begin(task)

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        readable = [key.data for key, _ in self._selector.select(patience)]
        replies = [(self._busy[worker], self._hear(worker)) for worker in readable]
        if (now := time.monotonic()) > self._next_look:
            self._next_look = now + _LOOK_EVERY
            replies += [(task, self._watch(worker, now)) for worker, task in list(self._busy.items()) if worker.ready]
        return [(task, reply) for task, reply in replies if reply is not None]

    def running(self) -> Iterator[tuple[Task, int, int, float]]:
        """For each busy worker: its task, the row (or -1) and the call that it is at, and for how many seconds."""
        now = time.monotonic()
        return ((task, *each.place, now - each.place_began) for each, task in self._busy.items() if each.ready)

    def _release(self, worker: _Process) -> Task:
        self._selector.unregister(worker.connection)
        return self._busy.pop(worker)

    def _hear(self, worker: _Process) -> Reply | None:
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            if worker.ready:
                return self._lose(worker)
            self._restart(worker)
            return None
        if isinstance(message, Reply):
            self._release(worker)
            self._idle.append(worker)
            return message
        if isinstance(message, OSError):
            raise message
        if isinstance(message, str):
            worker.place_began = time.monotonic()
            self._say(message)
            return None
        descriptions, usage = message
        for name, each in zip(self.specs, descriptions, strict=True):
            if obstacle := each if isinstance(each, InputError) else each[1]:
                raise ScanError(f"a worker of the calculator '{name}' cannot start: {obstacle}")
        self.usage += [usage] if usage else []
        worker.ready, self._failed_starts = True, 0
        worker.begin(self._busy[worker])
        return None

    def _watch(self, worker: _Process, now: float) -> Reply | None:
        worker.look(now, self.hurry_after)
        timeout = self.specs[self._busy[worker].calls[worker.place[1]].name].timeout
        if timeout is not None and now - worker.place_began > timeout and not worker.connection.poll():
            return self._lose(worker, Timeout(f"timeout after {timeout:g} s"))
        return None

    def _lose(self, worker: _Process, reason: str = "") -> Reply:
        self._release(worker)
        code, output = self._end(worker)
        row, call = worker.signals[ROW], worker.signals[CALL]
        moved_on = bool(reason) and (row, call) != worker.place  # the late point ended just before the kill
        error = PointFailed(reason or _describe_exit(code), {"output.txt": output.encode()} if output else {})
        return lost_task(error, row if row >= 0 else None, call, moved_on or (not reason and code in _FROM_OUTSIDE))

    def _restart(self, worker: _Process) -> None:
        task = self._release(worker)
        code, output = self._end(worker)
        self._failed_starts += 1
        if self._failed_starts > 3 + len(self._busy):
            name = task.calls[0].name
            raise ScanError(f"the calculator '{name}' {_describe_exit(code)} while loading. {output[-500:]}")
        self.submit(task)

    def _say(self, message: str) -> None:
        if message not in self._said and not self.policy.checking:
            self._said.add(message)
            log.info("%s", message)

    def _end(self, worker: _Process, last: bool = True) -> tuple[int, str]:
        try:
            return self.server.end(worker.pid, last)
        finally:
            worker.connection.close()

    def close(self) -> None:
        """End all workers. A later task starts a new one."""
        for worker in list(self._busy):
            self._release(worker)
            self._idle.append(worker)
        while self._idle:
            with suppress(ScanError):
                self._end(self._idle.pop(), last=not self._idle)
