"""The min-max scaling of arXiv:2402.07661: within one generation of one run, each constraint spans [0, 1]."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints, compiled


@compiled
def _rescale(terms: Floats, edges: Ints, scaled: Floats) -> None:
    for k in range(len(terms)):
        for group in range(len(edges) - 1):
            own, out = terms[k, edges[group] : edges[group + 1]], scaled[k, edges[group] : edges[group + 1]]
            low, high = math.inf, 0.0
            for i in range(len(own)):
                low = own[i] if own[i] < low else low
                high = own[i] if own[i] > high else high
            if high > low:
                for i in range(len(own)):
                    out[i] = (own[i] - low) / (high - low) if own[i] > low else 0.0


def rescaled(terms: Floats, run: Ints) -> Floats:
    """The terms of the loss, shape (constraints, n), scaled within each run. `run` is sorted, and NaN becomes 0."""
    scaled = np.zeros(terms.shape)
    _rescale(np.ascontiguousarray(terms), np.searchsorted(run, np.arange(run[0], run[-1] + 2)), scaled)
    return scaled
