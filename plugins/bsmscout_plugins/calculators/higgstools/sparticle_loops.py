"""The couplings of a light MSSM Higgs boson to gluons and photons, with the loops of all sparticles.

The stock SPheno 4.0.5 writes no coupling to photons, and its width to photons does not follow the light charginos.
Its coupling of h to gluons has a QCD factor of 1.08 that its SM reference lacks. It also runs At down to the mass of h,
but keeps the masses and mixing of the stops. That can halve their effect, against the low-energy theorem.

The amplitudes are those at leading order (Djouadi, hep-ph/0503173, section 2.1). Each particle counts with its charges,
its loop function, and v d(ln m)/dh, which is its coupling in units of m / v.
"""

import cmath
import math
from collections.abc import Iterator
from typing import NamedTuple

from bsmscout.slha import Document

HEAVIEST = 200.0
"""In GeV. Above it the tables give the decays, and HiggsTools' own loops of t and b are better than leading order."""
_Z, _W = 91.1876, 80.37
_QUARKS, _TAU = ((172.5, 2 / 3, "up"), (4.75, -1 / 3, "down")), 1.777  # pole masses in GeV
_THIRD_GENERATION = {6: ("STOPMIX", "YU", "AU"), 5: ("SBOTMIX", "YD", "AD"), 15: ("STAUMIX", "YE", "AE")}
_BLOCKS = ("UMIX", "VMIX", "HMIX", "ALPHA", *(block for each in _THIRD_GENERATION.values() for block in each))
_UNMIXED: dict[tuple[int, ...], float] = {(1, 1): 1.0, (1, 2): 0.0, (2, 1): 0.0, (2, 2): 1.0}
_COMPLEX = ("IMUMIX", "IMVMIX", "IMSTOPMIX", "IMSBOTMIX", "IMSTAUMIX")


class _Loop(NamedTuple):
    """A particle in the loop."""

    mass: float
    twice_spin: int
    colours: int
    charge: float
    coupling: float
    """v d(ln m)/dh."""


def _can_describe(spectrum: Document) -> bool:
    """Whether the spectrum is that of an MSSM without complex phases and mixing of generations."""
    return all(block in spectrum for block in _BLOCKS) and not any(block in spectrum for block in _COMPLEX)


def loop_couplings(spectrum: Document, code: int) -> dict[str, float]:
    """`gg` and `gamgam` of the scalar 25 or 35, over those of a SM Higgs boson of the same mass.

    There are none for a heavy scalar, or for a spectrum that is not that of the simple MSSM.
    """
    if not 0 < (mass := spectrum[f"MASS[{code}]"] or 0.0) <= HEAVIEST or not _can_describe(spectrum):
        return {}
    model = _MSSM(spectrum, code)
    own = _amplitudes(mass, [*_standard(model.up, model.down, model.vector), *model.new_particles()])
    standard = _amplitudes(mass, list(_standard(1.0, 1.0, 1.0)))
    return {name: abs(own[name] / standard[name]) for name in own}


def _standard(up: float, down: float, vector: float) -> Iterator[_Loop]:
    yield from (_Loop(mass, 1, 3, charge, up if kind == "up" else down) for mass, charge, kind in _QUARKS)
    yield from (_Loop(_TAU, 1, 1, -1, down), _Loop(_W, 2, 1, 1, vector))


def _amplitudes(higgs: float, loops: list[_Loop]) -> dict[str, complex]:
    gluons = photons = 0j
    for mass, twice_spin, colours, charge, coupling in loops:
        part = coupling * _loop_function(twice_spin, (higgs / (2 * mass)) ** 2)
        gluons += part * (colours == 3)
        photons += part * colours * charge**2
    return {"gg": gluons, "gamgam": photons}


def _loop_function(twice_spin: int, tau: float) -> complex:
    """For a heavy scalar, fermion and vector it tends to 1/3, 4/3 and -7."""
    f = cmath.asin(complex(math.sqrt(tau), 0.0)) ** 2
    if twice_spin == 0:
        return (f - tau) / tau**2
    return (2 * (tau + (tau - 1) * f) if twice_spin == 1 else -(2 * tau**2 + 3 * tau + 3 * (2 * tau - 1) * f)) / tau**2


class _MSSM:
    """The tree-level mass matrices of a spectrum, and how one scalar changes them."""

    def __init__(self, spectrum: Document, code: int) -> None:
        self.block, self.masses = spectrum.block, spectrum.block("MASS")
        self.mu, tan_beta, self.vev = (spectrum.block("HMIX")[index,] for index in (1, 2, 3))
        self.sin, self.cos = math.sin(math.atan(tan_beta)), math.cos(math.atan(tan_beta))
        angle = (spectrum["ALPHA"] or 0.0) - math.pi / 2 * (code == 35)
        self.up, self.down = math.cos(angle) / self.sin, -math.sin(angle) / self.cos
        """v d(ln vu)/dh and v d(ln vd)/dh."""
        self.vector = self.sin**2 * self.up + self.cos**2 * self.down
        self.d_term = 2 * _Z**2 * (self.cos**2 * self.down - self.sin**2 * self.up)
        """v d(mZ^2 cos 2 beta)/dh."""

    def new_particles(self) -> Iterator[_Loop]:
        u, v = self.block("UMIX"), self.block("VMIX")
        for i, code in enumerate((1000024, 1000037), 1):
            shift = u[i, 1] * v[i, 2] * self.sin * self.up + u[i, 2] * v[i, 1] * self.cos * self.down
            yield _Loop(abs(self.masses[code,]), 1, 1, 1, math.sqrt(2) * _W * shift / self.masses[code,])
        shift = 2 * _W**2 * self.vector - (self.cos**2 - self.sin**2) * self.d_term / 2
        yield _Loop(self.masses[37,], 0, 1, 1, shift / (2 * self.masses[37,] ** 2))
        for fermion in (1, 2, 3, 4, 5, 6, 11, 13, 15):
            yield from self._sfermions(fermion)

    def _sfermions(self, fermion: int) -> Iterator[_Loop]:
        is_up = fermion in (2, 4, 6)
        charge, colours = (2 / 3, 3) if is_up else (-1 / 3, 3) if fermion < 6 else (-1, 1)
        right = charge * (1 - (_W / _Z) ** 2) * self.d_term
        left = (0.5 if is_up else -0.5) * self.d_term - right
        mixing, mixed = _UNMIXED, 0.0
        if fermion in _THIRD_GENERATION:
            mixing, yukawa, trilinear = map(self.block, _THIRD_GENERATION[fermion])
            own, other = (self.up, self.down) if is_up else (self.down, self.up)
            share, other_share = (self.sin, self.cos) if is_up else (self.cos, self.sin)
            mass = yukawa[3, 3] * self.vev * share / math.sqrt(2)
            left, right = left + 2 * mass**2 * own, right + 2 * mass**2 * own
            mixed = mass * (trilinear[3, 3] * own - self.mu * other_share / share * other)
        for i in (1, 2):
            a, b, mass = mixing[i, 1], mixing[i, 2], self.masses[1_000_000 * i + fermion,]
            yield _Loop(mass, 0, colours, charge, (a * a * left + b * b * right + 2 * a * b * mixed) / (2 * mass**2))
