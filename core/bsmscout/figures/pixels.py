"""One scan in one plane, on a fine grid of pixels: its valid points, and the sampler's verdicts on cells."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from bsmscout.figures.scale import Scale
from bsmscout.figures.survey import Survey
from bsmscout.manifest.planes import Plane
from bsmscout.plugin import Bools, Columns, Floats, Ints
from bsmscout.reader import Block

FINE = 400
"""Pixels along each side. One is 0.2 mm in a journal's column."""
_DOTS = 3000
"""Up to this many points are drawn one by one."""
_STATES = ("blocked", "box", "open", "allowed")
"""Where rows of `cells.parquet` overlap, the later of these holds: any doubt overrules an exclusion."""


def cells_of(survey: Survey, x: str, y: str) -> Block | None:
    """The rows of `cells.parquet` for a plane in either order, or with `y` = "" for a profile.

    They describe the whole scan, so a selection of its points has none.
    """
    if (cells := survey.scan.cells) is None or survey.scan.condition:
        return None
    if (rows := (cells["x"] == x) & (cells["y"] == y)).any():
        return {name: values[rows] for name, values in cells.items()}
    if (rows := (cells["x"] == y) & (cells["y"] == x)).any():
        swapped = {"x_low": "y_low", "x_high": "y_high", "y_low": "x_low", "y_high": "x_high"}
        return {name: cells[swapped.get(name, name)][rows] for name in cells}
    return None


class Pixels:
    """One scan in one plane, on grids of shape (FINE, FINE) with x first.

    Every valid point is counted, so no outlier is thinned away.
    """

    def __init__(self, survey: Survey, plane: Plane, scales: Sequence[Scale]) -> None:
        self.survey, self.plane, self.scales = survey, plane, scales
        self.few = survey.valid <= _DOTS
        self.cells = cells_of(survey, *plane)

    def blocks(self, more: Sequence[str] = ()) -> Iterator[tuple[Ints, Columns]]:
        """The valid points, with the flat index of each one's pixel. Those beyond the axes have FINE^2."""
        for block in self.survey.scan.valid_floats([*self.plane, *more]):
            x, y = (scale.bins(block[name], FINE) for name, scale in zip(self.plane, self.scales, strict=True))
            yield np.where((x | y) >= 0, x * FINE + y, FINE**2), block

    def gather(self, combine: np.ufunc, needs: Sequence[str], values: Callable[[Columns], Floats | float]) -> Floats:
        """The sum, `fmin` or `fmax` of some values over each pixel's points. NaN values are left out."""
        grid = np.full(FINE**2 + 1, 0.0 if combine is np.add else np.nan)
        for pixel, block in self.blocks(needs):
            given = values(block)
            combine.at(grid, pixel, np.where(np.isnan(given), 0.0, given) if combine is np.add else given)
        return grid[:-1].reshape(FINE, FINE)

    @cached_property
    def counts(self) -> Floats:
        return self.gather(np.add, (), lambda _: 1.0)

    @property
    def hidden(self) -> int:
        """The valid points that are beyond the axes or have no value."""
        return max(self.survey.valid - int(self.counts.sum()), 0)

    def cuts(self, side: int) -> list[Ints]:
        """For each axis, the first pixel of each of `side` cells, and then FINE. A discrete value is one cell."""
        return [np.linspace(0, FINE, (scale.steps or side) + 1).round().astype(np.int64) for scale in self.scales]

    def coarse(self, grid: Floats, side: int, combine: np.ufunc = np.add) -> Floats:
        """A grid of pixels as one of cells."""
        across, up = self.cuts(side)
        return combine.reduceat(combine.reduceat(grid, across[:-1], axis=0), up[:-1], axis=1)

    def spread(self, grid: Floats, side: int, combine: np.ufunc = np.add) -> Floats:
        """A grid in which each pixel has the value of its cell."""
        across, up = map(np.diff, self.cuts(side))
        return self.coarse(grid, side, combine).repeat(across, axis=0).repeat(up, axis=1)

    @cached_property
    def _rectangles(self) -> Floats:
        """For each row of `cells`, where it starts and ends in x and in y, in pixels."""
        assert self.cells is not None
        edges = []
        for side, scale in zip("xy", self.scales, strict=True):
            low, high = (scale.place(self.cells[f"{side}_{end}"]) for end in ("low", "high"))
            low, high = (np.ceil(low) - 0.5, np.floor(high) + 0.5) if scale.steps else (low, high)
            edges += [scale.share(low), scale.share(high)]
        # On a logarithmic scale, a cell may start at a value that has no place.
        return np.nan_to_num(FINE * np.array(edges), nan=-FINE, posinf=2 * FINE, neginf=-FINE)

    @cached_property
    def cell_size(self) -> Floats:
        """The usual width and height of the sampler's cells in pixels; 0 along a discrete axis."""
        sizes = np.median(self._rectangles[1::2] - self._rectangles[::2], axis=1).clip(1, FINE / 4)
        return np.where([scale.steps for scale in self.scales], 0, sizes)

    @cached_property
    def rows(self) -> Ints:
        """For each pixel, the row of `cells` that speaks for it, or -1."""
        assert self.cells is not None
        rank = np.select([self.cells["state"] == state for state in _STATES], range(len(_STATES)))
        order = np.lexsort((rank, -np.nan_to_num(self.cells["chi2"], nan=np.inf)))
        starts = self._rectangles[::2].round()
        ends = np.maximum(self._rectangles[1::2].round(), starts + 1)
        rows = np.full((FINE, FINE), -1)
        # A cell that lies across the end of a period shows on both sides.
        for shift in product(*((-FINE, FINE, 0) if scale.periodic else (0,) for scale in self.scales)):
            corners = (np.concatenate([starts, ends]).T + np.tile(shift, 2)).clip(0, FINE).astype(np.int64)
            for row, (left, bottom, right, top) in zip(order.tolist(), corners[order].tolist(), strict=True):
                rows[left:right, bottom:top] = row
        return rows

    @cached_property
    def centres(self) -> tuple[Ints, Ints]:
        """The pixel in the middle of each of the sampler's cells that is in view."""
        middles = (self._rectangles[::2] + self._rectangles[1::2]) // 2
        x, y = middles[:, ((middles >= 0) & (middles < FINE)).all(axis=0)].astype(np.int64)
        return x, y

    def where(self, chosen: Bools) -> Bools:
        """The pixels for which one of the chosen rows of `cells` speaks."""
        return np.append(chosen, False)[self.rows]

    def state(self, name: str) -> Bools:
        assert self.cells is not None
        return self.where(self.cells["state"] == name)

    def beside(self, region: Bools) -> Bools:
        """The region, and all within one of the sampler's cells of it."""
        from scipy.ndimage import maximum_filter

        return maximum_filter(region, 2 * self.cell_size.round().astype(int).clip(1) + 1)
