"""The map so far: a valid point of each filled cell, and for each block of cells a point to start from."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, State, StateFields
from bsmscout_plugins.samplers.archive.binning import CELLS, Binning

KEPT_NUMBERS = 2_000_000
"""Blocks are made large enough for their points to fit into this many numbers."""
SCALES = ((4, 4.0), (20, 20.0))
"""A cell is worth 1, and the first of a square with such a side so much more. That puts the outline first."""
FIELDS = StateFields("binning", "filled", "opened", "refits")


class Layer(NamedTuple):
    """A grid of cells over two axes of the binning. It may count only the points of one value of a choice."""

    x: int
    y: int
    weight: float = 1.0
    dimension: int = 0
    value: int = 0
    values: int = 1
    """The choice's place in the unit cube, the index of the value, and the number of values."""


class Archive:
    """Cells are numbered (layer * CELLS + x) * CELLS + y, and blocks likewise with `side` in place of CELLS."""

    def __init__(self, binning: Binning, layers: Sequence[Layer], dimension: int) -> None:
        self.binning, self.layers, count = binning, list(layers), len(layers)
        self.axes = np.array([layer[:2] for layer in layers], dtype=np.int64)
        self.weights = np.array([layer.weight for layer in layers])
        self.choices = np.array([layer[3:] for layer in layers], dtype=np.int64)
        self.sizes = binning.sizes[self.axes]
        self.side = next((s for s in (50, 25, 20, 10) if count * s * s * dimension <= KEPT_NUMBERS), 5)
        self.points = np.full(count * CELLS**2, -1)
        """The `point` of the first valid point in each cell; -1 while it is empty."""
        self.marks = np.zeros((len(self.points) if binning.fitted.any() else 0, 2))
        """The plain coordinates of that point, to count again when a fitted axis changes."""
        self.filled, self.opened, self.refits = np.zeros((3, count), dtype=np.int64)
        """For each layer: the cells filled, the cells ever opened, and how often an axis has changed."""
        self.kept = np.zeros((count * self.side**2, dimension))
        """For each block a recent valid point, or else the nearest miss."""
        self.kept_at = np.zeros((len(self.kept), 2))
        self.distance = np.full(len(self.kept), np.inf)
        """Of the kept point, as `Loss.distance` gives it: 0 if it is valid, and inf where there is none."""
        self._seen = [np.zeros(count * (CELLS // size) ** 2, dtype=bool) for size, _ in SCALES]

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in vars(self).values() if isinstance(array, np.ndarray))

    def grid(self) -> Bools:
        """Shape (layers, CELLS, CELLS): which cells are filled."""
        return (self.points >= 0).reshape(-1, CELLS, CELLS)

    @staticmethod
    def square(cells: Ints, side: int) -> Ints:
        """The number of the square that holds each cell, where a layer has `side` squares along each axis."""
        size = CELLS // side
        return cells // (CELLS * size) * side + cells % CELLS // size

    def block(self, cells: Ints) -> Ints:
        return self.square(cells, self.side)

    def locate(self, positions: Floats, unit: Floats) -> tuple[Ints, Bools, Bools]:
        """For each layer and point: the nearest cell, whether the point lies in it, and whether the layer counts it."""
        sizes = self.binning.sizes[:, None]
        index = np.fmin(np.fmax(positions, 0), sizes - 1).astype(np.int64)
        within, (x, y) = (positions >= 0) & (positions <= sizes), self.axes.T
        cells = (index[x] + CELLS * np.arange(len(x))[:, None]) * CELLS + index[y]
        dimension, value, values = self.choices.T[:, :, None]
        counted = np.minimum(unit.T[dimension[:, 0]] * values, values - 1).astype(np.int64) == value
        return cells, within[x] & within[y] & counted, counted

    def promise(self, cells: Ints) -> Floats:
        """What a valid point in each of these cells would be worth."""
        worth = (self.points[cells] < 0).astype(float)
        for seen, (size, bonus) in zip(self._seen, SCALES, strict=True):
            worth += bonus * ~seen[self.square(cells, CELLS // size)]
        return worth * self.weights[cells // CELLS**2]

    def record(self, unit: Floats, plain: Floats, distance: Floats, point: Ints, keep: Bools) -> tuple[Floats, Ints]:
        """Add points, with their plain coordinates of shape (axes, n). Returns what each was worth, and the new cells.

        A point becomes its block's start if it opens a cell, or if `keep` allows it and it is no further from valid.
        """
        valid = distance == 0
        for axis in np.flatnonzero(self.binning.fitted).tolist():
            self._follow(axis, plain[axis, valid])
        cells, within, counted = self.locate(self.binning.positions(plain), unit)
        layers, rows = np.nonzero(within & valid & (self.points[cells] < 0))
        new, first = np.unique(cells[layers, rows], return_index=True)
        layers, rows, worth = layers[first], rows[first], np.ones(len(new))

        # A point off the plane fills no cell, but is kept at the edge: a way in may start from it.
        on, kept = np.nonzero(counted & (keep & np.isfinite(distance)))
        on, kept = np.concatenate([on, layers]), np.concatenate([kept, rows])
        blocks = self.block(cells[on, kept])
        np.minimum.at(self.distance, blocks, distance[kept])
        best = distance[kept] == self.distance[blocks]
        blocks, on, kept = blocks[best], on[best], kept[best]
        self.kept[blocks], self.kept_at[blocks] = unit[kept], plain[self.axes[on], kept[:, None]]
        if not len(new):
            return np.zeros(len(unit)), new

        self.points[new] = point[rows]
        if len(self.marks):
            self.marks[new] = plain[self.axes[layers], rows[:, None]]
        for seen, (size, bonus) in zip(self._seen, SCALES, strict=True):
            squares, first = np.unique(self.square(new, CELLS // size), return_index=True)
            worth[first] += bonus * ~seen[squares]
            seen[squares] = True
        counts = np.bincount(layers, minlength=len(self.layers))
        self.filled, self.opened = self.filled + counts, self.opened + counts
        return np.bincount(rows, worth * self.weights[layers], len(unit)).astype(float), new

    def _follow(self, axis: int, plain: Floats) -> None:
        plain = plain[np.isfinite(plain)]
        layers, sides = np.nonzero(self.axes == axis)
        filled = int(self.filled[layers].sum())
        if not (len(plain) and self.binning.outgrown(axis, plain, filled)):
            return
        marks, grid = self.marks.reshape(-1, CELLS, CELLS, 2), self.grid()
        known = [marks[layer, :, :, side][grid[layer]] for layer, side in zip(layers, sides, strict=True)]
        self.binning.fit(axis, np.concatenate([plain, *known]), filled)
        for layer in np.unique(layers).tolist():
            self._recount(layer)
        self._note_squares()

    def cells_at(self, layer: int, plain: Floats) -> Ints:
        """The nearest cells of a layer to these plain coordinates, of shape (n, 2)."""
        positions = self.binning.positions(plain.T, self.axes[layer])
        x, y = np.fmin(np.fmax(positions, 0), self.sizes[layer, :, None] - 1).astype(np.int64)
        return (layer * CELLS + x) * CELLS + y

    def _recount(self, layer: int) -> None:
        old = layer * CELLS**2 + np.flatnonzero(self.points.reshape(-1, CELLS**2)[layer] >= 0)
        new, points = self.cells_at(layer, self.marks[old]), self.points[old]
        self.points[old] = -1
        self.points[new], self.marks[new] = points, self.marks[old]
        self.filled[layer] = len(np.unique(new))
        self.refits[layer] += 1

        distance = self.distance.reshape(-1, self.side**2)[layer]
        old = layer * self.side**2 + np.argsort(-distance, kind="stable")[np.count_nonzero(np.isinf(distance)) :]
        new, moved = self.block(self.cells_at(layer, self.kept_at[old])), self.distance[old]
        self.distance[old] = np.inf
        self.distance[new], self.kept[new], self.kept_at[new] = moved, self.kept[old], self.kept_at[old]

    def _note_squares(self) -> None:
        cells = np.flatnonzero(self.points >= 0)
        for seen, (size, _) in zip(self._seen, SCALES, strict=True):
            seen[:] = False
            seen[self.square(cells, CELLS // size)] = True

    def state(self) -> State:
        cells, blocks = np.flatnonzero(self.points >= 0), np.flatnonzero(np.isfinite(self.distance))
        by_block = {name: getattr(self, name)[blocks] for name in ("kept", "kept_at", "distance")}
        marks = self.marks[cells] if len(self.marks) else self.marks
        return FIELDS.write(self, cells=cells, points=self.points[cells], marks=marks, blocks=blocks, **by_block)

    def restore(self, state: State) -> None:
        names = ("cells", "points", "marks", "blocks", "kept", "kept_at", "distance")
        cells, points, marks, blocks, *by_block = FIELDS.read(self, state, *names)
        self.points[cells] = points
        self.marks[cells[: len(marks)]] = marks
        self.kept[blocks], self.kept_at[blocks], self.distance[blocks] = by_block
        self._note_squares()
