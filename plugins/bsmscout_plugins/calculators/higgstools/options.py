"""The manifest's description of the scalars, and the mistakes in it that HiggsTools would let pass."""

import math
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, WithJsonSchema, model_validator

from bsmscout.plugin import Expression, MachinePath, Options, suggest


def _value(value: Any) -> float | str:
    if isinstance(value, str):
        Expression(value)
        return value
    if isinstance(value, bool) or not isinstance(value, int | float) or not math.isfinite(value):
        raise ValueError(f"expected a finite number, or a column or expression in quotes, found {value!r}")
    return float(value)


def _scalar_name(name: str) -> str:
    if name in BOSONS or not name.isidentifier():
        raise ValueError(f"'{name}' cannot name a scalar. Use letters, digits and underscores, and neither Z nor W")
    return name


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


class HiggsToolsOptions(Options):
    scalars: dict[Annotated[str, AfterValidator(_scalar_name)], Scalar] = Field(min_length=1)
    """Every scalar of the model, the 125 GeV state too. Each number in them may be a column or an expression."""
    pairs: dict[Collider, dict[str, Value]] | None = None
    """Pair production by collider and pair, such as "H A": in pb, or at LEP over that of an aligned 2HDM. Required
    with more than one scalar; {} leaves it out."""
    reference: Literal["SMHiggsInterp", "SMHiggsEW", "SMHiggs"] = "SMHiggsInterp"
    """The SM predictions that the couplings scale."""
    signals: bool = True
    """Whether to run HiggsSignals as well."""
    sm_mass: float = Field(125.09, ge=120, le=130)
    """The mass of the SM Higgs boson whose chi2 is subtracted, in GeV."""
    hb_dataset: MachinePath | None = None
    """The folder of the HiggsBounds dataset. By default, the environment variable BSMSCOUT_HBDATASET."""
    hs_dataset: MachinePath | None = None
    """The folder of the HiggsSignals dataset. By default, the environment variable BSMSCOUT_HSDATASET."""

    def producers(self, name: str) -> Iterator[Source]:
        """The values through which this scalar can be produced."""
        scalar = self.scalars[name]
        if scalar.couplings:
            yield from sources(scalar.couplings.yukawas(), scalar.couplings.bosonic())
        yield from sources(scalar.cross_sections, scalar.tb, scalar.w_couplings)
        tables = [table for other in self.scalars.values() for table in (other.widths, other.w_couplings)]
        for table in (*tables, *(self.pairs or {}).values()):
            yield from (value for key, value in table.items() if name in key.split())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if mistakes := list(self._mistakes()):
            raise ValueError("; ".join(mistake.rstrip(". ") for mistake in mistakes))
        return self

    def _mistakes(self) -> Iterator[str]:
        charges = {name: CHARGES[scalar.charge] for name, scalar in self.scalars.items()}
        if self.pairs is None and len(charges) > 1:
            yield "LEP's searches for pairs apply only to what `pairs` lists. Give it, if only as pairs = {}"
        for collider, table in (self.pairs or {}).items():
            yield from _pair_mistakes(f"pairs.{collider}", list(table), charges)
        for name, scalar in self.scalars.items():
            decays = [key for key in scalar.widths if len(key.split()) != 1]
            yield from _pair_mistakes(f"scalars.{name}.widths", decays, charges | BOSONS, charges[name])
            for partner in scalar.w_couplings:
                if charges.get(partner) != 0:
                    yield f"scalars.{name}.w_couplings: '{partner}' is not one of the neutral scalars"
                if any(set(key.split()) == {name, partner} for key in (self.pairs or {}).get("LHC13", {})):
                    yield f"scalars.{name}.w_couplings: pairs.LHC13 also sets the production with {partner}"
            if next(self.producers(name), None) is None:
                yield f"scalars.{name}: nothing produces it, so no limit applies. Give couplings or cross_sections"


def _pair_mistakes(place: str, keys: list[str], charges: dict[str, int], parent: int | None = None) -> Iterator[str]:
    seen = set()
    for key in keys:
        pair = key.split()
        if len(pair) != 2:
            yield f"{place}: '{key}' must name two particles, with a space between them"
        elif unknown := [name for name in pair if name not in charges]:
            yield f"{place}: there is no scalar '{unknown[0]}' for '{key}'. {suggest(unknown[0], charges)}"
        elif set(pair) <= set(BOSONS):
            yield f"{place}: write a decay to two vector bosons as one word, such as WZ, not as '{key}'"
        elif parent not in (None, charges[pair[0]] + charges[pair[1]], abs(charges[pair[0]] - charges[pair[1]])):
            yield f"{place}: '{key}' does not conserve charge"
        elif frozenset(pair) in seen:
            yield f"{place}: '{key}' is given twice. Add up both orders and charge states in one entry"
        seen.add(frozenset(pair))
