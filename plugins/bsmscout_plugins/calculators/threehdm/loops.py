"""One-loop amplitudes for a neutral scalar going to two photons, or to Z and a photon.

Conventions of Djouadi, hep-ph/0503172. For a decaying mass M and a mass m in the loop, a = 4 m^2/M^2 and
b = 4 m^2/MZ^2. Amplitudes come in pairs: (gamma gamma, Z gamma).
"""

import math
from typing import Any

from bsmscout_plugins.subroutines import subroutine

from .constants import CW, LOOP_FERMIONS, MW, MZ, SW2, V
from .elementary import atan2, inlined


@inlined
def _thresholds(loop_mass: float, mass: float) -> tuple[float, float]:
    return 4 * loop_mass * loop_mass / (mass * mass), 4 * loop_mass * loop_mass / MZ**2


@inlined
def _fg_closed(t: float) -> tuple[float, float]:
    """f(t) and g(t) where the loop particles cannot be on shell, t >= 1."""
    root = math.sqrt(t - 1)
    angle = atan2(1.0, root)
    return angle * angle, root * angle


@subroutine
def _fg(t: float) -> tuple[complex, complex]:
    if t >= 1:
        f, g = _fg_closed(t)
        return complex(f), complex(g)
    root = math.sqrt(1 - t)
    logarithm = complex(math.log((1 + root) * (1 + root) / t), -math.pi)
    return -0.25 * logarithm * logarithm, 0.5 * root * logarithm


@inlined
def _i1_i2(a: float, b: float, at_a: Any, at_b: Any) -> Any:
    ratio = a * b / (a - b)
    df, dg = at_a[0] - at_b[0], at_a[1] - at_b[1]
    return ratio * (0.5 + 0.5 * ratio * df + a / (a - b) * dg), -0.5 * ratio * df


@subroutine
def _integrals(loop_mass: float, mass: float) -> tuple[float, complex, complex, complex]:
    """a, f(a), I1(a, b) and I2(a, b). The last two are 0 where the decay to Z gamma is closed."""
    a, b = _thresholds(loop_mass, mass)
    at_a = _fg(a)
    i1, i2 = _i1_i2(a, b, at_a, _fg(b)) if mass > MZ * (1 + 1e-6) else (0j, 0j)
    return a, at_a[0], i1, i2


@subroutine
def w_loop(mass: float) -> tuple[complex, complex]:
    a, f, i1, i2 = _integrals(MW, mass)
    tan2 = SW2 / CW**2
    return -2 - 3 * a - 3 * a * (2 - a) * f, CW * (4 * (3 - tan2) * i2 + ((1 + 2 / a) * tan2 - 5 - 2 / a) * i1)


@subroutine
def fermion_loop(mass: float, odd: bool) -> tuple[complex, complex]:
    """Summed over t, b, c and tau. A CP-odd state of Type I couples to them with the sign of their isospin."""
    photons = z_photon = 0j
    for loop_mass, colours, charge, isospin in LOOP_FERMIONS:
        a, f, i1, i2 = _integrals(loop_mass, mass)
        photons += 2 * colours * charge * charge * a * (2 * isospin * f if odd else 1 + (1 - a) * f)
        z_photon += colours * charge * (2 * isospin - 4 * charge * SW2) / CW * (2 * isospin * i2 if odd else i1 - i2)
    return photons, z_photon


@inlined
def _scalar_amplitudes(coupling: float, loop_mass: float, a: float, f: Any, i1: Any) -> Any:
    strength = coupling * V / (2 * loop_mass * loop_mass)
    return strength * a * (a * f - 1), -strength * (1 - 2 * SW2) / CW * i1


@subroutine
def charged_loop(coupling: float, loop_mass: float, mass: float) -> tuple[complex, complex]:
    """Of one charged scalar, with its trilinear coupling in GeV."""
    a, f, i1, _ = _integrals(loop_mass, mass)
    return _scalar_amplitudes(coupling, loop_mass, a, f, i1)


@inlined
def heavy_charged_loop(coupling: float, loop_mass: float, mass: float) -> tuple[float, float]:
    """`charged_loop` for MZ < mass <= 2 loop_mass, where it is real and can be vectorised."""
    a, b = _thresholds(loop_mass, mass)
    at_a = _fg_closed(a)
    return _scalar_amplitudes(coupling, loop_mass, a, at_a[0], _i1_i2(a, b, at_a, _fg_closed(b))[0])
