"""A calculator's lane to the cluster."""

from bsmscout.workers.cluster.link import Link
from bsmscout.workers.cluster.orders import Blame, Loss, Order
from bsmscout.workers.mailbox import Mailbox
from bsmscout.workers.messages import Reply, Task

_TASK_COST = 0.01
"""Seconds of the driver's time to allow for each Dask task. The more threads it feeds, the longer a task must be."""
_SHORTEST = (0.03, 2.0)


class Remote:
    """The executor whose tasks run on Dask workers."""

    def __init__(self, link: Link) -> None:
        self.link, self.shortest, self.workers = link, _SHORTEST[0], 0
        self._results: Mailbox[tuple[Order, Reply | Loss]] = Mailbox()
        self._blame = Blame()

    def fileno(self) -> int:
        return self._results.fileno()

    def slots(self) -> int:
        """Enough tasks to fill the workers, and as many again, by which the link sees that the end is not near."""
        self.link.attend()
        roster = self.link.roster
        self.workers = max(self.workers, roster.threads)
        self.shortest = min(max(_SHORTEST[0], _TASK_COST * roster.threads), _SHORTEST[1])
        return 2 * (roster.threads + roster.spare)

    def submit(self, task: Task, alone: bool) -> None:
        self.link.send(self._blame.prepare(Order(task.calls[0].name, task, self._results)))

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        self.link.attend()
        ended = []
        for order, result in self._results.take(patience):
            if reply := self._blame.judge(order, result) if isinstance(result, Loss) else result:
                self._blame.acquit(order.task, reply)
                ended.append((order.task, reply))
            else:
                self.link.send(self._blame.prepare(order))
        return ended

    def close(self) -> None:
        """The link is closed by its owner."""
        self._results = Mailbox()
