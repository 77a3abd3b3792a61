"""Choosing a table in a file, and its columns. Constraints and likelihood terms read their files through this."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field, StrictInt

from bsmscout.plugin import Floats, InputFile, OptionError, Options
from bsmscout.tables import Block, parse_blocks, read_bytes, refuse_totals
from bsmscout_plugins.option_parts import reading_option

Place = StrictInt | str
"""A place from 1, or a name."""


class TableFileOptions(Options):
    """The options that find a table."""

    file: InputFile
    """The table, in the units of the columns under `on`."""
    block: Place | Annotated[list[Place], Field(min_length=1)] | None = None
    """Which table of a HEPData file: its place from 1, or text from its qualifiers or header, such as "Observed".
    A list joins several tables that have the same x."""


def read_columns(
    options: TableFileOptions, wanted: Sequence[Place] | None, roles: Sequence[str], advice: str = ""
) -> tuple[Floats, Block]:
    """The numbers, with shape (roles, rows), and their table. `wanted` is the option `columns`.

    `advice` is given if the file has one column too many.
    """
    named = [column for column in wanted or () if isinstance(column, str)]
    with reading_option("file"):
        blocks = parse_blocks(read_bytes(options.file), str(options.file), named)
        chosen = options.block if isinstance(options.block, list) else [options.block]
        block = _joined([_chosen(blocks, each) for each in chosen])
        if len(block) > 1:
            refuse_totals(block.source, block.columns[0][-1])
        return np.array([block.numbers(place) for place in _places(block, wanted, roles, advice)]), block


def without_unit(name: str) -> str:
    """A header such as `m [GeV]` gives `m`."""
    return re.split(r"\s*[\[(]", name)[0]


def listing(block: Block) -> str:
    return ", ".join(f"{place} for {name!r}" for place, name in enumerate(block.names, 1))


def _chosen(blocks: list[Block], wanted: Place | None) -> Block:
    titles = [f"{block.title} ({', '.join(block.names)})".strip() for block in blocks]
    matches = [
        block
        for place, (block, title) in enumerate(zip(blocks, titles, strict=True), 1)
        if wanted in (None, place) or (isinstance(wanted, str) and wanted.casefold() in title.casefold())
    ]
    if len(matches) == 1:
        return matches[0]
    cause = f"the file holds {len(blocks)} tables" if wanted is None else f"{len(matches)} tables match {wanted!r}"
    choices = ", ".join(f"{place} for {title!r}" for place, title in enumerate(titles, 1))
    raise OptionError("block", cause, f"Choose one: {choices}.")


def _joined(blocks: list[Block]) -> Block:
    """The first table, with the columns of the others after their x."""
    first, *others = blocks
    if any(other.columns[0] != first.columns[0] for other in others):
        raise OptionError("block", "these tables differ in their first column, so they cannot be joined")
    joined = replace(first, names=first.names + [name for other in others for name in other.names[1:]])
    joined.columns = first.columns + [cells for other in others for cells in other.columns[1:]]
    return joined


def _places(block: Block, wanted: Sequence[Place] | None, roles: Sequence[str], advice: str) -> list[int]:
    width, n = len(block.names), len(roles)
    if wanted is None and width != n:
        fix = f"Name {' and '.join(roles)}: {listing(block)}. {advice if width == n + 1 else ''}"
        raise OptionError("columns", f"expected {n} columns in {block.source}, found {width}", fix.strip())
    with reading_option("columns"):
        places = [block.place(each) if isinstance(each, str) else each - 1 for each in wanted or range(1, n + 1)]
    if len(places) != n or len(set(places) & set(range(width))) < n:
        cause = f"these are not {n} different columns of {block.source}"
        raise OptionError("columns", cause, f"It has {listing(block)}.")
    return places
