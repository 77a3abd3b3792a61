"""Sharing one stage's batch among workers, and finding the points to blame when a task is lost."""

import logging
import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Outcome
from bsmscout.workers.messages import Executor, Reply, Task
from bsmscout.workers.sharing import Sharing

log = logging.getLogger("bsmscout")

LONGEST_TASK = 0.25
"""Seconds. Short tasks share out evenly, and little is lost with one."""
PATIENCE = 0.05
WORTH_SPREADING = 0.2
"""Seconds of work after which more workers are started unasked."""
WORTH_SENDING = (1e-4, 0.05)
"""Seconds per point and per batch from which a kernel goes to the cluster."""


@dataclass
class Piece:
    """The outcome of consecutive rows."""

    start: int
    outcome: Outcome

    @property
    def stop(self) -> int:
        return self.start + self.outcome.values.shape[1]


@dataclass
class Lane:
    """Somewhere to run tasks."""

    executor: Executor
    width: Callable[[], int]
    shortest: float
    """Seconds of work that repay the cost of a task."""


class Dispatcher:
    def __init__(self, name: str, local: Lane, block: int | None, automatic: bool) -> None:
        self.name, self.local, self.block, self.automatic = name, local, block, automatic
        self.remote: Lane | None = None
        self.always_remote = False
        self.cost: float | None = None
        """Recent seconds per point."""
        self.seconds = 0.0
        self._sharing = Sharing(name, automatic)
        self._warned: set[str] = set()

    def _spreads(self, work: float) -> bool:
        """Whether a batch of that many seconds is shared among the local workers."""
        if self.automatic:
            return not self._sharing.risky and self.seconds > WORTH_SPREADING and work > 8 * self.local.shortest
        return self.cost is None or work > 2 * self.local.shortest

    def _worth_sending(self, work: float) -> bool:
        slow = self.seconds > WORTH_SPREADING and (self.cost or 0.0) > WORTH_SENDING[0] and work > WORTH_SENDING[1]
        return self.always_remote or slow

    def _size(self, lane: Lane, width: int, left: int) -> int:
        block = self.block or 1
        if self.cost is None:
            return block
        share = left if width == 1 else max(math.ceil(left / (2 * width)), math.ceil(lane.shortest / self.cost))
        longest = int(max(LONGEST_TASK, lane.shortest) / self.cost)
        return block * max(1, min(math.ceil(share / block), longest // block))

    def run(self, batch: Task, done: list[Piece]) -> Iterator[Piece | None]:
        """Evaluate the rows that `done` lacks. Yields each piece as it ends, and None now and then while waiting."""
        edges = [0, *(edge for piece in sorted(done, key=lambda p: p.start) for edge in (piece.start, piece.stop))]
        todo = deque(gap for gap in zip(edges[::2], [*edges[1::2], batch.stop], strict=True) if gap[0] < gap[1])
        running, retried = 0, set[int]()
        lane = self.local
        while todo or running:
            work = batch.stop * (self.cost or 0.0)
            if not running:
                lane = self.remote if self.remote and self._worth_sending(work) else self.local
            width = lane.width() if lane is self.remote or self._spreads(work) else 1
            while todo and running < width:
                start, stop = todo.popleft()
                cut = min(stop, start + self._size(lane, width, stop - start + sum(b - a for a, b in todo)))
                if cut < stop:
                    todo.appendleft((cut, stop))
                lane.executor.submit(batch.part(start, cut), alone=width == 1 or not (running or todo))
                running += 1
            ended = lane.executor.collect(PATIENCE)
            running -= len(ended)
            for task, reply in ended:
                if lane is self.local and lane.width() > 1:
                    self._sharing.see(reply.outcome)
                piece, rest = self._settle(task, reply, retried)
                todo.extendleft(gap for gap in reversed(rest) if gap[0] < gap[1])
                yield piece
            if not ended:
                yield None

    def _settle(self, task: Task, reply: Reply, retried: set[int]) -> tuple[Piece | None, list[tuple[int, int]]]:
        """The finished rows of a task, and those to run again."""
        if reply.printed:
            log.debug("%s printed:\n%s", self.name, reply.printed.rstrip())
        for text in (text for text in reply.outcome.warnings if text not in self._warned):
            self._warned.add(text)
            log.warning("%s: %s", self.name, text)
        if not reply.casualty:
            piece = Piece(task.start, reply.outcome)
            self._learn(reply, piece.stop - piece.start)
            return piece, [(piece.stop, task.stop)]
        culprit = 0 if task.stop - task.start == 1 else reply.culprit
        row = task.start + (culprit or 0)
        if reply.retry and row not in retried:
            retried.add(row)
            return None, [(task.start, task.stop)]
        if culprit is None:
            several = self.block and task.stop - task.start > self.block  # then the cut keeps its blocks whole
            middle = task.start + (self.block if self.block and several else (task.stop - task.start) // 2)
            return None, [(task.start, middle), (middle, task.stop)]
        reply.outcome.values = np.full((len(task.provides or ()), 1), np.nan)
        return Piece(row, reply.outcome), [(task.start, row), (row + 1, task.stop)]

    def _learn(self, reply: Reply, n: int) -> None:
        cost = max(reply.seconds / n, 1e-9)
        if self.cost is not None:  # a first call may compile, and says little of later ones
            self.seconds += reply.seconds
        self.cost = cost if self.cost is None or cost < 0.01 * self.cost else 0.7 * self.cost + 0.3 * cost
