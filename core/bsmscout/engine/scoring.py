"""What the sampler is told: the loss with scaling, gating and novelty, in one number for each point."""

import sys

import numpy as np

from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Bools, Floats, Ints


class Scorer:
    def __init__(self, plan: Plan) -> None:
        self.loss = plan.loss
        self.weights = plan.model.weights
        self.gated = bool(plan.model.known_before)

    def score(
        self, valid: Bools, loss: Floats, terms: Floats, skipped: Ints, run: Ints, penalty: Floats | None
    ) -> Floats:
        if self.loss.scale == "minmax":
            from bsmscout.engine.minmax import scaled_loss  # loads numba, which takes half a second

            loss = scaled_loss(loss, terms, self.weights, run, self.loss.aggregate == "max")
        # Validity was decided before: the best point of an invalid generation can have a scaled loss of 0.
        excess = np.maximum(loss if penalty is None else loss + penalty, sys.float_info.min)
        if self.gated:  # first by the stages skipped; the logarithm fits any double between 0 and 1, in order
            score = 1.5 + skipped + np.log(excess) / 1500
        else:  # the 1 lifts invalid points above every penalty; without need, it would only round small losses away
            score = excess if penalty is None and self.loss.scale == "none" else 1.0 + excess
        return np.where(valid, 0.0 if penalty is None else penalty, score)

    def objectives(self, loss: Floats, terms: Floats, penalty: Floats | None) -> Floats | None:
        """One for each constraint, and one more for novelty."""
        if self.loss.aggregate != "vector":
            return None
        each = [*(self.weights[:, None] * terms), *([] if penalty is None else [penalty])] or [loss]
        objectives = np.stack(each, axis=1)
        objectives[np.isnan(objectives) | np.isinf(loss)[:, None]] = np.inf
        return objectives
