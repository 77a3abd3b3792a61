"""From columns to violations, and from violations to each point's status and loss."""

from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.scoring import make_loss
from bsmscout.errors import ScanError
from bsmscout.manifest.plan import Model
from bsmscout.manifest.tables import LossTable
from bsmscout.plugin import Bools, Bound, Floats, Interval, Status
from bsmscout.plugin.loss import LARGEST_VIOLATION

_EXCLUDED = Status.EXCLUDED.value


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
        result[rows] = np.clip(found, 0.0, LARGEST_VIOLATION)
    return result


class BoundGroup:
    """The bounds from `start` to `stop`, which become known together."""

    def __init__(self, model: Model, start: int, stop: int) -> None:
        self.bounds = {k: model.bounds[k] for k in range(start, stop)}
        plain = {
            k: bound.constraint
            for k, bound in self.bounds.items()
            if isinstance(bound.constraint, Interval) and type(bound.constraint).violation is Interval.violation
        }
        self._others = [k for k in self.bounds if k not in plain]
        self._places = np.array(list(plain), dtype=np.int64)
        self._rows = model.rows_of([self.bounds[k].on[0] for k in plain])
        ends: Any = np.array([(each.low, each.high) for each in plain.values()], dtype=float).reshape(-1, 2)
        self._intervals = Interval(None)
        """All the plain ones as one, whose ends are columns."""
        self._intervals.low, self._intervals.high = ends[:, :1], ends[:, 1:]

    def test(self, batch: Batch) -> None:
        """Fill in their violations. A live point that lacks a value fails."""
        live, values = batch.live, batch.matrix[self._rows]
        with np.errstate(all="ignore"):
            found = self._intervals.violation(values)
        lacking = False
        if not (live.all() and found.max(initial=0.0) <= LARGEST_VIOLATION):
            known = np.isfinite(values)
            lacking = bool((live & ~known.all(axis=0)).any())
            found = np.where(known & live, np.minimum(found, LARGEST_VIOLATION), np.nan)
        batch.violations[self._places] = found
        for k in self._others:
            batch.violations[k] = _violation(self.bounds[k], batch, live)
        for k in self.bounds if lacking else self._others:
            unjudged = live & np.isnan(batch.violations[k])
            if unjudged.any():
                for name in self.bounds[k].on:
                    batch.reject_not_finite(unjudged, batch[name], name)
                undecided = unjudged & ~(batch.violations[: max(self.bounds) + 1] > 0).any(axis=0)
                batch.reject(undecided, Status.FAILED, f"{self.bounds[k].name}: {self.bounds[k].constraint.undefined}")


class Judge:
    """Gives each point of a batch its final status and its loss."""

    def __init__(self, model: Model, loss: LossTable) -> None:
        self.model, self.loss = model, make_loss(model, loss)

    def conclude(self, batch: Batch) -> None:
        if batch.reasons:
            np.copyto(batch.violations, np.nan, where=batch.status > _EXCLUDED)
        for bound, flag in zip(self.model.noted, self.model.flags, strict=True):
            batch[flag] = _violation(bound, batch, batch.status <= _EXCLUDED) == 0
        batch.fails = batch.violations > 0
        np.maximum(batch.status, batch.fails.any(axis=0), out=batch.status)  # VALID becomes EXCLUDED
        batch.complete = not np.isnan(batch.violations.max(initial=0.0))
        batch.terms = self.loss.terms(batch.violations)
        batch.loss = self.loss.combine(batch.terms)
        if batch.reasons:
            batch.loss[batch.status > _EXCLUDED] = np.inf
