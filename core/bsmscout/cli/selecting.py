"""Options that choose points and columns, as `report` and `export` share them."""

from collections.abc import Sequence
from typing import Annotated

import typer

Where = Annotated[
    list[str] | None, typer.Option(metavar="EXPR", help='Only valid points where this holds: "mC1 < 150". Repeatable.')
]


def all_of(conditions: Sequence[str] | None) -> str | None:
    return " and ".join(f"({each})" if len(conditions) > 1 else each for each in conditions) if conditions else None


def split_columns(text: str) -> list[str]:
    """Columns or expressions with commas between them. Plain names may have only spaces between them."""
    pieces, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if character == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += character
    words = (piece.split() for piece in pieces)
    plain = [all(word.isidentifier() and word not in ("and", "or", "not") for word in each) for each in words]
    return [
        name
        for piece, names in zip(pieces, plain, strict=True)
        for name in (piece.split() if names else [piece.strip()])
    ]
