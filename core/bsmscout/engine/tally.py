"""Counting what became of the points: for the scan as a whole, and for each run and generation."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Bools, Ints, State, StateFields, Status
from bsmscout.status import STATUS_NAMES, kind_of
from bsmscout.store.folder import FORMAT

MAX_KINDS, _OTHERS = 200, "other reasons"
_FIELDS = StateFields("counts", "checks", "converged", "reasons", "closest")


def _count(marks: Bools) -> Ints:
    """The true entries of each row. Several times faster than a sum."""
    return np.bitwise_count(np.packbits(marks, axis=1)).sum(axis=1, dtype=np.int64)


def _by_run(batch: Batch, run: Ints) -> dict[str, Any]:
    """A row of the history for each run in the batch."""
    cells = np.bincount(len(Status) * run + batch.status, minlength=len(Status) * (run[-1] + 1)).reshape(
        -1, len(Status)
    )
    sizes = cells.sum(axis=1)
    runs = sizes.nonzero()[0]
    counts, first = cells[runs].T, run.searchsorted(runs)
    judged = counts[Status.VALID] + counts[Status.EXCLUDED]
    total = np.add.reduceat(np.where(batch.loss < np.inf, batch.loss, 0.0) if batch.reasons else batch.loss, first)
    return {
        "run": runs,
        "first_point": first,
        "evaluations": sizes[runs],
        **dict(zip(STATUS_NAMES, counts, strict=True)),
        "mean_loss": total / np.where(judged, judged, np.nan),
        "best_loss": np.minimum.reduceat(batch.loss, first),
    }


def plan_summary(plan: Plan) -> dict[str, Any]:
    """The keys of `summary.json` that are known before the first point."""
    run, sampler = {key: getattr(plan.run, key) for key in ("seed", "order", "keep")}, plan.sampler
    extendable, budget = sampler.plugin.extendable, plan.run.evaluations
    return {"format": FORMAT, "sampler": sampler.core.use, **run, "extendable": extendable, "budget": budget}


class Tally:
    """The counts behind `summary.json`."""

    def __init__(self, plan: Plan) -> None:
        self.names = [bound.name for bound in plan.model.bounds]
        self.parameters = [plan.axes[name] for name in plan.model.box.names]
        self.counts = np.zeros(len(Status), dtype=np.int64)
        self.checks = np.zeros((3, len(self.names)), dtype=np.int64)
        """For each bound: points evaluated, rejected, and rejected by it alone."""
        self.converged = np.zeros(plan.run.runs, dtype=bool)
        self.reasons: dict[str, dict[str, int]] = {"unphysical": {}, "failed": {}}
        self.closest: dict[str, Any] = {}
        """The excluded point that came nearest, while there is no valid one."""

    @property
    def evaluations(self) -> int:
        return int(self.counts.sum())

    def add(self, batch: Batch, run: Ints) -> dict[str, Any]:
        """Count a batch. Returns its share of the history."""
        history = _by_run(batch, run)
        history["first_point"] += self.evaluations
        self.count(batch, run, range(self.evaluations, self.evaluations + batch.n))
        return history

    def replace_failures(self, reasons: Iterable[str], batch: Batch, run: Ints, point: Ints) -> None:
        """Count new results in place of failures that had these reasons."""
        counts = self.reasons["failed"]
        for kind in map(kind_of, reasons):
            counts[kind if kind in counts else _OTHERS] -= 1
        self.reasons["failed"] = {kind: count for kind, count in counts.items() if count}
        self.counts[Status.FAILED] -= batch.n
        self.count(batch, run, point)

    def count(self, batch: Batch, run: Ints, point: Sequence[int] | Ints) -> None:
        if not self.counts[Status.VALID]:
            self._note_closest(batch, point)
        self.counts += np.bincount(batch.status, minlength=len(Status))
        self.checks[0] += batch.n if batch.complete else _count(~np.isnan(batch.violations))
        self.checks[1] += _count(batch.fails)
        self.checks[2] += _count(batch.fails & (batch.fails.sum(axis=0, dtype=np.uint16) == 1))
        self.converged[run[batch.live]] = True
        if batch.reasons:
            self._note_reasons(batch)

    def _note_reasons(self, batch: Batch) -> None:
        for (status, reason), n in zip(batch.reasons, np.bincount(batch.cause + 1)[1:].tolist(), strict=False):
            if not n:
                continue
            counts, kind = self.reasons[STATUS_NAMES[status]], kind_of(reason)
            kind = kind if kind in counts or len(counts) < MAX_KINDS else _OTHERS
            counts[kind] = counts.get(kind, 0) + n

    def _note_closest(self, batch: Batch, point: Sequence[int] | Ints) -> None:
        excluded = np.flatnonzero(batch.status == Status.EXCLUDED.value)
        if len(excluded):
            nearest = excluded[batch.skipped[excluded] == batch.skipped[excluded].min()]
            row = int(nearest[batch.loss[nearest].argmin()])
            skipped, loss = int(batch.skipped[row]), float(batch.loss[row])
            if not self.closest or (skipped, loss) < (self.closest["skipped"], self.closest["loss"]):
                self.closest = {
                    "point": int(point[row]),
                    "skipped": skipped,
                    "loss": loss,
                    "parameters": {axis.name: axis.show(batch[axis.name][row]) for axis in self.parameters},
                    "violations": {
                        n: v for n, v in zip(self.names, batch.violations[:, row].tolist(), strict=True) if v > 0
                    },
                }

    def summary(self) -> dict[str, Any]:
        constraints = {
            name: {
                "evaluated": evaluated,
                "rejections": rejected,
                "sole_rejections": sole,
                "pass_rate": 1 - rejected / evaluated if evaluated else None,
            }
            for name, (evaluated, rejected, sole) in zip(self.names, self.checks.T.tolist(), strict=True)
        }
        return {
            "evaluations": self.evaluations,
            "counts": dict(zip(STATUS_NAMES, self.counts.tolist(), strict=True)),
            "runs": len(self.converged),
            "runs_converged": int(self.converged.sum()),
            "constraints": constraints,
            "reasons": {
                status: dict(sorted(each.items(), key=lambda r: (-r[1], r[0]))) for status, each in self.reasons.items()
            },
            "closest": None if self.counts[Status.VALID] else self.closest or None,
        }

    def state(self) -> State:
        return _FIELDS.write(self)

    def restore(self, state: State) -> None:
        _FIELDS.read(self, state)
