"""The maps as rows of `cells.parquet`."""

import math

import numpy as np

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.archive import STATES, PlaneCells
from bsmscout_plugins.samplers.profile.grid import NodeGrid
from bsmscout_plugins.samplers.profile.pool import CHI2, POINT
from bsmscout_plugins.samplers.profile.profile_map import ProfileMap

ALLOWED, BLOCKED, BOX, OPEN = map(STATES.index, ("allowed", "blocked", "box", "open"))
FILLED = 1.6
"""Stored points fill a grid if halving its cells along an axis makes this many times as many occupied."""


def _scale_of(profile: ProfileMap, rows: Floats) -> list[int]:
    """The finest scale at which these rows fill their region."""
    axes = profile.axes
    spreads = [float(np.ptp(np.nan_to_num(rows[:, axis.place]))) for axis in axes]
    scale = [axis.first_scale(spread) for axis, spread in zip(axes, spreads, strict=True)]
    for side, (axis, spread) in enumerate(zip(axes, spreads, strict=True)):
        while 0 < spread < 4 * axis.spacing(scale[side]) and axis.can_refine(axis.spacing(scale[side]), 1e-3):
            scale[side] -= 1

    def occupied(scale: list[int]) -> int:
        return sum(1 for _ in NodeGrid(axes, scale).bin(rows))

    for side in [*range(len(axes))] * 4:
        finer = [each - (k == side) for k, each in enumerate(scale)]
        if spreads[side] < profile.resolution * axes[side].spacing(scale[side]):
            scale = finer if occupied(finer) >= FILLED * occupied(scale) else scale
    return scale


def picture(profile: ProfileMap, rows: Floats, best: float) -> NodeGrid:
    """The map's grid once that covers the region. Until then, the best of these rows in the cells of a coarser one."""
    if profile.complete:
        return profile.grid
    grid = NodeGrid(profile.axes, profile.shown or _scale_of(profile, rows[rows[:, CHI2] <= best + profile.depth]))
    for key, score, row in grid.bin(rows, by_chi2=not profile.shown):
        grid.put(key, score, row)
    return grid


def plane_cells(grid: NodeGrid, trusted: bool, whole: bool, blockers: list[str], texts: dict[str, int]) -> PlaneCells:
    """`trusted` says whether the map's own minima can be taken as global. New names of blockers join `texts`.

    If the map is `whole`, a node that was never checked lies beyond the last contour, and is left out.
    """
    axes, table = grid.axes, []
    for key, node in sorted(each for each in grid.nodes.items() if each[1].held or not whole):
        names = [blockers[index] for index in node.blockers]
        cells, held = grid.cells(key), trusted and node.held
        places = [index * cell for index, cell in zip(key, cells, strict=False)]
        if node.row is not None and (node.offset <= 0.5 or (len(axes) == 1 and not names)):
            state, names, point, chi2 = ALLOWED if held else OPEN, [], node.row[POINT], node.chi2
            places = [node.row[axes[0].place]] if len(axes) == 1 else places
        elif node.done and (names or not held):
            state, point, chi2 = OPEN if not held else BOX if names == ["box"] else BLOCKED, -1, math.nan
            names = [name for name in names if name != "box" and held]
        else:
            continue
        edges = [math.nan] * 4
        for side, (axis, place, cell) in enumerate(zip(axes, places, cells, strict=True)):
            half = 0.0 if len(axes) == 1 and point >= 0 else (cell - 1) // 2 if axis.steps else cell / 2
            edges[2 * side : 2 * side + 2] = place - half, place + half
        table.append((*edges, state, texts.setdefault(", ".join(names), len(texts)), point, chi2))
    columns = np.array(table, dtype=float).reshape(-1, 8).T
    for side, axis in enumerate(axes):
        columns[2 * side : 2 * side + 2] = np.sort(axis.values(columns[2 * side : 2 * side + 2].copy()), axis=0)
    x, y = [*(axis.name for axis in axes), ""][:2]
    return PlaneCells._make([x, y, *columns[:4], *columns[4:7].astype(np.int64), columns[7]])
