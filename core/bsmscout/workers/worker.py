"""The life of a worker process: build one calculator, then answer tasks until the driver hangs up."""

import faulthandler
import mmap
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.allocator import keep_freed_memory
from bsmscout.errors import InputError
from bsmscout.plugin import CalculatorContext
from bsmscout.workers.hosting import Host

ROW, HURRY, PREPARING = range(3)
"""The signals that a worker and the driver share in memory. The first two are `CalculatorContext.row`."""
PRINT_LIMIT = 20_000
"""How many characters of a worker's printing reach the log."""


def open_signals(home: Path) -> Any:
    with (home / "signals").open("r+b") as file:
        return memoryview(mmap.mmap(file.fileno(), 0)).cast("q")


class _Context(CalculatorContext):
    connection: Connection

    @contextmanager
    def preparing(self, message: str) -> Iterator[None]:
        self.row[PREPARING] += 1
        self.connection.send(message)
        try:
            yield
        finally:
            self.row[PREPARING] -= 1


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


def serve(connection: Connection, home: Path) -> None:
    printing = _Printing(home / "output.txt")
    faulthandler.enable(2)
    np.random.seed()  # noqa: NPY002  or all workers would draw the same numbers
    keep_freed_memory()
    spec = connection.recv()
    context = _Context(spec.name, home / "scratch", spec.origins, open_signals(home))
    context.connection = connection
    context.scratch.mkdir()
    try:
        host = Host(spec, context)
    except InputError as error:
        return connection.send((None, error))
    connection.send((host.interface, host.obstacle))
    while True:
        task = connection.recv()
        try:
            reply = host.run(task)
        except OSError as error:  # a full disk
            return connection.send(error)
        reply.printed = printing.take()
        connection.send(reply)
