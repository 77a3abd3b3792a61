"""Coverage: the cells of a 100 x 100 grid on a plane that hold a valid point."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bsmscout.plugin.arrays import Columns, Floats, Ints

if TYPE_CHECKING:
    from bsmscout.result import Result

SIDE = 100
Plane = tuple[str, str]
_NEVER = np.iinfo(np.int64).max
_RUNS_APART = 1000


def bin_of(values: Floats, low: float, high: float, bins: int) -> Ints:
    """Equal bins from low to high, both included; -1 for a value that is beyond them or missing."""
    with np.errstate(all="ignore"):
        place = ((values - low) * (bins / ((high - low) or 1.0))).astype(np.int64)
    np.minimum(place, bins - 1, out=place)
    place[~((values >= low) & (values <= high))] = -1
    return place


def extent(values: Floats, so_far: tuple[float, float] = (np.inf, -np.inf)) -> tuple[float, float]:
    """The least and the greatest of the finite values."""
    low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    if not np.isfinite([low, high]).all():
        values = values[np.isfinite(values)]
        low, high = values.min(initial=np.inf), values.max(initial=-np.inf)
    return min(float(low), so_far[0]), max(float(high), so_far[1])


def spans(result: Result, names: Sequence[str]) -> dict[str, tuple[float, float]]:
    """The coordinates that the grid spans: an axis' range, or where it has none, that of the valid points."""
    found = {name: (np.inf, -np.inf) for name in names if not result.axes[name].bounded}
    for block in result.coordinates(list(found)) if found else ():
        found = {name: extent(block[name], span) for name, span in found.items()}
    return {name: found.get(name, (0.0, 1.0)) for name in names}


class Cells:
    """The occupied cells of some planes, taken block by block."""

    def __init__(self, planes: Sequence[Plane], ends: Mapping[str, tuple[float, float]], runs: int = 0) -> None:
        self.ends, self.runs = ends, runs
        # One spare cell takes the points that are off the grid, and one spare run those that are not kept apart.
        self.first = {plane: np.full(SIDE**2 + 1, _NEVER) for plane in planes}
        self.seen = {plane: np.zeros((min(runs, _RUNS_APART) + 1, SIDE**2 + 1), dtype=bool) for plane in planes}

    def add(self, block: Columns) -> None:
        bins = {name: bin_of(block[name], *ends, SIDE) for name, ends in self.ends.items()}
        offset = np.minimum(block["run"], min(self.runs, _RUNS_APART)) * (SIDE**2 + 1)
        for (x, y), first in self.first.items():
            cell = bins[x] * SIDE
            cell += bins[y]
            cell[(bins[x] | bins[y]) < 0] = SIDE**2
            np.minimum.at(first, cell, block["point"])
            cell += offset
            self.seen[x, y].reshape(-1)[cell] = True

    def arrivals(self, plane: Plane) -> Ints:
        """After how many evaluations each occupied cell got its first point, in rising order."""
        first = self.first[plane][:-1]
        return np.sort(first[first < _NEVER]) + 1

    def by_run(self, plane: Plane) -> Floats:
        """The cells that each run occupies by itself; NaN beyond the first thousand runs."""
        counts = [np.count_nonzero(cells) for cells in self.seen[plane][:-1, :-1]]
        return np.array(counts + [np.nan] * (self.runs - len(counts)), dtype=float)


def names_of(planes: Sequence[Plane]) -> list[str]:
    return list(dict.fromkeys(name for plane in planes for name in plane))


def coverage(result: Result, planes: Sequence[Plane] | None = None) -> dict[Plane, Ints]:
    """Coverage against evaluations: for each plane, entry k is the number of evaluations that filled k + 1 cells."""
    chosen = [(x, y) for x, y in (result.planes if planes is None else planes)]
    cells = Cells(chosen, spans(result, names_of(chosen)))
    for block in result.coordinates(names_of(chosen)):
        cells.add(block)
    return {plane: cells.arrivals(plane) for plane in chosen}
