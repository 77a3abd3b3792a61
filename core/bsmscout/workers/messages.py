"""What the driver and a worker say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from bsmscout.plugin import Calculator, Discovery, Floats, Outcome, Variable
from bsmscout.store.watchlist import Usage


@dataclass(frozen=True)
class Spec:
    """All that a worker needs to build a calculator."""

    name: str
    plugin: type[Calculator]
    options: dict[str, Any]
    timeout: float | None = None
    origins: Mapping[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class FilePolicy:
    """How a worker keeps the files that the user's code writes apart from those of other workers."""

    private: bool = False
    """Move into a private copy of the working directory once the code writes there."""
    trusted: bool = False
    """The user has asked for several workers, so programs may run side by side in a folder that they only read."""
    checking: bool = False
    """The worker only repeats points, so the logs that it opens are thrown away."""
    first: bool = True
    """No other worker of this pool has loaded the code yet."""


@dataclass(frozen=True)
class Call:
    """One calculator's part in a task, with its columns as the plan has settled them."""

    name: str
    needs: tuple[str, ...]
    provides: tuple[str, ...] | None
    """None asks for a discovery."""
    needs_files: tuple[str, ...] = ()
    block: int | None = None
    formulas: tuple[tuple[str, str], ...] = ()
    """In a chain: the name and the expression of each column that must be computed before this call."""
    gate: tuple[bytes, ...] = ()
    """In a chain: the pickled bounds that a point must pass to reach this call."""
    arguments: tuple[Variable, ...] = ()
    """What the calculator gets of the columns in `needs`. Empty if each is one real number."""
    outputs: tuple[Variable, ...] = ()
    """Those that are not one real number."""
    whole_files: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Task:
    """Some consecutive points, for one calculator or for a chain of them."""

    calls: tuple[Call, ...]
    names: tuple[str, ...]
    inputs: Floats
    """Shape (len(names), n)."""
    files: dict[str, list[bytes]]
    start: int = 0
    texts: tuple[str, ...] = ()
    """The words whose codes occur in `inputs`."""

    @property
    def stop(self) -> int:
        return self.start + self.inputs.shape[1]

    def part(self, start: int, stop: int) -> "Task":
        rows = slice(start - self.start, stop - self.start)
        files = {name: each[rows] for name, each in self.files.items()}
        return Task(self.calls, self.names, self.inputs[:, rows], files, start, self.texts)


@dataclass
class Reply:
    """What came of a task."""

    outcomes: list[Outcome]
    """For each call. They cover the task's first rows, perhaps not all. If `lost`, one row says what went wrong."""
    seconds: list[float] = field(default_factory=list)
    """For each call."""
    lost: bool = False
    """The task as a whole raised, crashed or timed out."""
    culprit: int | None = None
    """The row to blame for that, if it is known."""
    call: int = 0
    """The call to blame."""
    retry: bool = False
    """The cause may lie outside the calculator: the worker was killed."""
    discovered: Discovery | None = None
    printed: str = ""
    usage: Usage | None = None

    @property
    def rows(self) -> int:
        return self.outcomes[0].values.shape[1]


def lost_task(error: BaseException, culprit: int | None = None, call: int = 0, retry: bool = False) -> Reply:
    outcome = Outcome(np.empty((0, 1)))
    outcome.reject(0, error)
    return Reply([outcome], lost=True, culprit=culprit, call=call, retry=retry)


class Executor(Protocol):
    """Runs tasks."""

    def submit(self, task: Task, alone: bool) -> None:
        """Start a task. `alone` says that no other will run beside it."""

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        """The tasks that have ended, after waiting up to that many seconds for one."""

    def fileno(self) -> int:
        """A file descriptor that is readable when `collect` has something to do."""

    def close(self) -> None:
        """Drop all running tasks. New ones may follow."""
