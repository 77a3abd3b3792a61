"""The calculator's options, and the mistakes among its scalars that HiggsTools would let pass."""

import functools
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, StrictInt, TypeAdapter, WrapValidator, model_validator

from bsmscout.plugin import MachinePath, Options, suggest
from bsmscout_plugins.option_parts import EarlierFile

from .scalar import BOSONS, CHARGES, Collider, Scalar, Source, Value, sources


def _scalar_name(name: str) -> str:
    if name in BOSONS or not name.isidentifier():
        raise ValueError(f"'{name}' cannot name a scalar. Use letters, digits and underscores, and neither Z nor W")
    return name


_Codes = Annotated[list[Annotated[StrictInt, Field(gt=24)]], Field(min_length=1)]
_Described = Annotated[dict[Annotated[str, AfterValidator(_scalar_name)], Scalar], Field(min_length=1)]
_adapter = functools.cache(lambda listed: TypeAdapter(_Codes if listed else _Described))


def _either(given: Any, _union: Any) -> Any:
    """A mistake is reported for the form that was used, and not for both."""
    return _adapter(isinstance(given, list)).validate_python(given)


class HiggsToolsOptions(Options):
    """The scalars, from a spectrum or from tables, and the datasets to test them against."""

    spectrum: EarlierFile | None = None
    """Another calculator's SLHA file, such as "spheno/SPheno.spc". It gives the masses, couplings and decays."""
    scalars: Annotated[_Codes | _Described, WrapValidator(_either)]
    """Every scalar of the model, the 125 GeV state too: their PDG codes in `spectrum`, or else a table for each."""
    mass_uncertainty: dict[str, Annotated[float, Field(ge=0, allow_inf_nan=False)]] = Field({})
    """With `spectrum`: in GeV, by PDG code. By default, its block DMASS, or 0."""
    precise_decays: bool = True
    """With `spectrum`: between 120 and 130 GeV, take the SM decays from the couplings, not from the decay table."""
    pairs: dict[Collider, dict[str, Value]] | None = None
    """Pair production by collider and pair, such as "H A": in pb, or at LEP over that of an aligned 2HDM. Required
    with more than one scalar; {} leaves it out."""
    neglect_charged_loops: bool = False
    """Let HiggsTools derive a decay to photons from the SM loops alone, although the model has charged scalars."""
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

    @property
    def names(self) -> list[str]:
        return [str(name) for name in self.scalars]

    @property
    def described(self) -> dict[str, Scalar]:
        """The scalars that have a table."""
        return self.scalars if isinstance(self.scalars, dict) else {}

    def producers(self, name: str) -> Iterator[Source]:
        """The values through which this scalar can be produced."""
        scalar = self.described[name]
        if scalar.couplings:
            yield from sources(scalar.couplings.yukawas(), scalar.couplings.bosonic())
        yield from sources(scalar.cross_sections, scalar.tb, scalar.w_couplings)
        tables = [table for other in self.described.values() for table in (other.widths, other.w_couplings)]
        for table in (*tables, *(self.pairs or {}).values()):
            yield from (value for key, value in table.items() if name in key.split())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if mistakes := list(self._spectrum_mistakes() if self.spectrum else self._mistakes()):
            raise ValueError("; ".join(mistake.rstrip(". ") for mistake in mistakes))
        return self

    def _spectrum_mistakes(self) -> Iterator[str]:
        if self.described:
            yield "with `spectrum`, `scalars` is a list of PDG codes, such as [25, 35, 36, 37]"
        elif len(set(self.names)) < len(self.names):
            yield "`scalars` lists a code twice"
        if self.pairs is not None:
            yield "`spectrum` gives the pair production. Remove `pairs`"
        for name in self.mass_uncertainty.keys() - set(self.names):
            yield f"mass_uncertainty: {name} is not among the scalars"

    def _mistakes(self) -> Iterator[str]:
        if not self.described:
            yield 'a list of PDG codes needs a file to read them from, such as spectrum = "spheno/SPheno.spc"'
        if self.mass_uncertainty:
            yield "without `spectrum`, mass_uncertainty goes into the table of each scalar"
        charges = {name: CHARGES[scalar.charge] for name, scalar in self.described.items()}
        if self.pairs is None and len(charges) > 1:
            yield "LEP's searches for pairs apply only to what `pairs` lists. Give it, if only as pairs = {}"
        for collider, table in (self.pairs or {}).items():
            yield from _pair_mistakes(f"pairs.{collider}", list(table), charges)
        for name, scalar in self.described.items():
            decays = [key for key in scalar.widths if len(key.split()) != 1]
            yield from _pair_mistakes(f"scalars.{name}.widths", decays, charges | BOSONS, charges[name])
            for partner in scalar.w_couplings:
                if charges.get(partner) != 0:
                    yield f"scalars.{name}.w_couplings: '{partner}' is not one of the neutral scalars"
                if any(set(key.split()) == {name, partner} for key in (self.pairs or {}).get("LHC13", {})):
                    yield f"scalars.{name}.w_couplings: pairs.LHC13 also sets the production with {partner}"
            if any(charges.values()) and scalar.derives_photons and not self.neglect_charged_loops:
                yield (
                    f"scalars.{name}: its decay to photons would lack the charged scalars' loops. "
                    "Give couplings.gamgam or widths.gamgam, or set neglect_charged_loops = true"
                )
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
