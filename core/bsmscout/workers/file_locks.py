"""Locks on file names, shared by all workers and scans of one user on one machine."""

import fcntl
import hashlib
import os
import tempfile
from contextlib import suppress
from pathlib import Path


class FileLocks:
    """Each name is one byte of a single lock file, so that the user's folders stay clean.

    The system drops a lock when its process ends. Where it offers no locks, every name counts as free.
    """

    def __init__(self) -> None:
        self._file: int | None = None
        self.held: set[str] = set()

    def acquire(self, name: str, wait: bool, shared: bool = False) -> bool:
        """False if another process holds the name and `wait` is false. Shared locks do not keep each other out."""
        place = int.from_bytes(hashlib.blake2b(os.fsencode(name), digest_size=7).digest())
        with suppress(OSError):  # also where waiting would be a deadlock
            if self._file is None:
                path = Path(tempfile.gettempdir(), f".bsmscout-locks-{os.getuid()}")
                self._file = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.lockf(
                    self._file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB), 1, place
                )
            except (BlockingIOError, PermissionError):
                return False
        self.held.add(name)
        return True

    def release(self) -> None:
        """Drop all locks."""
        self.held.clear()
        if self._file is not None:
            os.close(self._file)
            self._file = None
