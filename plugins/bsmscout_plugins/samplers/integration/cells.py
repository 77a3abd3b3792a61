"""Cells of the box, each round one island, so that every island can descend at a limit of its own.

Under one limit for all, an island with a steep loss holds ever less of the volume, and its chains die out long before
the other islands have shrunk to its size. Cells are only ever divided and their limits only fall, so the levels remain
nested sets that hold the whole region: a poor choice of cells wastes chains, but needs no correction.
"""

from typing import ClassVar

import numpy as np

from bsmscout.plugin import Floats, Ints, Loss, StateFields
from bsmscout_plugins.samplers.integration.gaps import Groups
from bsmscout_plugins.samplers.integration.levels import KEPT
from bsmscout_plugins.samplers.integration.saved import Saved

GAP = 1.25
"""The smallest gap that divides a cell. See `Groups.among` for its unit."""
FEWEST_RESERVED = 20
"""So many chains are reserved for each island, which keeps it alive."""
CHAINS_PER_CELL, FEWEST_POINTS, MOST_DIVISIONS = 24, 16, 32
"""A cell is divided only if each cell keeps so many chains, it has so many points, and there are fewer divisions."""


class IslandCells(Saved):
    """A partition of the box, with a limit on the distance from the region for each cell."""

    FIELDS = StateFields("children", "limits", "next_limits")
    PARTS: ClassVar = {"divisions": Groups}

    def __init__(self) -> None:
        self.divisions: list[Groups] = []
        self.children: list[Ints] = []
        """Of each division, the cell that each group became. The first is the cell that was divided."""
        self.limits = self.next_limits = np.full(1, np.inf)

    def of(self, unit: Floats) -> Ints:
        cell = np.zeros(len(unit), dtype=np.int64)
        for groups, children in zip(self.divisions, self.children, strict=True):
            rows = np.flatnonzero(cell == children[0])
            cell[rows] = children[groups.of(unit[rows])]
        return cell

    def aim(self, cell: Ints, distance: Floats, chains: int, dimension: int) -> float:
        """Choose the next limits, which together keep the share `KEPT` of these states, and return the common one.

        Each cell keeps its nearest states up to a quota. The common limit is where the nearest of the rest end.
        """
        alive = np.unique(cell)
        # Of many cells most come to nothing, so all get less.
        reserved = min(max(1 / len(alive) ** 2, FEWEST_RESERVED / chains), 0.5 / len(alive))
        quota, own, rest = int(reserved * KEPT * len(cell)), np.zeros(len(self.limits)), []
        for each in alive:
            ordered = np.sort(distance[cell == each])
            if len(ordered) <= quota:
                own[each] = np.inf
            elif _is_stalled(ordered, dimension):
                rest.append(ordered)
            else:
                own[each] = ordered[quota]
                rest.append(ordered[quota:])
        ordered = np.sort(np.concatenate(rest))
        common = ordered[int(KEPT * len(cell)) - (len(cell) - len(ordered))]
        # Strictly below the quantile: to include it would bias the volume, and on a plateau would make no progress.
        self.next_limits = np.minimum(np.nextafter(np.maximum(own, common), 0), self.limits)
        return min(float(np.nextafter(common, 0)), float(self.limits.min()))

    def descend(self, unit: Floats, travel: Floats, chains: int) -> Ints:
        """Go to the next limits, and divide each cell in which gaps separate these points.

        Returns the former cell of every cell.
        """
        cell, former = self.of(unit), list(range(len(self.limits)))
        counts = np.bincount(cell)
        room = chains // CHAINS_PER_CELL - int(np.count_nonzero(counts))
        for each in np.flatnonzero(counts >= FEWEST_POINTS).tolist():
            if room <= 0 or len(self.divisions) >= MOST_DIVISIONS:
                break
            # Chains that mix badly form clumps again and again. Their gaps stay narrow, while those of islands widen.
            groups = Groups.among(unit[cell == each], travel[cell == each], GAP * (1 + len(self.divisions) / 5))
            if new := int(groups.group.max()):
                self.divisions.append(groups)
                self.children.append(np.append(each, len(former) + np.arange(new)))
                former += [each] * new
                room -= new
        self.limits = self.next_limits = self.next_limits[former]
        return np.array(former)


def _is_stalled(ordered: Floats, dimension: int) -> bool:
    """Whether these sorted distances have settled above 0. On the way to 0 they spread by 1 / dimension."""
    (lowest, highest), skipped = Loss.decode(ordered[[0, -1]])
    return bool(skipped[0] == skipped[1] and lowest > (1 - 0.03 / dimension) * highest)
