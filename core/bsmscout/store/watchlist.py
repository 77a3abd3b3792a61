"""The files that calculators were seen to read. The physics depends on them, whether or not the manifest names them."""

import functools
import logging
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.store.inputs import digest

log = logging.getLogger("bsmscout")


class InputChanged(InputError):
    def __init__(self, paths: list[str]) -> None:
        self.paths = list({os.path.realpath(path): Path(path).absolute() for path in paths}.values())
        lines = [f"{path} has changed, or is not the file first read by that name." for path in self.paths]
        hint = "Restore it, or start a new scan. If the change alters no result, resume with --accept FILE."
        super().__init__("\n  ".join(["the physics is not what this scan started with", *lines, hint]))


def _stamp(path: str) -> tuple[int, ...] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _other_than(files: Iterable[str], paths: Iterable[str]) -> list[str]:
    real = set(map(os.path.realpath, files))
    return sorted(path for path in paths if os.path.realpath(path) not in real)


class Watchlist:
    def __init__(self, digests: Mapping[str, str] | None = None) -> None:
        self.digests = dict(digests or {})
        """From all sittings, by the names that were used. A relative one starts from the working directory."""
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        """Of the files that were read in this one."""
        self._outputs: set[str] = set()
        self._real = functools.cache(os.path.realpath)

    @classmethod
    def resumed(cls, digests: Mapping[str, str], accept: Iterable[str], exempt: Iterable[str]) -> "Watchlist":
        """Refuses if a file has changed since. The exempt ones count only if they are read again."""
        watchlist = cls({path: digests[path] for path in _other_than(accept, digests)})
        if changed := watchlist.changed(_other_than(exempt, watchlist.digests)):
            raise InputChanged(changed)
        return watchlist

    def see(self, paths: Mapping[str, str]) -> None:
        """Take note of `Outcome.paths`."""
        for path, role in paths.items():
            if role != "input":
                self._outputs.add(path)
                for name in [name for name in self.digests if self._real(name) == path]:
                    del self.digests[name]
                    self._stamps.pop(name, None)
            elif path not in self._stamps and Path(path).is_file() and self._real(path) not in self._outputs:
                self._stamps[path] = None if path in self.digests else _stamp(path)
                if path not in self.digests:
                    self.digests[path] = digest(Path(path))
                    log.debug("A calculator reads %s.", path)

    def changed(self, paths: Collection[str]) -> list[str]:
        """A file that is gone has not changed: it can make a point fail, but not make it wrong."""
        return [path for path in paths if Path(path).is_file() and digest(Path(path)) != self.digests[path]]

    def refuse_changes(self) -> None:
        """Called before results are saved, so that none from a changed file ever are."""
        touched = {path: now for path, before in self._stamps.items() if (now := _stamp(path)) != before}
        if changed := self.changed(touched):
            raise InputChanged(changed)
        self._stamps.update(touched)
