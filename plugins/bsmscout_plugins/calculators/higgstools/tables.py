"""Cross sections from HiggsTools' tables. Beyond them it gives 0 or NaN, and either would switch the limits off."""

from typing import Any

from .installation import module

NEUTRAL_END = 2950.0
"""The largest mass, in GeV, at which a neutral scalar has all its cross sections."""
_TB_END = 2000.0
_JOINT_END = 500.0
_JOINT_START = (100.0, 10.0)  # of the charged and the neutral scalar
_W_PRODUCTION = 2e5
"""In pb at 13 TeV. No pair that comes from a virtual W is produced more often than the W itself."""


class Tables:
    """The cross sections of one point. Beyond a table, each is an upper bound, or 0 if `upper` is false.

    A cross section falls with the mass, so its value at the end of the table is such a bound.
    """

    def __init__(self, upper: bool = True) -> None:
        self.upper, self.hp = upper, module("predictions")
        self.beyond: dict[frozenset[str], str] = {}
        """For each rate that is only bounded, the scalars in it, and its description."""

    def _bound(self, rate: float, names: set[str], description: str) -> float:
        if rate:
            self.beyond[frozenset(names)] = description
        return rate if self.upper else 0.0

    def couple(self, particle: Any, couplings: Any, reference: Any, derive_gg: bool, derive_gamgam: bool) -> None:
        """Give a neutral scalar its production, and up to 1000 GeV its decays to SM particles."""
        mass = particle.mass()
        if mass <= NEUTRAL_END:
            self.hp.effectiveCouplingInput(particle, couplings, reference, derive_gg, derive_gamgam)
        elif self._bound(1.0, {particle.id()}, f"{particle.id()} above {NEUTRAL_END:.0f} GeV"):
            particle.setMass(NEUTRAL_END)
            self.hp.effectiveCouplingInput(particle, couplings, reference, derive_gg, derive_gamgam)
            particle.setMass(mass)  # this leaves the rates as they are

    def with_top(self, particle: Any, right: float, left: float, top_decay: float) -> None:
        """p p -> H+ t b at 13 TeV. Below its table, at 145 GeV, the decay t -> H+ b takes its place."""
        mass, lhc13 = particle.mass(), self.hp.Collider.LHC13
        rate = self.hp.EffectiveCouplingCxns.ppHpmtb(lhc13, min(mass, _TB_END), right, left, top_decay)
        if mass > _TB_END:
            rate = self._bound(rate, {particle.id()}, f"{particle.id()} above {_TB_END:.0f} GeV")
        particle.setCxn(lhc13, self.hp.Production.Hpmtb, rate)

    def joint(self, charged: str, neutral: str, masses: tuple[float, float], coupling: float) -> float:
        """p p -> H+ phi at 13 TeV, in pb."""
        if masses[0] < _JOINT_START[0] or masses[1] < _JOINT_START[1]:
            rate = _W_PRODUCTION * coupling**2
        else:
            held = min(masses[0], _JOINT_END), min(masses[1], _JOINT_END)
            rate = self.hp.EffectiveCouplingCxns.ppHpmPhi(self.hp.Collider.LHC13, *held, coupling)
            if held == masses:
                return float(rate)
        return self._bound(rate, {charged, neutral}, f"{charged} with {neutral} at these masses")
