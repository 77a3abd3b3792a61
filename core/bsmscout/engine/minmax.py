"""The min-max scaling of arXiv:2402.07661: within one generation of one run, each constraint spans [0, 1]."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints, compiled


@compiled
def _rescale(terms: Floats, weights: Floats, edges: Ints, largest: bool, loss: Floats) -> None:
    """Adds to `loss`. NaN is left out."""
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


def scaled_loss(loss: Floats, terms: Floats, weights: Floats, run: Ints, largest: bool) -> Floats:
    """The weighted sum of the scaled terms, or the largest. An infinite loss stays so."""
    scaled = np.where(np.isinf(loss), np.inf, 0.0)
    edges = np.searchsorted(run, np.arange(run[0], run[-1] + 2))
    _rescale(np.ascontiguousarray(terms.T), weights, edges, largest, scaled)
    return scaled
