"""SPheno (hep-ph/0301101, arXiv:1104.1573), or a version of it that SARAH generated."""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator

from bsmscout.plugin import (
    CalculatorContext,
    Columns,
    InputError,
    MachinePath,
    OptionError,
    Outcome,
    PointFailed,
    Status,
    suggest,
)
from bsmscout.slha import Entry
from bsmscout_plugins.calculators.outputs import OutputOptions
from bsmscout_plugins.calculators.programs import ProgramCalculator, installation, is_program
from bsmscout_plugins.calculators.spheno.card import CARD, Card
from bsmscout_plugins.calculators.spheno.lsp import lightest, refusal
from bsmscout_plugins.calculators.spheno.spectrum import SPECTRUM, checked_spectrum
from bsmscout_plugins.calculators.workplace import Workplace

_ADVICE = "Install SPheno from https://spheno.hepforge.org, and set BSMSCOUT_SPHENO to its folder or its executable"
_LSP_ENTRIES = ("LSP[pdg]", "LSP[mass]")


class SPhenoOptions(OutputOptions):
    path: MachinePath | None = None
    """SPheno's executable, or its folder. By default, the environment variable BSMSCOUT_SPHENO."""
    blocks: dict[str, dict[str, float | str]]
    """The input card: for each block, from an index (or "3,3") to a number or a column's name."""
    lsp: Literal["neutral", "any"] | list[int] = "neutral"
    """Which lightest sparticle is physical: any without charge or colour, any at all, or one of these PDG codes."""
    sparticles: list[int] | None = None
    """The PDG codes among which the lightest is sought. By default, those of MASS from 1000001 to 2999999."""

    @field_validator("blocks", mode="before")
    @classmethod
    def _without_false(cls, blocks: Any) -> Any:
        """`false` drops an inherited block or entry."""
        if not isinstance(blocks, dict):
            return blocks
        return {str(key): cls._without_false(value) for key, value in blocks.items() if value is not False}


def _address(text: str) -> Entry | str:
    plain = text.replace(" ", "").lower()
    if not plain.startswith("lsp"):
        return Entry.parse(text)
    if plain not in map(str.lower, _LSP_ENTRIES):
        raise InputError(f"'{text}' is not known of the LSP. {suggest(text, _LSP_ENTRIES)}")
    return plain


class SPheno(ProgramCalculator):
    """A spectrum from SPheno. Other calculators can take it as NAME/SPheno.spc."""

    options_model = SPhenoOptions
    default_timeout = 60.0
    provides_files = (SPECTRUM, CARD)
    citations = (
        """@article{Porod:2003um,
  author = {Porod, Werner},
  title = {{SPheno, a program for calculating supersymmetric spectra, SUSY particle decays and SUSY particle
            production at e+ e- colliders}},
  journal = {Comput. Phys. Commun.}, volume = {153}, pages = {275--315}, year = {2003}, eprint = {hep-ph/0301101}
}""",
        """@article{Porod:2011nf,
  author = {Porod, W. and Staub, F.},
  title = {{SPheno 3.1: Extensions including flavour, CP-phases and models beyond the MSSM}},
  journal = {Comput. Phys. Commun.}, volume = {183}, pages = {2458--2469}, year = {2012}, eprint = {1104.1573}
}""",
    )
    options: SPhenoOptions

    def __init__(self, options: SPhenoOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.addresses = options.addresses(_address)
        decays = any(isinstance(entry, Entry) and entry.needs_decays for entry in self.addresses.values())
        self.card = Card(options.blocks, decays)
        self.needs = self.card.columns
        self.provides = list(self.addresses)
        self.refusals: list[str] = []

    def setup(self) -> Mapping[str, str]:
        place = installation(self.options.path, "BSMSCOUT_SPHENO", _ADVICE)
        program = next(filter(is_program, (place, place / "bin/SPheno", place / "SPheno")), None)
        if program is None:
            raise OptionError("path", f"{place} is not an executable, and holds no bin/SPheno", _ADVICE)
        self.program, self.depends_on = str(program), [program]
        return {"SPheno": _version(program)}

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        """A point with the wrong LSP is unphysical, but keeps its values: they show which LSP it has."""
        self.refusals.clear()
        outcome = super().evaluate(columns, n)
        for row, reason in enumerate(self.refusals):
            if reason:
                outcome.rejected.setdefault(row, (Status.UNPHYSICAL, reason))
        return outcome

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        self.refusals.append("")
        for name, value in point.items():
            if not math.isfinite(value):  # SPheno would hang
                raise PointFailed(f"{name} is not finite")
        card = self.card.fill(point)
        with Workplace(self.context.scratch, {CARD: card}) as place:
            place.run([self.program, CARD, SPECTRUM])
            data = place.read(SPECTRUM)
            spectrum = checked_spectrum(place, data, self.card.general)
            code, mass = lightest(spectrum, self.options.sparticles)
            self.refusals[-1] = refusal(code, self.options.lsp)
            if not self.refusals[-1] and (warnings := spectrum.texts("SPINFO", 3)):  # such spectra hold NaN
                raise PointFailed(warnings[0] or "SPheno warns in SPINFO 3")
            lsp = {"lsp[pdg]": code, "lsp[mass]": mass}
            values = self.options.collect(self.addresses, lambda at: lsp[at] if isinstance(at, str) else spectrum[at])
        return {**values, SPECTRUM: data, CARD: card}


def _version(program: Path) -> str:
    """SPheno tells its version only in a spectrum, but the text is in the executable."""
    found = re.search(rb"v\d\.\d{1,2}\.\d{1,2}(?:beta\w?)?", program.read_bytes())
    return found[0].decode().removeprefix("v") if found else "unknown"
