"""A table of text, without pandas."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from bsmscout.tables.cells import decimal_mark, to_floats
from bsmscout.tables.names import find_columns


@dataclass
class Block:
    """One table of a text file. Most files have one; HEPData writes one for each quantity."""

    source: str
    names: list[str]
    """From the header. A column with no name is called by its place: "1", "2", ..."""
    columns: list[list[str]]
    """The cells, in the order of `names`."""
    lines: Sequence[int]
    """The line of the file on which each row starts."""
    headers: Sequence[list[str]] = ()
    """The words of the header, and of each other line that could be it."""
    title: str = ""
    """HEPData's qualifiers, which tell its blocks apart."""

    def __len__(self) -> int:
        return len(self.lines)

    @cached_property
    def decimal_mark(self) -> str:
        return decimal_mark(chain(*self.columns)) if "," in "".join(chain(*self.columns)) else "."

    def place(self, name: str) -> int:
        return self.names.index(find_columns(self.names, [name], self.source)[name])

    def numbers(self, column: str | int) -> NDArray[np.float64]:
        """A column, by name or by its place from 0. An empty cell is NaN, and any other that is no number an error."""
        place = self.place(column) if isinstance(column, str) else column
        where = lambda row: f"{self.source}, line {self.lines[row]}, column {self.names[place]!r}"  # noqa: E731
        return to_floats(self.columns[place], self.decimal_mark, where, self.names)
