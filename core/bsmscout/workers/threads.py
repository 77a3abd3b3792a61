"""Running a trusted kernel in the driver's own process."""

from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from bsmscout.workers.hosting import Host
from bsmscout.workers.messages import Reply, Task


class Threads:
    def __init__(self, host: Host, width: int) -> None:
        self.host = host
        self._pool = ThreadPoolExecutor(width, "bsmscout-kernel")
        self._running: dict[Future[Reply], Task] = {}
        self._ended: list[tuple[Task, Reply]] = []

    def submit(self, task: Task, alone: bool) -> None:
        if alone:
            self._ended.append((task, self.host.run(task)))
        else:
            self._running[self._pool.submit(self.host.run, task)] = task

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        ended, self._ended = self._ended, []
        return ended or [
            (self._running.pop(done), done.result()) for done in wait(self._running, patience, FIRST_COMPLETED).done
        ]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
