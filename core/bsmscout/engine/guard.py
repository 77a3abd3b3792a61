"""Stopping a scan whose first points, from the start or from a resume, all fail in the same way."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from bsmscout.engine.batch import Batch
from bsmscout.engine.tally import Tally
from bsmscout.errors import ScanError
from bsmscout.plugin import Outcome, Status
from bsmscout.status import kind_of

ENOUGH = 200
"""Failures that settle it. A model that fails on 95% of its box gets past them in all but one scan of 30,000."""
SLOW_ENOUGH = (10, 10.0)
"""Fewer failures, and the seconds that they must have taken."""
_WHOLE_SCAN = ""


class AllFailed(ScanError):
    def __init__(self, count: int, reason: str, evidence: Mapping[str, bytes]) -> None:
        shown = [
            f"--- {name}\n{text.decode(errors='replace')[-1500:].rstrip()}" for name, text in evidence.items() if text
        ]
        hint = "If that is expected in most of the box, set run.fail_fast = false."
        super().__init__("\n".join([f"the first {count:,} points all failed: {reason}", *shown[-3:], hint]))
        self.reason, self.evidence = reason, evidence


@dataclass
class _Streak:
    reason: str
    evidence: Mapping[str, bytes]
    count: int = 0
    began: float = field(default_factory=time.monotonic)


class Guard:
    """Watches each stage, and the scan as a whole, until a point there ends in any other way."""

    def __init__(self, familiar: Collection[str] = ()) -> None:
        self.familiar = familiar
        """Kinds of failure that the scan has lived with before."""
        self._cleared: set[str] = set()
        self._streaks: dict[str, _Streak] = {}
        self._first: _Streak | None = None

    def _see(
        self, place: str, n: int, failures: Mapping[int, str], evidence: Mapping[int, Mapping[str, bytes]]
    ) -> None:
        if len(failures) == n:
            first = min(failures)
            streak = self._streaks.setdefault(place, _Streak(failures[first], evidence.get(first, {})))
            streak.count += n
            self._first = self._first or streak
            if {kind_of(reason) for reason in failures.values()} == {kind_of(streak.reason)} - set(self.familiar):
                return
        self._cleared.add(place)
        self._streaks.pop(place, None)

    def see_piece(self, stage: str, outcome: Outcome) -> None:
        """So that a slow batch need not end first."""
        if stage not in self._cleared:
            rejected = outcome.rejected.items()
            failures = {row: f"{stage}: {why}" for row, (status, why) in rejected if status == Status.FAILED}
            self._see(stage, outcome.values.shape[1], failures, outcome.evidence)
            self._judge(math.inf)

    def see_batch(self, batch: Batch) -> None:
        if _WHOLE_SCAN not in self._cleared:
            failures = {row: batch.reason(row) for row in batch.failed.tolist()}
            self._see(_WHOLE_SCAN, batch.n, failures, batch.evidence)
        self._judge(ENOUGH)

    def conclude(self, tally: Tally) -> None:
        """At the end, any number of points that all failed is too many."""
        if tally.counts[Status.FAILED] == tally.evaluations > 0:
            first = self._first or _Streak(next(iter(tally.reasons["failed"])), {})
            raise AllFailed(tally.evaluations, first.reason, first.evidence)

    @property
    def undecided(self) -> bool:
        """Whether a verdict may be near."""
        return any(time.monotonic() - streak.began < 2 * SLOW_ENOUGH[1] for streak in self._streaks.values())

    def _judge(self, enough: float) -> None:
        count, seconds = SLOW_ENOUGH
        for streak in self._streaks.values():
            if streak.count >= enough or (streak.count >= count and time.monotonic() - streak.began > seconds):
                raise AllFailed(streak.count, streak.reason, streak.evidence)
