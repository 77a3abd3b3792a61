"""The address of one number in an SLHA file, as a manifest writes it."""

import re
from dataclasses import dataclass
from typing import Literal

from bsmscout.errors import InputError

_FORM = re.compile(
    r"""\s*(?P<block>[A-Z][^\s\[\]@:#(),]*) \s*(?:\[(?P<indices>[^\]]*)\])?
    \s*(?::\s*(?P<place>[1-9][0-9]{0,2}))?
    \s*(?:@\s*(?P<scale>LOW|HIGH|[0-9]++\.?[0-9]*(?:E[-+]?[0-9]+)?))?\s*""",
    re.VERBOSE,
)
_INDEX = re.compile(r"[-+]?[0-9]{1,18}")
_LEAST_INDICES = {
    "DECAY": (1, "DECAY[25]"),
    "DECAY1L": (1, "DECAY1L[25]"),
    "BR": (3, "BR[25, 5, -5]"),
    "BR1L": (3, "BR1L[25, 5, -5]"),
    "XSECTION": (2, "XSECTION[8000, 37, -37]"),
}


@dataclass(frozen=True)
class Entry:
    """Such as `MASS[25]`, `ALPHA`, `BR[25, 5, -5]`, `GAUGE[3]@low`, `HMIX[Q]` or `FMASS[5]:2`."""

    text: str
    block: str
    """In capitals."""
    indices: tuple[int, ...] | None
    """None asks for the block's scale Q."""
    place: int | None = None
    """Which of the entry's several numbers, counted from 1."""
    scale: float | Literal["LOW", "HIGH"] | None = None

    @classmethod
    def parse(cls, text: str) -> "Entry":
        """Raises `InputError` for text that is no entry."""
        form = _FORM.fullmatch(text.upper())
        words = (form["indices"] or "").replace(",", " ").split() if form else []
        if not form or not (words == ["Q"] or all(map(_INDEX.fullmatch, words))):
            raise InputError(
                f"'{text}' is not an SLHA entry. Write, say, MASS[25], NMIX[1, 2], BR[25, 5, -5] or GAUGE[3]@low"
            )
        indices = None if words == ["Q"] else tuple(map(int, words))
        least, example = _LEAST_INDICES.get(form["block"], (0, ""))
        count = len(indices or ())
        if count < least or (least == 1 and count > 1):
            raise InputError(f"'{text}' has the wrong number of indices. Write, say, {example}")
        scale = form["scale"]
        if scale and scale[0].isdigit():
            scale = float(scale)
        return cls(text, form["block"], indices, int(form["place"]) if form["place"] else None, scale)  # type: ignore[arg-type]

    @property
    def needs_decays(self) -> bool:
        return self.block in ("DECAY", "DECAY1L", "BR", "BR1L")
