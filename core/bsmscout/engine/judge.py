"""From columns to violations, and from violations to each point's status and loss."""

import math
import sys

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Model
from bsmscout.manifest.tables import LossTable
from bsmscout.plugin import Bools, Bound, Floats, Interval, Ints, Status, compiled

LARGEST = sys.float_info.max / 1e8
"""The cap on a violation, which keeps sums of them finite."""
_EXCLUDED = Status.EXCLUDED.value


@compiled
def _test_intervals(values: Floats, rows: Ints, ends: Floats, places: Ints, live: Bools, violations: Floats) -> int:
    """`Interval.violation` for many columns at once. Returns how many values of live points are not finite."""
    missing = 0
    for j in range(len(rows)):
        column, out, low, high = values[rows[j]], violations[places[j]], ends[j, 0], ends[j, 1]
        for i in range(len(live)):
            x = column[i]
            finite = abs(x) < math.inf
            below, above = low - x, x - high
            distance = below if below > above else above
            distance = distance if distance > 0.0 else 0.0
            out[i] = (distance if distance < LARGEST else LARGEST) if live[i] & finite else math.nan
            missing += live[i] & (not finite)
    return missing


@compiled
def _weigh(
    terms: Floats, weights: Floats, largest: bool, loss: Floats, worst: Ints, broken: Ints, checks: Ints
) -> None:
    """The loss of arXiv:2206.09223 (the sum of C) or of arXiv:2402.07661 (the sum of ln(1 + C)), before scaling.

    The inner loops have no branches, so that they vectorise.
    """
    n = len(loss)
    peak = np.empty(n)
    for i in range(n):
        loss[i], peak[i], worst[i], broken[i] = 0.0, -1.0, -1, 0
    for k in range(len(weights)):
        row, weight = terms[k], weights[k]
        evaluated = rejected = 0
        for i in range(n):
            evaluated += row[i] == row[i]
            rejected += row[i] > 0.0
        checks[0, k], checks[1, k] = evaluated, rejected
        for i in range(n if rejected else 0):
            fails = row[i] > 0.0
            share = weight * row[i] if fails else 0.0
            loss[i] += share
            broken[i] += fails
            higher = fails & (share > peak[i])
            peak[i] = share if higher else peak[i]
            worst[i] = k if higher else worst[i]
    for i in range(n if largest else 0):
        loss[i] = max(peak[i], 0.0)


def _violation(bound: Bound, batch: Batch, live: Bools) -> Floats:
    """NaN where a point is not live or lacks a value."""
    columns = [batch[name] for name in bound.on]
    rows = np.flatnonzero(live & np.isfinite(columns).all(axis=0))
    result = np.full(batch.n, np.nan)
    if len(rows):
        with np.errstate(all="ignore"):
            found = np.asarray(bound.constraint.violation(*(column[rows] for column in columns)), dtype=float)
        if found.shape != rows.shape:
            raise ScanError(f"the constraint '{bound.name}' gave shape {found.shape} for {len(rows)} points")
        result[rows] = np.clip(found, 0.0, LARGEST)
    return result


class BoundGroup:
    """The bounds from `start` to `stop`, which become known together."""

    def __init__(self, model: Model, start: int, stop: int) -> None:
        self.bounds = {k: model.bounds[k] for k in range(start, stop)}
        plain = {
            k: (model.rows[bound.on[0]], bound.constraint)
            for k, bound in self.bounds.items()
            if isinstance(bound.constraint, Interval) and type(bound.constraint).violation is Interval.violation
        }
        self._others = [k for k in self.bounds if k not in plain]
        self._places = np.array(list(plain), dtype=np.int64)
        self._rows = np.array([row for row, _ in plain.values()], dtype=np.int64)
        self._ends = np.array([(each.low, each.high) for _, each in plain.values()], dtype=float).reshape(-1, 2)

    def test(self, batch: Batch) -> None:
        """Fill in their violations. A live point that lacks a value fails."""
        live = batch.live
        missing = _test_intervals(batch.matrix, self._rows, self._ends, self._places, live, batch.violations)
        for k in self._others:
            batch.violations[k] = _violation(self.bounds[k], batch, live)
        for k in self.bounds if missing else self._others:
            unjudged = live & np.isnan(batch.violations[k])
            if unjudged.any():
                for name in self.bounds[k].on:
                    batch.reject(unjudged & np.isnan(batch[name]), Status.FAILED, f"{name} is NaN")
                    batch.reject(unjudged & np.isinf(batch[name]), Status.FAILED, f"{name} is infinite")
                undecided = unjudged & ~(batch.violations[: max(self.bounds) + 1] > 0).any(axis=0)
                batch.reject(undecided, Status.FAILED, f"{self.bounds[k].name}: {self.bounds[k].constraint.undefined}")


class Judge:
    def __init__(self, model: Model, loss: LossTable) -> None:
        self.model = model
        self.weights = np.array([bound.weight for bound in model.bounds], dtype=float)
        self.loss = loss

    def conclude(self, batch: Batch) -> None:
        """Give each point its final status and its loss."""
        if batch.reasons:
            np.copyto(batch.violations, np.nan, where=batch.status > _EXCLUDED)
        for bound, flag in zip(self.model.noted, self.model.flags, strict=True):
            batch[flag] = _violation(bound, batch, batch.status <= _EXCLUDED) == 0
        batch.terms = np.log1p(batch.violations) if self.loss.transform == "log1p" else batch.violations
        largest = self.loss.aggregate == "max"
        _weigh(batch.terms, self.weights, largest, batch.loss, batch.worst, batch.broken, batch.checks)
        np.maximum(batch.status, batch.broken > 0, out=batch.status)  # VALID becomes EXCLUDED
        if batch.reasons:
            batch.loss[batch.status > _EXCLUDED] = np.inf
