"""A few points of one segment with the results of the driver's machine, which every cluster worker must repeat."""

import time
from dataclasses import dataclass, field, replace

import numpy as np

from bsmscout.engine.comparison import REPEATS, Comparison, PointResult
from bsmscout.engine.outages import MOST_TRIES
from bsmscout.engine.waiting import Waiting
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Model
from bsmscout.plugin import Status
from bsmscout.workers.messages import FilePolicy, Reply, Task
from bsmscout.workers.pools import Pools

ENOUGH = (4, 2.0)
"""This many points are known, or fewer if they take this many seconds."""
TRIES = 8
"""How often a point must fail on one machine, while it works on another, before that is no accident."""


class StagesReached:
    """How far each point of a reply came, as a rank.

    A point has 2 for every stage that it ran, and 1 less if the last of these rejected it.
    """

    def __init__(self, task: Task, reply: Reply) -> None:
        rows = task.stop - task.start if reply.lost else reply.rows
        self.ranks, self.failed = np.full(rows, 2 * reply.call + 1 if reply.lost else 2), np.full(rows, reply.lost)
        for place, outcome in enumerate(() if reply.lost else reply.outcomes):
            if place:
                self.ranks[~np.isnan(outcome.values).all(axis=0)] = 2 * place + 2
            for row, (status, _) in outcome.rejected.items():
                self.ranks[row], self.failed[row] = 2 * place + 1, status != Status.UNPHYSICAL
        self.rank, self.success, self.doubt = int(self.ranks.max()), int(self.ranks[~self.failed].max(initial=0)), 0
        """The highest rank: of all points, of those that did not fail, and of failures with no success after them."""
        if self.failed.any():
            later = np.maximum.accumulate((self.ranks * ~self.failed)[::-1])[::-1]
            self.doubt = int(self.ranks[self.ranks > later].max(initial=0))

    @property
    def best(self) -> int:
        """The row that is most fit to become a known answer."""
        return int((2 * self.ranks - self.failed).argmax())

    def accept_failures(self) -> None:
        self.ranks[self.failed], self.rank, self.doubt = 0, self.success, 0


def sample_of(model: Model, task: Task, reply: Reply, row: int = 0) -> PointResult:
    """One point of a reply. The columns of other segments are NaN."""
    sample = PointResult(np.full(len(model.columns), np.nan), Status.VALID, 0, "")
    for call, outcome in zip(task.calls[reply.call :], reply.outcomes, strict=False):
        if verdict := outcome.rejected.get(0 if reply.lost else row):
            sample.status = Status.UNPHYSICAL if verdict[0] == Status.UNPHYSICAL else Status.FAILED
            sample.reason = f"{call.name}: {verdict[1]}"
            break
        sample.values[model.rows_of(call.provides or ())] = outcome.values[:, row]
        sample.skipped += bool(np.isnan(outcome.values[:, row]).all())
    return sample


@dataclass(eq=False)
class Answer:
    """A task of one point, and its result."""

    task: Task
    sample: PointResult
    rank: int
    fresh: list[PointResult] = field(default_factory=list)
    """Once a worker has differed: more results, each from a new process."""
    repeats: list[PointResult] = field(default_factory=list)


class KnownAnswers:
    """The known answers of one segment. The driver's machine computes them one at a time, in a separate process."""

    def __init__(self, model: Model, pools: Pools, task: Task) -> None:
        """`task` is any task of the segment."""
        self.model, self.comparison, self._unseen = model, Comparison(model), pools.unseen
        self.compares = any(call.name in self.comparison.stages for call in task.calls)
        """If not, the driver evaluates nothing, and the answers only tell whether a worker still works."""
        own = pools.for_checks()
        for pool in own.processes:
            pool.policy = FilePolicy(private=True, checking=True)  # the verifier may be at work in the user's folder
        self._pool = own.local[task.calls[0].name]
        self.answers: list[Answer] = []
        self.tries = TRIES
        """It rises once the calculators have been seen to fail at random."""
        self.rank, self._seconds, self._busy, self._measuring = 0, 0.0, False, False

    @property
    def enough(self) -> bool:
        return len(self.answers) >= ENOUGH[0] or self._seconds > ENOUGH[1] or not self.compares

    def rest(self, now: bool = False) -> None:
        """End the process if it is idle, or `now` in any case."""
        if now or not self._busy:
            self._pool.close()

    def evaluate(self, task: Task, fresh: bool = False) -> Waiting[PointResult]:
        while self._busy:
            yield
        if fresh:
            self._pool.close()
        self._busy, began = True, time.monotonic()
        try:
            self._pool.submit(task, False)
            while not (ended := self._pool.collect(0.0)):
                yield
        finally:
            self._busy = False
        reply = ended[0][1]
        self._unseen += [reply.usage] if reply.usage else []
        self._seconds += time.monotonic() - began if reply.lost else sum(reply.seconds)
        return sample_of(self.model, task, reply)

    def insist(self, task: Task) -> Waiting[PointResult]:
        """Evaluate a point that has worked before. A failure is given only if it is no accident."""
        sample = yield from self.evaluate(task)
        for _ in range(self.tries if sample.failed else 0):
            if not (sample := (yield from self.evaluate(task, fresh=True))).failed:
                self.tries = MOST_TRIES
                break
        return sample

    def learn(self, task: Task, reply: Reply, reached: StagesReached) -> Waiting[bool]:
        """Try to make the best point of a worker's reply a known answer. False if it fails here as it did there."""
        row = reached.best
        point, sample = task.part(task.start + row, task.start + row + 1), sample_of(self.model, task, reply, row)
        if self.compares:
            sample = yield from (self.evaluate(point) if sample.failed else self.insist(point))
        if not sample.failed:
            self.answers.append(Answer(point, sample, int(reached.ranks[row])))
            self.rank = max(self.rank, self.answers[-1].rank)
        elif not reached.failed[row]:
            raise ScanError(
                f"a point that works on the cluster fails on this machine, which checks its results: {sample.reason}"
                f"\nIf this machine cannot run it, set calculators.{sample.reason.partition(':')[0]}.verify = false."
            )
        return not sample.failed

    def difference(self, answer: Answer, sample: PointResult) -> Waiting[tuple[str, str] | None]:
        """The stage and a sentence, unless noise explains the sample, which is from a worker's new process."""
        while self._measuring:  # the noise that it finds may explain this sample too
            yield
        if not self.comparison.differing(sample, answer.sample):
            return None
        self._measuring = True
        while len(answer.fresh) <= REPEATS:
            answer.fresh.append((yield from self.evaluate(answer.task, fresh=True)))
        while len(answer.repeats) < REPEATS:
            inputs = self.comparison.nudged(answer.task.names, answer.task.inputs, len(answer.repeats))
            answer.repeats.append((yield from self.evaluate(replace(answer.task, inputs=inputs))))
        self._measuring = False
        fresh = [each for each in answer.fresh if not each.failed] or [answer.sample]
        if not (columns := self.comparison.unexplained(sample, fresh, answer.repeats)):
            return None
        point = dict(zip(answer.task.names, answer.task.inputs[:, 0], strict=True))
        stage, what, there, here = self.comparison.contrast(columns[0], sample, fresh[0], point)
        return stage, (
            f"the calculator '{stage}' gives another result there. {what} is {there} there, and {here} on this "
            "machine. The two seem to have different data or programs."
        )
