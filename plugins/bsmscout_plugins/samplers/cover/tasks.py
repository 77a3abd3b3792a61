"""The tasks of the climbs, and where each begins."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.archive import CELLS, Archive
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.edges import Edges
from bsmscout_plugins.samplers.cover.ends import Ends
from bsmscout_plugins.samplers.cover.goals import anywhere, places

TASKS = ("descend", "explore", "aim", "end", "fill", "branch")
"""See docs/cover.md. The first two start at random points, and the last two stay near where they start."""
DESCEND, EXPLORE, AIM, END, FILL, BRANCH = range(len(TASKS))


def starts(
    rng: np.random.Generator, edges: Edges, ends: Ends, task: Ints, end: Ints, ample: float
) -> tuple[Floats, Ints, Bools]:
    """For new climbs: each one's first point, the cell that it is meant for or -1, and whether that point is known."""
    archive, count = edges.archive, len(task)
    unit, cells, origin = rng.random((count, archive.kept.shape[1])), np.full(count, -1), rng.random(count)
    known = (task == FILL) | ((task == END) & (origin > settings.END_FROM_RANDOM * ample))
    if known.any():
        cells[known], blocks = edges.draw(rng, int(known.sum()))
        unit[known] = archive.kept[blocks]
        best = (task == END) & (origin > 1 - settings.END_FROM_BEST / (1 + 3 * ends.holds[end]))
        unit[best] = ends.unit[end[best]]
    if archive.binning.discrete.any() and len(rows := np.flatnonzero(task == FILL)):
        unit[rows] = placed(rng, archive, unit[rows], cells[rows], archive.binning.discrete)
    if len(rows := np.flatnonzero(task == AIM)):
        cells[rows] = anywhere(rng, edges, len(rows))
        blocks = archive.block(cells[rows])
        tried = np.isfinite(archive.distance[blocks]) & (origin[rows] < settings.AIM_FROM_NEAREST)
        unit[rows[tried]], known[rows[tried]] = archive.kept[blocks[tried]], True
        unit[rows] = placed(rng, archive, unit[rows], cells[rows], archive.binning.dimensions >= 0)
    return unit + settings.JITTER * (0.5 - unit) * rng.random(unit.shape), cells, known


def placed(rng: np.random.Generator, archive: Archive, unit: Floats, cells: Ints, axes: Bools) -> Floats:
    """The points, each moved into its cell along these axes, which are parameters."""
    layers = cells // CELLS**2
    dimension, value, values = archive.choices[layers].T
    chosen = np.flatnonzero(values > 1)
    unit[chosen, dimension[chosen]] = ((value + 0.5) / values)[chosen]
    dimensions, sizes = archive.binning.dimensions[archive.axes[layers]], archive.sizes[layers]
    row, side = np.nonzero(axes[archive.axes[layers]] & (sizes > 1))
    unit[row, dimensions[row, side]] = ((places(cells) + rng.random(sizes.shape)) / sizes)[row, side]
    return unit
