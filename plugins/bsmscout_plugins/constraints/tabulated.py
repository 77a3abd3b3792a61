"""What `curve` and `region` share: points in a plane, from a file."""

import re
from typing import Any, Literal

import numpy as np
from pydantic import StrictInt

from bsmscout.plugin import Constraint, Floats, InputError, InputFile, Ints, OptionError, Options
from bsmscout.tables import Block, parse_blocks, read_bytes


class TabulatedOptions(Options):
    file: InputFile
    """A table of x and y, in the units of the two columns under `on`."""
    columns: tuple[StrictInt | str, StrictInt | str] | None = None
    """The file's x and y, by name or by place from 1. Needed if it has more than two columns."""
    block: StrictInt | str | None = None
    """Which table of a HEPData file: its place from 1, or text from its qualifiers or header, such as "Observed"."""
    log: bool | Literal["x", "y"] | None = None
    """Whether the line is straight between rows on logarithmic axes: true for both, or "x" or "y" for one. If it is
    left out the axes are linear, unless the table spans decades in steps so coarse that the choice matters."""


class Tabulated(Constraint):
    arity = 2

    def __init__(self, options: Any) -> None:
        super().__init__(options)
        self.logarithmic = (options.log in (True, "x"), options.log in (True, "y"))

    def scaled(self, axis: int, values: Floats) -> Floats:
        """On a logarithmic axis, zero and negative values lie below every other."""
        return np.log10(np.maximum(values, 5e-324)) if self.logarithmic[axis] else values

    def unscaled_line(self, x: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The line through scaled vertices, in steps so fine that it is right on any axes."""
        steps = np.linspace(0, len(x) - 1, (len(x) - 1) * max(1, 2000 // len(x)) + 1).round(9)
        x, y = (np.interp(steps, np.arange(len(x)), values) for values in (x, y))
        return 10**x if self.logarithmic[0] else x, 10**y if self.logarithmic[1] else y

    def check_columns(self, on: tuple[str, ...]) -> None:
        """Columns are taken by place, so a header that has them the other way round is a mistake."""
        if self.options.columns or len(on) != 2 or on[0] == on[1] or not self.headers:
            return
        fold = str if on[0].lower() == on[1].lower() else str.lower
        x, y = map(fold, on)

        def bare(header: list[str]) -> list[str]:
            return [fold(re.split(r"\s*[\[(]", name)[0]) for name in header]  # without a unit

        header = max(self.headers, key=lambda header: len({x, y}.intersection(bare(header))))
        names = bare(header)
        if [name.lower() for name in names] != ["x", "y"] and (names[0] == y or names[1] == x):
            cause = f"{self.options.file} has {' and '.join(header)}, but `on` has {' and '.join(on)}"
            raise OptionError("columns", cause, "Set columns = [2, 1] to swap them, or [1, 2] to keep their order.")

    def read(self) -> tuple[Floats, Floats, Ints]:
        """The scaled x and y of each row that has a y, and its line in the file."""
        file = self.options.file
        named = [column for column in self.options.columns or () if isinstance(column, str)]
        try:
            block = _chosen(parse_blocks(read_bytes(file), str(file), named), self.options.block)
            x, y = (block.numbers(column) for column in _columns(block, self.options.columns))
        except OptionError:
            raise
        except InputError as error:
            raise OptionError("file", str(error).rstrip(".")) from None
        self.headers, given = block.headers, ~np.isnan(y)
        x, y, lines = x[given], y[given], np.array(block.lines, dtype=np.int64)[given]
        for name, values, logarithmic in zip("xy", (x, y), self.logarithmic, strict=True):
            if (bad := ~np.isfinite(values)).any():
                raise OptionError("file", f"{file}, line {lines[bad][0]}: {name} is missing or infinite")
            if logarithmic and (bad := values <= 0).any():
                cause = f"{file}, line {lines[bad][0]}: {name} = {values[bad][0]:g} has no logarithm"
                raise OptionError("log", cause, "If the file holds logarithms already, put log10(...) under `on`.")
        if self.options.log is None and _looks_logarithmic(x, y):
            cause = f"{file} spans decades, and lines between its rows differ much on linear and on logarithmic axes"
            raise OptionError("log", cause, 'Say how the plot was drawn: log = true, false, "x" or "y".')
        return self.scaled(0, x), self.scaled(1, y), lines


def _looks_logarithmic(x: Floats, y: Floats) -> bool:
    """Whether y spans two decades, and the two ways to join neighbouring rows differ by a quarter half-way."""
    if len(y) < 2 or y.min() <= 0 or y.max() < 100 * y.min():
        return False
    order = np.argsort(x, kind="stable")
    x, y = x[order], y[order]
    share = np.sqrt(x[:-1]) / (np.sqrt(x[:-1]) + np.sqrt(x[1:])) if x[0] > 0 else 0.5
    ratio = (y[:-1] + share * np.diff(y)) / (np.sqrt(y[:-1]) * np.sqrt(y[1:]))
    return bool(np.abs(np.log(ratio)).max() > np.log(1.25))


def _chosen(blocks: list[Block], wanted: int | str | None) -> Block:
    titles = [f"{block.title} ({', '.join(block.names)})".strip() for block in blocks]
    matches = [
        block
        for place, (block, title) in enumerate(zip(blocks, titles, strict=True), 1)
        if wanted in (None, place) or (isinstance(wanted, str) and wanted.casefold() in title.casefold())
    ]
    if len(matches) == 1:
        return matches[0]
    cause = f"the file holds {len(blocks)} tables" if wanted is None else f"{len(matches)} tables match {wanted!r}"
    listing = ", ".join(f"{place} for {title!r}" for place, title in enumerate(titles, 1))
    raise OptionError("block", cause, f"Choose one: {listing}.")


def _columns(block: Block, wanted: tuple[int | str, int | str] | None) -> list[int | str]:
    width = len(block.names)
    listing = ", ".join(f"{place} for {name!r}" for place, name in enumerate(block.names, 1))
    if wanted is None and width != 2:
        raise OptionError(
            "columns", f"expected 2 columns in {block.source}, found {width}", f"Name x and y: {listing}."
        )
    columns = list(wanted or (1, 2))
    if columns[0] == columns[1] or any(isinstance(column, int) and not 1 <= column <= width for column in columns):
        raise OptionError("columns", f"{columns} are not two columns of {block.source}", f"It has {listing}.")
    return [column - 1 if isinstance(column, int) else column for column in columns]
