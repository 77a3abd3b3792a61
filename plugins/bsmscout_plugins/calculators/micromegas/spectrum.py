"""Checking that a model can describe a spectrum, and that it has."""

import math

from bsmscout.plugin import PointFailed, Unphysical
from bsmscout.slha import Document
from bsmscout.slha.particles import SPARTICLES
from bsmscout_plugins.calculators.micromegas.model_files import ModelFiles

MARKER = b"BLOCK BSMSCOUT\n 1 1\n"
"""Stands before the spectrum. The driver finds it in the library's memory only if the model has read this very file."""
_MASS_TOLERANCE = 1e-4  # a model may compute the masses again from mixings that have few digits
_ROUNDING = 1e-6


def check_before(spectrum: Document, model: ModelFiles, allowed: str | list[int]) -> None:
    if problems := spectrum.problems():
        raise Unphysical(problems)
    masses = {key[0]: abs(mass) for key, mass in spectrum.block("MASS").items() if key}
    foreign = [code for code in masses if code in SPARTICLES and code not in model.particles]
    lsp = min([*(code for code in model.odd if code in masses), *foreign], key=masses.__getitem__, default=None)
    if lsp in foreign and any(code in SPARTICLES for code in model.odd):
        if isinstance(allowed, list) and lsp not in allowed:
            raise Unphysical(f"the LSP is {lsp}")
        raise PointFailed(f"the LSP of the spectrum is {lsp}, which the model {model.name} does not have")
    for block in model.blocks:
        if f"IM{block}" in spectrum and f"IM{block}" not in model.blocks and _is_complex(spectrum, block):
            advice = "For a Majorana phase in a model from SARAH, set SPhenoInput 50 = 0"
            raise PointFailed(f"the model {model.name} does not read the imaginary part IM{block}. {advice}")


def check_after(spectrum: Document, pdg: float, mass: float) -> None:
    given = spectrum[f"MASS[{pdg:.0f}]"]
    if given is None or not math.isclose(abs(given), mass, rel_tol=_MASS_TOLERANCE):
        raise PointFailed("the candidate's mass is not that of the spectrum. Does the model read this file?")


def _is_complex(spectrum: Document, block: str) -> bool:
    real, imaginary = (max(map(abs, spectrum.block(name).values()), default=0) for name in (block, f"IM{block}"))
    return imaginary > _ROUNDING * real
