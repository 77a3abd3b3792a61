"""The address of one number in an SLHA file, as a manifest writes it."""

import functools
import re
from dataclasses import dataclass
from typing import Literal

from bsmscout.errors import InputError

_FORM = re.compile(
    r"""\s*(?P<block>[A-Z][^\s\[\]@:#(),]*) \s*(?:\[(?P<indices>[^\]]*)\])?
    \s*(?P<conjugate>\+\s*C\.?C\.?)?
    \s*(?::\s*(?P<place>[1-9][0-9]{0,2}))?
    \s*(?:@\s*(?P<scale>LOW|HIGH|[0-9]++\.?[0-9]*(?:E[-+]?[0-9]+)?))?\s*""",
    re.VERBOSE,
)
_INDEX = re.compile(r"[-+]?[0-9]{1,18}")
BRANCHING_RATIOS = {"BR": "DECAY", "BR1L": "DECAY1L"}
"""Each with the keyword of its tables."""
_LEAST_INDICES = {
    "DECAY": (1, "DECAY[25]"),
    "DECAY1L": (1, "DECAY1L[25]"),
    "BR": (3, "BR[25, 5, -5]"),
    "BR1L": (3, "BR1L[25, 5, -5]"),
    "XSECTION": (2, "XSECTION[8000, 37, -37]"),
}


@dataclass(frozen=True)
class Entry:
    """Such as `MASS[25]`, `ALPHA`, `BR[25, 5, -5]`, `BR[25, 24, *]+cc`, `GAUGE[3]@low`, `HMIX[Q]` or `FMASS[5]:2`."""

    text: str
    block: str
    """In capitals."""
    indices: tuple[int, ...] | None
    """None asks for the block's scale Q."""
    place: int | None = None
    """Which of the entry's several numbers, counted from 1."""
    scale: float | Literal["LOW", "HIGH"] | None = None
    inclusive: bool = False
    """For a branching ratio: the sum over all channels that contain these daughters."""
    conjugate: bool = False
    """For a branching ratio: the sum with the charge-conjugate channels."""

    @classmethod
    @functools.lru_cache(maxsize=1024)
    def parse(cls, text: str) -> "Entry":
        """Raises `InputError` for text that is no entry."""
        form = _FORM.fullmatch(text.upper())
        words = (form["indices"] or "").replace(",", " ").split() if form else []
        inclusive = "*" in words[1:]
        words = words[:1] + [word for word in words[1:] if word != "*"]
        if not form or not (words == ["Q"] or all(map(_INDEX.fullmatch, words))):
            raise InputError(
                f"'{text}' is not an SLHA entry. Write, say, MASS[25], NMIX[1, 2], BR[25, 5, -5] or GAUGE[3]@low"
            )
        indices = None if words == ["Q"] else tuple(map(int, words))
        least, example = _LEAST_INDICES.get(form["block"], (0, ""))
        summed = inclusive or bool(form["conjugate"])
        if summed and (form["block"] not in BRANCHING_RATIOS or form["place"] or form["scale"]):
            raise InputError(f"'{text}': * and +cc are for branching ratios alone, as in BR[25, 24, *]+cc")
        count = len(indices or ()) + 2 * inclusive
        if count < least or (least == 1 and count > 1):
            raise InputError(f"'{text}' has the wrong number of indices. Write, say, {example}")
        scale = form["scale"]
        if scale and scale[0].isdigit():
            scale = float(scale)
        place = int(form["place"]) if form["place"] else None
        return cls(text, form["block"], indices, place, scale, inclusive, bool(form["conjugate"]))  # type: ignore[arg-type]

    @property
    def needs_decays(self) -> bool:
        """SPheno writes the couplings for HiggsBounds only along with the decay tables."""
        return self.block in (*BRANCHING_RATIOS, *BRANCHING_RATIOS.values()) or "HIGGSCOUPLINGS" in self.block
