"""A tabulated Delta chi2, such as the profiles of NuFIT."""

from typing import Literal

import numpy as np

from bsmscout.plugin import Floats, InputError, Likelihood, OptionError
from bsmscout.tables import Block
from bsmscout_plugins.likelihoods.interpolation import HermiteGrid
from bsmscout_plugins.option_parts import reading_option
from bsmscout_plugins.table_files import Place, TableFileOptions, listing, read_columns, without_unit

EXCLUDED = 16.0
"""A table that ends this far above its minimum (4 standard deviations) has excluded what lies beyond."""
_SEARCH = 41
"""Trial points along each axis, to locate the minimum between the nodes."""


class TableOptions(TableFileOptions):
    """A file with one row for each node of a full grid: the one or two variables under `on`, and then Delta chi2."""

    columns: list[Place] | None = None
    """The file's variables and its Delta chi2, by name or by place from 1. Needed if it has further columns."""
    beyond: Literal["unknown", "rise", "flat"] | None = None
    """Outside the table. "unknown" fails the point; "rise" goes on like a Gaussian; "flat" holds the last value.
    If it is left out, it is "rise" where the table ends 16 or more above its minimum, and "unknown" elsewhere."""


class TabulatedChi2(Likelihood):
    """A Delta chi2 from a table in one or two variables, with cubic interpolation."""

    options_model = TableOptions
    undefined = "beyond the ends of its table; set `beyond` to decide such points"

    def __init__(self, options: TableOptions, on: tuple[str, ...]) -> None:
        super().__init__(options, on)
        if len(on) > 2:
            raise OptionError("on", f"a table is on one or two columns, not {len(on)}")
        self.size = len(on)
        table, block = read_columns(options, options.columns, (*on, "Delta chi2"))
        if options.columns is None:
            self._check_order(block)
        with reading_option("file"):
            nodes, values = _grid(block, table)
        self._spline, self._floor = HermiteGrid(nodes, values), min(values.min(), 0.0)
        self._low, self._high = np.array([along[[0, -1]] for along in nodes]).T[..., None]

        best = np.unravel_index(values.argmin(), values.shape)
        around = [
            np.interp(k + np.linspace(-1, 1, _SEARCH), range(len(x)), x) for k, x in zip(best, nodes, strict=True)
        ]
        trials = _mesh(around)
        heights = np.maximum(self._spline(trials), self._floor)
        self._best, self._least = trials[:, heights.argmin(), None], heights.min()
        widths = _mesh([np.gradient(along) for along in nodes])
        weights = np.exp((self._least - values.ravel()) / 2) * widths.prod(axis=0)
        spread = np.cov(_mesh(nodes), aweights=weights, ddof=0) + np.diag(widths.min(axis=1) ** 2 / 12)
        self._whitening = np.linalg.inv(np.linalg.cholesky(spread))

    def _check_order(self, block: Block) -> None:
        """Columns are taken by place, so a header that has one of `on` in another place is a mistake."""
        names, on = [without_unit(name).casefold() for name in block.names], [text.casefold() for text in self.on]
        if any(name in on and [name] != on[place : place + 1] for place, name in enumerate(names)):
            cause = f"{block.source} has {', '.join(block.names)}, but `on` has {', '.join(self.on)}"
            raise OptionError("columns", cause, f"Name the variables and then Delta chi2: {listing(block)}.")

    def _whiten(self, offsets: Floats) -> Floats:
        """In standard deviations of the table's own likelihood."""
        return np.asarray((self._whitening[:, :, None] * offsets).sum(axis=1))

    def chi2(self, *columns: Floats) -> Floats:
        points, beyond = np.array(columns), self.options.beyond
        inside = np.clip(points, self._low, self._high)
        chi2 = np.maximum(self._spline(inside), self._floor)
        if beyond == "flat" or not (outside := (points != inside).any(axis=0)).any():
            return chi2
        height = np.maximum(chi2 - self._least, 0)
        risen = self._least + (np.sqrt(height) + np.linalg.norm(self._whiten(points - inside), axis=0)) ** 2
        known = (beyond == "rise") | ((beyond is None) & (height >= EXCLUDED))
        return np.where(outside, np.where(known, risen, np.nan), chi2)

    def residuals(self, *columns: Floats) -> Floats:
        """They point away from the minimum, and are linear if the table is a Gaussian."""
        direction = self._whiten(np.array(columns) - self._best)
        direction /= np.maximum(np.linalg.norm(direction, axis=0), np.finfo(float).tiny)
        return direction * np.sqrt(np.maximum(self.chi2(*columns) - self._least, 0))


def _mesh(nodes: list[Floats]) -> Floats:
    return np.array(np.meshgrid(*nodes, indexing="ij")).reshape(len(nodes), -1)


def _grid(block: Block, table: Floats) -> tuple[list[Floats], Floats]:
    """The nodes along each axis, and the values on them. The rows may have any order."""
    for row in np.flatnonzero(~np.isfinite(table).all(axis=0))[:1]:
        raise InputError(f"{block.source}, line {block.lines[row]}: a number is missing or infinite")
    nodes, places = zip(*(np.unique(row, return_inverse=True) for row in table[:-1]), strict=True)
    shape = [len(along) for along in nodes]
    if min(shape) < 3:
        raise InputError(f"{block.source} needs at least three different values of each variable")
    flat = np.ravel_multi_index(places, shape)
    filled, first, same = np.unique(flat, return_index=True, return_inverse=True)
    for row in np.flatnonzero(table[-1] != table[-1, first[same]])[:1]:
        earlier = block.lines[first[same[row]]]
        raise InputError(
            f"{block.source}, line {block.lines[row]}: line {earlier} has another value for the same point"
        )
    if len(filled) < np.prod(shape):
        grid = " x ".join(map(str, shape))
        raise InputError(f"{block.source} is not a full grid: it has {len(filled):,} of {grid} points")
    return list(nodes), table[-1, first].reshape(shape)
