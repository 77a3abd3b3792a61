"""A pipeline with all the checks that stand between a calculator and a stored row."""

from collections.abc import Collection, Sequence
from pathlib import Path

from bsmscout.engine.absent_outputs import AbsentOutputs
from bsmscout.engine.batch import Batch
from bsmscout.engine.domains import DomainWatch
from bsmscout.engine.fail_fast import WHOLE_MODEL, AllFailed, FailFast
from bsmscout.engine.outages import OutageWatch
from bsmscout.engine.pipeline import Pipeline, in_order
from bsmscout.engine.slow_points import SlowPoints
from bsmscout.engine.steps import Steps
from bsmscout.engine.stored import stored_batches
from bsmscout.engine.verification import Irreproducible, Verifier
from bsmscout.engine.waiting import Waiting
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Ints, State
from bsmscout.store.watchlist import Watchlist
from bsmscout.workers.dispatch import PATIENCE
from bsmscout.workers.messages import Reply
from bsmscout.workers.pools import Pools

_BESIDE_A_CHECK = 0.005
"""The longest wait for the scan's workers, in seconds, while a check is running too."""


class Evaluator:
    """A pipeline with its checks. It takes batches, and gives back only points that may be stored."""

    def __init__(
        self,
        plan: Plan,
        pools: Pools,
        watchlist: Watchlist,
        fail_fast: bool,
        gating: bool = True,
        reused: Collection[str] = (),
    ) -> None:
        self.pools, self.watchlist = pools, watchlist
        self.steps = Steps(plan.model, plan.loss, gating, reused)
        self.pipeline = Pipeline(self.steps, pools, exact=plan.run.order == "fixed")
        self.outages = OutageWatch(self.pipeline)
        self.verifier = Verifier(self.pipeline, watchlist, lambda: self.outages.tries)
        self.fail_fast = FailFast(fail_fast)
        self.absent, self.domains = AbsentOutputs(plan.model, plan.run.rare_outputs), DomainWatch(plan.model)
        self._slow = SlowPoints(self.pipeline)
        self.verifies = bool(self.verifier.comparison.stages)
        self.verifier.points.in_bulk = not reused
        self._notable: set[int] = set()
        self._scratch: set[str] = set()
        self._private = False
        """Whether a worker has moved to a private folder."""
        self._see_loading()

    def state(self) -> State:
        return {
            **{name: getattr(self, name).state() for name in ("outages", "verifier", "absent", "domains")},
            "cleared": sorted(self.fail_fast.cleared),
        }

    def resume(self, state: State | None, parts: Sequence[Path]) -> None:
        """Without a state, as in a folder of an earlier release, stored rows serve as the references."""
        if state is None:
            for stored, _ in stored_batches(list(dict.fromkeys([*parts[:1], *parts[-2:]])), self.steps):
                self._adopt(stored)
            return
        for name in ("outages", "verifier", "absent", "domains"):
            getattr(self, name).restore(state[name])
        self.fail_fast.clear(state["cleared"])

    def _adopt(self, stored: Batch) -> None:
        self.outages.note_good(stored)
        self.domains.see(stored)
        if self.verifies:
            self.verifier.points.adopt(stored)
        if len(stored.failed) < stored.n:
            self.fail_fast.clear([WHOLE_MODEL, *(stage.name for stage in self.steps.model.stages)])

    @property
    def idle(self) -> bool:
        return not (self.pipeline.inside or self.outages.held)

    def wanted(self, batch: int) -> int:
        """How many more points it can use now, given the usual size of a batch."""
        return 0 if self.verifier.alone else self.pipeline.wanted(batch)

    def step(self) -> list[Batch]:
        """Wait a moment for the workers. Raises `ScanError` if the scan must stop, and `InputChanged`."""
        progress = self.pipeline.step(_BESIDE_A_CHECK if self.verifier.active else PATIENCE)
        self._see_loading()
        done = []
        try:
            for stages, ids, reply in progress.replies:
                self._see_reply(stages, ids, reply)
            for batch in progress.batches:
                done += self.outages.see(batch)
            for batch in (done := done + self.outages.release_if_idle()):
                self._see_batch(batch)
        except AllFailed as failure:
            raise self._explained(failure) from None
        self._slow.look()
        self.verifier.step()
        return done

    def evaluate(self, batch: Batch) -> Waiting[Batch]:
        """One batch from start to end. It yields whenever it has waited."""
        parts: list[Batch] = []
        while self.verifier.alone:
            self.step()
            yield
        self.pipeline.submit(batch)
        while not self.idle:
            parts += self.step()
            yield
        return in_order(parts)

    def finish(self) -> Waiting[None]:
        """Drop the points under way, and check the last of the others."""
        if self.pipeline.inside:
            self.pools.restart()
            self.pipeline.inside = 0
        yield from self.verifier.finish()

    def conclude(self, enough: int = 1) -> None:
        """Refuse what shows only when all points are known. A limit must have missed `enough` points."""
        self.absent.conclude()
        self.domains.conclude(enough)
        try:
            self.fail_fast.conclude()
        except AllFailed as failure:
            raise self._explained(failure) from None

    def _explained(self, failure: AllFailed) -> Exception:
        """Code that mixes relative and absolute paths fails in a private folder, and works in the user's own."""
        if self._private and not self.pools.cluster:
            stage = failure.reason.partition(":")[0]
            return Irreproducible(stage, f"all points fail in the workers' private folders: {failure.reason}.")
        self.absent.conclude()
        return failure

    def _see_loading(self) -> None:
        while self.pools.unseen:
            self._private |= self.pools.unseen[0].private
            self.verifier.points.in_bulk &= not self.pools.unseen[0].outputs
            self.watchlist.see(self.pools.unseen.pop(0))

    def _see_reply(self, stages: list[str], ids: Ints, reply: Reply) -> None:
        self._slow.see(stages, reply)
        if usage := reply.usage:
            if self.watchlist.see(usage) or usage.doubtful or (usage.private and not self._private):
                self._notable.update(int(ids[row]) for row in usage.rows or [0] if row < len(ids))
            self._private |= usage.private
            self.verifier.points.in_bulk &= not (usage.outputs or usage.private)
            # Each worker names a file once, and so does one that replaces it.
            if (shared := self._scratch.intersection(usage.scratch)) and self.pipeline.dispatcher.spread:
                path = shared.pop().partition(":")[2]
                raise Irreproducible(stages[-1], f"two workers of '{stages[-1]}' both write {path} and then read it.")
            self._scratch.update(usage.scratch)
        if ids[0] >= 0:
            for outcome in reply.outcomes:
                self.absent.see(outcome.presence)
            if len(stages) == 1:
                self.fail_fast.see_outcome(stages[0], reply.outcomes[0])

    def _see_batch(self, batch: Batch) -> None:
        self.domains.see(batch)
        if self.verifies:
            notable = self._notable.intersection(batch.ids.tolist()) if self._notable else set()
            self._notable -= notable
            failed = set() if self._private else set(batch.ids[batch.failed].tolist()) if notable else set()
            self.verifier.points.see(batch, notable - failed)
        self.fail_fast.see_batch(batch)

    def summary(self) -> State:
        verifier, noise = self.verifier, self.verifier.comparison.summary()
        remarks = self.pools.isolation.describe()
        if noise:
            sizes = [f"{name} by {100 * each['relative']:.2g}%" for name, each in noise.items()]
            remarks.append(
                f"Results vary between evaluations of one point: {', '.join(sizes[:6])}{', ...' * (len(sizes) > 6)}."
            )
        return {
            "checked": {"points": verifier.checked, "seconds": verifier.seconds},
            "noise": noise,
            "absent_outputs": self.absent.summary(),
            "remarks": remarks,
        }
