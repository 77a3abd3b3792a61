"""Coverage: the cells of a 100 x 100 grid on a plane that hold a valid point."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from bsmscout.manifest.planes import Plane
from bsmscout.plugin.arrays import Columns, Floats, Ints
from bsmscout.reader import Scan

SIDE = 100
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


def spans_decades(low: float, high: float, share_below: Callable[[float], float]) -> bool:
    """Whether values between these ends need a logarithmic axis."""
    return low > 0 and high > 1e3 * low and share_below(0.02 * high) > 0.2


class Cells:
    """The occupied cells of some planes, taken block by block."""

    def __init__(
        self,
        planes: Sequence[Plane],
        ends: Mapping[str, tuple[float, float]],
        runs: int = 0,
        logarithmic: Collection[str] = (),
    ) -> None:
        self.ends, self.runs, self.logarithmic = ends, runs, logarithmic
        # One spare cell takes the points that are off the grid, and one spare run those that are not kept apart.
        self.first = {plane: np.full(SIDE**2 + 1, _NEVER) for plane in planes}
        self.seen = {plane: np.zeros((min(runs, _RUNS_APART) + 1, SIDE**2 + 1), dtype=bool) for plane in planes}

    def _bins(self, name: str, values: Floats) -> Ints:
        if name not in self.logarithmic:
            return bin_of(values, *self.ends[name], SIDE)
        (low, high), inside = np.log10(self.ends[name]), np.isfinite(values) & (values > 0)
        return bin_of(np.clip(np.log10(np.where(inside, values, np.nan)), low, high), low, high, SIDE)

    def add(self, block: Columns) -> None:
        bins = {name: self._bins(name, block[name]) for name in self.ends}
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


def grid(scan: Scan, planes: Sequence[Plane], runs: int = 0) -> Cells:
    """Empty cells that span each axis' range, or where it has none, the valid points."""
    names = names_of(planes)
    found = {name: (np.inf, -np.inf) for name in names if not scan.axes[name].bounded}
    for block in scan.coordinates(list(found)) if found else ():
        found = {name: extent(block[name], span) for name, span in found.items()}

    def share_below(name: str, size: float) -> float:
        counts = [((b[name] < size).sum(), np.isfinite(b[name]).sum()) for b in scan.blocks(name, status="valid")]
        below, total = np.sum(counts, axis=0)
        return below / total

    free = [name for name, (low, high) in found.items() if low < high and scan.axes[name].map_name is None]
    logarithmic = [name for name in free if spans_decades(*found[name], partial(share_below, name))]
    return Cells(planes, {name: found.get(name, (0.0, 1.0)) for name in names}, runs, logarithmic)


def coverage(scan: Scan, planes: Sequence[Plane] | None = None) -> dict[Plane, Ints]:
    """Coverage against evaluations: for each plane, entry k is the number of evaluations that filled k + 1 cells."""
    chosen = [(x, y) for x, y in (scan.planes if planes is None else planes)]
    cells = grid(scan, chosen)
    for block in scan.coordinates(names_of(chosen)):
        cells.add(block)
    return {plane: cells.arrivals(plane) for plane in chosen}
