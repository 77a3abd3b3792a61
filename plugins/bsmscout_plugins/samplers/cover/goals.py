"""Choosing the empty cell that a climb heads for."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.archive import CELLS
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.searches import draw


def places(cells: Ints) -> Ints:
    """Shape (..., 2): the column and the row of each cell."""
    return np.stack([cells // CELLS % CELLS, cells % CELLS], axis=-1)


def next_goals(
    rng: np.random.Generator, edges: Edges, positions: Floats, unit: Floats, layer: Ints, far: Bools, stopped: Bools
) -> Ints:
    """For climbs at these positions, of shape (n, axes), the best of some empty cells; -1 where there is none.

    Most candidates lie on the climb's own layer. A climb that is to go `far` does not mind their distance. One that
    was just `stopped` is at the edge, and otherwise takes only undecided cells of that.
    """
    archive, n, each = edges.archive, len(unit), np.arange(len(unit))[:, None]
    shape, others = (n, settings.CANDIDATES), settings.CANDIDATES // 2
    layers = np.repeat(layer[:, None], shape[1], axis=1)
    layers[:, :others] = draw(rng, archive.weights, n * others).reshape(n, others)
    x_axis, y_axis = archive.axes[:, 0][layers], archive.axes[:, 1][layers]
    x, y = positions[each, x_axis], positions[each, y_axis]
    distance = np.where(far, settings.FAR_REACH, np.where(stopped, 3, settings.NEAR_REACH))[:, None] ** rng.random(
        shape
    )
    angle = (2 * np.pi) * rng.random(shape, dtype=np.float32)
    movable, last = ~archive.binning.discrete, archive.binning.sizes - 1
    column = np.fmin(np.fmax(x + distance * np.cos(angle) * movable[x_axis], 0), last[x_axis]).astype(np.int64)
    row = np.fmin(np.fmax(y + distance * np.sin(angle) * movable[y_axis], 0), last[y_axis]).astype(np.int64)
    cells = (layers * CELLS + column) * CELLS + row

    merit = edges.appeal(cells) * np.where(far[:, None], 1.0, 1 / distance)
    merit *= np.isfinite(x + y) * np.where(layers == layer[:, None], 1.0, 0.5)
    if len(rows := np.flatnonzero(stopped & ~far)):
        merit[rows] *= edges.undecided(cells[rows])
    if archive.choices[:, 2].max() > 1:
        dimension, value, values = np.moveaxis(archive.choices[layers], -1, 0)
        merit *= np.minimum(unit[each, dimension] * values, values - 1).astype(np.int64) == value
    best = merit.argmax(axis=1)
    return np.where(merit[each[:, 0], best] > 0, cells[each[:, 0], best], -1)


def anywhere(rng: np.random.Generator, edges: Edges, count: int) -> Ints:
    """Empty cells for fresh starts, from all over the layers: each is the better of two, or else a cell of the edge."""
    archive = edges.archive
    layers = draw(rng, archive.weights, 2 * count).reshape(2, count)
    x, y = np.moveaxis((rng.random((2, count, 2)) * archive.sizes[layers]).astype(np.int64), -1, 0)
    cells = (layers * CELLS + x) * CELLS + y
    cells = cells[edges.appeal(cells).argmax(axis=0), np.arange(count)]
    if len(edges.rim):
        rim = (archive.points[cells] >= 0) | (rng.random(count) < 0.5)
        cells[rim] = edges.rim[draw(rng, edges.odds, int(rim.sum()))]
    return cells
