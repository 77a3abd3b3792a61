"""The map so far: valid points counted on a grid over each plane, and one kept in each block of cells."""

import itertools

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Bools, Floats, Ints, SamplerContext, State, compiled
from bsmscout_plugins.samplers.cover.part import Part
from bsmscout_plugins.samplers.cover.rulers import CELLS, Rulers, locate

KEPT_NUMBERS = 1_000_000
"""Blocks are made large enough for the kept points to fit into this many numbers."""
BACKGROUND = 0.02
"""The weight of all pairs of parameters together, beside that of the requested planes."""


def parameter_pairs(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Planes that show every parameter: all pairs of a few, or neighbours among many."""
    if 1 < len(names) <= 4:
        return list(itertools.combinations(names, 2))
    return [(names[i], names[(i + 1) % len(names)]) for i in range(0, len(names), 2)]


@compiled
def _record(
    unit: Floats,
    coordinates: Floats,
    planes: Ints,
    cells: Ints,
    within: Bools,
    blocks: Ints,
    renewal: Ints,
    weights: Floats,
    hits: NDArray[np.int32],
    marks: Floats,
    opened: Ints,
    kept: Floats,
    kept_at: Floats,
    visits: Floats,
    tries: Floats,
) -> Floats:
    gain = np.zeros(len(unit))
    for p in range(len(planes)):
        for i in range(len(unit)):
            a, b = coordinates[i, planes[p, 0]], coordinates[i, planes[p, 1]]
            column, row, block = cells[p, i] // CELLS, cells[p, i] % CELLS, blocks[p, i]
            # A point off the plane counts for nothing, but is kept at the edge: a way in may start from it.
            if within[p, i]:
                hits[p, column, row] += 1
                count = hits[p, column, row]
                gain[i] += weights[p] * (1.0 if count == 1 else 0.02 / count)
                if count == 1:
                    opened[p] += 1
                    tries[block] = 0
                    marks[p, column, row, 0], marks[p, column, row, 1] = a, b
            if int(visits[block]) % renewal[p] == 0:
                kept_at[block, 0], kept_at[block, 1] = a, b
                for j in range(unit.shape[1]):
                    kept[block, j] = unit[i, j]
            visits[block] += 1
    return gain


class Atlas(Part):
    saved = ("rulers", "filled", "stock", "odds", "appeal", "rates")

    def __init__(self, context: SamplerContext) -> None:
        requested = list(dict.fromkeys((a, b) for a, b in context.planes))
        pairs = [pair for pair in parameter_pairs(context.parameters) if not {pair, pair[::-1]} & set(requested)]
        self.names = requested + pairs
        self.requested = len(requested)
        # The pairs keep the parameters that no plane shows varied, so that other branches of the region are found.
        minor = BACKGROUND * len(requested) / max(len(pairs), len(requested)) if requested else 1.0
        self.weights = np.array([1.0] * len(requested) + [minor] * len(pairs))
        self.renewal = np.array([1] * len(requested) + [(len(pairs) + 7) // 8] * len(pairs))
        """A block keeps one in so many of its points, so that the copying does not grow with the number of pairs."""
        self.axes = list(dict.fromkeys(itertools.chain(*self.names)))
        self.planes = np.array([[self.axes.index(name) for name in plane] for plane in self.names], dtype=np.int64)
        self.rulers = Rulers([context.axes[name] for name in self.axes])
        self.fitted = self.rulers.free[self.planes[:, 0]] | self.rulers.free[self.planes[:, 1]]
        """Which planes have an axis that follows the points."""

        count = len(self.names)
        self.side = next((s for s in (50, 25, 20, 10) if count * s * s * context.dimension <= KEPT_NUMBERS), 5)
        blocks, strip = count * self.side**2, np.arange(CELLS) * self.side // CELLS
        self._block_of = (strip[:, None] * self.side + strip).ravel()
        """For each cell of a plane. Elsewhere blocks are counted through all planes."""
        self.filled = np.zeros(count, dtype=np.int64)
        self.hits, self.aims = np.zeros((2, count, CELLS, CELLS), dtype=np.int32)
        """Valid points in each cell, and how often it was a walker's goal."""
        self.marks = np.zeros((count, CELLS, CELLS, 2))
        """The coordinates of the first point in each cell, to count again when an axis changes."""
        self.kept = np.zeros((blocks, context.dimension))
        """A recent valid point in each block."""
        self.kept_at = np.zeros((blocks, 2))
        self.visits = np.zeros(blocks)
        self.tries = np.zeros(blocks)
        """Effort spent from each block, in walkers, since it last gained a cell."""
        self.rates = np.zeros(count)
        """Cells lately opened on each plane."""
        self.appeal = self.weights.copy()
        """How much effort each plane deserves."""
        self.stock = np.zeros(0, dtype=np.int64)
        """The blocks that held a point at the last survey."""
        self.odds = np.zeros(0)
        """Their cumulative chances of being drawn."""

    @property
    def nbytes(self) -> int:
        """Once the map is full."""
        return sum(array.nbytes for array in vars(self).values() if isinstance(array, np.ndarray))

    def record(self, unit: Floats, coordinates: Floats) -> tuple[Floats, Ints]:
        """Add valid points. Returns the gain of each, about 1 per requested cell, and the cells opened by plane."""
        for axis in np.flatnonzero(self.rulers.free).tolist():
            self._follow(axis, coordinates[:, axis])
        opened = np.zeros_like(self.filled)
        cells, within, blocks = self._locate(coordinates)
        grids = (self.weights, self.hits, self.marks, opened)
        archive = (self.kept, self.kept_at, self.visits, self.tries)
        gain = _record(unit, coordinates, self.planes, cells, within, blocks, self.renewal, *grids, *archive)
        self.filled += opened
        self.rates += opened
        return gain, opened

    def survey(self) -> None:
        """Weigh the blocks: those beside empty cells, seldom visited and seldom tried in vain are drawn most."""
        side, size = self.side, CELLS // self.side
        empty = (self.hits == 0).reshape(-1, side, size, CELLS).sum(axis=2, dtype=np.int16)
        room = np.zeros((len(self.names), side + 2, side + 2), dtype=np.int16)
        for i in range(size):
            room[:, 1:-1, 1:-1] += empty[:, :, i::size]
        room = room[:, :-2] + room[:, 1:-1] + room[:, 2:]
        room = room[:, :, :-2] + room[:, :, 1:-1] + room[:, :, 2:]
        stock = self.stock = np.flatnonzero(self.visits)
        promise = room.ravel()[stock] / (9 * size**2) / (1 + self.tries[stock]) + 0.01
        self.appeal = self.weights * np.sqrt((self.rates + 1) / (self.rates.mean() + 1) + 0.1)
        self.rates *= 0.9
        self.odds = np.cumsum(self.appeal[stock // side**2] * promise / np.sqrt(self.visits[stock]))

    def draw(self, rng: np.random.Generator, n: int) -> Ints:
        """Blocks to start from."""
        return self.stock[np.searchsorted(self.odds, rng.random(n) * self.odds[-1])]

    def charge(self, blocks: Ints, effort: float) -> None:
        np.add.at(self.tries, blocks, effort)

    def company(self, rng: np.random.Generator, blocks: Ints) -> tuple[Floats, Floats, Floats]:
        """The point of each block, one from a block near it if there is any, and one from anywhere."""
        x, y = rng.integers(-3, 4, (2, 4, len(blocks)))
        tried = np.abs(blocks + x * self.side + y) % len(self.visits)
        tried[-1], other = self.stock[rng.integers(len(self.stock), size=(2, len(blocks)))]
        held = (self.visits[tried] > 0) & (tried != blocks)
        held[-1] = True
        return self.kept[blocks], self.kept[tried[held.argmax(axis=0), np.arange(len(blocks))]], self.kept[other]

    def promise(self, coordinates: Floats) -> Floats:
        """About the gain that valid points at these coordinates would bring, and more where a whole block is empty."""
        cells, _, blocks = self._locate(coordinates)
        hits = np.take_along_axis(self.hits.reshape(len(cells), -1), cells, axis=1)
        return self.weights @ ((1.0 + hits) ** -4 + 0.3 * (self.visits[blocks] == 0))

    def _locate(self, coordinates: Floats) -> tuple[Ints, Bools, Ints]:
        """What `locate` gives, and the blocks."""
        cells, within = locate(coordinates, self.planes, self.rulers.table)
        return cells, within, self._block_of[cells] + self.side**2 * np.arange(len(cells))[:, None]

    def _follow(self, axis: int, values: Floats) -> None:
        values = values[np.abs(values) < 1e300]
        planes, sides = np.nonzero(self.planes == axis)
        known = int(self.filled[planes].sum())
        if self.rulers.outgrown(axis, values, known):
            marks = [self.marks[p, :, :, side][self.hits[p] > 0] for p, side in zip(planes, sides, strict=True)]
            self.rulers.fit(axis, np.concatenate([values, *marks]), known)
            for plane in np.unique(planes):
                self._recount(plane)
            self.survey()

    def _cells(self, plane: int, places: Floats) -> Ints:
        return locate(places, np.array([[0, 1]]), self.rulers.table[self.planes[plane]])[0][0]

    def _recount(self, plane: int) -> None:
        hits, marks = self.hits[plane].ravel(), self.marks[plane].reshape(-1, 2)
        counts, places = hits[hits > 0], marks[hits > 0]
        cells = self._cells(plane, places)
        hits[:] = self.aims[plane] = 0
        np.add.at(hits, cells, counts)
        marks[cells] = places
        self.filled[plane] = np.count_nonzero(hits)

        first = plane * self.side**2
        old = first + np.flatnonzero(self.visits[first : first + self.side**2])
        new = first + self._block_of[self._cells(plane, self.kept_at[old])]
        for array in (self.kept, self.kept_at, self.visits, self.tries):
            moved = array[old]
            array[old] = 0
            array[new] = moved

    def state(self) -> State:
        cells, blocks = np.flatnonzero(self.hits | self.aims), np.flatnonzero(self.visits)
        sparse = {name: getattr(self, name).ravel()[cells] for name in ("hits", "aims")}
        sparse |= {name: getattr(self, name)[blocks] for name in ("kept", "kept_at", "visits", "tries")}
        marks = self.marks.reshape(-1, 2)[cells[self.fitted[cells // CELLS**2]]]
        return super().state() | sparse | {"cells": cells, "blocks": blocks, "marks": marks}

    def restore(self, state: State) -> None:
        super().restore(state)
        cells = state["cells"]
        for name in ("hits", "aims"):
            getattr(self, name).ravel()[cells] = state[name]
        for name in ("kept", "kept_at", "visits", "tries"):
            getattr(self, name)[state["blocks"]] = state[name]
        self.marks.reshape(-1, 2)[cells[self.fitted[cells // CELLS**2]]] = state["marks"]
