"""Keeping the files that the user's code writes apart from those of other workers and scans."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from bsmscout.workers.file_locks import FileLocks
from bsmscout.workers.messages import FilePolicy
from bsmscout.workers.private_folder import PrivateFolder, may_be_written, own_name

CLOCK_TICK = 10_000_000
"""Nanoseconds by which the time stamps of files may lag behind the clock."""
_MOST_LOOKED_AT = 500
"""Files, after which no further subfolder is looked at."""
_LOOK_SHARE = 0.005
"""Of a worker's time, the most that it spends looking for files that compiled code has written."""


class StartAgain(BaseException):
    """Ends a task, which then runs again in the private folder. The user's `except Exception` does not catch it."""


def _written_since(top: Path, since: int) -> bool:
    """Whether a file in or just below a folder has changed since that time, through whomever."""
    folders, seen = [top], 0
    for folder in folders:
        with suppress(OSError):
            entries = list(os.scandir(folder))
            if any(each.is_file() and each.stat().st_ctime_ns >= since - CLOCK_TICK for each in entries):
                return True
            folders += filter(
                may_be_written, (Path(each.path) for each in entries if each.is_dir(follow_symlinks=False))
            )
            seen += len(entries)
        if seen > _MOST_LOOKED_AT:
            break
    return False


def _is_open(path: Path) -> bool:
    """In this process."""
    status = path.stat()
    for descriptor in Path("/dev/fd").iterdir():
        with suppress(OSError):
            if os.path.samestat(os.fstat(int(descriptor.name)), status):
                return True
    return False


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
        self._trusting = policy.trusted
        """Whether programs may run side by side in one folder. That ends once one of them has written there."""
        self._visited: dict[str, int] = {}
        """The folders in which they do so in this task, and since when."""
        self._aside: dict[Path, Path] = {}

    def loaded(self) -> None:
        """Put back the files that were set aside. The code may have chosen another working directory."""
        for path, aside in self._aside.items():
            with suppress(OSError):
                if not self.policy.checking and _is_open(path):
                    path.replace(own_name(path))
            with suppress(OSError):
                aside.replace(path)
        if self.folder is None:
            self.start = Path.cwd()
        self.loading, self._looked, self._aside, self._visited = False, time.time_ns(), {}, {}
        self.locks.release()

    def is_private(self, path: str) -> bool:
        return self.folder is not None and self.folder.holds(path)

    def original(self, path: str) -> str:
        return self.folder.original(path) if self.folder else path

    def change(self, name: str) -> None:
        """The code is about to change something under this name, from the current directory."""
        movable = self.policy.private and not (self.folder or self.loading or Path(name).is_absolute())
        if movable and Path.cwd().is_relative_to(self.start):
            self._must_move = True
            raise StartAgain

    def write(self, name: str, anew: bool) -> None:
        """A file that is opened `anew` on import may be a log that the first worker is writing. That one is spared."""
        self.change(name)
        self._lock(real := os.path.realpath(name))
        if (
            anew
            and self.loading
            and not self.policy.first
            and (path := Path(real)) not in self._aside
            and path.is_file()
        ):
            self._aside[path] = path.replace(path.with_name(f".{path.name}.{os.getpid()}"))

    def append(self, name: str) -> None:
        if self.folder and not self.policy.checking and self.folder.holds(path := os.path.realpath(name)):
            self.folder.share(path)

    def launch(self, folder: str) -> None:
        """A program may write anything in the folder in which it starts."""
        self.change(folder)
        real = os.path.realpath(folder)
        if not self._trusting:
            self._lock(real)
        elif not (self.is_private(real) or real in self._visited or real == os.path.realpath(tempfile.gettempdir())):
            self._lock(real, shared=True)
            self._visited[real] = time.time_ns()

    def _lock(self, path: str, shared: bool = False) -> None:
        if not (self.is_private(path) or path in self.locks.held or self.locks.acquire(path, False, shared)):
            with self._waiting():
                self.locks.acquire(path, True, shared)

    def end_task(self) -> bool:
        """True if the task must run again, because other workers may have used its files."""
        visited, self._visited = self._visited, {}
        written = any(map(self._was_written, visited.items()))
        self._trusting &= not written
        self.locks.release()
        if self.folder or not self.policy.private or not (self._must_move or self._has_changed()):
            if self.folder:
                self.folder.note_sizes()
            return written
        self.folder = PrivateFolder(self.start, self._home, keep=not self.policy.checking)
        os.chdir(self.folder.path)
        return True

    @staticmethod
    def _was_written(visit: tuple[str, int]) -> bool:
        """A file that has come and gone shows in the folder's own time. A folder that is gone was the point's own."""
        folder, since = Path(visit[0]), visit[1]
        with suppress(OSError):
            return folder.stat().st_ctime_ns >= since - CLOCK_TICK or _written_since(folder, since)
        return False

    def _has_changed(self) -> bool:
        if (began := time.monotonic()) < self._next_look:
            return False
        since, self._looked = self._looked, time.time_ns()
        changed = _written_since(self.start, since)
        self._next_look = began + (time.monotonic() - began) / _LOOK_SHARE
        return changed
