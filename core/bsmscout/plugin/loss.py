"""The loss: from the violations of all constraints to one number for each point."""

import sys
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin.arrays import Floats, Ints
from bsmscout.plugin.feedback import Feedback

LARGEST_VIOLATION = sys.float_info.max / 1e8
"""The cap on a violation, which keeps sums of them finite."""
LOG_SPAN = 1500
"""The natural logarithms of all positive doubles lie within half of this from 0."""


@dataclass(frozen=True, eq=False)
class Loss:
    """The `[loss]` of a scan. Violations have shape (constraints, n), with NaN where one was not evaluated."""

    weights: Floats | None = None
    """One for each constraint. None if all are 1."""
    transform: str = "log1p"
    """What is applied to each violation: "log1p" or "none"."""
    aggregate: str = "sum"
    """How the constraints are combined: "sum", "max" or "vector"."""

    def terms(self, violations: Floats) -> Floats:
        """The violations C as in arXiv:2206.09223, or ln(1 + C) as in arXiv:2402.07661."""
        return np.log1p(violations) if self.transform == "log1p" else violations

    def weighted(self, terms: Floats) -> Floats:
        """Each term times the weight of its constraint."""
        return terms if self.weights is None else self.weights[:, None] * terms

    def combine(self, terms: Floats) -> Floats:
        """The sum of each point's weighted terms, or the largest of them. NaN counts as 0."""
        shares = self.weighted(terms)
        loss = self._aggregate(shares)
        return self._aggregate(np.fmax(shares, 0.0)) if np.isnan(loss).any() else loss

    def _aggregate(self, shares: Floats) -> Floats:
        if self.aggregate == "max":
            return shares.max(axis=0, initial=0.0)
        # NumPy would sum a lone point's shares pairwise, so that its last digit depended on the batch.
        return shares.sum(axis=0) if shares.shape[1] != 1 else shares.repeat(2, axis=1).sum(axis=0)[:1]

    def total(self, violations: Floats, units: Floats | None = None) -> Floats:
        """The loss of each point. `units` has a size for each constraint, to divide its violations by; 0 means 1."""
        if units is not None:
            with np.errstate(over="ignore"):
                violations = np.minimum(violations / np.where(units > 0, units, 1.0)[:, None], LARGEST_VIOLATION)
        return self.combine(self.terms(violations))

    def distance(self, feedback: Feedback, units: Floats | None = None) -> Floats:
        """How far each point is from valid: 0 if it is, inf if it is unphysical or failed, and else as `encode` says.

        Unlike `Feedback.score`, it has no novelty penalty and does not depend on the other points of a generation.
        """
        excluded = self.encode(self.total(feedback.violations, units), feedback.skipped)
        return np.where(feedback.valid, 0.0, np.where(np.isinf(feedback.score), np.inf, excluded))

    @staticmethod
    def encode(loss: Floats, skipped: Ints) -> Floats:
        """One number above 1 that orders points first by the stages that they skipped, and then by their loss."""
        return 1.5 + skipped + np.log(np.maximum(loss, sys.float_info.min)) / LOG_SPAN

    @staticmethod
    def decode(distance: Floats) -> tuple[Floats, Floats]:
        """The loss, to 12 digits, and the stages skipped. Both are 0 for a distance of 0, and inf for one of inf."""
        fraction, whole = np.modf(distance)
        loss = np.where(np.isinf(distance), np.inf, np.exp((fraction - 0.5) * LOG_SPAN))
        return loss, np.maximum(whole - 1, 0.0)
