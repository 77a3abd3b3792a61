"""Blind moves from known points. They need no slopes; each kind and size is used as much as it pays."""

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.archive import CELLS
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.cover.goals import places
from bsmscout_plugins.samplers.cover.heard import Heard
from bsmscout_plugins.samplers.searches import Allocator, draw

ALL, FEW, DIFFERENCE, CROSS, JUMP, INTERPOLATE = range(6)
"""A random step in all parameters, or in a few; a step along the difference to a neighbour; taking some parameters
from a neighbour; another value of a discrete parameter, or the mirror image of one, which flips its sign; and a linear
fit to the neighbours."""
KINDS = 6
SIZES = 3.0 ** -np.arange(7)
"""From the whole box to a tenth of a cell."""
ARMS = KINDS * len(SIZES)
NEIGHBOURS, WIDENING = 8, 1.6
"""A fit takes so many points, from a patch that grows by this factor from one size to the next."""
LEAST_ODDS = 0.05
"""Of each kind and size, beside the square of its relative gain."""
CROSSED = 0.6, 0.4
"""A crossing takes each parameter with the first chance times this power of its size."""
BLUR = 0.01
"""The noise that keeps a move from repeating a known point, as a share of the move."""
MEMORY, LEAST_MEMORY, DOUBT = 200, 500, 4
"""Gains are remembered for the budget over the first, and at least the second. For the third, see `Allocator`."""
FIELDS = StateFields("allocator")


def fold(unit: Floats, periodic: Ints) -> Floats:
    """Bring points back into the unit cube: round the end of a period, and by reflection at any other face."""
    unit[:, periodic] %= 1.0
    return np.abs(unit - 2 * np.rint(unit / 2))


class BlindMoves:
    """Each move has an arm, which is its kind and its size. The arm is its tag."""

    def __init__(self, rng: np.random.Generator, context: SamplerContext, edges: Edges) -> None:
        self.rng, self.edges, self.archive = rng, edges, edges.archive
        self.periodic = np.array(sorted(context.periodic), dtype=np.int64)
        self.discrete = np.array(sorted(context.steps), dtype=np.int64)
        self.allocator = Allocator(ARMS, memory=max(int(context.budgets[0]) / MEMORY, LEAST_MEMORY), doubt=DOUBT)

    def vary(self, cells: Ints, blocks: Ints, arms: Ints) -> Floats:
        """Move the point of each block by its arm, a kind and a size. The cells are those that they should fill."""
        rng, archive, start = self.rng, self.archive, self.archive.kept[blocks]
        n, dimension = start.shape
        kind, rung = np.divmod(arms, len(SIZES))
        size, noise = SIZES[rung], rng.random((n, dimension)) - 0.5
        step = noise * (2 * size)[:, None]
        near = self.edges.neighbours(
            rng, cells, np.where(kind == INTERPOLATE, WIDENING**rung, archive.side ** rng.random(n)), NEIGHBOURS
        )
        usable = archive.distance[near] == 0
        near = np.where(usable, near, blocks)

        # Differences of valid points follow a thin region. A little noise keeps them from repeating a point.
        difference = start - archive.kept[near[(near != blocks).argmax(axis=0), np.arange(n)]]
        length = np.abs(difference).max(axis=1, keepdims=True)
        difference += noise * np.where(length > 0, BLUR * length, 1.0)
        rows = np.flatnonzero(kind == DIFFERENCE)
        step[rows] = difference[rows] * (size[rows] * rng.standard_normal(len(rows)))[:, None]

        rows = np.flatnonzero((kind == FEW) | (kind == CROSS) | (kind == JUMP))
        crossing, jumping = kind[rows, None] == CROSS, kind[rows, None] == JUMP
        chosen = (
            rng.random((len(rows), dimension))
            < np.where(crossing, CROSSED[0] * size[rows, None] ** CROSSED[1], 1 / dimension) * ~jumping
        )
        chosen[np.arange(len(rows)), rng.integers(dimension, size=len(rows))] = True
        mirrored = 1 - 2 * start[rows] + 0.1 * step[rows]
        step[rows] = chosen * np.where(crossing, -difference[rows], np.where(jumping, mirrored, step[rows]))
        if len(self.discrete) and len(rows := np.flatnonzero((kind == JUMP) & (rung % 2 == 0))):
            j = rng.choice(self.discrete, len(rows))
            step[rows] = BLUR * size[rows, None] * noise[rows]
            step[rows, j] = rng.random(len(rows)) - start[rows, j]

        if len(rows := np.flatnonzero(kind == INTERPOLATE)):
            step[rows] = self._interpolate(cells[rows], near[:, rows].T) - start[rows] + 1e-5 * noise[rows]
        return fold(start + step, self.periodic)

    def _interpolate(self, cells: Ints, near: Ints) -> Floats:
        """Fit the neighbours' parameters as a linear function of their place on the plane, and read it at each cell."""
        archive, axes = self.archive, self.archive.axes[cells // CELLS**2]
        at = [archive.binning.positions(archive.kept_at[near, side], axes[:, side]) for side in (0, 1)]
        x, y = (
            np.nan_to_num(at).clip(-CELLS, 2 * CELLS) - (places(cells).T + self.rng.random((2, len(cells))))[:, :, None]
        )
        mean_x, mean_y = x.mean(axis=1, keepdims=True), y.mean(axis=1, keepdims=True)
        x, y = x - mean_x, y - mean_y
        xx, xy, yy = (np.sum(product, axis=1, keepdims=True) for product in (x * x + 0.01, x * y, y * y + 0.01))
        weights = 1 / NEIGHBOURS - (x * (yy * mean_x - xy * mean_y) + y * (xx * mean_y - xy * mean_x)) / (
            xx * yy - xy**2
        )
        return np.einsum("nk,nkd->nd", weights, archive.kept[near])

    def ask(self, count: int) -> tuple[Floats, Ints]:
        arms = draw(self.rng, self.allocator.rates() ** 2 + LEAST_ODDS, count)
        return self.vary(*self.edges.draw(self.rng, count), arms), arms

    def tell(self, tags: Ints, heard: Heard) -> None:
        self.allocator.add(tags, heard.gain)

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
