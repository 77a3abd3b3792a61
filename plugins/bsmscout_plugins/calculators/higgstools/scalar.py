"""The manifest's description of one scalar."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, Field, WithJsonSchema, model_validator

from bsmscout.plugin import Expression, Options


def _value(value: Any) -> float | str:
    if isinstance(value, str):
        Expression(value)
        return value
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"expected a finite number, or a column or expression in quotes, found {value!r}")
    return float(value)


Source: TypeAlias = float | str
Value = Annotated[Source, BeforeValidator(_value), WithJsonSchema({"type": ["number", "string"]})]
"""A number, a column, or an expression on columns."""
Collider = Literal["LEP", "LHC8", "LHC13"]

BOSONS = {"Z": 0, "W": 1}
CHARGES = {"neutral": 0, "single": 1, "doubly": 2}
FERMIONS = {"up": ("uu", "cc", "tt"), "down": ("dd", "ss", "bb"), "leptons": ("ee", "mumu", "tautau")}


def sources(*parts: Any) -> Iterator[Source]:
    """Every `Value` in these parts of the options."""
    for part in parts:
        if isinstance(part, BaseModel):
            yield from sources(*(value for key, value in part if key not in ("charge", "cp")))
        elif isinstance(part, dict):
            yield from sources(*part.values())
        elif isinstance(part, float | str):
            yield part


class Yukawa(Options):
    even: Value = 0.0
    """The scalar part."""
    odd: Value = 0.0
    """The pseudoscalar part."""


def _yukawa(value: Any) -> Any:
    return value if isinstance(value, dict | Yukawa) else {"even": value}


Fermionic = Annotated[Yukawa, BeforeValidator(_yukawa, json_schema_input_type=Yukawa | float | str)]


class Couplings(Options):
    """Over those of a SM Higgs boson of the same mass. The most specific key wins; the default is 0."""

    fermions: Fermionic | None = None
    """To all fermions: a value, or { even = ..., odd = ... } for the scalar and pseudoscalar parts."""
    up: Fermionic | None = None
    """To u, c and t."""
    down: Fermionic | None = None
    """To d, s and b."""
    leptons: Fermionic | None = None
    """To e, mu and tau."""
    flavours: dict[Literal["uu", "cc", "tt", "dd", "ss", "bb", "ee", "mumu", "tautau"], Fermionic] = Field({})
    """To single fermions."""
    VV: Value = 0.0
    """To W and Z."""
    WW: Value | None = None
    """To W alone."""
    ZZ: Value | None = None
    """To Z alone."""
    gg: Value | None = None
    """To gluons. By default HiggsTools derives it from the top and bottom loops."""
    gamgam: Value | None = None
    """To photons. By default HiggsTools derives it from the SM loops, with no new charged particle."""
    Zgam: Value | None = None
    """To Z and a photon. It is never derived, so give either this or the width."""
    lam: Value = 1.0
    """The cubic self-coupling. From HiggsTools 1.2 on it sets the pair production of a state near 125 GeV."""

    def yukawas(self) -> dict[str, Yukawa]:
        return {
            name: self.flavours.get(name) or getattr(self, group) or self.fermions or Yukawa()  # type: ignore[call-overload]
            for group, names in FERMIONS.items()
            for name in names
        }

    def bosonic(self) -> dict[str, Source]:
        given = {"WW": self.WW, "ZZ": self.ZZ, "gg": self.gg, "gamgam": self.gamgam, "Zgam": self.Zgam}
        return {"WW": self.VV, "ZZ": self.VV} | {name: value for name, value in given.items() if value is not None}


class TopBottom(Options):
    right: Value
    """The factor of the top Yukawa coupling in the coupling to t and b."""
    left: Value
    """The factor of the bottom Yukawa coupling."""


class Scalar(Options):
    mass: Value
    """In GeV."""
    mass_uncertainty: Value = 0.0
    """From theory, in GeV."""
    charge: Literal["neutral", "single", "doubly"] = "neutral"
    """Its electric charge."""
    cp: Literal["even", "odd", "undefined"] | None = None
    """Required of a neutral scalar, as some limits apply only to even or only to odd states."""
    couplings: Couplings | None = None
    """Of a neutral scalar. They give its production, and its decays to SM particles."""
    decays_from_couplings: bool = True
    """If false, the couplings give production only and `widths` gives every decay. Needed above 1000 GeV."""
    widths: dict[str, Value] = Field({})
    """Partial widths in GeV, to a SM state such as `bb` or `taunu`, or to two particles such as "Z A" or "h h"."""
    total_width: Value | None = None
    """In GeV. What the partial widths leave of it goes to decays that no search sees."""
    cross_sections: dict[Collider, dict[str, Value]] = Field({})
    """By collider and production mode: in pb, or as a ratio at LEP. BR(t -> H+ b) is the mode `brtHpb` of LHC13."""
    tb: TopBottom | None = None
    """Of a singly charged scalar. It gives the production with t and b at 13 TeV."""
    w_couplings: dict[str, Value] = Field({})
    """Of a singly charged scalar, to W and each neutral one, over g/2. They give their joint production at 13 TeV."""

    @property
    def derives_photons(self) -> bool:
        """Whether a decay to photons, to which charged scalars would add, is left to HiggsTools."""
        derived = self.couplings is not None and self.couplings.gamgam is None and "gamgam" not in self.widths
        return derived and self.decays_from_couplings and self.cp != "odd"

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.charge == "neutral" and self.cp is None:
            raise ValueError('a neutral scalar needs cp = "even", "odd" or "undefined"')
        if self.couplings and self.charge != "neutral":
            raise ValueError("only a neutral scalar has couplings. Give widths, and tb or cross_sections")
        if (self.tb or self.w_couplings) and self.charge != "single":
            raise ValueError('tb and w_couplings need charge = "single"')
        if self.couplings and self.decays_from_couplings and self.couplings.Zgam is None and "Zgam" not in self.widths:
            raise ValueError("HiggsTools never derives Zgam. Give couplings.Zgam or widths.Zgam, if only as 0")
        at_13_tev = self.cross_sections.get("LHC13", {})
        if self.tb and "brtHpb" not in at_13_tev:
            raise ValueError("tb needs BR(t -> H+ b) as cross_sections.LHC13.brtHpb, which is 0 above the top mass")
        if self.tb and "Hpmtb" in at_13_tev:
            raise ValueError("tb and cross_sections.LHC13.Hpmtb both set that cross section. Keep one")
        return self
