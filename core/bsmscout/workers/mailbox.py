"""Handing replies from other threads to the driver."""

import select
import socket
from collections import deque
from contextlib import suppress
from typing import Generic, TypeVar

T = TypeVar("T")


class Mailbox(Generic[T]):
    """A queue that can be waited for together with sockets."""

    def __init__(self) -> None:
        self._items: deque[T] = deque()
        self._reader, self._writer = socket.socketpair()
        self._reader.setblocking(False)
        self._writer.setblocking(False)

    def __del__(self) -> None:
        self._reader.close()
        self._writer.close()

    def fileno(self) -> int:
        return self._reader.fileno()

    def put(self, item: T) -> None:
        self._items.append(item)
        with suppress(BlockingIOError):  # the reader has enough to wake it
            self._writer.send(b"!")

    def take(self, patience: float) -> list[T]:
        """All that has come, after waiting up to that many seconds for something."""
        if not self._items and patience:
            wait_for([self], patience)
        with suppress(BlockingIOError):
            self._reader.recv(1 << 16)
        return [self._items.popleft() for _ in range(len(self._items))]


def wait_for(sources: list, patience: float) -> None:
    """Until one of these objects with a `fileno` is readable, or that many seconds have passed."""
    poll = select.poll()
    for source in sources:
        poll.register(source, select.POLLIN)
    poll.poll(1000 * patience)
