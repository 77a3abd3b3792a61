"""Changing many files as one: write them aside, name them in the checkpoint, then rename them into place.

A reader therefore sees only whole files, and never a row that a resumed scan would not keep. Writing happens in a
thread of its own, beside the search.
"""

import errno
import os
import shutil
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.plugin import State
from bsmscout.store.folder import FORMAT
from bsmscout.store.migrations import upgrade_checkpoint
from bsmscout.store.packing import pack, read_state

CHECKPOINT = "state/checkpoint.npz"
_BACKLOG = 3
Content = bytes | Callable[[Path], None]


def _sync(path: Path) -> None:
    """Make a file's content, or a folder's names, outlast a crash of the machine."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno != errno.EINVAL:  # some network file systems cannot sync a folder
            raise
    finally:
        os.close(descriptor)


def _write(path: Path, content: Content, durable: bool = True) -> None:
    if isinstance(content, bytes):
        path.write_bytes(content)
    else:
        content(path)
    if durable:
        _sync(path)


def replace_file(path: Path, content: Content) -> None:
    aside = path.with_name(f".{path.name}.new")
    _write(aside, content)
    aside.replace(path)
    _sync(path.parent)


def saved_scan(folder: Path) -> State:
    """The driver's part of the last checkpoint, or nothing. It changes no byte."""
    if (folder / CHECKPOINT).exists():
        return upgrade_checkpoint(read_state(folder / CHECKPOINT)["state"])["scan"] or {}
    if (folder / "points").exists():
        raise InputError(f"{folder / CHECKPOINT} is missing, so the scan cannot go on. Its points can be read")
    return {}


def write_checkpoint(folder: Path, state: State) -> None:
    """Replace the checkpoint of a folder in which no scan is running. It then has no work on open points."""
    state = {"format": FORMAT, "failures": {}, "withdrawn": None, **state, "unfinished": []}
    replace_file(folder / CHECKPOINT, pack({"state": state, "serial": 0, "moves": {}}))


class Commits:
    """Writes all changes to one scan folder, in a thread of its own."""

    def __init__(self, folder: Path) -> None:
        self.folder, self._aside = folder, folder / "state" / "staged"
        self._thread = ThreadPoolExecutor(1, "bsmscout-store")
        self._jobs: deque[Future[None]] = deque()
        self._failed = False
        self._moves: dict[str, str] = {}
        """For each file of the next commit, its name while it is aside."""
        self.serial = 0
        self.last = b""
        """The content of the latest checkpoint."""

    def recover(self) -> State | None:
        """Finish the last commit, drop what came after it, and give its state."""
        state = None
        if (self.folder / CHECKPOINT).exists():
            saved, self.last = read_state(self.folder / CHECKPOINT), (self.folder / CHECKPOINT).read_bytes()
            state, self.serial = upgrade_checkpoint(saved["state"]), saved["serial"]
            self._publish({name: aside for name, aside in saved["moves"].items() if (self._aside / aside).exists()})
        shutil.rmtree(self._aside, ignore_errors=True)
        self._aside.mkdir()
        return state

    def put(self, files: dict[str, Content], durable: bool = True) -> None:
        """Add files, by their paths within the folder, to the next commit."""
        for name in files:
            self.serial += 1
            self._moves[name] = str(self.serial)
        places = [(self._aside / self._moves[name], content) for name, content in files.items()]

        def write() -> None:
            for path, content in places:
                _write(path, content, durable)

        self._later(write)

    def commit(self, state: State, then: Callable[[], None]) -> None:
        moves, self._moves = self._moves, {}
        content = self.last = pack({"state": state, "serial": self.serial, "moves": moves})

        def write() -> None:
            _sync(self._aside)
            replace_file(self.folder / CHECKPOINT, content)
            self._publish(moves)
            then()

        self._later(write)

    def keep(self, name: str, checkpoint: bytes) -> None:
        """Save an earlier checkpoint under another name, to go back to."""
        self._later(lambda: replace_file(self.folder / name, checkpoint))

    def _publish(self, moves: dict[str, str]) -> None:
        for name, aside in moves.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._aside / aside).replace(self.folder / name)

    def _later(self, job: Callable[[], None]) -> None:
        def unless_failed() -> None:
            if not self._failed:
                self._failed = True
                job()
                self._failed = False

        self._jobs.append(self._thread.submit(unless_failed))
        while self._jobs and (len(self._jobs) > _BACKLOG or self._jobs[0].done()):
            self._jobs.popleft().result()

    def wait(self) -> None:
        """Wait until everything is written."""
        while self._jobs:
            self._jobs.popleft().result()

    def close(self) -> None:
        self._thread.shutdown()
        self.wait()
