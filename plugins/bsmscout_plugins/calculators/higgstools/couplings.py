"""The blocks of effective couplings that spectrum generators write for HiggsBounds (arXiv:2006.06007)."""

import math
from typing import Any

from bsmscout.plugin import PointFailed
from bsmscout.slha import Document

from . import sparticle_loops

_BLOCKS = ("HiggsCouplings", "HiggsBoundsInputHiggsCouplings")
"""HiggsBounds 5 has the couplings themselves. The older blocks, with the longer name, have their squares."""
_FAMILIES = ({"tt": 6, "cc": 4, "uu": 2}, {"bb": 5, "ss": 3, "dd": 1}, {"tautau": 15, "mumu": 13, "ee": 11})
_BOSONS = {"WW": (24, 24), "ZZ": (23, 23), "gg": (21, 21), "gamgam": (22, 22), "Zgam": (22, 23)}
_PURE = 1e-6
"""A scalar has a definite CP if the other part of its Yukawa couplings is this small. SARAH leaves 1e-8 of rounding."""


class SpectrumCouplings:
    """The couplings of one spectrum, over those of a SM Higgs boson of the same mass."""

    def __init__(self, spectrum: Document) -> None:
        prefix = next((each for each in _BLOCKS if f"{each}Fermions" in spectrum and f"{each}Bosons" in spectrum), None)
        if prefix is None:
            advice = "A SARAH model writes them with SPhenoInput 520 = 1"
            raise PointFailed(f"the spectrum lacks the blocks HiggsCouplingsFermions and -Bosons. {advice}")
        self.squared = prefix == _BLOCKS[1]
        self.fermions = self._values(spectrum, f"{prefix}Fermions", 2)
        self.bosons = self._values(spectrum, f"{prefix}Bosons", 1)
        self.neutral = sorted({key[-1] for key in self.fermions})
        generator = spectrum.texts("SPINFO", 1)
        self.stock, self.sarah = generator == ["SPheno"], generator == ["SPhenoSARAH"]
        self.alpha = spectrum["ALPHA"] if self.stock else None
        self._spectrum = spectrum

    def _values(self, spectrum: Document, block: str, count: int) -> dict[tuple[int, ...], complex]:
        values = {}
        for key, parts in spectrum.rows(block).items():
            if not all(map(math.isfinite, parts)) or (self.squared and min(parts) < 0):
                raise PointFailed(f"the spectrum's {block}{list(key)} is not a coupling")
            values[key] = complex(*(map(math.sqrt, parts[:count]) if self.squared else parts[:count]))
        return values

    def of(self, code: int) -> dict[str, Any]:
        """By HiggsTools' names. A loop coupling is left out if the spectrum has no value for it."""
        found: dict[str, Any] = {}
        for family in _FAMILIES:
            value = self.fermions.get((*[next(iter(family.values()))] * 2, code))
            if value is None:
                raise PointFailed(f"the spectrum lacks the coupling of {code} to {next(iter(family))}")
            for name, fermion in family.items():  # a lighter fermion that is not listed couples like the heavier one
                value = found[name] = self.fermions.get((fermion, fermion, code), value)
        for name, pair in _BOSONS.items():
            if (value := self.bosons.get((*pair, code))) is not None:
                found[name] = value.real
            elif name in ("WW", "ZZ"):
                raise PointFailed(f"the spectrum lacks the coupling of {code} to {name}")
        if not found.get("Zgam"):  # SARAH writes 0, for "not calculated". The W loop dominates it.
            found["Zgam"] = found["WW"]
        if self.stock:  # 4.0.5 writes the gluon coupling of A unsquared, and for h see `sparticle_loops`
            found.pop("gg", None)
            if self.alpha is not None and code in (25, 35):
                self._restore_sign(found, -self.alpha if code == 25 else self.alpha)
                found |= sparticle_loops.loop_couplings(self._spectrum, code)
        return found

    @staticmethod
    def _restore_sign(found: dict[str, Any], sign: float) -> None:
        """In the MSSM, the product of the couplings to t and b goes as -sin(2 alpha) for h, and the opposite for H."""
        if math.sin(2 * sign) < 0:
            found |= {name: -found[name] for family in _FAMILIES[1:] for name in family}

    def with_z(self, first: int, second: int) -> float:
        """The square of the coupling to Z and two scalars. SARAH writes that square in the newer block too."""
        value = self.bosons.get(tuple(sorted((23, first, second))), 0j).real
        return value if self.sarah and not self.squared else value**2

    def charged_yukawas(self) -> tuple[float, float]:
        """The factors of the top and bottom Yukawa couplings of the only charged scalar, such as cot and tan beta.

        They are those of the pseudoscalar in its doublet, which mixing only shares out among the neutral scalars.
        """
        top, bottom = (
            math.hypot(*(self.fermions.get((quark, quark, code), 0j).imag for code in self.neutral)) for quark in (6, 5)
        )
        return (top, bottom) if max(top, bottom) > _PURE else (0.0, 0.0)


def cp_of(couplings: dict[str, Any]) -> str:
    yukawas = [couplings[name] for family in _FAMILIES for name in family]
    even = max(abs(couplings["ZZ"]), *(abs(value.real) for value in yukawas))
    odd = max(abs(value.imag) for value in yukawas)
    return "even" if odd < _PURE * even else "odd" if even < _PURE * odd else "undefined"
