"""What becomes of a task on a cluster, and when a point is to blame for the end of a worker.

Most workers end by their wall time or by pre-emption, so a lost task simply runs again. Points that are lost again and
again run with more care, until they finish or there is evidence against one of them. Alone on its machine, it must
either fill the memory and at the next try end its worker, or end three workers after the same time, as chance does not.
"""

import math
import time
from dataclasses import dataclass, field

from bsmscout.errors import PointFailed
from bsmscout.workers.mailbox import Mailbox
from bsmscout.workers.messages import Reply, Task, lost_task

WATCHED_AFTER, ALONE_AFTER = 2, 3
"""Losses."""
COOL_OFF = 60.0
"""Seconds for which a point that was lost twice goes only to a newer worker. Jobs often end together."""
ALIKE = 3
"""How many workers a point must have ended after the same time, to within a tenth and `JITTER` seconds."""
JITTER = 2.0
PROOFS = 2
"""Once this many points that filled the memory have ended a worker, and none has finished, filling it is enough."""

NO_MEMORY = "needs more memory than a worker has"
NO_END = "ends its worker at every try, as when it outgrows a job's memory or wall time"


@dataclass
class Loss:
    """A task has ended without a reply."""

    seconds: float | None
    """For how long it had run when its worker ended. None if it was given up for lack of memory."""


@dataclass(eq=False)
class Order:
    """A task, its calculator, where its result goes, and how carefully it must run."""

    name: str
    task: Task
    results: Mailbox[tuple["Order", Reply | Loss]]
    watched: bool = False
    """To be given up before the worker runs out of memory."""
    alone: bool = False
    """With no other task on its machine."""
    lost_at: float = -math.inf

    def suits(self, joined_at: float) -> bool:
        """Whether it may go to a worker that joined at that time."""
        return joined_at > self.lost_at or time.monotonic() > self.lost_at + COOL_OFF


@dataclass
class _Record:
    losses: int = 0
    lost_at: float = -math.inf
    lives: list[float] = field(default_factory=list)
    """For how long it had run alone, each time that its worker ended."""
    fills_memory: bool = False


class Blame:
    """The losses of one calculator's points."""

    def __init__(self) -> None:
        self._records: dict[tuple[int, bytes], _Record] = {}
        self._fatal = self._harmless = 0
        """How many of the points that filled the memory went on to end a worker, and how many to finish."""

    @staticmethod
    def _keys(task: Task) -> list[tuple[int, bytes]]:
        return [(row, point.tobytes()) for row, point in enumerate(task.inputs.T, task.start)]

    def prepare(self, order: Order) -> Order:
        """Set the care that the order's points have earned."""
        known = [self._records[key] for key in self._keys(order.task) if key in self._records] if self._records else []
        worst = max(known, key=lambda record: record.losses, default=_Record())
        order.watched = (self._fatal > 0 or worst.losses >= WATCHED_AFTER) and not worst.fills_memory
        order.alone, order.lost_at = worst.losses >= ALONE_AFTER, worst.lost_at
        return order

    def judge(self, order: Order, loss: Loss) -> Reply | None:
        """The reply to a lost order, or None if it is to run again. Without a culprit, the dispatcher halves a task."""
        records = [self._records.setdefault(key, _Record()) for key in self._keys(order.task)]
        for record in records:
            record.losses = max(record.losses + 1, ALONE_AFTER if loss.seconds is None else 0)
            if record.losses >= WATCHED_AFTER and loss.seconds is not None:
                record.lost_at = time.monotonic()
        if not order.alone:
            return None
        reason = "the task was lost" if len(records) > 1 else self._evidence(records[0], loss)
        return lost_task(PointFailed(reason)) if reason else None

    def _evidence(self, record: _Record, loss: Loss) -> str | None:
        """Why a point that was lost alone has failed, if that is certain by now."""
        if loss.seconds is None:
            record.fills_memory = True
            return NO_MEMORY if self._fatal >= PROOFS and not self._harmless else None
        if record.fills_memory:
            self._fatal += 1
            return NO_MEMORY
        record.lives.append(loss.seconds)
        last = record.lives[-ALIKE:]
        return NO_END if len(last) == ALIKE and min(last) > 0.9 * max(last) - JITTER else None

    def acquit(self, task: Task, reply: Reply) -> None:
        """Forget the points that have finished."""
        if self._records and not reply.lost:
            for key in self._keys(task)[: reply.rows]:
                self._harmless += self._records.pop(key, _Record()).fills_memory
