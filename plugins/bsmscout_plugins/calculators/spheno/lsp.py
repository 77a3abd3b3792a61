"""The lightest sparticle, and whether it makes a point unphysical."""

import math
from collections.abc import Container

from bsmscout.plugin import PointFailed
from bsmscout.slha import Document
from bsmscout.slha.particles import CHARGED, GLUINO, NEUTRAL_SPARTICLES


def lightest(spectrum: Document, among: Container[int]) -> tuple[int | None, float | None]:
    """The PDG code and the mass of the lightest of these particles."""
    masses = {key[0]: abs(mass) for key, mass in spectrum.block("MASS").items() if key and key[0] in among}
    if any(map(math.isnan, masses.values())):
        raise PointFailed("the mass of a sparticle is not a number")
    return min(masses.items(), key=lambda item: item[1], default=(None, None))


def refusal(code: int | None, allowed: str | list[int]) -> str:
    """Why this LSP is unphysical under the option `lsp`, or nothing."""
    if isinstance(allowed, list) and code is None:
        raise PointFailed("the spectrum has no sparticle. Set `sparticles`")
    if code is None or allowed == "any" or code in (allowed if isinstance(allowed, list) else NEUTRAL_SPARTICLES):
        return ""
    if code in CHARGED or code == GLUINO:
        return f"the LSP is charged or coloured: {code}"
    if allowed == "neutral":
        raise PointFailed(f"the charge of the LSP {code} is not known. List the neutral sparticles under `lsp`")
    return f"the LSP is {code}"
