"""Seeing, through Python's audit events, which files a user's code reads and writes and whether it starts programs."""

import importlib.util
import os
import site
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import bsmscout.plugin

MOST_PATHS = 1000
_LAUNCHES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn")
_SYSTEM = ("/dev", "/proc", "/sys", "/etc", "/usr/lib", "/usr/share", "/var/run", "/run")


def _installed() -> tuple[str, ...]:
    """The folders of the system, of Python's libraries and of bsmscout, and those of caches."""
    ours = (Path(bsmscout.plugin.__file__).parents[1], Path(__file__).parents[2])
    libraries = (Path(os.__file__).parent, *site.getsitepackages(), site.getusersitepackages())
    folders = (*_SYSTEM, *libraries, *ours, os.path.expanduser("~/.cache"))  # noqa: PTH111  it never raises
    return tuple(f"{os.path.realpath(str(folder))}/" for folder in folders)


class Footprint:
    """Files that a compiled extension or another program opens raise no event, and are not seen."""

    def __init__(self) -> None:
        self.shares_files = False
        self._began, self._installed, self._launches = time.time_ns(), _installed(), False
        self._roles: dict[str, str] = {}
        self._news: dict[str, str] = {}
        self._seen: set[tuple[Any, int]] = set()
        sys.addaudithook(self._audit)

    def take_news(self) -> dict[str, str]:
        """For `Outcome.paths`: what has not been reported yet."""
        news, self._news = self._news, {}
        return news

    def _audit(self, event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | bytes | os.PathLike):
            if (details[0], details[2]) not in self._seen and len(self._seen) < 100 * MOST_PATHS:
                self._seen.add((details[0], details[2]))
                self._opened(os.fsdecode(details[0]), details[2])
        elif event in _LAUNCHES:
            self.shares_files = self._launches = True
            for path in [path for path, role in self._roles.items() if role == "overwritten"]:
                self._note(path, "scratch")

    def _opened(self, name: str, flags: int) -> None:
        with suppress(ValueError):  # not a module's bytecode
            name = name if flags & os.O_ACCMODE else importlib.util.source_from_cache(name)
        if "__pycache__" in name or "\0" in name or (path := os.path.realpath(name)).startswith(self._installed):
            return
        role = self._roles.get(path)
        if flags & os.O_TRUNC:
            self.shares_files = True
            self._note(path, "scratch" if self._launches or role == "scratch" else "overwritten")
        elif flags & os.O_ACCMODE:
            self._note(path, role if role in ("scratch", "overwritten") else "output")
        elif role == "overwritten":
            self._note(path, "scratch")
        elif role is None and Path(path).is_file() and Path(path).stat().st_mtime_ns < self._began:
            self._note(path, "input")  # a newer file is some program's output

    def _note(self, path: str, role: str) -> None:
        if self._roles.get(path) != role and (path in self._roles or len(self._roles) < MOST_PATHS):
            self._roles[path] = self._news[path] = role
