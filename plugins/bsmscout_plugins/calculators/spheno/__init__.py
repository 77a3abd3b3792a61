"""SPheno (hep-ph/0301101, arXiv:1104.1573), or a version of it that SARAH generated."""

import math
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import StrictBool, model_validator

from bsmscout.plugin import (
    CalculatorContext,
    Columns,
    InputError,
    InputFile,
    MachinePath,
    OptionError,
    Outcome,
    PointFailed,
    Status,
    suggest,
)
from bsmscout.slha.particles import SPARTICLES
from bsmscout_plugins.calculators.outputs import SLHA, OutputColumns, OutputOptions, address_of
from bsmscout_plugins.calculators.point_folder import PointFolder
from bsmscout_plugins.calculators.programs import ProgramCalculator
from bsmscout_plugins.calculators.spheno import executable
from bsmscout_plugins.calculators.spheno.card import CARD, Card, card_text
from bsmscout_plugins.calculators.spheno.echo import Echo
from bsmscout_plugins.calculators.spheno.lsp import lightest, refusal
from bsmscout_plugins.calculators.spheno.spectrum import SPECTRUM, checked_spectrum

_LSP_ENTRIES = ("LSP[pdg]", "LSP[mass]")
_SARAH_PAPER = """@article{Staub:2013tta,
  author = {Staub, Florian},
  title = {{SARAH 4: A tool for (not only SUSY) model builders}},
  journal = {Comput. Phys. Commun.}, volume = {185}, pages = {1773--1790}, year = {2014}, eprint = {1309.7223}
}"""


class SPhenoOptions(OutputOptions):
    """Which SPheno to run, its input card, and which lightest sparticle is physical."""

    path: MachinePath | None = None
    """SPheno's executable, or its folder. By default, the environment variable BSMSCOUT_SPHENO."""
    model: str | None = None
    """The name of a model from SARAH, whose executable is bin/SPheno<model>."""
    card: InputFile | None = None
    """An input card to start from, such as the model's own LesHouches.in."""
    blocks: dict[str, dict[str, StrictBool | float | str] | Literal[False] | str] = {}  # noqa: RUF012
    """For each block, from an index (or "3,3") to a number, a column or an expression; or an array for all of it."""
    lsp: Literal["neutral", "any"] | list[int] = "neutral"
    """Which lightest sparticle is physical: any without charge or colour, any at all, or one of these PDG codes."""
    sparticles: list[int] | None = None
    """The PDG codes among which the lightest is sought. By default, those of MASS from 1000001 to 2999999."""

    @model_validator(mode="before")
    @classmethod
    def _plain_blocks(cls, table: Any) -> Any:
        """`false` drops an inherited block or entry. It stays in the options only if it must act on `card`."""

        def plain(value: Any) -> Any:
            if not isinstance(value, dict):
                return value
            return {str(key): plain(each) for key, each in value.items() if each is not False or table.get("card")}

        return {**table, "blocks": plain(table["blocks"])} if isinstance(table, dict) and "blocks" in table else table


class SPheno(ProgramCalculator):
    """A spectrum from SPheno. Other calculators can take it as NAME/SPheno.spc."""

    options_model = SPhenoOptions
    default_timeout = 60.0
    provides_files = (SPECTRUM, CARD)
    citations: tuple[str, ...] = (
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
    columns: OutputColumns

    def __init__(self, options: SPhenoOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        addresses = {name: address_of(name, output) for name, output in options.outputs.items()}
        self.lsp_columns = {name: _lsp_entry(name, text) for name, text in addresses.items() if _is_lsp(text)}
        entries = {name: output for name, output in options.outputs.items() if name not in self.lsp_columns}
        self.offer(options.outputs, OutputColumns(entries, options.absent, SLHA))
        self.reads_decays = any(entry.needs_decays for entry in self.columns.entries.values())
        self.card = Card(options.card, options.blocks)
        self.needs = self.card.columns
        self.refusals: list[str] = []

    def setup(self) -> Mapping[str, str]:
        sarah_card = self.card.given("MODSEL", (2,)) is not None  # the choice of boundary conditions
        program = executable.find(self.options.path, self.options.model, sarah_card)
        versions = executable.versions(program)
        sarah = "SARAH" in versions
        if sarah and (unread := executable.unread_blocks(program, self.card.blocks, self.context.scratch)):
            advice = "The model's own LesHouches.in has the names of its blocks"
            raise OptionError("blocks", f"{program.name} does not read the block {', '.join(unread)}", advice)
        self.citations += (_SARAH_PAPER,) * sarah
        self.general_mssm = not sarah and self.card.given("MODSEL", (1,)) == 0
        self.program, self.depends_on, self.echo = str(program), [program], Echo(self.card, sarah)
        return versions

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
        filled = self.card.fill(point, decays=self.reads_decays or SPECTRUM in self.whole_files)
        card = card_text(filled)
        with PointFolder(self.context.scratch, {CARD: card}) as place:
            place.run([self.program, CARD, SPECTRUM])
            data = place.read(SPECTRUM)
            try:
                spectrum = checked_spectrum(place, data, self.general_mssm)
                self.echo.compare(filled, spectrum)
                lsp = lightest(spectrum, self.options.sparticles or SPARTICLES)
            except InputError as error:
                raise PointFailed(str(error)) from error
            self.refusals[-1] = refusal(lsp[0], self.options.lsp)
            if not self.refusals[-1] and (warnings := spectrum.texts("SPINFO", 3)):  # such spectra hold NaN
                raise PointFailed("; ".join(filter(None, warnings)) or "SPheno warns in SPINFO 3")
            values = self.columns.read(spectrum)
        for name, part in self.lsp_columns.items():
            values[name] = self.options.absent.get(name, math.nan) if lsp[part] is None else lsp[part]
        return {**values, SPECTRUM: data, CARD: card}


def _is_lsp(text: str) -> bool:
    return text.strip().lower().startswith("lsp")


def _lsp_entry(name: str, text: str) -> int:
    """Its place in `_LSP_ENTRIES`."""
    known = [entry.lower() for entry in _LSP_ENTRIES]
    if (plain := text.replace(" ", "").lower()) not in known:
        raise OptionError(f"outputs.{name}", f"'{text}' is not known of the LSP", suggest(text, _LSP_ENTRIES))
    return known.index(plain)
