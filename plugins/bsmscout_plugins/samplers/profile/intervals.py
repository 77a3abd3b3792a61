"""Confidence intervals from a profile along one column."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.grid import Node, NodeGrid
from bsmscout_plugins.samplers.profile.pool import CHI2
from bsmscout_plugins.samplers.profile.settings import (
    END_PRECISION,
    END_SHORTFALL,
    END_WIDTH,
    LEVELS,
    SAME,
    STIFFNESS,
    Key,
)

STOPPED = 0.15
"""A point that stays so many cells short of its node was stopped by a bound, and not by the slope of chi2."""
WIDEST_GAP = 2.5
"""In cells. Good points that lie further apart, with no node between them, are not known to be connected."""
TURNS = (-1, 0, 1)
"""A periodic column is laid out three times, so that an interval and its ends are found across the seam."""


class End(NamedTuple):
    """One end of an interval, in the coordinate of its column."""

    at: float
    inner: Floats
    """The outermost row that is known to lie in the interval."""
    outer: float
    """The nearest place that is known to lie outside it; NaN if there is none."""
    certain: bool
    """Whether the solver converged there."""
    stopped: Node | None
    """The node that a bound kept from going further."""
    shortfall: float = 0.0
    """From the outermost node in the interval up to the level, in standard deviations."""


def _outside(grid: NodeGrid, highest: float) -> list[tuple[float, float, Node]]:
    """Places at which the profile is above `highest`, in order, each with its chi2 and its node."""
    axis, places = grid.axes[0], []
    for key, node in grid.nodes.items():
        target = key[0] * grid.cells(key)[0]
        if node.done and node.chi2 > highest:
            places.append((target if node.row is None else node.row.item(axis.place), node.chi2, node))
        elif node.done and node.score + STIFFNESS * node.offset**2 > highest:
            # The penalty's slope is that of the profile, which therefore passes the level before the node.
            places.append((target % 1 if axis.periodic else target, math.inf, node))
    if axis.periodic:
        places = [(place + turn, chi2, node) for place, chi2, node in places for turn in TURNS]
    return sorted(places, key=lambda place: place[0])


def pieces(grid: NodeGrid, rows: Floats, best: float, level: float) -> list[tuple[End, End]]:
    """The stretches in which the profile is at most `level` above `best`. `rows` are valid points of any quality."""
    axis, highest, spacing = grid.axes[0], best + level, grid.spacing[0]
    solved = [node.row for node in grid.nodes.values() if node.done and node.row is not None and node.chi2 <= highest]
    rows = np.concatenate(
        [rows[(rows[:, CHI2] <= highest) & np.isfinite(rows[:, axis.place])], *(row[None] for row in solved)]
    )
    if not len(rows):
        return []
    heights = sorted((row.item(axis.place), row.item(CHI2)) for row in solved)
    if axis.periodic:
        rows = np.concatenate([rows + turn * (np.arange(rows.shape[1]) == axis.place) for turn in TURNS])
        heights = [(place + turn, chi2) for turn in TURNS for place, chi2 in heights]
    order, outside = np.argsort(rows[:, axis.place], kind="stable"), _outside(grid, highest)
    at, places = rows[order, axis.place], [place[0] for place in outside]
    certain = [place for place, chi2, node in outside if node.held and chi2 > highest + SAME]  # not by rounding
    apart = (np.diff(np.searchsorted(certain, at)) > 0) | (
        np.diff(at) > (0 if axis.unordered else WIDEST_GAP * spacing)
    )
    starts = np.append(0, np.flatnonzero(apart) + 1).tolist()

    def end(first: int, last: int, side: int) -> End:
        inner = rows[order[last if side > 0 else first]]
        edge = inner.item(axis.place)
        beyond = bisect.bisect_right(places, edge) if side > 0 else bisect.bisect_left(places, edge) - 1
        if not 0 <= beyond < len(places) or abs(places[beyond] - edge) > WIDEST_GAP * spacing:
            face = float(axis.steps - 1 if axis.steps else 1) * (side > 0)
            node = grid.nodes.get((round(face / spacing), 0))
            reaches = axis.dimension >= 0 and abs(face - edge) < 1.5 * spacing and node and node.done and not axis.steps
            return End(face if reaches else edge, inner, math.nan, False, None)
        outer, above, node = outside[beyond]
        within = [height for height in heights if at[first] <= height[0] <= at[last]] or [(edge, inner[CHI2])]
        near, below = within[-1 if side > 0 else 0]
        # The root of Delta chi2 is linear for a Gaussian.
        low, high = math.sqrt(max(below - best, 0)), math.sqrt(above - best)
        crossing = edge if axis.steps else near + (outer - near) * (math.sqrt(level) - low) / (high - low)
        stopped = node if above == math.inf and node.offset > STOPPED else None
        return End(side * max(side * crossing, side * edge), inner, outer, node.held, stopped, math.sqrt(level) - low)

    ends = [start - 1 for start in starts[1:]] + [len(at) - 1]
    found = [(end(first, last, -1), end(first, last, 1)) for first, last in zip(starts, ends, strict=True)]
    if axis.periodic:
        return [(_within_turn(low), _within_turn(high)) for low, high in found if low.at < 1 and high.at >= 0]
    return found


def _within_turn(end: End) -> End:
    return end if 0 <= end.at <= 1 else End(float(end.at > 1), end.inner, math.nan, False, None)


def _widest_gap(axis: Coordinate, end: End, width: float) -> float:
    """Between the nodes around an end. The width is no measure for a one-sided limit, or over many decades."""
    edge = end.inner.item(axis.place)
    inner, outer = axis.values(np.array([edge, end.outer])).tolist()
    if axis.steps or end.shortfall <= END_SHORTFALL or not inner or inner == outer:
        return END_WIDTH * width
    return float(min(END_WIDTH * width, END_PRECISION * abs((end.outer - edge) * inner / (outer - inner))))


def open_ends(grid: NodeGrid, rows: Floats, best: float) -> dict[Key, Floats]:
    """New nodes for the ends that are not yet known well enough, each with a row to start from."""
    axis, spacing, wanted = grid.axes[0], grid.spacing[0], {}
    for low, high in (piece for level in LEVELS.values() for piece in pieces(grid, rows, best, level)):
        for end in (end for end in (low, high) if end.certain):
            edge, widest = end.inner.item(axis.place), _widest_gap(axis, end, high.at - low.at)
            gap = abs(end.outer - edge)
            if gap <= max(widest, 1e-9 * spacing) or not axis.can_refine(gap, abs(edge)):
                continue
            halvings = max(math.ceil(math.log2(spacing / max(0.7 * widest, gap / 8))), 1)
            halvings = min(halvings, grid.scale[0]) if axis.steps else halvings
            cell = spacing / 2**halvings
            first, last = sorted((edge / cell, end.outer / cell))
            between = range(math.floor(first) + 1, math.ceil(last))
            keys = {i: (i % round(1 / cell) if axis.periodic else i, halvings) for i in between}
            free = [i for i in between if keys[i] not in grid.nodes]
            aim = (0.5 * (edge + end.outer) if axis.steps else end.at) / cell
            for index in sorted(free, key=lambda i: abs(i - aim))[:2]:
                wanted[keys[index]] = end.inner
    return wanted
