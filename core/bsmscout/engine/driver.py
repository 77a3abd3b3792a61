"""The loop of one scan, with its checkpoints."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.fail_fast import AllFailed
from bsmscout.engine.open_points import Points
from bsmscout.engine.recorder import Recorder
from bsmscout.engine.search import Search
from bsmscout.engine.stored import stored_batches
from bsmscout.engine.tally import Tally, plan_summary
from bsmscout.engine.unfinished import SAVE_EVERY
from bsmscout.engine.verification import Irreproducible
from bsmscout.errors import BsmscoutError
from bsmscout.manifest.changes import is_new_version
from bsmscout.manifest.planning import FEW_WORKERS
from bsmscout.plugin import Findings, State, Status
from bsmscout.store.parquet import parts_in
from bsmscout.store.watchlist import InputChanged
from bsmscout.store.withdrawal import START, VERIFIED

log = logging.getLogger("bsmscout")

LAST_CHECK = 10.0
"""Seconds by which the last check may overrun the time limit. What it leaves is checked after the resume."""
IDLE = 0.6
"""The share of time below which the workers were not busy enough."""


class Driver:
    """Asks the search for points, steps the evaluator, and stores and tells what comes back."""

    def __init__(
        self, search: Search, evaluator: Evaluator, recorder: Recorder, versions: dict[str, str], derived: State
    ) -> None:
        """`derived` is as in the scan's record."""
        self.plan = plan = search.plan
        self.search, self.evaluator, self.recorder = search, evaluator, recorder
        self.pipeline, self.verifier = evaluator.pipeline, evaluator.verifier
        self.versions = versions | plan.model.versions
        self.tally, self._derived = Tally(plan), derived
        self.state = "running"
        self.own_seconds = {"sampler": 0.0, "storage": 0.0}
        self._earlier_seconds = self._earlier_work = 0.0
        self._began = self._next_checkpoint = time.monotonic()
        self._changed = True
        self._unverified, self._checks = b"", 0
        """The last checkpoint from before the running check, and the checks that had passed by then."""

    @property
    def seconds(self) -> float:
        """Wall seconds, including those before each resume."""
        return self._earlier_seconds + time.monotonic() - self._began

    def restore(self) -> None:
        """Take up the folder's checkpoint, or else start from the seeds."""
        if (state := self.recorder.restore(self.pipeline.unfinished)) is None:
            self.search.teach_seeds()
            return
        parts, commits = parts_in(self.recorder.folder / "points"), self.recorder.commits
        self.search.restore(state["search"], stored_batches(parts, self.evaluator.steps))
        if state["search"]["sampler"] is None:  # the new sampler's findings replace those of a recast or a merge
            self.recorder.outdated = list(self.recorder.folder.glob("*.parquet"))
        self.tally.restore(state["tally"])
        for name, seconds in state["stage_seconds"].items():
            stages = [stage.name for stage in self.plan.model.stages]
            (self.pipeline.seconds if name in stages else self.own_seconds)[name] = seconds
        self._earlier_seconds, self._earlier_work = state["seconds"], sum(self.pipeline.seconds.values())
        self.evaluator.resume(state["evaluator"], parts)
        if state["evaluator"] is None:
            commits.keep(START, commits.last)
        elif not self.verifier.points.waiting:
            commits.keep(VERIFIED, commits.last)
        for name, earlier in state["versions"].items():
            now = self.versions.setdefault(name, earlier)
            if is_new_version(now, earlier):
                log.warning("%s was version %s and is now %s, so later points may differ.", name, earlier, now)
            self.versions[name] = f"{earlier}; {now}" if is_new_version(now, earlier) else earlier

    def run(self, stop_requested: threading.Event, began: float, show: Callable[[], None]) -> None:
        """Scan until `state` is "finished", "goal reached", "out of time" or "interrupted"."""
        self._began, limit = began, self.plan.run.time_limit or float("inf")
        for points in self.search.open.proposals():
            self._submit(points)
        while self.state == "running":
            self._attend(show)
            if stop_requested.is_set():
                self.state = "interrupted"
            elif time.monotonic() - began > limit:
                self.state = "out of time"
            elif self._goal_reached():
                self.state = "goal reached"
            elif not self._feed():
                self.state = "finished"
            elif (batches := self._guarded(self.evaluator.step)) and not stop_requested.is_set():
                self._store(batches)  # a signal may have hit the programs too, so what comes after it is dropped
        if self.state != "interrupted":
            self._guarded(lambda: self._conclude(self.evaluator.finish(), stop_requested, began + limit, show))
        self.checkpoint()

    def _conclude(self, check: Iterator[None], stop: threading.Event, limit: float, show: Callable[[], None]) -> None:
        for _ in check:
            show()
            if stop.is_set() or time.monotonic() > limit + LAST_CHECK:
                self.state = "interrupted" if stop.is_set() else "out of time"
                return
        if self.state == "finished":
            self.evaluator.conclude()

    def _guarded(self, work: Callable[[], Any]) -> Any:
        """Do the work. If the evaluator stops the scan, save everything, unless the rows themselves are in doubt."""
        try:
            return work()
        except BsmscoutError as error:
            if not isinstance(error, Irreproducible | InputChanged):
                if isinstance(error, AllFailed) and not self.tally.counts[Status.FAILED]:
                    self.recorder.failures.keep(error.reason, "first", {}, error.evidence)
                self.state = "failed"
                self.checkpoint()
            raise

    def _goal_reached(self) -> bool:
        goal = self.plan.run.stop_after_valid
        return bool(goal and self.tally.counts[Status.VALID] >= goal)

    def _feed(self) -> bool:
        """Give the evaluator as many points as it can use. False once the search has ended."""
        started, batch, ended = time.perf_counter(), self.plan.run.batch or 1, False
        while not ended and (wanted := self.evaluator.wanted(batch)) > 0:
            if points := self.search.ask(wanted, self.pipeline.dispatcher.slots if len(self.search.open) else 1):
                self._submit(points)
            ended = not points
        self.own_seconds["sampler"] += time.perf_counter() - started
        return bool(len(self.search.open)) or not ended

    def _submit(self, points: Points) -> None:
        self.pipeline.submit(self.evaluator.steps.from_unit(np.ascontiguousarray(points["unit"].T), points["id"]))

    def _store(self, batches: list[Batch]) -> None:
        search, clock = self.search, time.perf_counter
        for batch in batches:
            search.open.finish(batch)
        while not self._goal_reached() and (group := search.open.pop()):
            (points, batch), started = group, clock()
            run = points["run"]
            point = np.arange(len(run)) + self.tally.evaluations
            history = self.tally.add(batch, run)
            runs = history["run"]
            history.update(generation=search.generation[runs], step_size=search.step_size[runs])
            history["seconds"] = np.full(len(runs), self.seconds)
            self.recorder.add(batch, point, run, search.generation[run], history)
            recorded = clock()
            search.tell(points, batch, point)
            self.own_seconds["storage"] += recorded - started
            self.own_seconds["sampler"] += clock() - recorded
            self._changed = True
        self.pipeline.unfinished.forget_before(search.open.ids[0] if len(search.open) else search.open.next_id)

    def _attend(self, show: Callable[[], None]) -> None:
        now = time.monotonic()
        if self.verifier.checks > self._checks and self._unverified:
            self.recorder.commits.keep(VERIFIED, self._unverified)
        if not self.verifier.active:
            self._unverified, self._checks = self.recorder.commits.last, self.verifier.checks
        if now >= self._next_checkpoint and (self._changed or self.pipeline.unfinished.changed):
            self.checkpoint()
            self._next_checkpoint = now + max(SAVE_EVERY, 5 * (time.monotonic() - now))
        show()

    def checkpoint(self, guarded: bool = True) -> None:
        """Unless not `guarded`, it raises `InputChanged` rather than save a result from a file that has changed."""
        if guarded:
            self.evaluator.watchlist.refuse_changes()
        state = {
            "watchlist": self.evaluator.watchlist.state(),
            "search": self.search.state(),
            "evaluator": self.evaluator.state(),
            "tally": self.tally.state(),
            "stage_seconds": self.pipeline.seconds | self.own_seconds,
            "seconds": self.seconds,
            "versions": self.versions,
        }
        findings = self.search.sampler.findings()
        summary, ended = self.summary(findings), findings if self.state != "running" else None
        self.recorder.commit(state, self.pipeline.unfinished, self.search.open.ids, summary, ended)
        self._changed = False

    def progress(self) -> dict[str, Any]:
        """The summary, and how many more points are finished but not stored."""
        return {**self.summary(self.search.sampler.findings()), "under_way": self.search.open.finished}

    def _workers(self) -> tuple[dict[str, Any], list[str]]:
        """How busy the workers have been since the start or the resume, and advice if they were idle."""
        pools, dispatcher = self.evaluator.pools, self.pipeline.dispatcher
        count = pools.cluster.workers if pools.cluster else pools.width if dispatcher.spread else 1
        work = sum(self.pipeline.seconds.values()) - self._earlier_work
        busy = min(work / max(count, 1) / (time.monotonic() - self._began), 1.0)
        slow = any((queue.cost or 0.0) > 0.01 for queue in dispatcher.queues)
        if not (slow and count > FEW_WORKERS and busy < IDLE and self.search.sampler.kind.adaptive):
            return {"count": count, "busy": busy}, []
        cause = "Raise run.runs, as each generation waits for its slowest point."
        if self.plan.run.order == "fixed":
            cause = 'With run.order = "arrival" they need not wait, but the seed no longer fixes the table.'
        elif self.search.sampler.streams:
            cause = "Fewer workers would do."
        return {"count": count, "busy": busy}, [
            f"The {count} workers were idle for {1 - busy:.0%} of the time. {cause}"
        ]

    def summary(self, findings: Findings) -> dict[str, Any]:
        plan, checks, (workers, advice) = self.plan, self.evaluator.summary(), self._workers()
        return {
            **plan_summary(plan),
            **self._derived,
            "unbiased": plan.sampler.plugin.unbiased and self._derived.get("unbiased", True),
            "versions": self.evaluator.watchlist.packages | self.versions,
            "citations": plan.citations,
            "state": self.state,
            **self.tally.summary(),
            "seconds": self.seconds,
            "stage_seconds": self.pipeline.seconds | self.own_seconds,
            "workers": workers,
            **checks,
            "remarks": [*checks["remarks"], *advice],
            "findings": findings.lines,
            "unsettled": findings.unsettled,
            **findings.summary,
        }
