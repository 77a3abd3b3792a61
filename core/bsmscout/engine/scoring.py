"""What the sampler is told: the loss with scaling, gating and novelty, in one number for each point."""

import sys

import numpy as np

from bsmscout.manifest.plan import Model, Plan
from bsmscout.manifest.tables import LossTable
from bsmscout.plugin import Bools, Floats, Ints, Loss


def make_loss(model: Model, table: LossTable) -> Loss:
    return Loss(None if (model.weights == 1).all() else model.weights, table.transform, table.aggregate or "sum")


class Scorer:
    """Makes `Feedback.score` and `Feedback.objectives` from the loss and the novelty penalty."""

    def __init__(self, plan: Plan) -> None:
        self.loss = make_loss(plan.model, plan.loss)
        self.scaled = plan.loss.scale == "minmax"
        self.gated = bool(plan.model.known_before)

    def score(
        self, valid: Bools, loss: Floats, terms: Floats, skipped: Ints, run: Ints, penalty: Floats | None
    ) -> Floats:
        if self.scaled:
            from bsmscout.engine.minmax import rescaled  # loads numba, which takes half a second

            loss = np.where(np.isinf(loss), np.inf, self.loss.combine(rescaled(terms, run)))
        # Validity was decided before: the best point of an invalid generation can have a scaled loss of 0.
        score = np.maximum(loss if penalty is None else loss + penalty, sys.float_info.min)
        if self.gated:
            score = Loss.encode(score, skipped)
        elif self.scaled or penalty is not None:
            score += (
                1.0  # lifts invalid points above every penalty; without need, it would only round small losses away
            )
        return np.where(valid, 0.0 if penalty is None else penalty, score)

    def objectives(self, loss: Floats, terms: Floats, penalty: Floats | None) -> Floats | None:
        """One for each constraint, and one more for novelty."""
        if self.loss.aggregate != "vector":
            return None
        each = [*self.loss.weighted(terms), *([] if penalty is None else [penalty])] or [loss]
        objectives = np.stack(each, axis=1)
        objectives[np.isnan(objectives) | np.isinf(loss)[:, None]] = np.inf
        return objectives
