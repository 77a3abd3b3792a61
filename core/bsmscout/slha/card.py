"""Input cards: writing blocks so that Fortran programs read every line, and reading a card line by line."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike

from bsmscout.errors import InputError
from bsmscout.slha import rows
from bsmscout.slha.rows import Key
from bsmscout.slha.text import plain_text, read_bytes

_BLOCK = re.compile(r"\s*block\s+([^\s#]+)", re.IGNORECASE)
_LARGEST_INTEGER = 2**31  # of Fortran


@dataclass(frozen=True)
class CardLine:
    """One entry of a card."""

    block: str
    """As the card spells it."""
    indices: Key
    value: float
    comment: str
    more: str = ""
    """Further numbers after the value, as FMASS has."""


def card_line(indices: Iterable[int], value: float | str, comment: str = "") -> str:
    """Every line has a comment. SPheno reads a third item from many lines, and would take it from the next line.

    Whole numbers have no decimal point, as flags need. Other numbers keep every digit.
    """
    if not isinstance(value, str):
        value = float(value)
        value = str(int(value)) if value.is_integer() and abs(value) < _LARGEST_INTEGER else repr(value)
    line = "".join(f" {index:>3}" for index in indices) + f"   {value}"
    return line + "\n" if "#" in value else f"{line}   # {comment or 'input'}\n"


def write_card(blocks: Mapping[str, Mapping[Key, float | str]]) -> str:
    """The blocks in order, each from indices to a value. A text value may end in its own comment."""
    return "".join(
        f"BLOCK {name}\n" + "".join(card_line(*entry) for entry in entries.items()) for name, entries in blocks.items()
    )


def read_card(path: str | PathLike[str]) -> list[CardLine]:
    """The entries of an input card, in order. Unlike a spectrum, a card may hold nothing that is not understood."""
    found, block = [], ""
    for place, line in enumerate(plain_text(read_bytes(path)).splitlines(), 1):
        content, _, comment = line.partition("#")
        if heading := _BLOCK.match(content):
            block = heading[1]
        elif words := content.split():
            count = rows.count_indices(words)
            numbers = [rows.number(word) for word in words[count:]]
            if not block or None in numbers or numbers[0] is None:
                expected = "indices and a number" if block else "a line that starts with Block"
                raise InputError(f"{path}, line {place}: expected {expected}, found {content.strip()[:60]!r}")
            indices = tuple(map(int, words[:count]))
            found.append(CardLine(block, indices, numbers[0], comment.strip(), " ".join(words[count + 1 :])))
    if not found:
        raise InputError(f"{path} has no block with an entry")
    return found
