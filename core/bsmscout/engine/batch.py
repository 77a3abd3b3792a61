"""A batch of points on its way through the calculators and constraints."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from bsmscout.manifest.plan import Model
from bsmscout.plugin import Bools, Floats, Ints, Status


class Matrix(Mapping[str, Floats]):
    """Columns by name, as the rows of one matrix."""

    def __init__(self, rows: Mapping[str, int], values: Floats) -> None:
        self.rows, self.matrix = rows, values

    def __getitem__(self, name: str) -> Floats:
        return self.matrix[self.rows[name]]

    def __setitem__(self, name: str, values: Any) -> None:
        self.matrix[self.rows[name]] = values

    def __iter__(self) -> Iterator[str]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)


class Batch(Matrix):
    """Until it is judged, a point is `VALID` if nothing has gone wrong."""

    def __init__(self, model: Model, n: int) -> None:
        super().__init__(model.rows, np.empty((len(model.rows), n)))
        self.n = n
        self.status = np.zeros(n, dtype=np.int8)
        self.skipped = np.zeros(n, dtype=np.int64)
        self.violations = np.empty((len(model.bounds), n))
        """For each bound; NaN where it was not evaluated."""
        self.complete = True
        """Whether every bound was evaluated at every point."""
        self.fails: Bools
        self.terms: Floats
        """The violations after the loss's transform."""
        self.shares: Floats
        """The weighted terms, and 0 in place of NaN."""
        self.loss: Floats
        self.reasons: dict[int, str] = {}
        """Of the unphysical and the failed points."""
        self.evidence: dict[int, dict[str, bytes]] = {}
        self.files: dict[str, dict[int, bytes]] = {}

    @property
    def live(self) -> Bools:
        return self.status == Status.VALID.value

    def reject(self, points: Bools | Ints, status: Status, reason: str) -> None:
        """Give these points their status, unless they have one already."""
        rows = np.flatnonzero(points) if points.dtype == bool else points
        rows = rows[self.status[rows] == Status.VALID.value]
        self.status[rows] = status
        self.reasons.update(dict.fromkeys(rows.tolist(), reason))

    def worst(self) -> Ints:
        """For each excluded point, 1 + the index of the bound that adds most to its loss. For the others, 0."""
        excluded = self.status == Status.EXCLUDED.value
        return excluded * (1 + self.shares.argmax(axis=0)) if excluded.any() else excluded.astype(np.int64)
