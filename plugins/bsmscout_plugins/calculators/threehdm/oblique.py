"""The oblique parameters S, T and U: Grimus, Lavoura, Ogreid and Osland, arXiv:0802.4353.

The loop functions take squared masses in units of the vector boson's, and are written so that they stay accurate for
equal masses.
"""

import math

from bsmscout_plugins.subroutines import subroutine

from .block import FIRST_CHARGED, FIRST_ODD, LANES, Block
from .constants import MW, MZ, SW2
from .elementary import atan2, atanh_excess, inlined, log
from .mixing import dot, state

_Z, _W = 0, 1
_MASS2 = (MZ**2, MW**2)
_LOG_MASS2 = (math.log(MZ**2), math.log(MW**2))
_PAIRS = (
    *((charged, charged, _Z) for charged in (5, 6)),
    *((even, odd, _Z) for even in range(3) for odd in (3, 4)),
    *((neutral, charged, _W) for neutral in range(5) for charged in (5, 6)),
)
"""Two scalars in a loop, and the boson whose self-energy that is."""


@inlined
def _w(x: float, y: float, log_ratio: float) -> float:
    """atanh(d)/d - 1 at d = (x - y)/(x + y)."""
    d = (x - y) / (x + y)
    return atanh_excess(d * d) if abs(d) < 0.19 else log_ratio / (2 * d) - 1


@inlined
def _big_f(x: float, y: float, w: float) -> float:
    return ((x - y) * (x - y) - 4 * x * y * w) / (2 * (x + y))


@inlined
def _r_and_f(x: float, y: float) -> tuple[float, float]:
    t, r = x + y - 1, 1 - 2 * (x + y) + (x - y) * (x - y)
    root = math.sqrt(abs(r))
    hyperbolic, circular = log(4 * x * y / ((t + root) * (t + root))), 2 * atan2(root, t)
    return r, root * (hyperbolic if r > 0 else circular)


@inlined
def _big_g(x: float, y: float, w: float) -> float:
    r, f = _r_and_f(x, y)
    d2 = (x - y) * (x - y)
    return -16 / 3 + 5 * (x + y) - 2 * d2 + r * f + ((6 * (x * x + y * y) + 2 * d2 * d2) / (x + y) - 6 * d2) * (1 + w)


@inlined
def _g_hat(x: float, log_x: float, w: float) -> float:
    f = _r_and_f(x, 1.0)[1]
    return -79 / 3 + x * (9 - 2 * x) + (12 + x * (x - 4)) * f + (x * (18 + x * (x - 6)) - 10) * log_x - 18 * (1 + w)


@subroutine
def oblique_parameters(b: Block) -> None:
    logs = b.log_mass2
    for s in range(7):
        for i in range(LANES):
            logs[s, i] = log(b.mass[s, i] * b.mass[s, i])
    for i in range(LANES):
        b.self_energy[_Z, i] = b.self_energy[_W, i] = b.T[i] = 0.0

    for p, q, boson in _PAIRS:
        unit = _MASS2[boson]
        strength = (1 - 2 * SW2) ** 2 if p >= FIRST_CHARGED else 1.0
        signed_unit = unit if boson == _W else -unit
        for i in range(LANES):
            x, y = b.mass[p, i] * b.mass[p, i] / unit, b.mass[q, i] * b.mass[q, i] / unit
            coupling = dot(state(b, p, i), state(b, q, i))
            weight, w = strength * coupling * coupling, _w(x, y, logs[p, i] - logs[q, i])
            b.self_energy[boson, i] += weight * _big_g(x, y, w)
            b.T[i] += weight * signed_unit * _big_f(x, y, w)

    for boson in range(2):  # a CP-even scalar and the boson itself in the loop, less the SM's Higgs
        unit, log_unit = _MASS2[boson], _LOG_MASS2[boson]
        signed_unit = 3 * unit if boson == _Z else -3 * unit
        for s in range(FIRST_ODD):
            standard = 1.0 if s == 0 else 0.0
            for i in range(LANES):
                x, log_x = b.mass[s, i] * b.mass[s, i] / unit, logs[s, i] - log_unit
                weight, w = b.kV[s, i] * b.kV[s, i] - standard, _w(x, 1.0, log_x)
                b.self_energy[boson, i] += weight * _g_hat(x, log_x, w)
                b.T[i] += weight * signed_unit * _big_f(x, 1.0, w)

    for i in range(LANES):
        zz, ww = b.self_energy[_Z, i], b.self_energy[_W, i]
        s_value = (zz + logs[1, i] + logs[2, i] + logs[3, i] + logs[4, i] - 2 * (logs[5, i] + logs[6, i])) / (
            24 * math.pi
        )
        t_value = b.T[i] / (16 * math.pi * SW2 * MW**2)
        b.S[i], b.T[i], b.U[i] = s_value, t_value, (ww - zz) / (24 * math.pi)
        b.ellipse[i] = _inside_ellipse(s_value, t_value)


@inlined
def _inside_ellipse(s: float, t: float) -> float:
    """Positive inside the 95% contour of S = 0.06 +- 0.09, T = 0.10 +- 0.07 with correlation 0.91."""
    return -0.34215919 * s * s + 0.77604111 * s * t - 0.52618813 * t * t - 0.03202802 * s + 0.05277964 * t + 0.00136192
