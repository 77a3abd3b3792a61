"""The loop of one scan, with its checkpoints."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from bsmscout.engine.guard import AllFailed, Guard
from bsmscout.engine.memo import SAVE_EVERY
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.recorder import Recorder
from bsmscout.engine.search import Search
from bsmscout.engine.tally import Tally
from bsmscout.manifest.changes import is_new_version
from bsmscout.plugin import Outcome, Status
from bsmscout.store.folder import FORMAT
from bsmscout.store.watchlist import Watchlist
from bsmscout.workers.sharing import SharedFile

log = logging.getLogger("bsmscout")


class _Stop(Exception):
    """Carries the scan's state out of the loop."""


class Driver:
    def __init__(
        self, search: Search, pipeline: Pipeline, recorder: Recorder, watchlist: Watchlist, versions: dict[str, str]
    ) -> None:
        self.plan = plan = search.plan
        self.search, self.pipeline, self.recorder, self.watchlist = search, pipeline, recorder, watchlist
        self.versions = versions | plan.model.versions
        self.tally, self.guard = Tally(plan), Guard()
        self.state = "running"
        self.on_tick: Callable[[], None] = lambda: None
        self._stop_requested = threading.Event()
        self._earlier_seconds = 0.0
        self._began = self._next_checkpoint = time.monotonic()
        self._changed, self._worked_before = True, False
        pipeline.watcher = self._watch

    @property
    def seconds(self) -> float:
        """Of this and all earlier sittings."""
        return self._earlier_seconds + time.monotonic() - self._began

    def restore(self) -> None:
        """Take up the folder's checkpoint, or else start from the seeds."""
        if (state := self.recorder.restore(self.pipeline.memo)) is None:
            self.search.teach_seeds()
            return
        self.search.restore(state["search"])
        self.tally.restore(state["tally"])
        self._worked_before = self.tally.evaluations > self.tally.counts[Status.FAILED]
        self.guard = Guard(tuple(self.tally.reasons["failed"]) if self._worked_before else ())
        self.pipeline.seconds.update(state["stage_seconds"])
        self._earlier_seconds = state["seconds"]
        for name, earlier in state["versions"].items():
            now = self.versions.setdefault(name, earlier)
            if is_new_version(now, earlier):
                log.warning("%s was version %s and is now %s, so later points may differ.", name, earlier, now)
            self.versions[name] = f"{earlier}; {now}" if is_new_version(now, earlier) else earlier

    def run(self, stop_requested: threading.Event, began: float) -> None:
        """Scan until `state` is "finished", "goal reached", "out of time" or "interrupted"."""
        self._stop_requested, self._began = stop_requested, began
        try:
            self._tick()
            while self._step():
                self._tick()
            if self.plan.run.fail_fast:
                self.guard.conclude(self.tally)
            self.state = "finished"
        except _Stop as stop:
            self.state = str(stop)
        except (AllFailed, SharedFile) as failure:
            if isinstance(failure, AllFailed) and self._worked_before:
                raise  # the fault is the machine's: nothing is saved, and these points get another try
            self.state = "failed"
            self.pipeline.memo.clear()
            if isinstance(failure, AllFailed) and not self.tally.counts[Status.FAILED]:
                self.recorder.failures.keep(failure.reason, "first", {}, failure.evidence)
            self._checkpoint()
            raise
        if self.state == "interrupted":
            self.pipeline.memo.distrust_failures()
        self._checkpoint()

    def _step(self) -> bool:
        goal = self.plan.run.stop_after_valid
        if goal and self.tally.counts[Status.VALID] >= goal:
            raise _Stop("goal reached")
        clock, seconds = time.perf_counter, self.pipeline.seconds
        started = clock()
        if (proposed := self.search.next()) is None:
            return False
        unit, run = proposed
        seconds["sampler"] += clock() - started
        batch = self.pipeline.from_unit(unit)
        self.pipeline.memo.clear()

        # Nothing from here to the end of `tell` may checkpoint: the counts, the rows and the sampler move together.
        evaluated = clock()
        point = np.arange(len(run)) + self.tally.evaluations
        history = self.tally.add(batch, run)
        runs = history["run"]
        history.update(generation=self.search.generation[runs], step_size=self.search.step_size[runs])
        history["seconds"] = np.full(len(runs), self.seconds)
        self.recorder.add(batch, point, run, self.search.generation[run], history)
        recorded = clock()
        self.search.tell(batch, point)
        seconds["storage"] += recorded - evaluated
        seconds["sampler"] += clock() - recorded
        self._changed = True
        if self.plan.run.fail_fast:
            self.guard.see_batch(batch)
        return True

    def _watch(self, stage: str, outcome: Outcome | None) -> None:
        if outcome is not None and outcome.paths:
            self.watchlist.see(outcome.paths)
        if outcome is not None and self.plan.run.fail_fast and not self._stop_requested.is_set():
            self.guard.see_piece(stage, outcome)
        self._tick()

    def _tick(self) -> None:
        now = time.monotonic()
        if self._stop_requested.is_set():
            raise _Stop("interrupted")
        if self.plan.run.time_limit and now - self._began > self.plan.run.time_limit:
            raise _Stop("out of time")
        due = now >= self._next_checkpoint and (self._changed or self.pipeline.memo.changed)
        if due and not (self._worked_before and self.guard.undecided):
            self._checkpoint()
            self._next_checkpoint = now + max(SAVE_EVERY, 5 * (time.monotonic() - now))
        self.on_tick()

    def _checkpoint(self) -> None:
        self.watchlist.refuse_changes()
        state = {
            "reads": self.watchlist.digests,
            "search": self.search.state(),
            "tally": self.tally.state(),
            "stage_seconds": self.pipeline.seconds,
            "seconds": self.seconds,
            "versions": self.versions,
        }
        findings = self.search.sampler.findings()
        self.recorder.commit(state, self.pipeline.memo, self.summary(), None if self.state == "running" else findings)
        self._changed = False

    def progress(self) -> dict[str, Any]:
        """The summary, and how far the batch under evaluation has come."""
        return {**self.summary(), "under_way": self.pipeline.rows_done()}

    def summary(self) -> dict[str, Any]:
        plan, findings = self.plan, self.search.sampler.findings()
        return {
            "format": FORMAT,
            "sampler": plan.sampler.core.use,
            "seed": plan.run.seed,
            "keep": plan.run.keep,
            "unbiased": plan.sampler.plugin.unbiased,
            "extendable": plan.sampler.plugin.extendable,
            "versions": self.versions,
            "citations": plan.citations,
            "state": self.state,
            "budget": plan.run.evaluations,
            **self.tally.summary(),
            "seconds": self.seconds,
            "stage_seconds": dict(self.pipeline.seconds),
            "findings": findings.lines,
            "unsettled": findings.unsettled,
            **findings.summary,
        }
