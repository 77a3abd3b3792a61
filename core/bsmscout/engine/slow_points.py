"""Naming a point that runs far longer than the rest."""

import logging
import time
import weakref

from bsmscout.engine.pipeline import Pipeline
from bsmscout.wording import assignments, duration
from bsmscout.workers.messages import Reply, Task

log = logging.getLogger("bsmscout")

SLOW = 5.0
"""Seconds below which no point is named. Ten times as many pass before any task has ended."""
FACTOR = 5.0
"""A point is named once it has taken this many times as long as the longest task so far."""
MOST = 20


class SlowPoints:
    """Warns of points that run unusually long. It looks at the running tasks about once a second."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pools = pipeline.pools
        self._longest: dict[str, float] = {}
        self._named: weakref.WeakSet[Task] = weakref.WeakSet()
        self._count, self._due = 0, 0.0

    def see(self, stages: list[str], reply: Reply) -> None:
        for name, seconds in zip(stages, reply.seconds, strict=False):
            self._longest[name] = max(self._longest.get(name, 0.0), seconds)

    def look(self) -> None:
        if (now := time.monotonic()) < self._due or self._count >= MOST:
            return
        self._due = now + 1
        for task, row, call, seconds in (each for pool in self.pools.processes for each in pool.running()):
            name = task.calls[call].name
            limit = max(SLOW, FACTOR * self._longest[name]) if name in self._longest else 10 * SLOW
            if seconds > limit and task not in self._named:
                self._named.add(task)
                self._count += 1
                self._name(name, task, row, seconds)

    def _name(self, name: str, task: Task, row: int, seconds: float) -> None:
        values = zip(task.names, task.inputs[:, max(row, 0)], strict=True)
        point = assignments({each: f"{value:.9g}" for each, value in values}, 8)
        what = f"the point {point}" if row >= 0 or task.stop - task.start == 1 else f"a call that starts at {point}"
        what = what if point else "one point"  # it takes only the files of other calculators
        timeout = self.pools.specs[name].timeout
        end = f" It fails after {duration(timeout)}; calculators.{name}.timeout changes that." if timeout else ""
        log.warning("%s has been at %s for %s, far longer than usual.%s", name, what, duration(seconds), end)
