"""Telling a failure of the machine from failures of the points, by trying a point that has worked."""

import math
from collections.abc import Mapping

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.fail_fast import show_evidence
from bsmscout.engine.pipeline import Pipeline
from bsmscout.errors import ScanError
from bsmscout.plugin import State, StateFields, Status
from bsmscout.status import Timeout, kind_of

UNLIKELY = 1e-4
"""A run of failures is suspect if, at the scan's usual rate, it has less than this chance."""
CERTAIN, MOST_TRIES = 1e-6, 32
"""The chance that all tries of a good point fail by accident, where a calculator fails at random; and a cap on them."""
MOST_KINDS = 50
"""Beyond this many kinds of failure, a new kind is no surprise."""
_FIELDS = StateFields("good", "rank", "familiar", "failed", "passed")


class Outage(ScanError):
    """A point that has worked now fails."""

    def __init__(self, reason: str, evidence: Mapping[str, bytes]) -> None:
        start = f"a point that has worked before now fails, so the machine is at fault and not the points: {reason}"
        super().__init__("\n".join([start, *show_evidence(evidence), "No failure of this outage is stored."]))


class OutageWatch:
    """Holds batches with suspect failures back until a good point has worked again."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline = pipeline
        self.good: list[float] = []
        """The parameters of the point that has got furthest."""
        self.rank = 0
        self.familiar: list[str] = []
        """The kinds of failure that have proved to be the points' own."""
        self.failed = self.passed = 0
        self.held: list[Batch] = []
        self._run = 0
        """Failures since the last point that got through every stage."""
        self._trials = 0
        """Copies of the good point under way."""
        self._worked = self._insisting = False

    def state(self) -> State:
        return _FIELDS.write(self)

    def restore(self, state: State) -> None:
        _FIELDS.read(self, state)

    @property
    def _log_rate(self) -> float:
        """Of failures, by Laplace's rule of succession."""
        return math.log((self.failed + 1) / (self.failed + self.passed + 2))

    @property
    def tries(self) -> int:
        """How often a good point must fail before that is no accident. A few successes leave that in doubt."""
        return min(max(2, math.ceil(math.log(CERTAIN) / self._log_rate)), MOST_TRIES)

    def see(self, batch: Batch) -> list[Batch]:
        """Take a judged batch, and give those that may be stored. Raises `Outage`."""
        if batch.ids[0] < 0:
            return self._see_trial(batch)
        if self.rank < 3:
            self.note_good(batch)
        if not (batch.reasons or self.held):
            self.passed += batch.n
            return [batch]
        failed, through = batch.failed, np.flatnonzero((batch.status <= Status.EXCLUDED.value) & (batch.skipped == 0))
        self._run = int((failed > through[-1]).sum()) if len(through) else self._run + len(failed)
        self.passed += len(through)
        self.held += [batch] if len(failed) else []
        clean = [] if len(failed) else [batch]
        if self._trials:
            return clean
        if self.good and (self._new_kinds(batch) or self._run * self._log_rate < math.log(UNLIKELY)):
            self._try_good_point(1)
            return clean
        # The last few failures wait for a success, unless nothing else is under way.
        return clean if self.good and self._run and self.pipeline.inside else [*clean, *self._release()]

    def release_if_idle(self) -> list[Batch]:
        return self._release() if self.held and not self.pipeline.inside else []

    def note_good(self, batch: Batch) -> None:
        """Valid points rank first, then those that reached every stage, then those that a gate stopped."""
        ranks = (batch.status <= Status.EXCLUDED.value) * (1 + (batch.skipped == 0) + batch.live)
        if ranks[row := int(ranks.argmax())] > self.rank:
            self.rank, self.good = int(ranks[row]), [float(batch[name][row]) for name in self._names]

    @property
    def _names(self) -> tuple[str, ...]:
        return self.pipeline.steps.model.box.names

    def _new_kinds(self, batch: Batch) -> set[str]:
        kinds = {kind_of(text) for status, text in batch.reasons if status == Status.FAILED}
        return kinds.difference(self.familiar) if len(self.familiar) < MOST_KINDS else set()

    def _try_good_point(self, copies: int) -> None:
        self._trials, self._worked, self._insisting = copies, False, copies > 1
        parameters = {name: np.full(copies, value) for name, value in zip(self._names, self.good, strict=True)}
        self.pipeline.submit(self.pipeline.steps.from_parameters(parameters, np.arange(-copies, 0)), urgent=True)

    def _see_trial(self, batch: Batch) -> list[Batch]:
        self._trials -= batch.n
        self._worked |= len(batch.failed) < batch.n
        if self._trials:
            return []
        if self._worked:
            return self._release(again=True)
        if self._insisting:
            raise Outage(batch.reason(0), batch.evidence.get(0, {}))
        self._try_good_point(self.tries)
        return []

    def _release(self, again: bool = False) -> list[Batch]:
        """With `again`, failures of a new kind get one more try, as a short outage may have passed. Timeouts do not."""
        held, self.held, self._run = self.held, [], 0
        new = set().union(*map(self._new_kinds, held))
        self.familiar += sorted(new)
        released = []
        for batch in held:
            retried = [again and kind_of(text) in new and not isinstance(text, Timeout) for _, text in batch.reasons]
            repeat = np.array([*retried, False])[batch.cause]
            if repeat.any():
                failures = batch.take(np.flatnonzero(repeat))
                self.pipeline.submit(self.pipeline.steps.from_parameters(failures, failures.ids), urgent=True)
                batch = batch.take(np.flatnonzero(~repeat))
            self.failed += len(batch.failed)
            released += [batch] if batch.n else []
        return released
