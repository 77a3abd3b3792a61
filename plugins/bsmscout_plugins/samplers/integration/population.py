"""Evaluated points, and the arithmetic of their weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved


@dataclass
class Population(Saved):
    """Points with all that the integrand depends on."""

    unit: Floats
    distance: Floats
    """From the allowed region, as `Loss.distance` gives it."""
    chi2: Floats
    """0 for an invalid point, and for every point if the likelihood is not used."""
    point: Ints

    FIELDS = StateFields("unit", "distance", "chi2", "point")

    @classmethod
    def unevaluated(cls, count: int, dimension: int) -> "Population":
        return cls(np.zeros((count, dimension)), np.full(count, np.inf), np.zeros(count), np.full(count, -1))

    @classmethod
    def joined(cls, parts: Sequence["Population"]) -> "Population":
        return cls(*map(np.concatenate, zip(*(part._arrays for part in parts), strict=True)))

    @property
    def _arrays(self) -> tuple[Any, ...]:
        return self.unit, self.distance, self.chi2, self.point

    @property
    def valid(self) -> Bools:
        return self.distance == 0

    def __len__(self) -> int:
        return len(self.point)

    def __getitem__(self, rows: Any) -> "Population":
        return Population(*(array[rows] for array in self._arrays))

    def __setitem__(self, rows: Any, other: "Population") -> None:
        for array, values in zip(self._arrays, other._arrays, strict=True):
            array[rows] = values


class Buffer(Saved):
    """An array that grows at its end, at a constant cost for each row."""

    FIELDS = StateFields("rows")

    def __init__(self, *row_shape: int, dtype: Any = float) -> None:
        self.rows = np.zeros((0, *row_shape), dtype=dtype)

    @property
    def rows(self) -> Any:
        return self._room[: self._count]

    @rows.setter
    def rows(self, rows: Any) -> None:
        self._room, self._count = rows, len(rows)

    def __len__(self) -> int:
        return self._count

    def extend(self, rows: Any) -> None:
        end = self._count + len(rows)
        if end > len(self._room):
            self._room = np.resize(self._room, (end + end // 2, *self._room.shape[1:]))
        self._room[self._count : end], self._count = rows, end


def log_sum(logs: Any) -> float:
    """ln(sum(exp(logs))), which is -inf for no terms."""
    largest = float(np.max(logs, initial=-math.inf))
    return largest if math.isinf(largest) else largest + math.log(np.exp(np.subtract(logs, largest)).sum())


def effective_size(weights: Floats) -> float:
    """How many equal weights would give a mean of the same variance (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def resampled(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Rows in proportion to their weights. Systematic resampling adds the least noise, and keeps the order."""
    total = np.cumsum(weights)
    return np.searchsorted(total, (np.arange(count) + 1 - rng.random()) / count * total[-1])


def thinned(weights: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """At most so many of the rows, with weights that keep every mean: light rows are dropped, or made heavier."""
    if np.count_nonzero(weights) <= count:
        return np.flatnonzero(weights), weights[weights > 0]
    rows, times = np.unique(resampled(weights, count, rng), return_counts=True)
    step = weights.sum() / count
    return rows, np.where(weights[rows] > step, weights[rows], times * step)
