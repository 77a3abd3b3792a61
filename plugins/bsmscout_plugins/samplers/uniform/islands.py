"""Cells of the box, each round one island, so that every island can descend at a level of its own.

Under one level for all, an island with a steep loss holds ever less of the volume, and its chains die out long before
the other islands have shrunk to its size. Cells are only ever divided and their levels only fall, so the levels remain
nested sets that hold the whole region: a poor choice of cells wastes chains, but needs no correction.
"""

from dataclasses import dataclass, field

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.uniform.gaps import Groups

GAP = 1.25
"""The least that makes two islands of one: see `Groups.among`."""
FEWEST_RESERVED = 20
"""Chains that keep an island alive."""
CHAINS_PER_CELL, FEWEST_POINTS, MOST_DIVISIONS = 24, 16, 32
"""Beyond these limits, no cell is divided."""


@dataclass
class Division:
    cell: int
    groups: Groups
    cells: Ints
    """The cell that each group became."""


@dataclass
class Islands:
    divisions: list[Division] = field(default_factory=list)
    levels: Floats = field(default_factory=lambda: np.zeros(1))
    """Of each cell. It counts where it is above the common level."""
    targets: Floats = field(default_factory=lambda: np.zeros(1))
    """The next levels."""

    def cell_of(self, unit: Floats) -> Ints:
        cell = np.zeros(len(unit), dtype=np.int64)
        for division in self.divisions:
            rows = np.flatnonzero(cell == division.cell)
            cell[rows] = division.cells[division.groups.of(unit[rows])]
        return cell

    def aim(self, cell: Ints, seen: Floats, level: float, kept: float, dimension: int) -> float:
        """Choose the cells' next levels and return the common one, which together keep this share of the heights seen.

        Each cell keeps its lowest heights up to a quota. The common level is where the lowest of the rest end.
        """
        alive = np.unique(cell)
        quota = int(_reserved(len(alive), len(cell)) * kept * seen.size)
        own, rest = np.zeros(len(self.levels)), []
        for each in alive:
            heights = np.sort(seen[:, cell == each], axis=None)
            if len(heights) <= quota:
                own[each] = np.inf
            elif _is_stalled(heights, dimension):
                rest.append(heights)
            else:
                own[each] = heights[quota]
                rest.append(heights[quota:])
        heights = np.sort(np.concatenate(rest))
        common = heights[int(kept * seen.size) - (seen.size - len(heights))]
        # Strictly below the quantile: to include it would bias the volume, and on a plateau would make no progress.
        self.targets = np.minimum(np.nextafter(np.maximum(own, common), 0), np.maximum(self.levels, level))
        return min(float(np.nextafter(common, 0)), level)

    def descend(self, unit: Floats, travel: Floats, chains: int) -> Ints:
        """Go to the next levels, and divide each cell in which gaps separate these points.

        Returns the former cell of every cell.
        """
        cell, former = self.cell_of(unit), list(range(len(self.levels)))
        counts = np.bincount(cell)
        room = chains // CHAINS_PER_CELL - int(np.count_nonzero(counts))
        for each in np.flatnonzero(counts >= FEWEST_POINTS).tolist():
            if room <= 0 or len(self.divisions) >= MOST_DIVISIONS:
                break
            # Chains that mix badly form clumps again and again. Their gaps stay narrow, while those of islands widen.
            gap = GAP * (1 + len(self.divisions) / 5)
            groups = Groups.among(unit[cell == each], travel[cell == each], gap)
            if new := int(groups.group.max()):
                self.divisions.append(Division(each, groups, np.append(each, len(former) + np.arange(new))))
                former += [each] * new
                room -= new
        self.levels = self.targets = self.targets[former]
        return np.array(former)


def _reserved(cells: int, chains: int) -> float:
    """Each cell's share of a level, whatever its heights. Of many cells most come to nothing, so all get less."""
    return min(max(1 / cells**2, FEWEST_RESERVED / chains), 0.5 / cells)


def _is_stalled(heights: Floats, dimension: int) -> bool:
    """Whether these sorted heights have settled on a minimum above 0. On the way to 0 they spread by 1 / dimension."""
    lowest, highest = float(heights[0]), float(heights[-1])
    return highest - lowest < 0.03 / dimension * (highest % 1)  # the whole part of a height counts skipped stages
