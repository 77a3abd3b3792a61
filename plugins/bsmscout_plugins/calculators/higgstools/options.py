"""The calculator's options, and the mistakes among its scalars that HiggsTools would let pass."""

from collections.abc import Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from bsmscout.plugin import MachinePath, Options, suggest

from .scalar import BOSONS, CHARGES, Collider, Scalar, Source, Value, sources


def _scalar_name(name: str) -> str:
    if name in BOSONS or not name.isidentifier():
        raise ValueError(f"'{name}' cannot name a scalar. Use letters, digits and underscores, and neither Z nor W")
    return name


class HiggsToolsOptions(Options):
    scalars: dict[Annotated[str, AfterValidator(_scalar_name)], Scalar] = Field(min_length=1)
    """Every scalar of the model, the 125 GeV state too. Each number in them may be a column or an expression."""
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
