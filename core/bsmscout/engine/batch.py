"""A batch of points on its way through the calculators and constraints."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bsmscout.manifest.plan import Model
from bsmscout.plugin import Bools, Floats, Ints, Status
from bsmscout.status import NOT_FINITE

_ARRAYS = {"matrix", "ids", "status", "skipped", "violations", "fails", "terms", "loss", "cause"}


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
    """Points with all their columns. Until it is judged, a point is `VALID` if nothing has gone wrong."""

    def __init__(self, model: Model, n: int, ids: Ints | None = None) -> None:
        super().__init__(model.rows, np.empty((len(model.rows), n)))
        self.n = n
        self.ids = np.arange(n) if ids is None else ids
        """Numbers by which the owner knows the points again, as they may come back in pieces."""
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

    def take(self, rows: Ints) -> "Batch":
        """Some of the points, in this order."""
        part = copy.copy(self)
        part.n = len(rows)
        for name in _ARRAYS & vars(self).keys():
            setattr(part, name, getattr(self, name).take(rows, axis=-1))
        part.reasons, part.evidence, part.files = [], {}, {}
        if self.reasons:
            used, places = np.unique(np.append(part.cause, -1), return_inverse=True)
            part.reasons, part.cause = [self.reasons[code] for code in used[1:]], places[:-1] - 1
        if self.evidence or self.files:
            pairs = list(enumerate(rows.tolist()))
            part.evidence = {new: self.evidence[old] for new, old in pairs if old in self.evidence}
            for name, contents in self.files.items():
                part.files[name] = {new: contents[old] for new, old in pairs if old in contents}
        return part

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        """Batches that have come equally far, one after the other."""
        if len(parts) == 1:
            return parts[0]
        whole = copy.copy(parts[0])
        for name in _ARRAYS & vars(whole).keys():
            setattr(whole, name, np.concatenate([getattr(part, name) for part in parts], axis=-1))
        whole.n, whole.reasons, whole.evidence, whole.files = 0, [], {}, {}
        for part in parts:
            if part.reasons:
                whole.cause[whole.n : whole.n + part.n] += len(whole.reasons) * (part.cause >= 0)
                whole.reasons += part.reasons
            whole.evidence.update((whole.n + row, files) for row, files in part.evidence.items())
            for name, contents in part.files.items():
                whole.files.setdefault(name, {}).update((whole.n + row, each) for row, each in contents.items())
            whole.n += part.n
            whole.complete &= part.complete
        return whole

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

    def reject_not_finite(self, points: Bools, values: Floats, name: str) -> None:
        """Fail those of the points whose value is NaN or infinite."""
        for lacking, ending in zip((np.isnan(values), np.isinf(values)), NOT_FINITE, strict=True):
            self.reject(points & lacking, Status.FAILED, name + ending)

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
