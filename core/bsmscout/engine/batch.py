"""A batch of points on its way through the calculators and constraints."""

from collections.abc import Iterator, Mapping, Sequence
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
        self.loss: Floats
        self.reasons: list[tuple[Status, str]] = []
        """Why points were unphysical or failed. Empty if none was."""
        self.cause = np.full(n, -1)
        """For each such point, its place in `reasons`."""
        self.evidence: dict[int, dict[str, bytes]] = {}
        self.files: dict[str, dict[int, bytes]] = {}

    @property
    def live(self) -> Bools:
        return self.status == Status.VALID.value

    @property
    def failed(self) -> Ints:
        return np.flatnonzero(self.status == Status.FAILED.value)

    def reject(self, points: Bools, status: Status, reason: str) -> None:
        """Give these points their status, unless they have one already."""
        if len(rows := np.flatnonzero(points & self.live)):
            self.reject_each(rows, [(status, reason)], 0)

    def reject_each(self, rows: Ints, reasons: Sequence[tuple[Status, str]], which: Ints | int) -> None:
        self.status[rows] = np.array([status for status, _ in reasons])[which]
        self.cause[rows] = len(self.reasons) + which
        self.reasons += reasons

    def reason(self, row: int) -> str:
        """Empty unless the point is unphysical or failed."""
        return self.reasons[self.cause[row]][1] if self.cause[row] >= 0 else ""

    def reason_column(self, model: Model) -> tuple[Ints, list[str]]:
        """Codes, and the text of each. That of an excluded point is the first bound that it fails."""
        excluded, usual = self.status == Status.EXCLUDED.value, model.exclusion_reasons
        codes = excluded * (1 + self.fails.argmax(axis=0)) if excluded.any() else np.zeros(self.n, dtype=np.int64)
        if self.reasons:
            codes = np.where(self.cause < 0, codes, len(usual) + self.cause)
        return codes, [*usual, *(text for _, text in self.reasons)]
