"""Counting what became of the points: for the scan as a whole, and for each run and generation."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bsmscout.engine.batch import Batch
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Floats, Ints, State, Status, compiled
from bsmscout.status import STATUS_NAMES, kind_of

MAX_KINDS = 200


@compiled
def _by_run(run: Ints, status: NDArray[np.int8], loss: Floats, table: Floats) -> int:
    """Fills a column of `table`, which is zero, for each run: run, first row, the four counts, mean and best loss."""
    count = start = 0
    while start < len(run):
        stop, total, best, finite = start, 0.0, math.inf, 0
        while stop < len(run) and run[stop] == run[start]:
            table[2 + status[stop], count] += 1.0
            if loss[stop] < math.inf:
                total, best, finite = total + loss[stop], min(best, loss[stop]), finite + 1
            stop += 1
        table[0, count], table[1, count] = run[start], start
        table[6, count], table[7, count] = total / finite if finite else math.nan, best
        count, start = count + 1, stop
    return count


class Tally:
    def __init__(self, plan: Plan) -> None:
        self.names = [bound.name for bound in plan.model.bounds]
        self.parameters = plan.model.box.names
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
        table = np.zeros((8, len(self.converged)))
        table = table[:, : _by_run(run, batch.status, batch.loss, table)]
        history = dict(zip(("run", "first_point", *STATUS_NAMES, "mean_loss", "best_loss"), table, strict=True))
        history["first_point"] += self.evaluations
        history["evaluations"] = table[2:6].sum(axis=0)
        if not self.counts[Status.VALID]:
            self._note_closest(batch)
        self.counts += np.bincount(batch.status, minlength=len(Status))
        self.checks[:2] += batch.checks
        self.checks[2] += np.bincount(batch.worst[batch.broken == 1], minlength=len(self.names))
        self.converged[run[batch.live]] = True
        statuses = batch.status.tolist() if batch.reasons else []
        for row, reason in batch.reasons.items():
            counts, kind = self.reasons[STATUS_NAMES[statuses[row]]], kind_of(reason)
            kind = kind if kind in counts or len(counts) < MAX_KINDS else "other reasons"
            counts[kind] = counts.get(kind, 0) + 1
        return history

    def _note_closest(self, batch: Batch) -> None:
        excluded = np.flatnonzero(batch.status == Status.EXCLUDED.value)
        if len(excluded):
            nearest = excluded[batch.skipped[excluded] == batch.skipped[excluded].min()]
            row = int(nearest[batch.loss[nearest].argmin()])
            skipped, loss = int(batch.skipped[row]), float(batch.loss[row])
            if not self.closest or (skipped, loss) < (self.closest["skipped"], self.closest["loss"]):
                self.closest = {
                    "point": self.evaluations + row,
                    "skipped": skipped,
                    "loss": loss,
                    "parameters": {name: float(batch[name][row]) for name in self.parameters},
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
        return {name: getattr(self, name) for name in ("counts", "checks", "converged", "reasons", "closest")}

    def restore(self, state: State) -> None:
        for name, value in state.items():
            setattr(self, name, value)
