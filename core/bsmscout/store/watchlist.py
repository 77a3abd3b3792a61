"""The files and packages that calculators were seen to use. The physics depends on them, named or not."""

import functools
import logging
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.plugin import State
from bsmscout.store.inputs import digest

log = logging.getLogger("bsmscout")

ON_PATH = "$PATH/"
"""Begins the name of a program that was found through the PATH."""
QUICK_DIGEST = 32 << 20
"""Up to this many bytes, every worker takes a file's checksum. For a larger file the driver takes it, once."""

FileVersion = tuple[int, int, str | None]
"""A file's size, modification time and checksum."""


def file_version(path: Path) -> FileVersion:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, digest(path) if status.st_size <= QUICK_DIGEST else None


@dataclass
class Usage:
    """What a worker has used for the first time."""

    inputs: dict[str, FileVersion] = field(default_factory=dict)
    """By the name that was used, as each was when it was opened."""
    outputs: list[str] = field(default_factory=list)
    """The real paths of files that it wrote."""
    scratch: list[str] = field(default_factory=list)
    """As "host:path", files that a program writes for each point and that nothing keeps from other workers."""
    listings: dict[str, list[str]] = field(default_factory=dict)
    """The names in each folder that it listed."""
    packages: dict[str, str] = field(default_factory=dict)
    """The versions of the installed packages that it imported."""
    rows: set[int] = field(default_factory=set)
    """The rows of its task at which it used a new file."""
    doubtful: bool = False
    """Whether one of those rows read a file that its program should have written, and had not."""
    private: bool = False
    """Whether it has moved to a private folder."""
    worker: str = ""
    """The address of its Dask worker, if it has one."""


class InputChanged(InputError):
    """A file that calculators read, or a package that they import, is not what it was."""

    def __init__(self, changes: list[str], accept: str = "FILE") -> None:
        self.changes = changes
        hint = f"Restore it, or start a new scan. If the change alters no result, resume with --accept {accept}."
        lines = ["the physics is not what this scan started with", *(f"{each}." for each in changes), hint]
        super().__init__("\n  ".join(lines))


def _refusal(changes: dict[str, str]) -> InputChanged:
    """The error for these changes, which say what became of each name. A file with several names is given once."""
    named = {os.path.realpath(_file(name)): f"{_file(name).absolute()} {how}" for name, how in changes.items()}
    return InputChanged(list(named.values()))


_CHANGED = "has changed, or is not the file first read by that name"


def _file(name: str) -> Path:
    """Where a name leads now. A relative one starts from the working directory."""
    return Path(shutil.which(name.removeprefix(ON_PATH)) or name) if name.startswith(ON_PATH) else Path(name)


def _stamp(name: str) -> tuple[int, ...] | None:
    try:
        status = _file(name).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _other_than(files: Iterable[str], names: Iterable[str]) -> list[str]:
    real = {os.path.realpath(each) for file in files for each in (file, _file(ON_PATH + file))}
    return sorted(name for name in names if os.path.realpath(_file(name)) not in real)


def is_general(package: str) -> bool:
    """Whether bsmscout itself needs it, as it does NumPy. A new version of such a library is no new physics."""
    needed = ["bsmscout"]
    for name in needed:
        with suppress(metadata.PackageNotFoundError):
            lines = (line for line in metadata.requires(name) or () if "extra ==" not in line)
            needed += {_normal(re.split(r"[^\w.-]", line)[0]) for line in lines}.difference(needed)
    return any(_normal(name) in needed for name in metadata.packages_distributions().get(package, ()))


def _normal(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


class Watchlist:
    """The checksums of input files, and the versions of packages, over the whole life of a scan."""

    def __init__(self, state: State | None = None) -> None:
        self.digests: dict[str, str] = dict(state["reads"]) if state else {}
        self.listings: dict[str, list[str]] = dict(state["listings"]) if state else {}
        self.packages: dict[str, str] = dict(state["packages"]) if state else {}
        self._stamps: dict[str, tuple[int, ...] | None] = {}
        """The inode, size and times of each file that was read since the last start or resume."""
        self._outputs: set[str] = set()
        self._accepted: list[str] = []
        self._real = functools.cache(os.path.realpath)

    def state(self) -> State:
        return {"reads": self.digests, "listings": self.listings, "packages": self.packages}

    @staticmethod
    def joined(states: Sequence[State]) -> State:
        """The state with all that these have seen. Where they differ, the last one holds."""
        return {key: {name: it for each in states for name, it in each[key].items()} for key in Watchlist().state()}

    @classmethod
    def resumed(
        cls, state: State, accept: Collection[str], copied: Collection[str], exempt: bool, moved: Callable[[str], str]
    ) -> "Watchlist":
        """Refuses if a file has changed or gone since. `moved` gives the place of a path after the project has moved.

        The scan has its own copy of the `copied` files. If they are `exempt`, they count only if they are read again.
        """
        digests = {moved(name): each for name, each in state["reads"].items()}
        listings = {moved(folder): names for folder, names in state["listings"].items()}
        reads = {name: digests[name] for name in _other_than(accept, digests)}
        packages = {name: version for name, version in state["packages"].items() if name not in accept}
        watchlist = cls({"reads": reads, "listings": listings, "packages": packages})
        watchlist._accepted = list(accept)
        uncopied = _other_than(copied, watchlist.digests)
        changes = watchlist.changed(uncopied if exempt else watchlist.digests)
        gone = (name for name in uncopied if _file(name).parent.is_dir() and not _file(name).exists())
        if changes := changes | dict.fromkeys(gone, "is gone"):
            raise _refusal(changes)
        return watchlist

    def see(self, usage: Usage) -> bool:
        """Returns whether it names a file that no worker has named before. Raises `InputChanged`."""
        known, there = len(self._stamps) + len(self._outputs), usage.worker and f" on the worker {usage.worker}"
        for name, now in usage.packages.items():
            if (before := self.packages.get(name, now)) != now and not is_general(name):
                raise InputChanged([f"The package {name} was version {before} and is now {now}{there}"], name)
            self.packages[name] = now
        self._outputs.update(usage.outputs)
        for name in [name for name in self.digests if self._real(name) in usage.outputs] if usage.outputs else ():
            del self.digests[name]
            self._stamps.pop(name, None)
        self.listings = usage.listings | self.listings
        for name, version in usage.inputs.items():
            if self._real(name) not in self._outputs:
                self._see_input(name, version, there)
        return len(self._stamps) + len(self._outputs) != known

    def _see_input(self, name: str, version: FileVersion, there: str) -> None:
        checksum, stamp = version[2], _stamp(name)
        if checksum is None:
            if stamp is None or (name in self._stamps and stamp[1:3] == version[:2]):
                return  # a large file that only the worker's machine has, or one that is known
            checksum = digest(_file(name)) if stamp[1:3] == version[:2] else ""
        if name not in self.digests:
            log.debug("A calculator reads %s.", name)
            listed = self.listings.get(self._real(str(_file(name).parent)))
            if listed is not None and _file(name).name not in listed and _other_than(self._accepted, [name]):
                raise _refusal({name: "is new in a folder that a calculator lists"})
        if not checksum or self.digests.setdefault(name, checksum) != checksum:
            raise _refusal({name: _CHANGED + there})
        self._stamps[name] = stamp if version[2] is None else None

    def changed(self, names: Iterable[str]) -> dict[str, str]:
        there = (name for name in names if _file(name).is_file())
        return {name: _CHANGED for name in there if digest(_file(name)) != self.digests[name]}

    def refuse_changes(self) -> None:
        """Raise `InputChanged` if a file has changed. It is called before any result is saved."""
        touched = {name: now for name, before in self._stamps.items() if (now := _stamp(name)) != before}
        if changes := self.changed(touched):
            raise _refusal(changes)
        self._stamps.update(touched)
