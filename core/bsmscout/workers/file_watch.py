"""Following the files, programs and packages that the user's code uses, through Python's audit events."""

import gc
import importlib.metadata
import importlib.util
import os
import re
import shutil
import site
import socket
import stat
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bsmscout.store.watchlist import ON_PATH, Usage, file_version
from bsmscout.workers.file_guard import CLOCK_TICK, FileGuard
from bsmscout.workers.open_files import OpenFiles

MOST_NAMES = 1000
"""Of each kind, for one worker. Code that makes a new name for each point must not fill the memory."""
MOST_STALE_READS = 2
"""Points of one worker that are checked because they read an output which their program did not write."""
_SHELL = re.compile(r"(>>|\bcd\s)\s*['\"]?([^\s;&|'\"$`]+)(?![^\s;&|'\"])")
"""A log that a shell command appends to, or a folder that it enters."""
_SYSTEM: tuple[str, ...] = ("/bin", "/sbin", "/lib", "/lib64", "/etc", "/dev", "/proc", "/sys", "/run", "/var/run")
_SYSTEM += tuple(f"/usr/{name}" for name in ("bin", "lib", "lib64", "libexec", "share"))


def _prefixes(*folders: Any) -> tuple[str, ...]:
    return tuple(f"{os.path.realpath(folder)}/" for folder in folders)


def _is_code(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix in (".py", ".sh") or file.read(4).startswith((b"\x7fELF", b"#!"))


class FileWatch:
    """Collects a `Usage` for the driver, and tells the guard of each write before it happens."""

    def __init__(self, guard: FileGuard, signals: Any) -> None:
        self.guard, self._signals = guard, signals
        self._usage: Usage | None = None
        self._started = self._active = False
        self._inside = threading.local()
        self._began = 0
        self._frozen: set[str] = set()
        self._own: tuple[str, ...] = ()
        self._read: set[str] = set()
        """Names that need no second look."""
        self._outputs: set[str] = set()
        self._fresh: dict[str, int] = {}
        """Files that had just been written when they were read, with the time of that."""
        self._launches = self._stale_reads = 0
        self._read_at: dict[str, int] = {}
        """For each such file, the number of programs that had been started when it was last read."""
        self._open_files = OpenFiles()
        self._listed: set[str] = set()
        self._launched: set[tuple[str, str]] = set()
        self._modules: set[str] = set()
        self._handlers: dict[str, Callable[..., None]] = {
            "open": self._open,
            "subprocess.Popen": lambda program, line, folder, _: self._launch(line, folder),
            "os.system": self._launch,
            "os.posix_spawn": lambda program, line, _: self._launch(line),
            "os.spawn": lambda mode, program, line, _: self._launch(line),
            "sqlite3.connect": lambda file: self.guard.append(os.fsdecode(file)),  # it has locks of its own
            "ctypes.dlopen": self._use_code,
            "import": lambda module, file, *_: self._use_code(file),  # only an extension module has a file here
            **dict.fromkeys(("os.listdir", "os.scandir"), self._list),
            **dict.fromkeys(("os.mkdir", "os.remove", "os.rename", "os.rmdir", "shutil.rmtree"), self._change),
        }

    @contextmanager
    def loading(self, frozen: Collection[str], own: Collection[str]) -> Iterator[None]:
        if not self._started:
            self._started, self._modules = True, set(sys.modules)
            self._libraries = _prefixes(*site.getsitepackages(), site.getusersitepackages())
            python = (Path(sys.executable).resolve().parent, Path(os.__file__).parent)
            ours = [Path(str(sys.modules[name].__file__)).parent for name in self._modules if name.isidentifier()
                    and name.startswith("bsmscout")]  # fmt: skip
            self._installed = self._libraries + _prefixes(*_SYSTEM, *python, *ours, os.path.expanduser("~/.cache"))  # noqa: PTH111
            sys.addaudithook(self._audit)
        self._frozen.update(map(os.path.realpath, frozen))
        self._own += tuple(own)
        self.guard.loading = True
        try:
            with self.watching():
                yield
        finally:
            self.guard.loaded()

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._active, self._began = self._started, time.time_ns()
        try:
            yield
        finally:
            self._active = False

    def end_task(self) -> bool:
        """Whether the task must run again."""
        self._open_files.flush(len(self._outputs))
        again = self._started and self.guard.end_task()
        if again:
            gc.collect()  # an ended call may have left a file or a database locked
            self._news.private = self.guard.folder is not None
            self._outputs.clear()  # so that the point which writes them is noted
        return again

    def add_input(self, name: str, place: str | None = None) -> None:
        """`place` is where its content lies now, if that is elsewhere."""
        with suppress(OSError):
            self._news.inputs[name] = file_version(Path(place or name))
            self._note_row()

    def take(self) -> Usage | None:
        """What has not been reported yet."""
        if self._started and len(sys.modules) != len(self._modules):
            new, self._modules = sys.modules.keys() - self._modules, set(sys.modules)
            for name in (name for name in new if name.isidentifier()):
                self._add_package(name)
        usage, self._usage = self._usage, None
        return usage

    @property
    def _news(self) -> Usage:
        self._usage = self._usage or Usage()
        return self._usage

    def _note_row(self) -> None:
        self._news.rows.add(max(self._signals[0], 0))

    def _add_package(self, name: str) -> None:
        attributes = getattr(sys.modules.get(name), "__dict__", {})
        if os.path.realpath(attributes.get("__file__") or "/").startswith(self._libraries):
            try:
                self._news.packages[name] = importlib.metadata.version(name)
            except importlib.metadata.PackageNotFoundError:
                if isinstance(version := attributes.get("__version__"), str):
                    self._news.packages[name] = version

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if self._active and (handler := self._handlers.get(event)) and not getattr(self._inside, "now", False):
            self._inside.now = True
            try:
                handler(*details)
            except (OSError, ValueError, TypeError):
                pass  # the call itself will fail in the same way, and say so
            finally:
                self._inside.now = False

    def _is_users(self, path: str) -> bool:
        return "__pycache__" not in path and (path.startswith(self._own) or not path.startswith(self._installed))

    def _open(self, file: Any, mode: Any, flags: int) -> None:
        name = os.fsdecode(file)
        if not flags & os.O_ACCMODE:
            if name not in self._read:
                self._use(name)
        elif self._is_users(os.path.realpath(name)):
            if flags & os.O_APPEND:
                self.guard.append(name)
            else:
                self.guard.write(name, anew=bool(flags & os.O_TRUNC))
            self._add_output(self.guard.original(os.path.realpath(name)))

    def _change(self, name: Any, *_: Any) -> None:
        self.guard.change(os.fsdecode(name))

    def _add_output(self, path: str) -> None:
        if path not in self._outputs and len(self._outputs) < MOST_NAMES:
            self._outputs.add(path)
            self._news.outputs.append(path)
            self._note_row()

    def _use(self, given: str) -> None:
        """A file is an input unless it has changed since the task began: then a program has just written it."""
        name = given
        with suppress(ValueError):  # not a module's bytecode
            name = importlib.util.source_from_cache(given)
        place = os.path.realpath(name)
        path = self.guard.original(place)
        if path in self._fresh and (path in self._outputs or self._read_at[path] < self._launches):
            return self._use_output(path, Path(place).stat().st_ctime_ns, private=place != path)
        if path in self._outputs or len(self._read) >= 10 * MOST_NAMES:
            return
        if self._is_users(path) and path not in self._frozen and stat.S_ISREG((status := Path(place).stat()).st_mode):
            copied = self.guard.folder and self.guard.folder.is_untouched(place, status)
            if not copied and (place != path or status.st_ctime_ns >= self._began - CLOCK_TICK):
                return self._use_output(path, status.st_ctime_ns, private=place != path)
            # By the name that was used: a link or the working directory may later lead to another file.
            self.add_input(self.guard.original(str(Path(name).absolute())), place)
            if not Path(name).is_absolute() and self.guard.original(str(Path.cwd())) == str(self.guard.start):
                self.add_input(name, place)
        self._read.add(given)

    def _use_output(self, path: str, written: int, private: bool) -> None:
        """A file that a program has written is read."""
        if len(self._fresh) >= MOST_NAMES:
            self._fresh, self._read_at = {}, {}
        rewritten, launched = self._fresh.get(path, written) != written, self._launches > self._read_at.get(path, 0)
        if launched and self._fresh.get(path) == written and self._stale_reads < MOST_STALE_READS:
            self._stale_reads += 1  # the program may have failed, and left the point before's output
            self._news.doubtful = True
            self._note_row()
        if (rewritten or launched) and path not in self._outputs:
            self._add_output(path)
            if not private and self.guard.locks.held.isdisjoint((path, *map(str, Path(path).parents))):
                self._news.scratch.append(f"{socket.gethostname()}:{path}")
        self._fresh[path], self._read_at[path] = written, self._launches

    def _list(self, folder: Any) -> None:
        path = self.guard.original(os.path.realpath(os.fsdecode(folder or ".")))
        importing = "importlib" in sys._getframe(2).f_code.co_filename
        if not importing and path not in self._listed and len(self._listed) < MOST_NAMES and self._is_users(path):
            self._listed.add(path)
            if len(names := [each.name for each in Path(path).iterdir()]) <= MOST_NAMES:
                self._news.listings[path] = names

    def _launch(self, line: Any, given: Any = None) -> None:
        """The programs and scripts among the words of a command are inputs."""
        folder = os.fsdecode(given or ".")
        self.guard.launch(folder)
        self._launches += 1
        parts = [os.fsdecode(part) for part in (line if isinstance(line, list | tuple) else [line])]
        for command, name in _SHELL.findall(" ".join(parts)):
            (self.guard.append if command == ">>" else self.guard.launch)(str(Path(folder, name)))
        for word in {*parts, *(word for part in parts for word in part.split())}:
            if (folder, word) not in self._launched and len(self._launched) < 10 * MOST_NAMES:
                self._launched.add((folder, word))
                with suppress(OSError, ValueError):
                    self._use_code(Path(folder, word))
                    if "/" not in word and (found := shutil.which(word)) and self._is_users(os.path.realpath(found)):
                        self.add_input(ON_PATH + word, found)

    def _use_code(self, file: Any) -> None:
        if file and (name := os.fsdecode(file)) not in self._read and Path(name).is_file() and _is_code(Path(name)):
            self._use(name)
