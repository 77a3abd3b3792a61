"""Running trusted kernels in the driver's own process."""

from concurrent.futures import Future, ThreadPoolExecutor

from bsmscout.workers.host import Host
from bsmscout.workers.mailbox import Mailbox
from bsmscout.workers.messages import Reply, Task


class ThreadPool:
    """A task that runs alone runs at once, in the caller's thread."""

    def __init__(self, host: Host, width: int) -> None:
        self.host, self._width = host, width
        self._pool: ThreadPoolExecutor | None = None
        self._mailbox: Mailbox[tuple[Task, Future[Reply]]] = Mailbox()
        self._ended: list[tuple[Task, Reply]] = []

    def fileno(self) -> int:
        return self._mailbox.fileno()

    def submit(self, task: Task, alone: bool) -> None:
        if alone:
            self._ended.append((task, self.host.run(task)))
            return
        self._pool, mailbox = self._pool or ThreadPoolExecutor(self._width, "bsmscout-kernel"), self._mailbox
        self._pool.submit(self.host.run, task).add_done_callback(lambda done: mailbox.put((task, done)))

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        ended, self._ended = self._ended, []
        return ended or [(task, done.result()) for task, done in self._mailbox.take(patience)]

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False, cancel_futures=True)
        self._pool, self._mailbox, self._ended = None, Mailbox(), []
