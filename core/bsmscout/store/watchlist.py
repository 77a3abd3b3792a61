"""The files that calculators were seen to read. The physics depends on them, whether or not the manifest names them."""

import logging
import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.store.inputs import digest

log = logging.getLogger("bsmscout")


class InputChanged(InputError):
    def __init__(self, paths: list[str]) -> None:
        self.paths = paths
        lines = [f"{path} has changed since a calculator first read it." for path in paths]
        hint = "Restore it, or start a new scan. If the change alters no result, resume with --accept FILE."
        super().__init__("\n  ".join(["the physics is not what this scan started with", *lines, hint]))


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


class Watchlist:
    def __init__(self, digests: Mapping[str, str] | None = None) -> None:
        self.digests = dict(digests or {})
        """From all sittings."""
        self._stamps: dict[str, tuple[int, int] | None] = {}
        """Of the files that were read in this one."""
        self._outputs: set[str] = set()

    @classmethod
    def resumed(cls, digests: Mapping[str, str], accept: Iterable[str], exempt: Iterable[str]) -> "Watchlist":
        """Refuses if a file has changed since. The exempt ones count only if they are read again."""
        accepted = set(map(os.path.realpath, accept))
        watchlist = cls({path: known for path, known in digests.items() if path not in accepted})
        if changed := watchlist.changed(sorted(watchlist.digests.keys() - map(os.path.realpath, exempt))):
            raise InputChanged(changed)
        return watchlist

    def see(self, paths: Mapping[str, str]) -> None:
        """Take note of `Outcome.paths`."""
        for path, role in paths.items():
            if role != "input":
                self._outputs.add(path)
                self.digests.pop(path, None)
                self._stamps.pop(path, None)
            elif path not in self._outputs and path not in self._stamps and Path(path).is_file():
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
