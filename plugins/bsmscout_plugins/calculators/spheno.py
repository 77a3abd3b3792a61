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
    PointCalculator,
    PointFailed,
    Status,
    Unphysical,
    suggest,
)
from bsmscout.slha import Document, Entry, write_card
from bsmscout_plugins.calculators.outputs import OutputOptions
from bsmscout_plugins.calculators.programs import Workplace, describe_exit, installation, is_program

CARD, SPECTRUM, MESSAGES = "LesHouches.in", "SPheno.spc", "Messages.out"
_ADVICE = "Install SPheno from https://spheno.hepforge.org, and set BSMSCOUT_SPHENO to its folder or its executable"
_DECAYS, _EXIT_CODE = (11,), (80,)  # flags of SPhenoInput
_EXIT_ON_PROBLEM = 99
_LSP_ENTRIES = ("LSP[pdg]", "LSP[mass]")
_SPARTICLES = range(1_000_001, 3_000_000)
_CHARGED_OR_COLOURED = {
    *(family + partner for family in (1_000_000, 2_000_000) for partner in (1, 2, 3, 4, 5, 6, 11, 13, 15)),
    *(1_000_021, 1_000_024, 1_000_037),
}

# The summary at the end of Messages.out has one line for each kind of error, with its count.
_COUNTED_ERROR = re.compile(r"^ ?(\w[\w ,]*: \S.*?):? {2,}\d+ *$", re.MULTILINE)
_TACHYON = re.compile(r"routine (\w+)!\s+in the calculation of the masses\s+occurred a (negative mass squared)")
_IGNORED_INPUT = re.compile(r".*(?:[Ii]gnor(?:ed|ing)|Unknown entry|is unknown)(?:\n ?BLOCK.*|.*)")
_INCOMPLETE = "model has not been specified completly"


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


def _card(blocks: Mapping[str, Mapping[str, float | str]]) -> dict[str, dict[tuple[int, ...], float | str]]:
    """The blocks by their names in capitals. SPheno needs MODSEL before the parameters."""
    card: dict[str, dict[tuple[int, ...], float | str]] = {"MODSEL": {}, "SMINPUTS": {}}
    for block, entries in blocks.items():
        for index, value in entries.items():
            try:
                entry = Entry.parse(f"{block}[{index}]")
            except InputError:
                entry = None
            if entry is None or entry.indices is None:
                raise OptionError(f"blocks.{block}.{index}", 'expected a block and an index such as 25 or "3,3"')
            if entry.indices in card.setdefault(entry.block, {}):
                raise OptionError(f"blocks.{block}.{index}", "this entry is given twice", "Spell the block one way")
            card[entry.block][entry.indices] = value
    for block in ("MODSEL", "SMINPUTS"):
        if not card[block]:
            raise OptionError("blocks", f"SPheno needs the block {block}", "See the manifest cmssm/higgs")
    return card


def _address(text: str) -> Entry | str:
    plain = text.replace(" ", "").lower()
    if not plain.startswith("lsp"):
        return Entry.parse(text)
    if plain not in map(str.lower, _LSP_ENTRIES):
        raise InputError(f"'{text}' is not known of the LSP. {suggest(text, _LSP_ENTRIES)}")
    return plain


class SPheno(PointCalculator):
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
        self.card = _card(options.blocks)
        decays = any(isinstance(entry, Entry) and entry.needs_decays for entry in self.addresses.values())
        flags = self.card.setdefault("SPHENOINPUT", {})
        flags.setdefault(_EXIT_CODE, 1)
        if flags.setdefault(_DECAYS, int(decays)) == 0 and decays:  # decay tables cost six times the spectrum
            raise OptionError("outputs", "a width or branching ratio is asked for, but SPhenoInput 11 is 0")
        given = (value for entries in self.card.values() for value in entries.values())
        self.needs = list(dict.fromkeys(value for value in given if isinstance(value, str)))
        self.provides = list(self.addresses)
        self.refusals: list[str] = []

    def setup(self) -> Mapping[str, str]:
        place = installation(self.options.path, "BSMSCOUT_SPHENO", _ADVICE)
        program = next(filter(is_program, (place, place / "bin/SPheno", place / "SPheno")), None)
        if program is None:
            raise OptionError("path", f"{place} is not an executable, and holds no bin/SPheno", _ADVICE)
        self.program = str(program)
        return {"SPheno": _version(program)}

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        """A point with the wrong LSP is unphysical, but keeps its values: they show which LSP it has."""
        self.refusals.clear()
        outcome = super().evaluate(columns, n)
        for row, refusal in enumerate(self.refusals):
            if refusal:
                outcome.rejected.setdefault(row, (Status.UNPHYSICAL, refusal))
        return outcome

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        self.refusals.append("")
        for name, value in point.items():
            if not math.isfinite(value):  # SPheno would hang
                raise PointFailed(f"{name} is not finite")
        filled = {
            block: {index: point[value] if isinstance(value, str) else value for index, value in entries.items()}
            for block, entries in self.card.items()
        }
        card = write_card(filled).encode()
        with Workplace(self.context.scratch, {CARD: card}) as place:
            place.run([self.program, CARD, SPECTRUM])
            data = place.read(SPECTRUM)
            spectrum = _spectrum(place, data, general=self.card["MODSEL"].get((1,)) == 0)
            code, mass = self._lightest(spectrum)
            self.refusals[-1] = self._refusal(code)
            if not self.refusals[-1] and (warnings := spectrum.texts("SPINFO", 3)):  # such spectra hold NaN
                raise PointFailed(warnings[0] or "SPheno warns in SPINFO 3")
            lsp = {"lsp[pdg]": code, "lsp[mass]": mass}
            values = self.options.collect(self.addresses, lambda at: lsp[at] if isinstance(at, str) else spectrum[at])
        return {**values, SPECTRUM: data, CARD: card}

    def _lightest(self, spectrum: Document) -> tuple[int | None, float | None]:
        among = self.options.sparticles or _SPARTICLES
        masses = {key[0]: abs(mass) for key, mass in spectrum.block("MASS").items() if key and key[0] in among}
        if any(map(math.isnan, masses.values())):
            raise PointFailed("the mass of a sparticle is not a number")
        return min(masses.items(), key=lambda item: item[1], default=(None, None))

    def _refusal(self, code: int | None) -> str:
        allowed = self.options.lsp
        if isinstance(allowed, list) and code is None:
            raise PointFailed("the spectrum has no sparticle. Set `sparticles`")
        if allowed == "any" or (isinstance(allowed, list) and code in allowed):
            return ""
        if code in _CHARGED_OR_COLOURED:
            return f"the LSP is charged or coloured: {code}"
        return "" if allowed == "neutral" else f"the LSP is {code}"


def _spectrum(place: Workplace, data: bytes | None, general: bool) -> Document:
    """The spectrum, if SPheno gave a whole one. Otherwise raises, in SPheno's own words where it has any."""
    messages = (place.read(MESSAGES) or b"").decode(errors="replace")
    if ("gnor" in messages or "nknown" in messages) and (ignored := _IGNORED_INPUT.search(messages)):
        raise PointFailed(f"SPheno ignored some input: {_without_decimals(ignored[0])}")
    if general and _INCOMPLETE in messages:  # of a cMSSM card, SPheno says so at every failure
        raise PointFailed(f"LesHouches_Input: {_INCOMPLETE}")
    if place.code not in (0, _EXIT_ON_PROBLEM):
        said = re.search(r"Fortran runtime error: .*", place.stderr.decode(errors="replace"))
        raise PointFailed(said[0] if said else f"SPheno {describe_exit(place.code)}")
    if not data:
        if tachyons := _TACHYON.findall(messages):
            raise Unphysical("Routine {}: {}".format(*tachyons[-1]))
        said = re.search(r"[A-Za-z].*", messages + place.stdout.decode(errors="replace"))
        words = _without_decimals(said[0]) if said else ""
        raise PointFailed(f"SPheno stopped without a spectrum: {words}".removesuffix(": "))
    try:
        spectrum = Document(data, SPECTRUM)
    except InputError as error:
        raise PointFailed(str(error)) from error
    if problems := spectrum.texts("SPINFO", 4):
        errors = [" ".join(error.split()) for error in _COUNTED_ERROR.findall(messages) if _INCOMPLETE not in error]
        if mistakes := [error for error in errors if re.search(r"LesHouches_Input|Read(Matrix|Vector|Tensor)", error)]:
            raise PointFailed(mistakes[0])
        raise Unphysical(errors[-1] if errors else problems[0] or "SPheno reports a problem in SPINFO 4")
    if place.code or "MASS" not in spectrum or not data.endswith(b"\n"):
        raise PointFailed("SPheno left an incomplete spectrum")
    return spectrum


def _without_decimals(message: str) -> str:
    """Reasons are counted by kind, so they leave out the numbers of one point."""
    return " ".join(re.sub(r"(?<!\w)[-+]?\d*\.\d\S*", "", message).split())


def _version(program: Path) -> str:
    """SPheno tells its version only in a spectrum, but the text is in the executable."""
    found = re.search(rb"v\d\.\d{1,2}\.\d{1,2}(?:beta\w?)?", program.read_bytes())
    return found[0].decode().removeprefix("v") if found else "unknown"
