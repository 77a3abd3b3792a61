"""BR(B -> Xs gamma) at next-to-leading order: Borzumati and Greub, hep-ph/9802391, for both charged scalars.

The numbers follow from mt = 172.5 GeV, matching at MW, mb = 4.8 GeV, mc/mb = 0.29, alpha_s(MZ) = 0.118,
alpha = 1/137.036, a CKM ratio of 0.95, a semileptonic BR of 0.1049, and heavy-quark parameters -0.5 and 0.12 GeV^2.
"""

import math

import numpy as np
from numpy.polynomial import chebyshev, legendre

from bsmscout.plugin import Floats
from bsmscout_plugins.subroutines import subroutine

from .block import FIRST_CHARGED, LANES, Block
from .constants import MT, MW

_REACH = 6.0
"""Of the series, in ln(mt^2/mC^2): from 9 GeV to 3.46 TeV."""
_TERMS = 36
_LOG_MT2 = math.log(MT**2)
_PI2 = math.pi**2


def wilson_shifts(log_y: Floats) -> Floats:
    """What a charged scalar with xi = 1 adds to C7, C8 and the NLO part of C7 at the low scale, at y = mt^2/mC^2.

    These closed forms are 0/0 at y = 1 and lose five digits for each factor ten in y - 1.
    """
    y, ln = np.exp(log_y), log_y
    d = y - 1
    lh, lt = ln + math.log(MW**2 / MT**2), math.log(MT**2 / MW**2) - 4 / 3
    nodes, weights = legendre.leggauss(24)
    s = np.multiply.outer(ln, (nodes + 1) / 2)
    li = ln / 2 * (s / np.expm1(s) * weights).sum(axis=-1)  # Li2(1 - 1/y)

    def p(*coefficients: float) -> Floats:
        return np.asarray(np.polyval(coefficients, y))

    # The |Y|^2 terms
    y7 = y * (p(-8, 3, 12, -7) + p(18, -12, 0) * ln) / (72 * d**4)
    y8 = y * (p(-1, 6, -3, -2) - 6 * y * ln) / (24 * d**4)
    y4 = y * (p(7, -36, 45, -16) + p(18, -12) * ln) / (36 * d**4)
    y71 = p(8, -37, 18, 0) * li / d**4 + p(3, 23, -14, 0) * ln**2 / d**5
    y71 += p(21, -192, -174, 251, -50) * ln / (9 * d**5) + p(-1202, 7569, -5436, 797) / (108 * d**4)
    y71 = 2 * y / 9 * y71 - 4 * y4 / 9
    y71 += lh * y * (p(-14, 149, -153, -13, 31) - p(18, 138, -84, 0) * ln) / (27 * d**5)
    y71 += lt * y * (p(47, -63, 9, 7) - p(18, 30, -24, 0) * ln) / (9 * d**5)
    y81 = p(13, -17, 30, 0) * li / d**4 - p(17, 31, 0) * ln**2 / d**5
    y81 += p(42, 318, 1353, 817, -226) * ln / (36 * d**5) + p(-4451, 7650, -18153, 1130) / (216 * d**4)
    y81 = y / 6 * y81 - y4 / 6
    y81 += lh * y * (p(-7, 25, -279, 223, 38) + p(102, 186, 0) * ln) / (36 * d**5)
    y81 += 2 * lt * y * (p(-1, -9, 9, 1) + p(6, 6, 0) * ln) / (3 * d**5)

    # The X Y* terms; in Type I, X Y* = -|Y|^2
    x7 = y * (p(-5, 8, -3) + p(6, -4) * ln) / (12 * d**3)
    x8 = y * (p(-1, 4, -3) - 2 * ln) / (4 * d**3)
    x71 = p(8, -28, 12) * li / (3 * d**3) + p(3, 14, -8) * ln**2 / (3 * d**4)
    x71 = 4 * y / 3 * (x71 + p(4, -24, 2, 6) * ln / (3 * d**4) + p(-2, 13, -7) / d**3)
    x71 += 2 * lh * y * (p(-8, 55, -68, 21) - p(6, 28, -16) * ln) / (9 * d**4)
    x71 += 2 * lt * y * (p(13, -20, 7) - p(6, 4, -4) * ln) / (3 * d**4)
    x81 = p(17, -25, 36) * li / (2 * d**3) - p(17, 19) * ln**2 / d**4
    x81 = y / 3 * (x81 + p(14, -12, 187, 3) * ln / (4 * d**4) - 3 * p(29, -44, 143) / (8 * d**3))
    x81 += lh * y * (p(-7, 23, -97, 81) + p(34, 38) * ln) / (6 * d**4)
    x81 += 2 * lt * y * (p(-1, -4, 5) + p(4, 2) * ln) / d**4

    c7, c8 = y7 - x7, y8 - x8
    nlo = -2.293063980202 * c7 - 0.115189258438 * c8 + 0.018655528040 * y4
    nlo += 0.376140221079 * (y71 - x71) + 0.051578048720 * (y81 - x81)
    return np.stack([0.669552326265 * c7 + 0.091812043939 * c8, 0.703981842742 * c8, nlo], axis=-1)


def _interpolate() -> Floats:
    """The shifts over y are smooth in ln y. An even number of Chebyshev nodes keeps well away from y = 1."""
    nodes = chebyshev.chebpts1(_TERMS)
    values = wilson_shifts(_REACH * nodes) / np.exp(_REACH * nodes)[:, None]
    series = np.einsum("nk,nc->kc", chebyshev.chebvander(nodes, _TERMS - 1), values) * 2 / _TERMS
    series[0] /= 2
    return np.ascontiguousarray(series)


_SERIES = _interpolate()


@subroutine
def radiative_b_decay(b: Block) -> None:
    """Needs the logarithms that `oblique_parameters` leaves. NaN beyond the reach of the series."""
    terms, wilson = b.chebyshev, b.wilson
    for i in range(LANES):
        wilson[0, i], wilson[1, i], wilson[2, i] = -0.311697860975, -0.148150858605, 0.462088699924  # the SM
    for c in range(FIRST_CHARGED, FIRST_CHARGED + 2):
        for i in range(LANES):
            x = (_LOG_MT2 - b.log_mass2[c, i]) / _REACH
            amplitude = b.kf[c, i] * MT / b.mass[c, i]
            weight = amplitude * amplitude if abs(x) <= 1 else math.nan
            terms[0, i], terms[1, i], terms[2, i] = 2 * x, weight, weight * x
        for k in range(0, _TERMS, 2):
            for i in range(LANES):
                twice_x, even, odd = terms[0, i], terms[1, i], terms[2, i]
                wilson[0, i] += _SERIES[k, 0] * even + _SERIES[k + 1, 0] * odd
                wilson[1, i] += _SERIES[k, 1] * even + _SERIES[k + 1, 1] * odd
                wilson[2, i] += _SERIES[k, 2] * even + _SERIES[k + 1, 2] * odd
                even = twice_x * odd - even
                terms[1, i], terms[2, i] = even, twice_x * even - odd
    alpha_s, c2 = 0.214122547537, 1.105678824377
    for i in range(LANES):
        c7, c8, c71 = wilson[0, i], wilson[1, i], wilson[2, i]
        virtual = -4.091535887815 * c2 - (16 + 8 * _PI2) / 9 * c7 + 4 * (33 - 2 * _PI2) / 27 * c8
        radiated = 0.034022250662 * c2 * c2 + 0.018173991379 * c2 * (c7 - c8 / 3)
        radiated += (50 - 4 * _PI2) / 27 * c7 * c8 + (16 - 4 * _PI2) / 81 * c8 * c8
        leading = 0.965711805556 * c7 * c7 - 0.006881137975 * c2 * c7
        b.bsgamma[i] = 3.05157037475e-3 * (leading + alpha_s / math.pi * (c7 * (c71 + virtual) / 2 + radiated))
