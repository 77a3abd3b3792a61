"""What a spectrum must hold before SModelS sees it. Without it, SModelS gives too small an r, and no error."""

import math
from collections.abc import Collection, Iterable

from bsmscout.plugin import PointFailed
from bsmscout.slha import Document, particles

STABLE = 1e-25
"""The width, in GeV, below which SModelS takes a particle as stable."""
_MISSING_SHARE = 0.05
"""How far the branching ratios may be from 1 in sum. Generators leave out the smallest."""
_DECOUPLED = 10_000.0
"""In GeV. The LHC produces no particle of this mass, so its decays do not matter."""
_PION = 0.14
"""In GeV. With a larger gap to the lightest, a sparticle decays inside the detector."""
_GRAVITINO = 1_000_039
"""Decays to it can take years, so the next sparticle may be stable too."""
_SM = frozenset([*range(1, 7), *range(11, 17), *range(21, 26), 111, 211])
"""The SM particles that SModelS knows, with the pions."""


def check_decays(spectrum: Document, known: Collection[int]) -> list[int]:
    """Raises `PointFailed` unless each new particle within reach has its decays.

    Returns the code of the lightest if it has no table, as SARAH writes none for a stable particle.
    """
    masses = {code: abs(mass) for (code, *_), mass in spectrum.block("MASS").items() if code not in _SM}
    if not all(map(math.isfinite, masses.values())):
        raise PointFailed("the spectrum has a mass that is not finite")
    masses = {code: mass for code, mass in masses.items() if mass < _DECOUPLED}
    if unknown := sorted(masses.keys() - set(known)):
        raise PointFailed(f"SModelS's list of particles lacks {unknown[0]}. Set `model` or `particles`")
    if "DECAY" not in spectrum:
        raise PointFailed("the spectrum has no decay tables")
    widths = {code: spectrum[f"DECAY[{code}]"] for code in masses}
    undecayed = [code for code, width in widths.items() if abs(width or 0) < STABLE]
    for code in undecayed:
        if widths[code] is None and _gap(code, masses) > 0:
            raise PointFailed(f"the spectrum has no decay table for {code}")
        if code in particles.SPARTICLES and _gap(code, masses) > _PION:
            raise PointFailed(f"{code} is not the lightest sparticle, but the spectrum has no decays for it")
    for code in masses.keys() - set(undecayed):
        table = spectrum.decays(code)
        usable = [share for key, share in table.items() if all(abs(each) in _SM or abs(each) in known for each in key)]
        if not (math.isfinite(widths[code] or 0) and abs(sum(usable) - 1) <= _MISSING_SHARE):
            raise PointFailed(f"the branching ratios of {code} do not add up to 1")
    return [code for code in undecayed if widths[code] is None]


def _gap(code: int, masses: dict[int, float]) -> float:
    """A sparticle's mass above the lightest sparticle, or another particle's above the lightest new one."""
    rivals = [other for other in masses if other in particles.SPARTICLES or code not in particles.SPARTICLES]
    return masses[code] - min(masses[other] for other in rivals if other == code or other != _GRAVITINO)


def check_cross_sections(spectrum: Document, energies: Iterable[float]) -> None:
    """`energies` are in TeV."""
    given = spectrum.rows("XSECTION")
    if not all(0 <= value < math.inf for (value,) in given.values()):
        raise PointFailed("the spectrum has a cross section that is negative or not finite")
    for energy in energies:
        if not any(key[0] == round(energy * 1000) for key in given):
            raise PointFailed(f"the spectrum has no cross sections at {energy:g} TeV. Add them, or set `energies`")
