"""The parts of a manifest that follow from a LesHouches.in."""

import json
import os
import re
from collections.abc import Container
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.expression import NAME
from bsmscout.manifest.checking import RESERVED
from bsmscout.slha import CardLine, read_card

_MODEL_IN_NAME = re.compile(r"LesHouches\.in\.(\w+?)(?:_low)?")
_SWITCHES = {("MINPAR", (4,)), ("EXTPAR", (0,))}
"""In the stock SPheno: the sign of mu, and the scale of the input."""
_SPREAD = 0.5
"""A guessed range reaches this fraction of the card's value to each side."""


def manifest_words(card: Path, manifest: Path) -> dict[str, str]:
    """The texts that fill the template."""
    lines = read_card(card)
    sarah = any((line.block.upper(), line.indices) == ("MODSEL", (2,)) for line in lines)
    # Of a matrix, only the entries that the card uses become parameters.
    inputs = {
        (line.block.upper(), line.indices): line
        for line in lines
        if _holds_parameters(line.block.upper()) and line.indices and (line.value or len(line.indices) == 1)
    }
    chosen = [line for key, line in inputs.items() if sarah or key not in _SWITCHES]
    if not chosen:
        raise InputError(f"{card} has no parameters: no MINPAR, no EXTPAR, and no block whose name ends in IN")
    taken = {*RESERVED, "mh", "Omega", "dm_pdg", "dm_mass"}
    parameters, blocks = [], dict[str, list[str]]()
    for line in chosen:
        taken.add(name := _name(line, taken))
        parameters.append(f"{name} = {_range(line.value, any(each.value for each in chosen))}")
        index = ",".join(map(str, line.indices))
        blocks.setdefault(line.block.upper(), []).append(f'{json.dumps(index) if "," in index else index} = "{name}"')
    model = named[1] if sarah and (named := _MODEL_IN_NAME.fullmatch(card.name)) else None
    return {
        "CARD": json.dumps(os.path.relpath(card.resolve(), manifest.resolve().parent), ensure_ascii=False),
        "CARD_NAME": "".join(filter(str.isprintable, card.name)),
        "MODEL": f'model = "{model}"\n' if model else "",
        "DARK_MODEL": f'"{model or "MSSM"}"',
        "PARAMETERS": "\n".join(parameters),
        "BLOCKS": "\n".join(f"{block} = {{ {', '.join(entries)} }}" for block, entries in blocks.items()),
    }


def _holds_parameters(block: str) -> bool:
    return bool(re.fullmatch(r"(IM)?(MINPAR|EXTPAR)|[A-Z0-9_]+IN", block)) and block not in ("VCKMIN", "UPMNSIN")


def _name(line: CardLine, taken: Container[str]) -> str:
    """From the first word of the comment, as in lambda1Input, tan(beta) or Yn(1,2). Otherwise from the indices."""
    word = next(iter(line.comment.split()), "")
    name = "_".join(re.findall(r"[A-Za-z0-9]+", re.sub(r"(?i:input)$|(?<=[a-z0-9])IN$", "", word)))
    if not NAME.fullmatch(name) or name in taken:
        name = "_".join([line.block.upper(), *(str(index).replace("-", "m") for index in line.indices)])
    return name


def _range(value: float, others_are_set: bool) -> str:
    """SARAH writes 0 for every value that the model file does not give."""
    if not value:
        return "0" if others_are_set else "{ range = [0, 1] }"
    low, high = sorted(value * factor for factor in (1 - _SPREAD, 1 + _SPREAD))
    return f"{{ range = [{low:.4g}, {high:.4g}] }}  # {value:g} in the card"
