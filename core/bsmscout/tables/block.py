"""A table of text, without pandas."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import InputError
from bsmscout.tables.cells import split, to_floats
from bsmscout.tables.names import find_columns


@dataclass
class Block:
    """One table of a text file. Most files have one; HEPData writes one for each quantity."""

    source: str
    names: list[str]
    """From the header. A column with no name is called by its place: "1", "2", ..."""
    records: list[str]
    """The text of each row."""
    lines: Sequence[int]
    """The line of the file on which each row starts."""
    separator: str
    decimal_mark: str
    title: str = ""
    """HEPData's qualifiers, which tell its blocks apart."""
    headers: Sequence[list[str]] = ()
    """The words of each line that could be the header, the likeliest first."""

    def __len__(self) -> int:
        return len(self.records)

    def thinned(self, about: int) -> "Block":
        step = len(self) // about + 1
        return replace(self, records=self.records[::step], lines=self.lines[::step])

    def skipped(self, after: int, last: int) -> list[int]:
        """The lines in that stretch on which no row starts."""
        return np.setdiff1d(np.arange(after + 1, last + 1), self.lines, assume_unique=True).tolist()

    @cached_property
    def columns(self) -> list[Sequence[str]]:
        """The cells, in the order of `names`."""
        width = len(self.names)
        cells: list[str] = []
        for record, line in zip(self.records, self.lines, strict=True):
            row = split(record, self.separator)
            if len(row) < width or (len(row) > width and "".join(row[width:]).strip()):
                hint = " Is a comma inside a number or a text?" if self.separator == "," and len(row) > width else ""
                cause = f"expected {width} cells, found {len(row)} in {record[:60]!r}"
                raise InputError(f"{self.source}, line {line}: {cause}.{hint}")
            cells += row[:width]
        return [cells[place::width] for place in range(width)]

    def place(self, name: str) -> int:
        return self.names.index(find_columns(self.names, [name], self.source)[name])

    def numbers(self, column: str | int) -> NDArray[np.float64]:
        """A column, by name or by its place from 0. An empty cell is NaN, and any other that is no number an error."""
        if isinstance(column, str):
            column = self.place(column)
        name = self.names[column]
        return to_floats(
            self.columns[column],
            self.decimal_mark,
            lambda row: f"{self.source}, line {self.lines[row]}, column {name!r}",
            self.names,
        )
