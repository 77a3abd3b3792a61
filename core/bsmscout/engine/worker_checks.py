"""Holding back the results of each cluster worker until it has repeated those of the driver's machine."""

import time
import weakref
from collections import defaultdict
from dataclasses import dataclass, field

from bsmscout.engine.known_answers import Answer, KnownAnswers, StagesReached, sample_of
from bsmscout.engine.outages import MOST_TRIES, Outage
from bsmscout.engine.verification import Irreproducible
from bsmscout.engine.waiting import Waiting
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Model, Plan
from bsmscout.workers.cluster import check_cluster
from bsmscout.workers.cluster.bundle import pack_bundle
from bsmscout.workers.cluster.connection import LOOK_EVERY, Connection, RemoteWorker
from bsmscout.workers.cluster.tasks import DaskTasks
from bsmscout.workers.messages import Reply, Task
from bsmscout.workers.pools import Pools

OVERDUE = (8, 10.0)
"""A worker is checked again once this many of its failures, or one for this many seconds, await a success there."""
MOST_HELD = 4
"""For each thread, how many results may be held before the workers get no more tasks."""
MOST_RERUNS = 8
"""How often the result of a task may be lost because its worker left before it was checked."""
_CHECK_OUTLASTS = (
    "the workers keep ending before they have repeated a known point. Give the jobs a longer wall time, or set "
    "calculators.{}.verify = false"
)


@dataclass(eq=False)
class _Held:
    task: Task
    reply: Reply
    reached: StagesReached
    since: float = field(default_factory=time.monotonic)
    known: bool = False
    """One of its points has become a known answer."""


@dataclass(eq=False)
class _WorkerRecord:
    """What is known of one worker at one segment, and its results that are held back."""

    held: list[_Held] = field(default_factory=list)
    passed: int = 0
    """How many of the known answers it has repeated."""
    trusted: int = 0
    """The highest rank among its points that were handed on without being evaluated twice."""
    check: Waiting[None] | None = None


class _SegmentChecks:
    """Holds back the results of one segment until their worker has repeated all known answers.

    A failure is also held until a later point has succeeded on the same worker.
    """

    def __init__(self, cluster: "CheckedCluster", known: KnownAnswers) -> None:
        self.cluster, self.known = cluster, known
        self.records: dict[RemoteWorker, _WorkerRecord] = defaultdict(_WorkerRecord)
        self.active: set[RemoteWorker] = set()
        """The workers that may need attention."""
        self.running = 0
        self._learning: Waiting[None] | None = None

    def see(self, worker: RemoteWorker, task: Task, reply: Reply) -> None:
        reached, held = StagesReached(task, reply), self.records[worker].held
        for earlier in (each.reached for each in held if each.reached.doubt <= reached.success):
            earlier.doubt = 0
        held.append(_Held(task, reply, reached))
        self.active.add(worker)

    def _unlearnt(self) -> _Held | None:
        """The held result that would best add to the known answers, if they need one."""
        held, known = (each for worker in self.active for each in self.records[worker].held), self.known
        useful = (
            each for each in held
            if each.reached.rank > known.rank or (each.reached.success and not (known.enough or each.known))
        )  # fmt: skip
        return max(useful, key=lambda each: (each.reached.success, each.reached.rank), default=None)

    def _learn(self) -> Waiting[None]:
        while each := self._unlearnt():
            each.known = yield from self.known.learn(each.task, each.reply, each.reached)
            if not each.known:
                each.reached.accept_failures()
        if self.known.enough:
            self.known.rest()

    def step(self) -> None:
        self._learning = self._learning or (self._learn() if self._unlearnt() else None)
        if self._learning and next(self._learning, True):
            self._learning = None
        for worker in list(self.active):
            record = self.records[worker]
            if record.check and next(record.check, True):
                record.check = None
            self._attend(worker, record)

    def _attend(self, worker: RemoteWorker, record: _WorkerRecord) -> None:
        known, gone = self.known, worker.refused or worker.gone.is_set()
        behind = known.compares and record.passed < len(known.answers)
        settled = known.enough or not (self.running or self._learning)
        rank = known.rank if settled and not behind else 0
        held, record.held = record.held, []
        for each in held:
            if each.reached.rank <= rank and not (each.reached.doubt or worker.refused):
                if not (each.known and len(each.reached.ranks) == 1):
                    record.trusted = max(record.trusted, each.reached.success)
                self.cluster.hand_on(worker, each.task, each.reply)
            elif gone:
                self.cluster.run_again(worker, each.task, each.reply, checked=each.reached.rank <= rank)
            else:
                record.held.append(each)
        failures = [each for each in record.held if 0 < each.reached.doubt <= known.rank]
        overdue = failures and (
            len(failures) >= OVERDUE[0] or time.monotonic() - failures[0].since > OVERDUE[1] or not self.running
        )
        if (behind or overdue) and not (gone or record.check):
            record.check = self._check(worker, record, failures)
        if not (record.held or record.check):
            self.active.remove(worker)
            if gone:
                del self.records[worker]

    def _check(self, worker: RemoteWorker, record: _WorkerRecord, failures: list[_Held]) -> Waiting[None]:
        known = self.known
        answers, best = list(known.answers), max(known.answers, key=lambda each: each.rank)
        todo = dict.fromkeys([*answers[record.passed :] * known.compares, *[best] * bool(failures)])
        checks = [self._repeat(worker, record, answer) for answer in todo]
        while checks := [check for check in checks if next(check, True) is None]:
            yield
        if not (worker.refused or worker.gone.is_set()):
            record.passed = len(answers)
            for each in failures:
                each.reached.doubt = 0

    def _repeat(self, worker: RemoteWorker, record: _WorkerRecord, answer: Answer) -> Waiting[None]:
        """Refuse the worker unless it gives the answer. A new process rules out what earlier points have left."""
        known, failed = self.known, False
        for attempt in range(known.tries):
            if (reply := (yield from self.cluster.run_on(worker, answer.task, fresh=attempt > 0))) is None:
                return
            sample = sample_of(known.model, answer.task, reply)
            if not (known.comparison.differing(sample, answer.sample) if known.compares else sample.failed):
                known.tries = MOST_TRIES if failed else known.tries
                return
            if not (failed := sample.failed) and attempt:
                break
        if sample.failed:
            if known.compares and (here := (yield from known.insist(answer.task))).failed:
                raise Outage(here.reason, {})
            self.cluster.tasks.refuse(worker, f"a point that works elsewhere fails there: {sample.reason}")
        elif difference := (yield from known.difference(answer, sample)):
            stage, finding = difference
            self.cluster.tasks.refuse(worker, finding)
            if record.trusted > 2 * [call.name for call in answer.task.calls].index(stage):
                raise Irreproducible(stage, f"stored points come from the worker {worker.address}, but {finding}")
        known.rest()


class CheckedCluster:
    """The executor for a cluster. It gives only results that may be stored."""

    def __init__(self, model: Model, pools: Pools, tasks: DaskTasks) -> None:
        self.model, self.pools, self.tasks = model, pools, tasks
        self.workers, self.shortest, self._open, self._next_look = 0, tasks.shortest, 0, 0.0
        self._segments: dict[str, _SegmentChecks] = {}
        self._checks: dict[Task, Reply | None] = {}
        self._reruns: weakref.WeakKeyDictionary[Task, int] = weakref.WeakKeyDictionary()
        self._finished: list[tuple[Task, Reply]] = []

    def slots(self) -> int:
        threads, held = self.tasks.connection.threads, self._open - sum(s.running for s in self._segments.values())
        self.workers, self.shortest = max(self.workers, threads), self.tasks.shortest
        return self.tasks.slots() + min(held, MOST_HELD * threads)

    def fileno(self) -> int:
        return self.tasks.results.fileno()

    def submit(self, task: Task, alone: bool = False) -> None:
        if (name := task.calls[0].name) not in self._segments:
            self._segments[name] = _SegmentChecks(self, KnownAnswers(self.model, self.pools, task))
        self._open, self._segments[name].running = self._open + 1, self._segments[name].running + 1
        self.tasks.submit(task)

    def collect(self, patience: float) -> list[tuple[Task, Reply]]:
        self.tasks.connection.attend()
        for task, reply, worker in self.tasks.results.take(patience):
            if task in self._checks:
                self._checks[task] = reply
            else:
                (segment := self._segments[task.calls[0].name]).running -= 1
                if worker:
                    segment.see(worker, task, reply)
                else:
                    self._finished.append((task, reply))
        look, now = time.monotonic() > self._next_look, time.monotonic()
        for segment in self._segments.values():
            if look:  # so that a new worker is checked while it computes its first points
                self._next_look = now + LOOK_EVERY
                segment.active.update(self.tasks.connection.ready)
            segment.step()
        finished, self._finished, self._open = self._finished, [], self._open - len(self._finished)
        return finished

    def close(self) -> None:
        self.tasks.cancel()
        for segment in self._segments.values():
            segment.known.rest(now=True)
        self._segments, self._checks, self._finished, self._open = {}, {}, [], 0

    def hand_on(self, worker: RemoteWorker, task: Task, reply: Reply) -> None:
        usages = [worker.unseen.pop() for _ in range(len(worker.unseen))]
        for usage in filter(None, [*usages, reply.usage]):
            usage.worker = worker.address
        self.pools.unseen += usages
        self.tasks.connection.served = True
        self._finished.append((task, reply))

    def run_again(self, worker: RemoteWorker, task: Task, reply: Reply, checked: bool) -> None:
        """For a held result whose worker has gone. If it is `checked`, only its failures were in doubt."""
        self._reruns[task] = reruns = self._reruns.get(task, 0) + (not worker.refused)
        if reruns < MOST_RERUNS:
            self._open -= 1
            self.submit(task)
        elif checked:
            self.hand_on(worker, task, reply)
        else:
            raise ScanError(_CHECK_OUTLASTS.format(task.calls[0].name))

    def run_on(self, worker: RemoteWorker, task: Task, fresh: bool) -> Waiting[Reply | None]:
        """None if the worker goes first."""
        self._checks[task := task.part(task.start, task.stop)] = None
        self.tasks.submit(task, worker, fresh)
        while (reply := self._checks[task]) is None:
            if worker.refused or worker.gone.is_set():
                return None
            yield
        del self._checks[task]
        worker.unseen += [reply.usage] if reply.usage else []
        return reply


def join_cluster(pools: Pools, plan: Plan) -> None:
    """Give the pools the plan's cluster."""
    assert plan.cluster is not None
    connection = Connection(check_cluster(plan.cluster), pack_bundle(pools, plan.model.stages))
    pools.callback(connection.close)
    pools.cluster = CheckedCluster(plan.model, pools, DaskTasks(connection))
