"""The good points that all maps share."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Floats, Ints, State, StateFields

CHI2, POINT, COORDINATES = range(3)
"""The places in a row. After the coordinates of all mapped columns comes the point in the unit cube."""
NUMBERS, MOST_ROWS = 1_500_000, 40_000
"""The pool is thinned when it has so many."""
THINNED_CELLS = 100
"""Along each axis of a map, when the best point of each cell is kept."""
FIELDS = StateFields("added")


def best_in_cells(cells: Floats, scores: Floats) -> Ints:
    """The index of the lowest score in each cell. `cells` has one row for each axis."""
    order = np.lexsort((scores, *cells))
    cells = cells[:, order]
    return order[np.append(True, (cells[:, 1:] != cells[:, :-1]).any(axis=0))[: len(order)]]


class Pool:
    """Rows in the order in which they were added. Each has a serial number, so that a map can read only new ones."""

    def __init__(self, columns: int, dimension: int, maps: Sequence[Sequence[int]]) -> None:
        """`maps` has the places of the coordinates of each map."""
        self.unit = COORDINATES + columns
        """Where in a row the point in the unit cube begins."""
        self._maps, self._count, self.added = maps, 0, 0
        self._most = min(MOST_ROWS, max(NUMBERS // (self.unit + dimension), 100))
        self._rows, self._serials = np.empty((self._most, self.unit + dimension)), np.empty(self._most, dtype=np.int64)

    @property
    def rows(self) -> Floats:
        return self._rows[: self._count]

    def since(self, serial: int) -> Floats:
        return self.rows[np.searchsorted(self._serials[: self._count], serial) :]

    def add(self, rows: Floats, highest: float) -> None:
        """Rows with a chi2 above `highest` are left out, now and when it is thinned."""
        rows = rows[rows[:, CHI2] <= highest]
        serials = self.added + np.arange(len(rows))
        self.added += len(rows)
        if self._count + len(rows) > self._most:
            rows, serials = np.concatenate([self.rows, rows]), np.append(self._serials[: self._count], serials)
            kept, self._count = self._thinned(rows, highest), 0
            rows, serials = rows[kept], serials[kept]
        places = slice(self._count, self._count + len(rows))
        self._rows[places], self._serials[places], self._count = rows, serials, places.stop

    def _thinned(self, rows: Floats, highest: float) -> Ints:
        good = np.flatnonzero(rows[:, CHI2] <= highest)
        cells, kept = THINNED_CELLS, good
        while len(kept) > 0.6 * self._most:
            chosen = [good[rows[good, CHI2].argmin(), None]]
            for places in self._maps if cells else ():
                at = np.nan_to_num(rows[good][:, places].T)
                low, width = at.min(axis=1, keepdims=True), np.ptp(at, axis=1, keepdims=True) + 1e-300
                side = cells ** (3 - len(places))  # a curve may have as many cells as a plane
                chosen.append(good[best_in_cells(np.rint((at - low) / width * min(side, 5 * cells)), rows[good, CHI2])])
            kept, cells = np.unique(np.concatenate(chosen)), int(cells * 0.7)
        return kept

    def state(self) -> State:
        return FIELDS.write(self, rows=self.rows, serials=self._serials[: self._count])

    def restore(self, state: State) -> None:
        rows, serials = FIELDS.read(self, state, "rows", "serials")
        self._count = len(rows)
        self._rows[: len(rows)], self._serials[: len(rows)] = rows, serials
