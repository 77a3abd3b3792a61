"""Evaluating a few stored points again, alone and in a fresh process.

This one check finds shared files and globals, mixed batches, races, changed data and upgraded packages alike.
"""

import time
from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.check_points import CheckPoints
from bsmscout.engine.comparison import REPEATS, STATUS, Comparison, PointResult
from bsmscout.engine.live_functions import LIVE_DIFFERS, live_difference
from bsmscout.engine.outages import Outage
from bsmscout.engine.pipeline import Pipeline, in_order
from bsmscout.engine.segments import Piece
from bsmscout.engine.waiting import Waiting
from bsmscout.errors import ScanError
from bsmscout.plugin import Outcome, State, Status
from bsmscout.status import Timeout
from bsmscout.store.watchlist import Watchlist
from bsmscout.workers.dispatch import PATIENCE

SHARE = 0.01
"""The share of the scan's time that checks may take."""
LEAST_SECONDS = 0.05
"""A check spends at least this long on single points, and at most this long on points in bulk."""
_ONE_AT_A_TIME = 4e-4
"""The driver's seconds for a point that goes through the pipeline alone."""
FIRST_AFTER, PAUSE = 0.5, 2.0
"""Seconds before the first check, and at least between two."""
WITNESSES = 8
"""How many other points must fail too before the machine is blamed for a stored point that now fails."""


class Irreproducible(ScanError):
    """Stored rows are not what the calculators give for their points."""

    def __init__(self, stage: str, finding: str, changed: bool = False, cause: str = "") -> None:
        """With a `cause`, no other way of running the calculators is tried, and the scan can never be resumed."""
        super().__init__(finding)
        self.stage, self.cause = stage, cause
        self.changed = changed
        """Whether the physics or the machine has changed since the rows were computed."""


class Verifier:
    """Runs the checks beside a pipeline, in workers of their own."""

    def __init__(self, main: Pipeline, watchlist: Watchlist, tries: Callable[[], int]) -> None:
        """`tries` says how often a point must fail before that is no accident."""
        self.main, self.watchlist, self.tries, self.model = main, watchlist, tries, main.steps.model
        self.comparison, self.points = Comparison(self.model), CheckPoints(self.model)
        self._reference = Pipeline(main.steps, main.pools.for_checks())
        self._reference.dispatcher.share_warnings(main.dispatcher)
        self.given: Collection[str] = ()
        """The calculators that are not run, as their stored results are taken for granted."""
        self.alone = False
        """Whether it needs the machine to itself. The main pipeline then gets no new points."""
        self.checks = self.checked = 0
        """The checks that have passed since the start or the resume, and the points checked in the whole scan."""
        self.seconds = 0.0
        self._check: Iterator[None] | None = None
        self._patience, self._began = PATIENCE, time.monotonic()
        self._due, self._least = self._began + FIRST_AFTER, 0.0
        self._spent, self._live_examined = 0.0, False
        self._chosen: list[PointResult] = []
        self._earlier_work = sum(main.seconds.values())

    def state(self) -> State:
        noise = dict(zip(self.comparison.names, self.comparison.noise.T.tolist(), strict=True))
        return {"points": self.points.state(), "noise": noise, "checked": self.checked, "seconds": self.seconds}

    def restore(self, state: State) -> None:
        self.points.restore(state["points"])
        for place, name in enumerate(self.comparison.names):
            self.comparison.noise[:, place] = state["noise"].get(name, 0.0)  # `verify` may have been off
        self.checked, self.seconds, self._earlier_work = (
            state["checked"],
            state["seconds"],
            sum(self.main.seconds.values()),
        )

    @property
    def active(self) -> bool:
        return self._check is not None

    @property
    def _seconds_per_point(self) -> float:
        return sum(queue.cost or 0.0 for queue in self._reference.dispatcher.queues)

    def _credit(self) -> float:
        """Seconds that checks may still take. One that runs beside other workers is measured against them all."""
        beside = self.main.dispatcher.spread and self.main.inside  # at the end, all the workers wait for it
        work = sum(self.main.seconds.values()) - self._earlier_work if beside else 0.0
        return SHARE * max(time.monotonic() - self._began, work) - self._spent

    def step(self) -> None:
        """Start a check if one is due, and take the running one further. Raises `Irreproducible` or `Outage`."""
        if self._check is None:
            if time.monotonic() < self._due or not self.points.waiting:
                return
            if self._credit() < self._least and self.checks and not self.points.candidates["notable"]:
                return
            self._check = self._run(fresh=True)
        self._patience = 0.0 if self.main.inside or not self.alone else PATIENCE
        if next(self._check, True):
            self._check, self.alone, self._due = None, False, time.monotonic() + PAUSE

    def finish(self) -> Waiting[None]:
        """The last check, once nothing else runs. It keeps the process of the one before if time is short."""
        self._patience = PATIENCE
        yield from self._check or ()
        self._check = None
        if self.points.waiting:
            yield from self._run(fresh=self._credit() > self._least, last=True)
        self.alone = False

    def check_references(self) -> Waiting[None]:
        """Before a resume, evaluate at least one checked point again, and as many as time allows."""
        self.alone, references = True, self.points.all_references()
        for place, sample in enumerate(references):
            if not place:
                self.comparison.set_scale(references)
            yield from self._examine(sample, None)
            self._spent *= place > 0  # loading the calculators does not count
            if max(self._spent, self._seconds_per_point) > 2 * LEAST_SECONDS:
                break
        self.alone = False
        self._reference.pools.restart()

    def _run(self, fresh: bool, last: bool = False) -> Waiting[None]:
        # A second process is safe only where the scan itself already runs several.
        self.alone = not self.main.dispatcher.spread
        while self.alone and self.main.inside:
            yield
        chosen, spent, notable = list(self.points.next_check()), self._spent, len(self.points.candidates["notable"])
        # A check that comes early, for a point that used a new file, need not look for changed physics as well.
        whole = last or not self.checks or self._credit() >= self._least
        least = max(notable, 1) + (whole and bool(self.points.all_references()))
        self.points.start_afresh()
        self._chosen = [sample for sample, _ in chosen]
        self.comparison.set_scale(self._chosen)
        if fresh:
            self._reference.pools.restart()
        for place, (sample, kind) in enumerate(chosen, 1):
            if (yield from self._examine(sample, kind)) and kind:
                self.points.passed(sample, kind)
            if place == 1:
                first = self._spent - spent  # with the loading
            costly = (self._seconds_per_point > LEAST_SECONDS) or self._spent - spent - first > LEAST_SECONDS
            if place >= least and costly and self._credit() < 0:
                break
        yield from self._examine_bulk()
        yield from self._examine_live(first)
        if fresh:
            self._least = 2 * first  # loading should take at most half of a check
        self.checks += whole

    def _examine_live(self, seconds: float) -> Waiting[None]:
        """Once, with the first checked points that have results. A new worker took that many seconds for a point."""
        samples = [each for each in self.points.all_references() if each.status <= Status.EXCLUDED]
        # Code that writes files must not run in the user's folder.
        if samples and self.points.in_bulk and not self._live_examined:
            self._live_examined, patience = True, 0.0 if self.main.inside else PATIENCE
            if found := (yield from live_difference(self.comparison, samples, seconds, patience)):
                raise Irreproducible(*found, cause=LIVE_DIFFERS)

    def _examine_bulk(self) -> Waiting[None]:
        """Cheap points are also repeated by the thousand, in another order. That finds a fault in a rare branch."""
        cost = sum(queue.cost or 0.0 for queue in self.main.dispatcher.queues)
        cost = max(cost, _ONE_AT_A_TIME if self.main.pools.isolation.serial else 1e-9)
        if stored := self.points.take_bulk(int(LEAST_SECONDS / cost) if cost < LEAST_SECONDS / 20 else 0):
            again = yield from self._compute(self._reference.steps.from_parameters(stored, np.arange(-stored.n, 0)))
            self.checked += stored.n
            for row in self.comparison.differing_rows(stored, again)[:2].tolist():
                yield from self._examine(
                    PointResult.of(stored, row, self.model), "other", PointResult.of(again, row, self.model)
                )

    def _compute(self, batch: Batch) -> Waiting[Batch]:
        began, reference, parts = time.monotonic(), self._reference, list[Batch]()
        reference.submit(batch)
        while True:
            progress = reference.step(self._patience)
            reference.pools.unseen += [reply.usage for *_, reply in progress.replies if reply.usage]
            while reference.pools.unseen:
                self.watchlist.see(reference.pools.unseen.pop(0))
            parts += progress.batches
            if not reference.inside:
                break
            yield
        seconds = time.monotonic() - began
        self._spent, self.seconds = self._spent + seconds, self.seconds + seconds
        return in_order(parts)

    def _evaluate(self, sample: PointResult, fresh: bool = False, repeat: int | None = None) -> Waiting[PointResult]:
        while self.alone and self.main.inside:
            yield
        reference = self._reference
        if fresh:
            reference.pools.restart()
        reference.unfinished.clear()
        for stage in (stage for stage in self.model.stages if stage.name in self.given):
            name, _, reason = sample.reason.partition(": ")
            outputs = sample.values[self.model.rows_of(stage.interface.provides), None]
            outcome = Outcome(outputs, {0: (Status(sample.status), reason)} if name == stage.name else {})
            reference.unfinished.offer(stage.name, Piece(np.array([-1]), [outcome]))
        names = self.model.box.names
        values = sample.values[self.model.rows_of(names), None]
        values = values if repeat is None else self.comparison.nudged(names, values, repeat)
        parameters = dict(zip(names, values, strict=True))
        batch = yield from self._compute(reference.steps.from_parameters(parameters, np.array([-1])))
        self._evidence = batch.evidence.get(0, {})
        return PointResult.of(batch, 0, self.model)

    def _fresh(self, sample: PointResult, count: int) -> Waiting[list[PointResult]]:
        """That many evaluations that did not fail, each in a new process. If all fail, the last failure."""
        found, failures = list[PointResult](), list[PointResult]()
        while len(found) < count and len(failures) < self.tries():
            each = yield from self._evaluate(sample, fresh=True)
            (failures if each.failed else found).append(each)
        return found or failures[-1:]

    def _examine(self, sample: PointResult, kind: str | None, first: PointResult | None = None) -> Waiting[bool]:
        """Whether the point is fit to be a reference. `kind` is None if it is one already."""
        if first is None:
            first = yield from self._evaluate(sample)
            self.checked += 1
        if not self.comparison.differing(sample, first):
            return True
        was_alone, self.alone = self.alone, True
        fresh = yield from self._fresh(sample, 2)
        if fresh[0].failed and not sample.failed:
            yield from self._explain_failure(sample, fresh[0], is_reference=kind is None)
        elif not fresh[0].failed:
            yield from self._diagnose([sample] if first.failed else [sample, first], fresh, changed=kind is None)
        self.alone = was_alone
        return not fresh[0].failed

    def _explain_failure(self, sample: PointResult, failure: PointResult, is_reference: bool) -> Waiting[None]:
        """A stored point fails in a new process. If others work there, it used what an earlier point left."""
        evidence = self._evidence
        others = [] if is_reference else [*self.points.all_references(), *self._chosen]
        others = [each for each in others if not (each.failed or np.array_equal(each.values, sample.values, True))]
        for witness in sorted(others, key=lambda each: (each.ending, each.skipped))[:WITNESSES]:
            if not (yield from self._evaluate(witness, fresh=True)).failed:
                break
        else:
            raise Outage(failure.reason, evidence)
        # A point may be close to its timeout, and a witness says nothing of a stage that it did not reach.
        if isinstance(failure.reason, Timeout) or witness.skipped > sample.skipped or witness.ending > sample.ending:
            return
        fresh = yield from self._fresh(sample, 2)
        if fresh[0].failed:
            raise self._fault(STATUS, sample, fresh[0], changed=False)
        yield from self._diagnose([sample], fresh, changed=False)  # a short outage, or the witness has left a file

    def _diagnose(self, suspects: Sequence[PointResult], fresh: list[PointResult], changed: bool) -> Waiting[None]:
        """Raise `Irreproducible` unless noise explains the suspects."""
        comparison, sample = self.comparison, suspects[0]
        repeats: list[PointResult] = []
        if not any(comparison.unexplained(suspect, fresh, repeats) for suspect in suspects):
            return
        if comparison.is_noisy(fresh[0], fresh[-1]):
            fresh += [each for each in (yield from self._fresh(sample, REPEATS)) if not each.failed]
        for repeat in range(REPEATS):
            repeats.append((yield from self._evaluate(sample, repeat=repeat)))
        for suspect in suspects:
            if columns := comparison.unexplained(suspect, fresh, repeats):
                for reference in [] if changed else self.points.all_references()[:REPEATS]:
                    yield from self._examine(reference, None)  # if one of these differs too, the physics has changed
                raise self._fault(columns[0], suspect, fresh[0], changed and suspect is sample)

    def _fault(self, column: str, suspect: PointResult, alone: PointResult, changed: bool) -> Irreproducible:
        comparison = self.comparison
        stage, what, before, now = comparison.contrast(column, suspect, alone, suspect.parameters(self.model))
        finding = (
            f"the calculator '{stage}' does not repeat its result. {what} was {before} in the scan, and is {now} for "
            "that point alone in a new process."
        )
        # Glue code often calls a point unphysical when its program does not run, as in an outage.
        if alone.ending > suspect.ending and not alone.failed:
            changed |= (comparison.stages[stage].interface.block or 1) == 1
        return Irreproducible(stage, finding, changed)
