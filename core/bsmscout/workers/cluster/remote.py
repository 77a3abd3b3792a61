"""A calculator's lane to the cluster."""

from contextlib import suppress
from queue import Empty, SimpleQueue

from bsmscout.errors import InputError
from bsmscout.workers.cluster.link import Link
from bsmscout.workers.cluster.orders import Blame, Loss, Order
from bsmscout.workers.dispatch import Lane
from bsmscout.workers.messages import Reply, Task

_TASK_COST = 0.01
"""Seconds of the driver's time to allow for each Dask task. The more threads it feeds, the longer a task must be."""
_SHORTEST = (0.03, 2.0)


class Remote:
    def __init__(self, name: str, link: Link, own_folders: bool) -> None:
        self.name, self.link, self.own_folders = name, link, own_folders
        self.lane = Lane(self, self._width, _SHORTEST[0])
        self._results: SimpleQueue[tuple[Order, Reply | Loss]] = SimpleQueue()
        self._blame = Blame()

    def _width(self) -> int:
        """Enough tasks to fill the workers, and as many again, by which the link sees that the end is not near."""
        self.link.attend()
        roster = self.link.roster
        self.lane.shortest = min(max(_SHORTEST[0], _TASK_COST * roster.threads), _SHORTEST[1])
        return 2 * (roster.threads + roster.spare)

    def submit(self, task: Task, alone: bool) -> None:
        self.link.send(self._blame.prepare(Order(self.name, task, self._results)))

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        ended = []
        with suppress(Empty):
            while True:
                order, result = self._results.get(timeout=patience)
                patience = 0
                if reply := self._blame.judge(order, result) if isinstance(result, Loss) else result:
                    self._blame.acquit(order.task, reply)
                    ended.append((order.task, reply))
                else:
                    self.link.send(self._blame.prepare(order))
        if not self.own_folders and any(reply.outcome.shares_files for _, reply in ended):
            raise InputError(
                f"the calculator '{self.name}' writes files or starts programs, so workers might overwrite each "
                "other's files. If each point has a folder of its own, set cluster.own_folders = true"
            )
        return ended

    def close(self) -> None:
        """The link is closed by its owner."""
