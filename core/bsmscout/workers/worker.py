"""The life of a worker process: build calculators and answer tasks until the driver hangs up."""

import faulthandler
import mmap
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.allocator import keep_freed_memory
from bsmscout.errors import InputError
from bsmscout.plugin import CalculatorContext
from bsmscout.workers.file_guard import FileGuard, StartAgain
from bsmscout.workers.file_watch import FileWatch
from bsmscout.workers.host import Description, Host
from bsmscout.workers.messages import FilePolicy, Reply, Spec, Task

SIGNALS = 4
ROW, HURRY, CALL, PAUSED = range(SIGNALS)
"""The numbers that a worker and the driver share in memory. The first two are `CalculatorContext.row`."""
PRINT_LIMIT = 20_000
"""How many characters of a worker's printing reach the log."""


def open_signals(home: Path) -> Any:
    with (home / "signals").open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


class _Printing:
    """Takes all that the process prints, so that it never reaches the display."""

    def __init__(self, path: Path) -> None:
        self.file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        self.room = PRINT_LIMIT
        os.dup2(self.file, 1)
        os.dup2(self.file, 2)

    def take(self) -> str:
        for stream in (sys.__stdout__, sys.__stderr__):
            if stream and not stream.closed:
                stream.flush()
        if not os.fstat(self.file).st_size:
            return ""
        text = os.pread(self.file, self.room, 0)
        os.ftruncate(self.file, 0)
        self.room -= len(text)
        return text.decode(errors="replace")


class _Worker:
    def __init__(self, connection: Connection, home: Path, policy: FilePolicy) -> None:
        self.connection, self.home, self.host = connection, home, Host()
        self.signals = open_signals(home)
        self.watch = FileWatch(FileGuard(policy, home, self.paused), self.signals)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Stop the timeout's clock."""
        self.signals[PAUSED] += 1
        try:
            yield
        finally:
            self.signals[PAUSED] -= 1

    def load(self, spec: Spec) -> Description | InputError:
        context = _Context(spec.name, self.home / "scratch" / spec.name, spec.origins, self.signals)
        context.worker = self
        context.scratch.mkdir(parents=True, exist_ok=True)
        try:
            return self.host.load(spec, context)
        except InputError as error:
            return error

    def run(self, task: Task) -> Reply:
        with suppress(StartAgain), self.watch.watching():
            reply = self.host.run(task)
        if self.watch.end_task():
            return self.run(task)
        for outcome in reply.outcomes:
            for path in (path for path, role in outcome.paths.items() if role == "input"):
                self.watch.add_input(path)
        reply.usage = self.watch.take()
        return reply


class _Context(CalculatorContext):
    worker: _Worker

    def preparing(self, message: str) -> AbstractContextManager[None]:  # type: ignore[override]
        self.worker.connection.send(f"{self.name}: {message}")
        return self.worker.paused()

    def loading(self, frozen: Collection[str] = (), own: Collection[str] = ()) -> AbstractContextManager[None]:  # type: ignore[override]
        return self.worker.watch.loading(frozen, own)


def serve(connection: Connection, home: Path) -> None:
    """A list of specs gets their descriptions and what loading them has used. A task gets its reply."""
    printing = _Printing(home / "output.txt")
    faulthandler.enable(2)
    np.random.seed()  # noqa: NPY002  or all workers would draw the same numbers
    keep_freed_memory()
    worker = _Worker(connection, home, connection.recv())
    while True:
        message = connection.recv()
        if not isinstance(message, Task):
            connection.send(([worker.load(spec) for spec in message], worker.watch.take()))
            continue
        try:
            reply = worker.run(message)
        except OSError as error:  # a full disk
            return connection.send(error)
        reply.printed = printing.take()
        connection.send(reply)
