"""The parameters of the scalar potential, from the masses and mixings. docs/3hdm.md writes out the potential."""

from typing import Any

from bsmscout_plugins.subroutines import subroutine

from .block import LANES, Block, Vector
from .elementary import inlined
from .mixing import state, vevs


@inlined
def quartics(b: Block, i: int) -> Any:
    """lambda1 to lambda12 at lane i."""
    q = b.quartic
    return q[0, i], q[1, i], q[2, i], q[3, i], q[4, i], q[5, i], q[6, i], q[7, i], q[8, i], q[9, i], q[10, i], q[11, i]


@inlined
def _outer(b: Block, s: int, i: int) -> Any:
    """What state s adds to its squared-mass matrix in the doublet basis: entries 11, 22, 33, 12, 13, 23."""
    x, y, z = state(b, s, i)
    m2 = b.mass[s, i] * b.mass[s, i]
    return m2 * x * x, m2 * y * y, m2 * z * z, m2 * x * y, m2 * x * z, m2 * y * z


@inlined
def _add(p: Any, q: Any) -> Any:
    return p[0] + q[0], p[1] + q[1], p[2] + q[2], p[3] + q[3], p[4] + q[4], p[5] + q[5]


@subroutine
def solve_potential(b: Block) -> None:
    for i in range(LANES):
        v1, v2, v3 = vevs(b, i)
        m12, m13, m23 = b.soft[0, i], b.soft[1, i], b.soft[2, i]
        h11, h22, h33, h12, h13, h23 = _add(_outer(b, 0, i), _add(_outer(b, 1, i), _outer(b, 2, i)))
        a11, a22, a33, a12, a13, a23 = _add(_outer(b, 3, i), _outer(b, 4, i))
        c11, c22, c33, c12, c13, c23 = _add(_outer(b, 5, i), _outer(b, 6, i))
        x12, x13, x23 = (a12 - m12) * v1 * v2, (a13 - m13) * v1 * v3, (a23 - m23) * v2 * v3
        volume = 4.5 * v1 * v2 * v3
        l10 = (2 * x12 + 2 * x13 - x23) / (volume * v1)
        l11 = (2 * x12 + 2 * x23 - x13) / (volume * v2)
        l12 = (2 * x13 + 2 * x23 - x12) / (volume * v3)
        l7 = (2 * (c12 - m12) - l10 * v1 * v3 - l11 * v2 * v3) / (v1 * v2)
        l8 = (2 * (c13 - m13) - l10 * v1 * v2 - l12 * v2 * v3) / (v1 * v3)
        l9 = (2 * (c23 - m23) - l11 * v1 * v2 - l12 * v1 * v3) / (v2 * v3)
        l4 = (h12 - a12 - l12 * v3 * v3) / (v1 * v2) - l7
        l5 = (h13 - a13 - l11 * v2 * v2) / (v1 * v3) - l8
        l6 = (h23 - a23 - l10 * v1 * v1) / (v2 * v3) - l9
        l1 = (h11 - a11 - 2 * l10 * v2 * v3) / (2 * v1 * v1)
        l2 = (h22 - a22 - 2 * l11 * v1 * v3) / (2 * v2 * v2)
        l3 = (h33 - a33 - 2 * l12 * v1 * v2) / (2 * v3 * v3)
        q = b.quartic
        q[0, i], q[1, i], q[2, i], q[3, i], q[4, i], q[5, i] = l1, l2, l3, l4, l5, l6
        q[6, i], q[7, i], q[8, i], q[9, i], q[10, i], q[11, i] = l7, l8, l9, l10, l11, l12
        b.quadratic[0, i] = c11 - l1 * v1 * v1 - (l4 * v2 * v2 + l5 * v3 * v3) / 2
        b.quadratic[1, i] = c22 - l2 * v2 * v2 - (l4 * v1 * v1 + l6 * v3 * v3) / 2
        b.quadratic[2, i] = c33 - l3 * v3 * v3 - (l5 * v1 * v1 + l6 * v2 * v2) / 2


@inlined
def charged_trilinear(b: Block, i: int, even: Vector, p: Vector, q: Vector) -> float:
    """g in GeV, where the potential holds g S C- C'+ for a CP-even state S and charged states p and q."""
    l1, l2, l3, l4, l5, l6, l7, l8, l9, l10, l11, l12 = quartics(b, i)
    v1, v2, v3 = vevs(b, i)
    s1, s2, s3 = even
    w1, w2, w3 = v1 * s1, v2 * s2, v3 * s3
    w12, w13, w23 = v1 * s2 + v2 * s1, v1 * s3 + v3 * s1, v2 * s3 + v3 * s2
    return (
        p[0] * q[0] * (2 * l1 * w1 + l4 * w2 + l5 * w3)
        + p[1] * q[1] * (2 * l2 * w2 + l4 * w1 + l6 * w3)
        + p[2] * q[2] * (2 * l3 * w3 + l5 * w1 + l6 * w2)
        + (p[0] * q[1] + p[1] * q[0]) * (l7 * w12 + l10 * w13 + l11 * w23) / 2
        + (p[0] * q[2] + p[2] * q[0]) * (l8 * w13 + l10 * w12 + l12 * w23) / 2
        + (p[1] * q[2] + p[2] * q[1]) * (l9 * w23 + l11 * w12 + l12 * w13) / 2
    )
