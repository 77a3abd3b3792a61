"""Seeing which files a user's code reads and writes, and which programs it starts.

Python's audit events name all that goes through Python. Of compiled code, only the fact that it writes is known,
so a file that the source names counts as read until the code may have written it.
"""

import importlib.util
import os
import site
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import bsmscout.plugin
from bsmscout_plugins.calculators.naming import SYSTEM

MOST_PATHS = 1000
_LAUNCHES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn")


def _installed() -> tuple[str, ...]:
    """The folders of the system, of Python and its libraries and of bsmscout, and those of caches."""
    ours = (Path(bsmscout.plugin.__file__).parents[1], Path(__file__).parents[2])
    python = (Path(sys.executable).resolve().parent, Path(os.__file__).parent)
    libraries = (*site.getsitepackages(), site.getusersitepackages())
    folders = (*SYSTEM, *python, *libraries, *ours, os.path.expanduser("~/.cache"))  # noqa: PTH111  it never raises
    return tuple(f"{os.path.realpath(str(folder))}/" for folder in folders)


def _places_of(package: str) -> tuple[str, ...]:
    spec = importlib.util.find_spec(package) if package.isidentifier() and package not in sys.modules else None
    if spec is None:
        return ()
    folders = tuple(f"{os.path.realpath(folder)}/" for folder in spec.submodule_search_locations or ())
    return folders or (os.path.realpath(str(spec.origin)),)


def _is_code(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix in (".py", ".sh") or file.read(4).startswith((b"\x7fELF", b"#!"))


class Footprint:
    def __init__(self, start: Path, named: Iterable[Path], package: str) -> None:
        """`start` is the scan's working directory. The files of `package` count as the user's, even if installed."""
        self.shares_files = False
        self._start = start
        self._doubtful = {str(path): False for path in named}
        """Files that may be read or written, and whether Python has opened them for both."""
        self._began, self._installed, self._own = time.time_ns(), _installed(), _places_of(package)
        self._roles: dict[str, str] = {}
        """By real path."""
        self._names: dict[str, str] = {}
        """The real path of each name that was read."""
        self._news: dict[str, str] = {}
        self._seen: set[tuple[Any, int]] = set()
        self._logs: list[str] = []
        self._launches = self._writes = self._python_wrote = self._looking = False
        self._counters: int | None = None
        with suppress(OSError):  # Linux alone has them
            self._counters = os.open("/proc/self/io", os.O_RDONLY)
        sys.addaudithook(self._audit)

    def take_news(self) -> dict[str, str]:
        """For `Outcome.paths`: what has not been reported yet."""
        for name, updated in list(self._doubtful.items()):
            self._settle(name, updated or self._writes)
        news, self._news = self._news, {}
        return news

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Notice if compiled code writes meanwhile. Its file may have a fixed name, as fort.10 has."""
        before, self._python_wrote = self._unexplained_bytes(), False
        try:
            yield
        finally:
            wrote = self._unexplained_bytes() > before
            self.shares_files |= wrote and not self._python_wrote
            self._writes |= wrote or self.shares_files or self._counters is None

    def _unexplained_bytes(self) -> int:
        """All that this process and its children have written (wchar in proc(5)), less their printing and logs."""
        if self._counters is None or self.shares_files:
            return 0
        written = int(os.pread(self._counters, 256, 0).split()[3]) - os.fstat(1).st_size
        for path in self._logs:
            with suppress(OSError):
                written -= Path(path).stat().st_size
        return written

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike) and not self._looking:
            self._python_wrote |= bool(details[2] & os.O_ACCMODE and not details[2] & os.O_APPEND)
            if self._is_new(details[0], details[2]):
                self._opened(os.fsdecode(details[0]), details[2])
        elif event in _LAUNCHES:
            self.shares_files = self._launches = True
            for path in [path for path, role in self._roles.items() if role == "overwritten"]:
                self._note(path, "scratch")
            folder = details[2] if event == "subprocess.Popen" else None
            self._may_run(details[0] if event == "os.system" else details[1], folder)
        elif event == "ctypes.dlopen":
            self._may_run(details[:1])
        elif event == "import":  # it names a file only for an extension module
            self._may_run(details[1:2])

    def _is_new(self, name: Any, flags: int) -> bool:
        new = (name, flags) not in self._seen and len(self._seen) < 100 * MOST_PATHS
        if new:
            self._seen.add((name, flags))
        return new

    def _may_run(self, line: Any, folder: Any = None) -> None:
        """The programs, scripts and libraries among these words are inputs."""
        parts = [os.fsdecode(part) for part in (line if isinstance(line, list | tuple) else [line]) if part]
        for word in {*parts, *(word for part in parts for word in part.split())}:
            path, self._looking = Path(os.fsdecode(folder or ""), word), True
            with suppress(OSError, ValueError):
                if path.is_file() and self._is_new(path, -1) and _is_code(path):
                    self._opened(str(path), os.O_RDONLY)
            self._looking = False

    def _opened(self, name: str, flags: int) -> None:
        with suppress(ValueError):  # not a module's bytecode
            name = name if flags & os.O_ACCMODE else importlib.util.source_from_cache(name)
        if "__pycache__" in name or "\0" in name:
            return
        path = os.path.realpath(name)
        if flags & os.O_APPEND and path not in self._logs and len(self._logs) < MOST_PATHS:
            self._logs.append(path)
            self._python_wrote = True
        if not self._is_users(path):
            return
        role = self._roles.get(path)
        if flags & os.O_TRUNC:
            self.shares_files = True
            self._note(path, "scratch" if self._launches or role == "scratch" else "overwritten")
        elif flags & os.O_RDWR and not flags & os.O_CREAT and role in (None, "input"):  # "r+"
            self._doubtful[name] = True
        elif flags & os.O_ACCMODE:
            self._note(path, role if role in ("scratch", "overwritten") else "output")
        elif role == "overwritten":
            self._note(path, "scratch")
        elif self._is_old(name):  # a newer file is some program's output
            self._doubtful.pop(name, None)
            self._read(name)

    def _is_old(self, name: str) -> bool:
        return Path(name).is_file() and Path(name).stat().st_mtime_ns < self._began

    def _settle(self, name: str, may_write: bool) -> None:
        if self._is_old(name):
            self._read(name)
        elif may_write and name in self._names:
            self._note(self._names.pop(name), "output")

    def _read(self, name: str) -> None:
        """It is reported by the name that was used: a link or the working directory may later lead to another file."""
        if name in self._names or len(self._names) >= MOST_PATHS:
            return
        path = self._names[name] = os.path.realpath(name)
        if self._is_users(path) and self._roles.setdefault(path, "input") == "input":
            self._news[str(Path(name).absolute())] = "input"
            if not Path(name).is_absolute() and Path.cwd() == self._start:
                self._news[name] = "input"

    def _is_users(self, path: str) -> bool:
        return path.startswith(self._own) or not path.startswith(self._installed)

    def _note(self, path: str, role: str) -> None:
        if self._roles.get(path) != role and (path in self._roles or len(self._roles) < MOST_PATHS):
            self._roles[path] = self._news[path] = role
