"""Choosing the starts that are most likely to lead to a new island."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.integration.population import Population

BEST = 1000
"""Only so many of the best draws are compared."""


def isolated(draws: Population, used: Bools, count: int) -> tuple[Ints, Floats]:
    """The draws that are furthest from any better one, and those distances in the dimensions that matter.

    Such a point probably has a basin of its own (Rinnooy Kan and Timmer, Math. Program. 39 (1987) 57). One draw in
    a small basin is then enough to find it, where each random start would cost a whole descent.
    """
    order = np.lexsort((draws.chi2, draws.distance))[:BEST]
    order = order[np.isfinite(draws.distance[order])]
    unit = draws.unit[order][:, used]
    norms = (unit**2).sum(axis=1)
    squares = norms[:, None] + norms - 2 * unit @ unit.T
    nearest = np.where(np.tri(len(unit), k=-1, dtype=bool), squares, np.inf).min(axis=1, initial=np.inf)
    chosen = np.argsort(-nearest, kind="stable")[:count]
    return order[chosen], np.sqrt(nearest[chosen].clip(1e-6, 1.0))
