"""Running a calculator in worker processes, where a crash or a hang costs one point."""

import logging
import pickle
import select
import signal
import time
from contextlib import suppress

from bsmscout.errors import InputError, PointFailed, ScanError
from bsmscout.plugin.interface import Interface
from bsmscout.workers.hosting import casualty
from bsmscout.workers.messages import Reply, Spec, Task
from bsmscout.workers.nursery import Nursery
from bsmscout.workers.worker import HURRY, PREPARING, ROW, open_signals

log = logging.getLogger("bsmscout")

HURRY_AFTER = 0.5
"""Seconds after which a worker hands back the points that it has finished."""
_FROM_OUTSIDE = (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGINT, -signal.SIGHUP)


def _describe_exit(code: int) -> str:
    return f"crashed: {signal.strsignal(-code)}" if code < 0 else f"ended its process with exit status {code}"


class _Worker:
    def __init__(self, spec: Spec, nursery: Nursery) -> None:
        self.pid, self.connection, home = nursery.spawn()
        self.signals = open_signals(home)
        self.ready = False
        self.task: Task | None = None
        self.send(spec)

    def send(self, message: object) -> None:
        with suppress(ConnectionError):  # its death shows at the next read
            self.connection.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def begin(self) -> None:
        self.signals[ROW], self.signals[HURRY] = -1, 0
        self.row = -1
        self.began = self.row_began = time.monotonic()
        self.send(self.task)

    def overdue(self, timeout: float | None, hurry_after: float) -> bool:
        now = time.monotonic()
        if now - self.began > hurry_after:
            self.signals[HURRY] = 1
        if self.signals[ROW] != self.row or self.signals[PREPARING]:
            self.row, self.row_began = self.signals[ROW], now
        return timeout is not None and now - self.row_began > timeout


class Processes:
    """As many workers as there are tasks at once."""

    def __init__(self, spec: Spec, nursery: Nursery, hurry_after: float = HURRY_AFTER) -> None:
        self.spec, self.nursery, self.hurry_after = spec, nursery, hurry_after
        self._workers: list[_Worker] = []
        self._said: set[str] = set()
        self._failed_starts = 0

    def describe(self) -> tuple[Interface, InputError | None]:
        """Start the first worker, and wait for what its calculator says of itself."""
        worker = _Worker(self.spec, self.nursery)
        self._workers.append(worker)
        try:
            while isinstance(message := worker.connection.recv(), str):
                self._say(message)
        except (EOFError, ConnectionError):
            code, output = self._end(worker)
            raise InputError(f"it {_describe_exit(code)} while it was loading. {output[-500:]}".strip()) from None
        if message[0] is None:
            raise message[1]
        worker.ready = True
        return message

    def submit(self, task: Task, alone: bool = False) -> None:
        worker = next((worker for worker in self._workers if worker.task is None), None)
        if worker is None:
            self._workers.append(worker := _Worker(self.spec, self.nursery))
        worker.task = task
        if worker.ready:
            worker.begin()

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        busy = [(worker, worker.task) for worker in self._workers if worker.task is not None]
        poll = select.poll()
        for worker, _ in busy:
            poll.register(worker.connection.fileno(), select.POLLIN)
        readable = dict(poll.poll(1000 * patience))
        replies = [(t, self._hear(w, t) if w.connection.fileno() in readable else self._watch(w)) for w, t in busy]
        return [(task, reply) for task, reply in replies if reply is not None]

    def _hear(self, worker: _Worker, task: Task) -> Reply | None:
        try:
            message = worker.connection.recv()
        except (EOFError, OSError):
            if worker.ready:
                return self._lose(worker)
            self._restart(worker, task)
            return None
        if isinstance(message, Reply):
            worker.task = None
            return message
        if isinstance(message, OSError):
            raise message
        if isinstance(message, str):
            worker.row_began = time.monotonic()
            self._say(message)
        elif message[1] is not None:
            raise ScanError(f"a worker of the calculator '{self.spec.name}' cannot start: {message[1]}")
        else:
            worker.ready, self._failed_starts = True, 0
            worker.begin()
        return None

    def _watch(self, worker: _Worker) -> Reply | None:
        if worker.ready and worker.overdue(self.spec.timeout, self.hurry_after):
            return self._lose(worker, f"timeout after {self.spec.timeout:g} s")
        return None

    def _lose(self, worker: _Worker, reason: str = "") -> Reply:
        code, output = self._end(worker)
        row = worker.signals[ROW]
        moved_on = bool(reason) and row != worker.row  # the late point ended just before the kill
        error = PointFailed(reason or _describe_exit(code), {"output.txt": output.encode()} if output else {})
        return casualty(error, row if row >= 0 else None, retry=moved_on or (not reason and code in _FROM_OUTSIDE))

    def _restart(self, worker: _Worker, task: Task) -> None:
        code, output = self._end(worker)
        self._failed_starts += 1
        if self._failed_starts > 3 + len(self._workers):
            raise ScanError(f"the calculator '{self.spec.name}' {_describe_exit(code)} while loading. {output[-500:]}")
        self.submit(task)

    def _say(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            log.info("%s: %s", self.spec.name, message)

    def _end(self, worker: _Worker) -> tuple[int, str]:
        self._workers.remove(worker)
        try:
            return self.nursery.end(worker.pid)
        finally:
            worker.connection.close()

    def close(self) -> None:
        for worker in list(self._workers):
            with suppress(ScanError):
                self._end(worker)
