"""A worker's own copy of the working directory, in which the user's code finds its data and writes undisturbed.

The copy lies at the same absolute path below the worker's home, so that `..` works. Small files are copied, since a
program may overwrite them. All else is a link to the original. When the worker ends, what it wrote is handed back.
"""

import json
import math
import os
import shutil
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bsmscout.workers.file_locks import FileLocks

LARGEST_COPY = 1 << 20
"""Bytes. Cards and outputs that programs overwrite are smaller; grids and libraries are often larger."""
MOST_BYTES, MOST_ENTRIES = 16 << 20, 2000
"""For one worker. Beyond these, files and folders are links, so that a thousand workers fit on a disk."""
GROWN = 1.25
"""A file that has grown by this factor since the worker's first point collects results, and is no scratch file."""
_ROOT, _MADE, _SIZES = "cwd", "cwd-made", "cwd-sizes"


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with suppress(OSError):  # a folder above that may be entered but not listed
        return list(os.scandir(folder))
    return []


def may_be_written(folder: Path) -> bool:
    """Hidden folders, environments and scans hold no scratch files of the user's code."""
    marks = ("pyvenv.cfg", "state/lock")
    return not folder.name.startswith((".", "bsmscout-", "__")) and not any((folder / m).exists() for m in marks)


def own_name(path: Path, worker: int | None = None) -> Path:
    """Beside a file that several workers have filled, the place of one worker's version."""
    return path.with_name(f"{path.name}.worker-{worker or os.getpid()}")


def _written(home: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """The files in a worker's private folder that are newer than that."""
    made = (home / _MADE).stat().st_mtime_ns
    for folder, _, names in os.walk(home / _ROOT):
        for path in (Path(folder, name) for name in names):
            with suppress(OSError):
                if not path.is_symlink() and (status := path.stat()).st_mtime_ns >= made:
                    yield path, status


class PrivateFolder:
    """The copy of `start` below `home`."""

    def __init__(self, start: Path, home: Path, keep: bool = True) -> None:
        """Without `keep`, nothing is handed back."""
        self._home, self._measured = home, not keep
        self.root = str(home.resolve() / _ROOT)
        self.path = self._copy_of(start)
        self.path.mkdir(parents=True)
        self._copies: dict[str, int] = {}
        """The modification time of each copied file."""
        for below, folder in zip((start, *start.parents), start.parents, strict=False):
            for entry in _entries(folder):
                if entry.name != below.name:
                    self._copy_of(entry.path).symlink_to(entry.path)
        self._fill(start)
        if keep:
            (home / _MADE).touch()

    def _copy_of(self, path: Path | str) -> Path:
        return Path(f"{self.root}{path}")

    def _fill(self, start: Path) -> None:
        """Breadth first, so that the limits fall on the deepest folders."""
        waiting, room, places = deque([_entries(start)]), MOST_BYTES, MOST_ENTRIES
        while waiting:
            for entry in waiting.popleft():
                copy = self._copy_of(entry.path)
                with suppress(OSError):
                    if entry.is_dir(follow_symlinks=False) and may_be_written(Path(entry.path)):
                        if places > 0 and len(inside := _entries(Path(entry.path))) < places:
                            copy.mkdir()
                            waiting.append(inside)
                            places -= 1 + len(inside)
                            continue
                    elif entry.is_file(follow_symlinks=False) and len(self._copies) < MOST_ENTRIES:
                        status = entry.stat()
                        if status.st_size <= min(room, LARGEST_COPY) and not status.st_mode & 0o100:
                            shutil.copy2(entry.path, copy)
                            self._copies[str(copy)] = copy.stat().st_mtime_ns
                            room -= status.st_size
                            continue
                with suppress(OSError):
                    copy.symlink_to(entry.path)

    def note_sizes(self) -> None:
        """Once, after the first task."""
        if not self._measured:
            self._measured = True
            sizes = {str(path): status.st_size for path, status in _written(self._home)}
            (self._home / _SIZES).write_text(json.dumps(sizes))

    def holds(self, path: str) -> bool:
        return path.startswith(f"{self.root}/")

    def original(self, path: str) -> str:
        """The path of which an absolute one is the copy, or else itself."""
        return path.removeprefix(self.root) if self.holds(path) else path

    def is_untouched(self, path: str, status: os.stat_result) -> bool:
        """Whether it is a copy that still has the original's content."""
        return self._copies.get(path) == status.st_mtime_ns

    def share(self, path: str) -> None:
        """Make a log a link to the user's own, so that it gets the lines of every worker."""
        copy, original = Path(path), Path(self.original(path))
        if original.parent.is_dir() and (not copy.exists() or self.is_untouched(path, copy.stat())):
            copy.unlink(missing_ok=True)
            copy.symlink_to(original)


def _is_in_use(path: Path, locks: FileLocks) -> bool:
    """As the scratch file of a point that is running there now."""
    return not all(locks.acquire(str(place), wait=False) for place in (path, path.parent))


def hand_back(home: Path, worker: int) -> None:
    """Move the files that a worker wrote to where the user expects them.

    Of several versions of a scratch file the newest stays. Those of a file that collects results all stay.
    """
    if not (home / _MADE).exists():
        return
    made, locks, sizes = (home / _MADE).stat().st_mtime_ns, FileLocks(), {}
    with suppress(OSError, ValueError):
        sizes = json.loads((home / _SIZES).read_bytes())
    for copy, status in list(_written(home)):
        original = Path(str(copy).removeprefix(str(home / _ROOT)))
        with suppress(OSError):
            if original.exists():
                if original.stat().st_mtime_ns >= made and status.st_size > GROWN * sizes.get(str(copy), math.inf):
                    original = own_name(original, worker)
                elif original.stat().st_mtime_ns >= status.st_mtime_ns or _is_in_use(original, locks):
                    continue
            original.parent.mkdir(parents=True, exist_ok=True)
            shutil.move(copy, original)
    locks.release()
