"""What the sampler is told: the loss with scaling, gating and novelty, in one number for each point."""

import math
import sys

import numpy as np

from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Bools, Floats, Ints, compiled


@compiled
def _rescale(terms: Floats, weights: Floats, edges: Ints, largest: bool, loss: Floats) -> None:
    """arXiv:2402.07661: within one generation of one run, each constraint spans [0, 1]. NaN is left out."""
    count = len(weights)
    low, high = np.empty(count), np.empty(count)
    for group in range(len(edges) - 1):  # a run's terms are read across the constraints, which vectorises
        for k in range(count):
            low[k], high[k] = math.inf, 0.0
        for i in range(edges[group], edges[group + 1]):
            for k in range(count):
                term = terms[i, k]
                low[k] = term if term < low[k] else low[k]
                high[k] = term if term > high[k] else high[k]
        for k in range(count):
            if high[k] > low[k]:
                for i in range(edges[group], edges[group + 1]):
                    share = weights[k] * ((terms[i, k] - low[k]) / (high[k] - low[k]))
                    share = share if share > 0.0 else 0.0
                    loss[i] = max(loss[i], share) if largest else loss[i] + share


class Scorer:
    def __init__(self, plan: Plan) -> None:
        self.loss = plan.loss
        self.weights = np.array([bound.weight for bound in plan.model.bounds], dtype=float)
        self.gated = bool(plan.model.known_before)

    def score(
        self, valid: Bools, loss: Floats, terms: Floats, skipped: Ints, run: Ints, penalty: Floats | None
    ) -> Floats:
        if self.loss.scale == "minmax":
            loss = np.where(np.isinf(loss), np.inf, 0.0)
            edges = np.searchsorted(run, np.arange(run[0], run[-1] + 2))
            _rescale(np.ascontiguousarray(terms.T), self.weights, edges, self.loss.aggregate == "max", loss)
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
