"""What the driver and a worker say to each other."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from bsmscout.plugin import Calculator, Floats, Outcome


@dataclass(frozen=True)
class Spec:
    """All that a worker needs to build a calculator."""

    name: str
    plugin: type[Calculator]
    options: dict[str, Any]
    timeout: float | None = None
    origins: Mapping[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Task:
    """Some consecutive rows of a stage's batch."""

    start: int
    inputs: Floats
    """Shape (len(needs), n)."""
    files: dict[str, list[bytes]]
    needs: tuple[str, ...]
    provides: tuple[str, ...] | None
    """Both as the plan has settled them. None asks for a discovery."""

    @property
    def stop(self) -> int:
        return self.start + self.inputs.shape[1]

    def part(self, start: int, stop: int) -> "Task":
        rows = slice(start - self.start, stop - self.start)
        files = {name: each[rows] for name, each in self.files.items()}
        return Task(start, self.inputs[:, rows], files, self.needs, self.provides)


@dataclass
class Reply:
    """What came of a task."""

    outcome: Outcome
    """Of its first rows, perhaps not all. With `casualty`, of one row: what went wrong."""
    seconds: float = 0.0
    casualty: bool = False
    """The task as a whole raised, crashed or timed out."""
    culprit: int | None = None
    """The row to blame for that, if it is known."""
    retry: bool = False
    """The cause may lie outside the calculator: the worker was killed."""
    discovered: tuple[str, ...] = ()
    printed: str = ""


class Executor(Protocol):
    """Runs the tasks of one calculator."""

    def submit(self, task: Task, alone: bool) -> None:
        """Start a task. `alone` says that no other will run beside it."""

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        """The tasks that have ended, after waiting up to that many seconds for one."""

    def close(self) -> None:
        """End at once."""
