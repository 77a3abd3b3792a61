"""What `curve`, `band` and `region` share: points in a plane, from a file."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from bsmscout.plugin import Constraint, Floats, Ints, OptionError
from bsmscout_plugins.table_files import Place, TableFileOptions, read_columns, without_unit

SMALLEST = 5e-324
"""The smallest number above 0."""
DRAWN_POINTS = 2000
"""A line is drawn with about so many points."""


class TabulatedOptions(TableFileOptions):
    """A table of points in a plane, and how its rows are joined."""

    columns: tuple[Place, Place] | None = None
    """The file's x and y, by name or by place from 1. Needed if it has more than two columns."""
    log: bool | Literal["x", "y"] | None = None
    """Whether the line is straight between rows on logarithmic axes: true for both, or "x" or "y" for one. If it is
    left out the axes are linear, unless the table spans decades in steps so coarse that the choice matters."""


class Tabulated(Constraint):
    """A constraint on two columns whose edge is given by the rows of a file."""

    arity = 2
    roles: ClassVar[tuple[str, ...]] = ("x", "y")
    """What the file's columns hold."""

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.logarithmic = (options.log in (True, "x"), options.log in (True, "y"))

    def scaled(self, axis: int, values: Floats) -> Floats:
        """On a logarithmic axis, zero and negative values lie below every other."""
        return np.log10(np.maximum(values, SMALLEST)) if self.logarithmic[axis] else values

    def unscaled_lines(self, pieces: Sequence[tuple[Floats, Floats]]) -> tuple[Floats, Floats]:
        """Lines through scaled vertices, in steps so fine that they are right on any axes, with NaN after each."""
        parts = []
        for piece in pieces:
            n = len(piece[0])
            steps = np.linspace(0, n - 1, (n - 1) * max(1, DRAWN_POINTS // n) + 1).round(9)
            parts.append([np.append(np.interp(steps, np.arange(n), values), np.nan) for values in piece])
        x, y = np.hstack(parts)
        return 10**x if self.logarithmic[0] else x, 10**y if self.logarithmic[1] else y

    def check_columns(self, on: tuple[str, ...]) -> None:
        """Columns are taken by place, so a header that has them the other way round is a mistake."""
        if self.options.columns or len(on) != 2 or on[0] == on[1] or not self.headers:
            return
        fold = str if on[0].lower() == on[1].lower() else str.lower
        x, y = map(fold, on)

        def bare(header: list[str]) -> list[str]:
            return [fold(without_unit(name)) for name in header]

        header = max(self.headers, key=lambda header: len({x, y}.intersection(bare(header))))
        names = bare(header)
        if [name.lower() for name in names] != ["x", "y"] and (names[:1] == [y] or x in names[1:]):
            cause = f"{self.options.file} has {' and '.join(header)}, but `on` has {' and '.join(on)}"
            swap = "Set columns = [2, 1] to swap them, or [1, 2] to keep their order."
            raise OptionError("columns", cause, swap if len(names) == 2 else f"List {' and '.join(self.roles)}.")

    def read(self) -> tuple[Floats, Ints]:
        """The values, of shape (roles, rows), of the rows that have a y; and the line of each in the file."""
        file, advice = self.options.file, 'For a band between two columns, write use = "band".' * (len(self.roles) == 2)
        values, block = read_columns(self.options, self.options.columns, self.roles, advice)
        self.headers, given = block.headers, ~np.isnan(values[1:]).all(axis=0)
        values, lines = values[:, given], np.array(block.lines, dtype=np.int64)[given]
        for role, column in zip(self.roles, values, strict=True):
            if (bad := ~np.isfinite(column) if role == "x" else np.isnan(column)).any():
                cause = "x is missing or infinite" if role == "x" else f"{role} is missing. Write inf for no limit"
                raise OptionError("file", f"{file}, line {lines[bad][0]}: {cause}")
        return values, lines

    def scaled_rows(self, values: Floats, lines: Ints) -> Floats:
        """The values as the plot draws them. Infinities stay as they are."""
        file, scaled = self.options.file, values.copy()
        for place, (role, column) in enumerate(zip(self.roles, values, strict=True)):
            axis, finite = min(place, 1), np.isfinite(column)
            if self.logarithmic[axis] and (bad := finite & (column <= 0)).any():
                cause = f"{file}, line {lines[bad][0]}: {role} = {column[bad][0]:g} has no logarithm"
                raise OptionError("log", cause, "If the file holds logarithms already, put log10(...) under `on`.")
            if axis and self.options.log is None and _looks_logarithmic(values[0, finite], column[finite]):
                cause = f"{file} spans decades, and the lines between its rows differ much on linear and on log axes"
                raise OptionError("log", cause, 'Say how the plot was drawn: log = true, false, "x" or "y".')
            scaled[place, finite] = self.scaled(axis, column[finite])
        return scaled


def _looks_logarithmic(x: Floats, y: Floats) -> bool:
    """Whether y spans two decades, and the two ways to join neighbouring rows differ by a quarter half-way."""
    if len(y) < 2 or y.min() <= 0 or y.max() < 100 * y.min():
        return False
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    share = np.sqrt(x[:-1]) / (np.sqrt(x[:-1]) + np.sqrt(x[1:])) if x[0] > 0 else 0.5
    ratio = (y[:-1] + share * np.diff(y)) / (np.sqrt(y[:-1]) * np.sqrt(y[1:]))
    return bool(np.abs(np.log(ratio)).max() > np.log(1.25))
