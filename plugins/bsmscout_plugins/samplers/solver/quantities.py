"""The numbers that the solver reads from each point: bounded quantities, then residuals, then observables."""

from typing import NamedTuple

import numpy as np

from bsmscout.plugin import Bools, Bound, Expression, Feedback, Floats, Interval, Ints, SamplerContext

KNEE = 0.1
"""A bounded column is read as asinh(x / s), with s this share of its smaller limit. That makes power laws linear."""
HUGE = 1e100
"""Values are cut off here, so that their squares stay finite."""


class Results(NamedTuple):
    """How n points did. The first index of every array is the point."""

    unit: Floats
    valid: Bools
    skipped: Ints
    """How many stages were skipped; -1 where the point is unphysical or failed."""
    values: Floats
    """The rows of `Quantities`; NaN where one is missing."""

    def take(self, rows: Ints | Bools | slice) -> "Results":
        return Results._make(array[rows] for array in self)


def _limits(bound: Bound) -> tuple[float, float]:
    """An interval shows its column, which also tells how much room is left. Any other bound shows its violation."""
    constraint = bound.constraint
    if not isinstance(constraint, Interval):
        return -np.inf, 0.0
    return -constraint.high if bound.signed else constraint.low, constraint.high


class Quantities:
    """Reads `Results` from feedback. `low` and `high` are the limits of the bounded rows, on their own scale."""

    def __init__(self, context: SamplerContext, residuals: int = 0, observables: int = 0) -> None:
        kept = [k for k, bound in enumerate(context.bounds) if np.isfinite(_limits(bound)).any()]
        self.places = np.array(kept, dtype=np.int64)
        """For each bounded row, its place in `context.bounds`."""
        self._bounds = [context.bounds[k] for k in kept]
        self._signed = {bound.name: Expression(bound.signed) for bound in self._bounds if bound.signed}
        self.names = [bound.name for bound in self._bounds]
        self.bounds, self.residuals = len(kept), residuals
        self.width = self.bounds + residuals + observables
        limits = np.array([_limits(bound) for bound in self._bounds], dtype=float).reshape(-1, 2)
        straddles = np.isfinite(limits).all(axis=1) & (np.sign(limits).prod(axis=1) <= 0)
        knees = np.where(straddles, 0.0, KNEE * np.abs(limits).min(axis=1))
        self._warped = np.flatnonzero(knees)
        self._knees = knees[self._warped, None]
        self.low, self.high = self._warp(limits).T.copy()

    def _warp(self, rows: Floats) -> Floats:
        with np.errstate(over="ignore"):
            rows[self._warped] = np.arcsinh(rows[self._warped] / self._knees)
        return rows

    def read(self, feedback: Feedback, *more: Floats) -> Results:
        """`more` gives the residuals and then the observables, as arrays of shape (rows, n)."""
        rows = np.empty((self.width, len(feedback.unit)))
        for row, bound in zip(rows, self._bounds, strict=False):
            if bound.signed:
                row[:] = self._signed[bound.name](feedback.columns)
            elif isinstance(bound.constraint, Interval):
                row[:] = feedback.columns[bound.on[0]]
            else:
                row[:] = _signed_violation(bound, feedback)
        if more:
            rows[self.bounds :] = np.concatenate(more)
        rows[np.isinf(rows)] = np.nan
        values = np.clip(self._warp(rows), -HUGE, HUGE, out=rows).T.copy()
        skipped = np.where(np.isfinite(feedback.score), feedback.skipped, -1).astype(np.int64)
        return Results(np.array(feedback.unit, order="C"), feedback.valid, skipped, values)

    def shortfalls(self, values: Floats) -> Floats:
        """Shape (n, bounds): by how much each bound fails; 0 where it holds or was not evaluated."""
        bounded = values[:, : self.bounds]
        return np.fmax(np.maximum(self.low - bounded, bounded - self.high), 0.0)


def _signed_violation(bound: Bound, feedback: Feedback) -> Floats:
    """Unlike `Feedback.violations`, it is negative inside the bound if the constraint says how far."""
    columns = np.array([feedback.columns[name] for name in bound.on], dtype=float)
    known = np.isfinite(columns).all(axis=0)
    signed = np.full(len(known), np.nan)
    if known.any():
        with np.errstate(all="ignore"):
            signed[known] = bound.constraint.violation(*columns[:, known])
    return signed
