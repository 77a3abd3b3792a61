"""Keeping the files that the user's code writes apart from those of other workers and scans."""

import os
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from bsmscout.workers.file_locks import FileLocks
from bsmscout.workers.messages import FilePolicy
from bsmscout.workers.private_folder import PrivateFolder, may_be_written

CLOCK_TICK = 10_000_000
"""Nanoseconds by which the time stamps of files may lag behind the clock."""
_MOST_LOOKED_AT = 500
"""Files, after which no further subfolder is looked at."""
_LOOK_SHARE = 0.005
"""Of a worker's time, the most that it spends looking for files that compiled code has written."""


class StartAgain(BaseException):
    """Ends a task, which then runs again in the private folder. The user's `except Exception` does not catch it."""


class FileGuard:
    """Code that writes in the working directory moves to a private copy of it. Any other name is locked.

    Python announces its own writes before they happen. Those of compiled code show afterwards, in the folder.
    """

    def __init__(self, policy: FilePolicy, home: Path, waiting: Callable[[], AbstractContextManager[None]]) -> None:
        """Time spent inside `waiting` does not count towards a timeout."""
        self.policy, self._home, self._waiting = policy, home, waiting
        self.start = Path.cwd()
        self.folder: PrivateFolder | None = None
        self.locks = FileLocks()
        self.loading = self._must_move = False
        self._looked, self._next_look = time.time_ns(), 0.0

    def loaded(self) -> None:
        """The code may have chosen another working directory while it loaded."""
        if self.folder and self.policy.checking:
            os.chdir(self.folder.original(str(Path.cwd())))
            self.folder = None
        if self.folder is None:
            self.start = Path.cwd()
        self.loading, self._looked = False, time.time_ns()
        self.locks.release()

    def is_private(self, path: str) -> bool:
        return self.folder is not None and self.folder.holds(path)

    def original(self, path: str) -> str:
        return self.folder.original(path) if self.folder else path

    def change(self, name: str) -> None:
        """The code is about to change something under this name, from the current directory."""
        if self.folder or Path(name).is_absolute() or not Path.cwd().is_relative_to(self.start):
            return
        if self.loading and self.policy.checking:
            self.folder = PrivateFolder(Path.cwd(), self._home / str(time.time_ns()), keep=False)
            os.chdir(self.folder.path)
        elif self.policy.private and not self.loading:
            self._must_move = True
            raise StartAgain

    def write(self, name: str) -> None:
        self.change(name)
        self._lock(os.path.realpath(name))

    def append(self, name: str) -> None:
        if self.folder and not self.policy.checking and self.folder.holds(path := os.path.realpath(name)):
            self.folder.share(path)

    def launch(self, folder: str) -> None:
        """A program may write anything in the folder in which it starts."""
        self.change(folder)
        if not self.policy.trusted:
            self._lock(os.path.realpath(folder))

    def _lock(self, path: str) -> None:
        if not (self.is_private(path) or path in self.locks.held or self.locks.acquire(path, wait=False)):
            with self._waiting():
                self.locks.acquire(path, wait=True)

    def end_task(self) -> bool:
        """True if the task must run again, because the worker has only now moved to its private folder."""
        self.locks.release()
        if self.folder or not self.policy.private or not (self._must_move or self._has_changed()):
            return False
        self.folder = PrivateFolder(self.start, self._home)
        os.chdir(self.folder.path)
        return True

    def _has_changed(self) -> bool:
        """Whether a file in or just below the working directory was written since the last look, by whomever."""
        if (began := time.monotonic()) < self._next_look:
            return False
        since, self._looked = self._looked, time.time_ns()
        changed, folders, seen = False, [self.start], 0
        for folder in folders:
            with suppress(OSError):
                entries = list(os.scandir(folder))
                changed |= any(each.is_file() and each.stat().st_ctime_ns >= since - CLOCK_TICK for each in entries)
                inner = [Path(each.path) for each in entries if each.is_dir(follow_symlinks=False)]
                folders += filter(may_be_written, inner)
                seen += len(entries)
            if changed or seen > _MOST_LOOKED_AT:
                break
        self._next_look = began + (time.monotonic() - began) / _LOOK_SHARE
        return changed
