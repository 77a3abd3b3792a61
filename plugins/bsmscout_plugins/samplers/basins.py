"""Small basins: which starts probably lie in one, and how small a one random starts can have missed."""

import math

import numpy as np

from bsmscout.plugin import Floats, Ints

MISSED = 0.05
"""The chance that all descents miss a basin of the stated size."""
FIRST_STEP = 0.25
"""A first step of this share of the distance to a better point stays in the basin of its start."""
_ROWS = 64
"""Their distances to all points fit into the processor's cache."""


def isolated(ranked: Floats, count: int) -> tuple[Ints, Floats]:
    """Of random points, with the best first: those furthest from any better one, and the longest first step of each.

    Such a point probably has a basin of its own (Rinnooy Kan and Timmer, Math. Program. 39 (1987) 57). One point in
    a small basin is then enough to find it, where each random start would cost a whole descent.
    """
    unit = (ranked - 0.5).astype(np.float32)
    norms, nearest = (unit**2).sum(axis=1), np.empty(len(unit))
    for start in range(0, len(unit), _ROWS):
        end = min(start + _ROWS, len(unit))
        squares = unit[start:end] @ (-2 * unit[:end].T)
        squares += norms[:end]
        squares[:, start:][~np.tri(end - start, k=-1, dtype=bool)] = np.inf
        nearest[start:end] = squares.min(axis=1) + norms[start:end]
    chosen = np.argsort(-nearest, kind="stable")[:count]
    return chosen, FIRST_STEP * np.sqrt(nearest[chosen].clip(1e-6, 1.0))


def smallest_basin(descents: int) -> float:
    """As a share p of the box. Such a basin is missed with the chance (1 - p)^descents."""
    return 1 - MISSED ** (1 / descents)


def descents_for(basin: float) -> int:
    """The inverse of `smallest_basin`."""
    return math.ceil(math.log(MISSED) / math.log1p(-basin))
