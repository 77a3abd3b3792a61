"""The 21 distinct eigenvalues of the quartic 2 -> 2 scattering matrix."""

from math import sqrt
from typing import Any

from bsmscout_plugins.subroutines import subroutine

from .block import LANES, Block, Vector
from .elementary import atan2, inlined, sincos
from .potential import quartics


@inlined
def _eig2(d: float, s: float, o: float) -> tuple[float, float]:
    root = sqrt((d - s / 2) * (d - s / 2) + 2 * o * o)
    return d + s / 2 - root, d + s / 2 + root


@inlined
def _norm(m11: float, m22: float, m33: float, m12: float, m13: float, m23: float) -> float:
    return sqrt((m11 * m11 + m22 * m22 + m33 * m33 + 2 * (m12 * m12 + m13 * m13 + m23 * m23)) * (1 / 6))


@inlined
def eig3(m11: float, m22: float, m33: float, m12: float, m13: float, m23: float) -> Vector:
    """The ascending eigenvalues of a symmetric matrix.

    The angle comes from its sine as well as its cosine: an arccosine loses half the digits where two coincide.
    """
    mean = (m11 + m22 + m33) * (1 / 3)
    spread = _norm(m11 - mean, m22 - mean, m33 - mean, m12, m13, m23)
    scale = 1 / spread if spread > 0 else 0.0
    a, b, c = (m11 - mean) * scale, (m22 - mean) * scale, (m33 - mean) * scale
    d, e, f = m12 * scale, m13 * scale, m23 * scale
    cos3 = (a * (b * c - f * f) - d * (d * c - f * e) + e * (d * f - b * e)) / 2
    sin3 = _norm(
        a * a + d * d + e * e - 2 - cos3 * a,
        d * d + b * b + f * f - 2 - cos3 * b,
        e * e + f * f + c * c - 2 - cos3 * c,
        a * d + d * b + e * f - cos3 * d,
        a * e + d * f + e * c - cos3 * e,
        d * e + b * f + f * c - cos3 * f,
    )
    sin, cos = sincos(atan2(sin3, cos3) * (1 / 3))
    return mean - spread * (cos + sqrt(3) * sin), mean - spread * (cos - sqrt(3) * sin), mean + 2 * spread * cos


@inlined
def _set_matrix(b: Block, k: int, i: int, entries: Any) -> None:
    m = b.matrix
    m[k, 0, i], m[k, 1, i], m[k, 2, i], m[k, 3, i], m[k, 4, i], m[k, 5, i] = entries


@subroutine
def scattering_eigenvalues(b: Block) -> None:
    uni, m = b.uni, b.matrix
    for i in range(LANES):
        l1, l2, l3, l4, l5, l6, l7, l8, l9, l10, l11, l12 = quartics(b, i)
        uni[0, i], uni[1, i] = _eig2(l1, l6 + l9, l10)
        uni[2, i], uni[3, i] = _eig2(l2, l5 + l8, l11)
        uni[4, i], uni[5, i] = _eig2(l3, l4 + l7, l12)
        uni[6, i], uni[7, i], uni[8, i] = l4 - l7, l5 - l8, l6 - l9
        _set_matrix(b, 0, i, (2 * l1, 2 * l2, 2 * l3, l7, l8, l9))
        _set_matrix(b, 1, i, (l4, l5, l6, l10, l11, l12))
        _set_matrix(b, 2, i, (6 * l1, 6 * l2, 6 * l3, 2 * l4 + l7, 2 * l5 + l8, 2 * l6 + l9))
        _set_matrix(b, 3, i, (l4 + 2 * l7, l5 + 2 * l8, l6 + 2 * l9, 3 * l10, 3 * l11, 3 * l12))
    for k in range(4):
        for i in range(LANES):
            values = eig3(m[k, 0, i], m[k, 1, i], m[k, 2, i], m[k, 3, i], m[k, 4, i], m[k, 5, i])
            uni[9 + 3 * k, i], uni[10 + 3 * k, i], uni[11 + 3 * k, i] = values
