"""The counts and the history of a recast scan, and what each bound has changed."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.tally import Tally
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Status
from bsmscout.reader.folder import Block, joined
from bsmscout.reader.pool import Member
from bsmscout.recasting.judging import StoredRows
from bsmscout.status import STATUS_NAMES, kind_of


class Recount:
    """Counts the points of a recast under their new status. Points that a scan did not store keep their old one."""

    def __init__(self, plan: Plan, members: Sequence[Member]) -> None:
        self.members, self.tally = members, Tally(plan)
        self.removed: Counter[str] = Counter()
        """The formerly valid points that each bound rejects. A point may count for several."""
        self.restored: Counter[str] = Counter()
        """The newly valid points, by their old reason."""
        self.lost = 0
        self.history = joined([block for member in members for block in member.history(None)])
        self._stored = np.zeros(len(self.history["run"]), dtype=np.int64)
        self._losses = np.zeros(len(self._stored)), np.full(len(self._stored), np.inf)

    def add(self, stored: StoredRows, batch: Batch) -> None:
        self.tally.count(batch, np.zeros(batch.n, dtype=np.int64), stored.point)
        if len(rows := np.flatnonzero((stored.status == Status.VALID.value) & ~batch.live)):
            self.lost += len(rows)
            self.removed.update(dict(zip(self.tally.names, batch.fails[:, rows].sum(axis=1).tolist(), strict=True)))
            self.removed.update(kind_of(batch.reason(row)) for row in rows[batch.cause[rows] >= 0].tolist())
        causes = stored.cause[(stored.status != Status.VALID.value) & batch.live]
        for text, count in zip(stored.reasons, np.bincount(causes).tolist(), strict=False):
            self.restored[kind_of(text)] += count
        self._add_to_history(stored, batch)

    def _add_to_history(self, stored: StoredRows, batch: Batch) -> None:
        """Each row of the history counts consecutive points."""
        first = self.history["first_point"]
        low, high = first.searchsorted(stored.point[[0, -1]], side="right") - [1, 0]
        starts = stored.point.searchsorted(first[low:high])
        owners = low + np.flatnonzero(sizes := np.diff(starts, append=stored.n))
        starts = starts[sizes > 0]
        self._stored[owners] += sizes[sizes > 0]
        for status, name in enumerate(STATUS_NAMES):
            change = (batch.status == status).view(np.int8) - (stored.status == status).view(np.int8)
            self.history[name][owners] += np.add.reduceat(change, starts, dtype=np.int64) if change.any() else 0
        total, best = self._losses
        total[owners] += np.add.reduceat(np.where(batch.loss < np.inf, batch.loss, 0.0), starts)
        best[owners] = np.minimum(best[owners], np.minimum.reduceat(batch.loss, starts))

    def new_history(self) -> Block:
        """The losses of a generation are not known unless all its points were stored."""
        history, (total, best) = self.history, self._losses
        whole, judged = self._stored == history["evaluations"], history["valid"] + history["excluded"]
        mean = np.where(whole & (judged > 0), total / np.maximum(judged, 1), np.nan)
        return history | {"mean_loss": mean, "best_loss": np.where(whole | (best == 0), best, np.nan)}

    def summary(self, same_bounds: Sequence[Collection[str]]) -> dict[str, Any]:
        """`same_bounds` has, for each member, the bounds whose old counts hold for its unstored points."""
        tally = self.tally
        for member, same in zip(self.members, same_bounds, strict=True):
            if (old := member.folder.summary)["keep"] == "all":
                continue
            tally.counts[1:] += [old["counts"][name] - member.repeated[name] for name in STATUS_NAMES[1:]]
            for status, reasons in old["reasons"].items():
                tally.reasons[status] = dict(Counter(tally.reasons[status]) + Counter(reasons))
            for name in set(same).intersection(tally.names):
                counts = [old["constraints"][name][key] for key in ("evaluated", "rejections", "sole_rejections")]
                tally.checks[:, tally.names.index(name)] += np.subtract(counts, [old["counts"]["valid"], 0, 0])
        changes = {"removed": dict((+self.removed).most_common()), "restored": dict((+self.restored).most_common())}
        return {**tally.summary(), "runs": sum(each.folder.summary["runs"] for each in self.members), "recast": changes}

    def lines(self) -> list[str]:
        def listed(counts: Counter[str]) -> str:
            return ", ".join(f"{name} {count:,}" for name, count in (+counts).most_common(8))

        lines = [f"{self.lost:,} points are no longer valid, removed by: {listed(self.removed)}."] * bool(self.lost)
        if restored := self.restored.total():
            lines.append(f"{restored:,} points are valid now, restored from: {listed(self.restored)}.")
        return lines or ["The same points are valid as before."]
