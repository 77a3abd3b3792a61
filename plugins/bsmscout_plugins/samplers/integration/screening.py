"""Choosing the starts that are most likely to lead to a new island."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.integration.population import Population

_ROWS = 64
"""Their distances to all draws fit into the processor's cache."""


def isolated(draws: Population, used: Bools, count: int) -> tuple[Ints, Floats]:
    """The draws that are furthest from any better one, and those distances in the dimensions that matter.

    Such a point probably has a basin of its own (Rinnooy Kan and Timmer, Math. Program. 39 (1987) 57). One draw in
    a small basin is then enough to find it, where each random start would cost a whole descent.
    """
    order = np.lexsort((draws.chi2, draws.distance))
    order = order[np.isfinite(draws.distance[order])]
    unit = (draws.unit[order][:, used] - 0.5).astype(np.float32)
    norms, nearest = (unit**2).sum(axis=1), np.empty(len(unit))
    for start in range(0, len(unit), _ROWS):
        end = min(start + _ROWS, len(unit))
        squares = unit[start:end] @ (-2 * unit[:end].T)
        squares += norms[:end]
        squares[:, start:][~np.tri(end - start, k=-1, dtype=bool)] = np.inf
        nearest[start:end] = squares.min(axis=1) + norms[start:end]
    chosen = np.argsort(-nearest, kind="stable")[:count]
    return order[chosen], np.sqrt(nearest[chosen].clip(1e-6, 1.0))
