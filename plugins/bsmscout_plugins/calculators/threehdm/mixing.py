"""The rotations from the doublets to the mass states, and the couplings to SM particles that follow from them."""

import math

from bsmscout_plugins.subroutines import subroutine

from .block import FIRST_ODD, LANES, Block, Vector
from .constants import MH, MT, V
from .elementary import inlined, sincos


@inlined
def state(b: Block, s: int, i: int) -> Vector:
    """Mass state s in the doublet basis, at lane i."""
    return b.state[s, 0, i], b.state[s, 1, i], b.state[s, 2, i]


@inlined
def vevs(b: Block, i: int) -> Vector:
    return b.vev[0, i], b.vev[1, i], b.vev[2, i]


@inlined
def dot(p: Vector, q: Vector) -> float:
    return p[0] * q[0] + p[1] * q[1] + p[2] * q[2]


@inlined
def _frame(s1: float, c1: float, s2: float, c2: float) -> tuple[Vector, Vector, Vector]:
    """The rows of O13(t2) O12(t1), where Oij(t) has cos t at ii and jj, sin t at ij, and -sin t at ji."""
    return (c1 * c2, s1 * c2, s2), (-s1, c1, 0.0), (-c1 * s2, -s1 * s2, c2)


@inlined
def _set_pair(b: Block, s: int, i: int, p: Vector, q: Vector, sin: float, cos: float) -> None:
    """States s and s + 1 are p and q, turned by O23."""
    for k in range(3):
        b.state[s, k, i] = cos * p[k] + sin * q[k]
        b.state[s + 1, k, i] = cos * q[k] - sin * p[k]


@subroutine
def rotate(b: Block) -> None:
    for k in range(5):
        for i in range(LANES):
            b.sin[k, i], b.cos[k, i] = sincos(b.angle[k, i])
    for i in range(LANES):
        t1, t2 = b.tan_beta[0, i], b.tan_beta[1, i]
        c1, c2 = 1 / math.sqrt(1 + t1 * t1), 1 / math.sqrt(1 + t2 * t2)
        n, p, q = _frame(t1 * c1, c1, t2 * c2, c2)
        _set_pair(b, 3, i, p, q, -b.sin[3, i], b.cos[3, i])
        _set_pair(b, 5, i, p, q, -b.sin[4, i], b.cos[4, i])
        h, p, q = _frame(b.sin[0, i], b.cos[0, i], b.sin[1, i], b.cos[1, i])
        _set_pair(b, 1, i, p, q, b.sin[2, i], b.cos[2, i])
        b.state[0, 0, i], b.state[0, 1, i], b.state[0, 2, i] = h
        b.vev[0, i], b.vev[1, i], b.vev[2, i] = V * n[0], V * n[1], V * n[2]
        b.mass[0, i] = MH
        b.y_top[i] = math.sqrt(2) * MT / V / n[2]
        b.misalignment[0, i] = (b.sin[0, i] - b.cos[0, i] * t1) * c1
        b.misalignment[1, i] = (b.sin[1, i] - b.cos[1, i] * t2) * c2
    for s in range(FIRST_ODD):
        for i in range(LANES):
            b.kV[s, i] = dot(state(b, s, i), vevs(b, i)) / V
    for s in range(7):
        for i in range(LANES):
            b.kf[s, i] = b.state[s, 2, i] * V / b.vev[2, i]  # Type I: only the third doublet couples to fermions
