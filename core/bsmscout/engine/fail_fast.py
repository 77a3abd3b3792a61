"""Stopping a scan whose first points all fail in the same way."""

import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from bsmscout.engine.batch import Batch
from bsmscout.errors import ScanError
from bsmscout.plugin import Outcome, Status
from bsmscout.plugin.output_reader import WRONG_OUTPUT
from bsmscout.status import kind_of

ENOUGH = 200
"""This many failures stop a scan. A model that fails on 95% of its box is stopped in only one scan of 30,000."""
SLOW_ENOUGH = (10, 10.0)
"""This many failures stop a scan too, if they have taken this many seconds."""
WHOLE_MODEL = ""


def show_evidence(evidence: Mapping[str, bytes]) -> list[str]:
    """The ends of the last few files that explain a failure."""
    shown = [f"--- {name}\n{text.decode(errors='replace')[-1500:].rstrip()}" for name, text in evidence.items() if text]
    return shown[-3:]


class AllFailed(ScanError):
    """No point has got through a calculator, or through the whole model."""

    def __init__(self, count: int, reason: str, evidence: Mapping[str, bytes]) -> None:
        lines = [f"the first {count:,} points all failed: {reason}", *show_evidence(evidence)]
        if not reason.partition(": ")[2].startswith(WRONG_OUTPUT):
            lines.append("If that is expected in most of the box, set run.fail_fast = false.")
        super().__init__("\n".join(lines))
        self.reason, self.evidence = reason, evidence


@dataclass
class _Streak:
    reason: str
    evidence: Mapping[str, bytes]
    count: int = 0
    began: float = field(default_factory=time.monotonic)


class FailFast:
    """Counts the failures of each stage, and of the whole model, until a point there ends in another way.

    It counts even if it is not `enabled`, as a resume may enable it.
    """

    def __init__(self, enabled: bool) -> None:
        self.enabled, self.cleared = enabled, set[str]()
        self._streaks: dict[str, _Streak] = {}
        self._only_failures: _Streak | None = None
        self._others = False

    def clear(self, places: Collection[str]) -> None:
        """Before a resume, points have got through these stages, or through `WHOLE_MODEL`."""
        self.cleared.update(places)
        self._others = bool(self.cleared)

    def _see(self, place: str, n: int, reasons: Mapping[int, str], evidence: Mapping[int, Mapping[str, bytes]]) -> None:
        if len(reasons) == n:
            first = min(reasons)
            streak = self._streaks.setdefault(place, _Streak(reasons[first], evidence.get(first, {})))
            streak.count += n
            if {kind_of(reason) for reason in reasons.values()} == {kind_of(streak.reason)}:
                return
        self.cleared.add(place)
        self._streaks.pop(place, None)

    def see_outcome(self, stage: str, outcome: Outcome) -> None:
        """Count the results of one stage. A gated stage needs this, as other points are excluded before it."""
        if stage not in self.cleared:
            rejected = outcome.rejected.items()
            reasons = {row: f"{stage}: {why}" for row, (status, why) in rejected if status == Status.FAILED}
            self._see(stage, outcome.values.shape[1], reasons, outcome.evidence)
            self._judge(math.inf)

    def see_batch(self, batch: Batch) -> None:
        if not self._others:
            self._others = len(batch.failed) < batch.n
            self._only_failures = self._only_failures or _Streak(batch.reason(0), batch.evidence.get(0, {}))
            self._only_failures.count += batch.n
        if WHOLE_MODEL not in self.cleared:
            self._see(WHOLE_MODEL, batch.n, {row: batch.reason(row) for row in batch.failed.tolist()}, batch.evidence)
        self._judge(ENOUGH)

    def conclude(self) -> None:
        """At the end of the work, raise `AllFailed` if every point failed, however few there were."""
        if self.enabled and (streak := self._only_failures) and not self._others:
            raise AllFailed(streak.count, streak.reason, streak.evidence)

    def _judge(self, enough: float) -> None:
        count, seconds = SLOW_ENOUGH
        for streak in self._streaks.values() if self.enabled else ():
            if streak.count >= enough or (streak.count >= count and time.monotonic() - streak.began > seconds):
                raise AllFailed(streak.count, streak.reason, streak.evidence)
