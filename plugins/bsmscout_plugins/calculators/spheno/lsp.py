"""The lightest sparticle, and whether it makes a point unphysical."""

import math
from collections.abc import Sequence

from bsmscout.plugin import PointFailed
from bsmscout.slha import Document

_SPARTICLES = range(1_000_001, 3_000_000)
_CHARGED_OR_COLOURED = {
    *(family + partner for family in (1_000_000, 2_000_000) for partner in (1, 2, 3, 4, 5, 6, 11, 13, 15)),
    *(1_000_021, 1_000_024, 1_000_037),
}
_NEUTRAL = {
    *(family + neutrino for family in (1_000_000, 2_000_000) for neutrino in (12, 14, 16)),
    *(1_000_022, 1_000_023, 1_000_025, 1_000_035, 1_000_039, 1_000_045),  # with the gravitino and the NMSSM's fifth
}


def lightest(spectrum: Document, sparticles: Sequence[int] | None) -> tuple[int | None, float | None]:
    """Its PDG code and its mass."""
    among = sparticles or _SPARTICLES
    masses = {key[0]: abs(mass) for key, mass in spectrum.block("MASS").items() if key and key[0] in among}
    if any(map(math.isnan, masses.values())):
        raise PointFailed("the mass of a sparticle is not a number")
    return min(masses.items(), key=lambda item: item[1], default=(None, None))


def refusal(code: int | None, allowed: str | list[int]) -> str:
    """Why this LSP is unphysical under the option `lsp`, or nothing."""
    if isinstance(allowed, list) and code is None:
        raise PointFailed("the spectrum has no sparticle. Set `sparticles`")
    if code is None or allowed == "any" or code in (allowed if isinstance(allowed, list) else _NEUTRAL):
        return ""
    if code in _CHARGED_OR_COLOURED:
        return f"the LSP is charged or coloured: {code}"
    if allowed == "neutral":
        raise PointFailed(f"the charge of the LSP {code} is not known. List the neutral sparticles under `lsp`")
    return f"the LSP is {code}"
