"""Partial widths at leading order, in GeV. A closed channel has width 0."""

import math

from numpy.polynomial.legendre import leggauss

from bsmscout_plugins.subroutines import subroutine

from .constants import ALPHA, GF, MT, MW, MZ, V
from .elementary import positive

_NODES, _WEIGHTS = leggauss(32)
_MB = 2.9  # near the weak scale


@subroutine
def _kallen(x: float, y: float) -> float:
    return positive((1 - x - y) * (1 - x - y) - 4 * x * y)


@subroutine
def _resonant_node(k: int, low: float, high: float, mass: float, width: float) -> tuple[float, float]:
    """Node s and weight for an integral of f(s) mass width/((s - mass^2)^2 + (mass width)^2) from low to high.

    The nodes are Gauss-Legendre in z, where s = mass^2 + mass width sinh z. That resolves both the peak and its tails.
    `low` and `high` are values of z.
    """
    half = (high - low) / 2
    growth = math.exp(low + half * (1 + _NODES[k]))
    return mass * (mass + width * (growth - 1 / growth) / 2), _WEIGHTS[k] * half * 2 / (growth + 1 / growth)


@subroutine
def _z_of(s: float, mass: float, width: float) -> float:
    return math.asinh((s - mass * mass) / (mass * width))


@subroutine
def to_scalar_and_vector(coupling: float, parent: float, daughter: float, mass: float, width: float) -> float:
    """For one charge state of a vector boson with this mass and width, on or off its shell."""
    if parent <= daughter:
        return 0.0
    m2, total = parent * parent, 0.0
    low, high = _z_of(0.0, mass, width), _z_of((parent - daughter) * (parent - daughter), mass, width)
    for k in range(len(_NODES)):
        s, weight = _resonant_node(k, low, high, mass, width)
        kallen = _kallen(daughter * daughter / m2, s / m2)
        total += weight * kallen * math.sqrt(kallen)
    return coupling * coupling * m2 * parent * total / (16 * math.pi**2 * V**2)


@subroutine
def _momentum(parent: float, first: float, second: float) -> float:
    """Of either daughter, over half the parent's mass."""
    if parent <= first + second:
        return 0.0
    return math.sqrt(_kallen(first * first / (parent * parent), second * second / (parent * parent)))


@subroutine
def to_two_scalars(coupling: float, parent: float, first: float, second: float) -> float:
    """For distinct daughters."""
    return coupling * coupling * _momentum(parent, first, second) / (16 * math.pi * parent)


@subroutine
def to_photons(photons: complex, z_photon: complex, mass: float) -> tuple[float, float]:
    """The widths to gamma gamma and Z gamma, from the amplitudes of loops.py."""
    cube, space = mass * mass * mass, positive(1 - MZ**2 / (mass * mass))
    return (
        GF * ALPHA**2 / (128 * math.sqrt(2) * math.pi**3) * cube * abs(photons) ** 2,
        GF**2 * MW**2 * ALPHA / (64 * math.pi**4) * cube * space * space * space * abs(z_photon) ** 2,
    )


@subroutine
def charged_to_fermions(xi: float, mass: float, multiplicity: float, first: float, second: float) -> float:
    x, y = first * first / (mass * mass), second * second / (mass * mass)
    squared = xi * xi * mass * mass * mass * ((x + y) * (1 - x - y) + 4 * x * y)
    return multiplicity * squared * _momentum(mass, first, second) / (8 * math.pi * V**2)


@subroutine
def _top_width_over_mass(s: float) -> float:
    """Of t -> W b, for a top quark of squared mass s."""
    x = MW**2 / s
    return s * (1 - x) * (1 - x) * (1 + 2 * x) / (16 * math.pi * V**2)


WIDTH_TOP = MT * _top_width_over_mass(MT**2)


@subroutine
def charged_to_top(xi: float, mass: float) -> float:
    """To t b, with the top quark on or off its shell."""
    if mass <= MW:
        return 0.0
    m2, total = mass * mass, 0.0
    low, high = _z_of(MW**2, MT, WIDTH_TOP), _z_of(m2, MT, WIDTH_TOP)
    for k in range(len(_NODES)):
        s, weight = _resonant_node(k, low, high, MT, WIDTH_TOP)
        total += weight * (m2 - s) * (m2 - s) * _top_width_over_mass(s)
    return 3 * MT**3 / (8 * math.pi**2 * V**2 * WIDTH_TOP) * xi * xi * total / (m2 * mass)


@subroutine
def top_to_charged(xi: float, mass: float) -> float:
    if mass + _MB >= MT:
        return 0.0
    squared = (MT**2 + _MB**2) * (MT**2 + _MB**2 - mass * mass) - 4 * MT**2 * _MB**2
    return xi * xi * _momentum(MT, _MB, mass) * squared / (16 * math.pi * V**2 * MT)
