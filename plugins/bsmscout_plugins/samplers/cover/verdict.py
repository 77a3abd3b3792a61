"""The verdict on each plane: what holds each empty cell at its edge, and whether the plane is settled."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Bools, Ints
from bsmscout_plugins.samplers.archive import CELLS, STATES, Archive
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import BOX, NAMED, NOTHING
from bsmscout_plugins.samplers.cover.edges import AROUND, Edges, touching
from bsmscout_plugins.samplers.cover.growth import Growth

ALLOWED, BLOCKED, BOXED, OPEN = range(len(STATES))


@dataclass(frozen=True)
class Verdict:
    """On one layer. Its cells are numbered x * CELLS + y."""

    points: Ints
    """A valid point of each cell, or -1."""
    rim: Ints
    states: Ints
    """For each cell of the rim, an index into `STATES`."""
    causes: Ints
    by_slopes: bool
    """False if more than a few cells are closed only because all attempts at them failed."""
    recent_share: float
    held: bool
    """Whether the whole edge is closed, and no cell has lately been filled."""


def _joined(archive: Archive, layer: int, others: list[Archive]) -> Ints:
    """The points of a layer, with those of the other runs on the same grid."""
    points = archive.points.reshape(-1, CELLS**2)[layer].copy()
    for other in others:
        theirs = layer * CELLS**2 + np.flatnonzero(other.points.reshape(-1, CELLS**2)[layer] >= 0)
        fitted = archive.binning.fitted[archive.axes[layer]].any()
        points[(archive.cells_at(layer, other.marks[theirs]) if fitted else theirs) % CELLS**2] = other.points[theirs]
    return points


def _agreed(rim: Ints, causes: Ints) -> Ints:
    """For each closed cell, the causes that most closed cells near it name. One climb can end at a local limit.

    Constraints that hold an edge together come in no meaningful order, so the whole layer gets one order.
    """
    closed = np.count_nonzero(causes, axis=1) > 0
    if not closed.any():
        return causes
    kinds = np.unique(causes[causes != NOTHING])
    kinds = kinds[np.lexsort((-(causes[:, :1] == kinds).sum(axis=0), kinds == BOX))]
    named, (x, y) = (causes[:, :, None] == kinds).any(axis=1), np.divmod(rim, CELLS)
    grid = np.zeros((CELLS + 2 * settings.AGREEING,) * 2 + (len(kinds) + 1,), dtype=np.int16)
    grid[x + settings.AGREEING, y + settings.AGREEING] = np.column_stack([named, closed])
    votes = np.sum([grid[x + i, y + j] for i, j in np.ndindex((2 * settings.AGREEING + 1,) * 2)], axis=0)
    majority = 2 * votes[:, :-1] > votes[:, -1:]
    named = np.where(majority.any(axis=1, keepdims=True), majority, named) & closed[:, None]
    agreed = np.pad(kinds * named, ((0, 0), (0, NAMED)))
    return np.take_along_axis(agreed, np.argsort(agreed == NOTHING, axis=1, kind="stable")[:, :NAMED], axis=1)


def judge(edges: Edges, growth: Growth, layer: int, others: list[Archive], challenged: bool) -> Verdict:
    """By the evidence of one run. A cell that only another run has filled leaves the edge beside it open."""
    archive, points = edges.archive, _joined(edges.archive, layer, others)
    rim = np.flatnonzero(touching((points >= 0).reshape(CELLS, CELLS)) & edges.exists[layer])
    closed, by_slopes = edges.closed(layer * CELLS**2 + rim)
    strong = bool((closed & ~by_slopes).sum() <= settings.WEAK_SHARE * len(rim))
    # While a plane grows, a branch that was just found may still pass the cells that stopped the others.
    growing = growth.recent(archive.opened, settings.RECENT)[layer] > settings.GROWING * archive.filled[layer]
    closed &= challenged and not growing
    causes = _agreed(rim, edges.causes[layer * CELLS**2 + rim].astype(np.int64) * closed[:, None])
    states = np.where(closed, np.where((causes > BOX).any(axis=1), BLOCKED, BOXED), OPEN)
    quarter, half = (
        growth.recent(archive.opened, share)[layer] / max(archive.filled[layer], 1)
        for share in (settings.RECENT, 2 * settings.RECENT)
    )
    still = quarter <= settings.STILL if strong else half <= settings.STILL / 4
    return Verdict(points, rim, states, causes, strong, min(float(quarter), 1.0), bool(closed.all() and still))


def spread(verdict: Verdict, reach: int) -> tuple[Ints, Ints]:
    """The state and the causes of every cell. Within `reach`, an empty one takes those of the nearest on the rim."""
    side = CELLS + 2
    source = np.full((side, side), -2)  # a frame, and the filled cells, stop the spreading
    source[1:-1, 1:-1] = np.where(verdict.points >= 0, -2, -1).reshape(CELLS, CELLS)
    flat, steps = source.ravel(), AROUND[0] * side + AROUND[1]
    front = (verdict.rim // CELLS + 1) * side + verdict.rim % CELLS + 1
    flat[front] = np.arange(len(front))
    # A lone open cell between closed ones stays open, but says nothing about the area behind it.
    closed = np.append(verdict.states != OPEN, [False, False])
    front = front[closed[:-2] | (closed[flat[steps[:, None] + front]].sum(axis=0) < 2)]
    for ring in range(reach):
        # Straight steps are written last and win. Diagonal ones in every second ring make the distance nearly round.
        chosen: Bools = (AROUND == 0).any(axis=0)
        moves = np.concatenate([steps[~chosen][: 4 * (ring % 2)], steps[chosen]])
        targets, origins = (moves[:, None] + front).ravel(), np.tile(flat[front], len(moves))
        free = flat[targets] == -1
        flat[targets[free]], front = origins[free], np.unique(targets[free])
    nearest = np.maximum(source[1:-1, 1:-1].ravel(), -1)
    states = np.where(verdict.points >= 0, ALLOWED, np.append(verdict.states, OPEN)[nearest])
    return states, np.concatenate([verdict.causes, np.full((1, NAMED), NOTHING)])[nearest]
