"""The cubic couplings of the scalars: third derivatives of the potential, in GeV."""

from itertools import permutations

import numpy as np

from bsmscout_plugins.subroutines import subroutine

from .block import FIRST_CHARGED, FIRST_ODD, Block, Vector
from .mixing import state, vevs
from .potential import charged_trilinear

_Z3_TERMS = ((10, 1, 2, 1, 3), (11, 1, 2, 3, 2), (12, 1, 3, 2, 3))
_TERMS = -1 + np.array(
    [
        *((1, 1, 1, 1, 1), (2, 2, 2, 2, 2), (3, 3, 3, 3, 3)),
        *((4, 1, 1, 2, 2), (5, 1, 1, 3, 3), (6, 2, 2, 3, 3)),
        *((7, 1, 2, 2, 1), (8, 1, 3, 3, 1), (9, 2, 3, 3, 2)),
        *_Z3_TERMS,
        *((n, j, i, m, k) for n, i, j, k, m in _Z3_TERMS),
    ]
)
"""(n, i, j, k, m) for each term lambda_n K_ij K_km of the potential."""
_ORDERINGS = np.array(list(permutations(range(4))))


@subroutine
def _quartic_form(b: Block, i: int, p: Vector, q: Vector, r: Vector, s: Vector) -> float:
    """The quartic potential with K_ij K_km made p_i q_j r_k s_m, symmetric under the exchange of its two factors."""
    total = 0.0
    for t in range(len(_TERMS)):
        first, second, third, fourth = _TERMS[t, 1], _TERMS[t, 2], _TERMS[t, 3], _TERMS[t, 4]
        direct = p[first] * q[second] * r[third] * s[fourth]
        total += b.quartic[_TERMS[t, 0], i] * (direct + r[first] * s[second] * p[third] * q[fourth])
    return total / 2


@subroutine
def trilinear(b: Block, i: int, first: int, second: int, third: int) -> float:
    """Of three states in ascending order. For A C1 C2, the potential holds i g A (C1- C2+ - C2- C1+)."""
    u, p, q, r = vevs(b, i), state(b, first, i), state(b, second, i), state(b, third, i)
    if first >= FIRST_ODD:
        return _quartic_form(b, i, q, r, u, p) - _quartic_form(b, i, q, r, p, u)
    if third >= FIRST_CHARGED:
        return charged_trilinear(b, i, p, q, r)
    legs, total = (u, p, q, r), 0.0
    for k in range(len(_ORDERINGS)):
        w, x, y, z = _ORDERINGS[k, 0], _ORDERINGS[k, 1], _ORDERINGS[k, 2], _ORDERINGS[k, 3]
        # Two CP-odd legs give i^2 when both are in conjugated doublets, or both in plain ones.
        sign = -1.0 if third >= FIRST_ODD and (w >= 2) == (y >= 2) else 1.0
        total += sign * _quartic_form(b, i, legs[w], legs[x], legs[y], legs[z])
    return total / 4
