"""The default model of the `pyod` detector, without that package, whose import and calls cost far more than this."""

from typing import Self

import numpy as np

from bsmscout.plugin import Floats

AT_ONCE = 50_000
"""Distances, so that they stay in the processor's cache."""


class Neighbours:
    """A point's distance to its k-th nearest neighbour, with the interface and the scores of pyod's KNN."""

    def __init__(self, n_neighbors: int = 5) -> None:
        self.k = n_neighbors

    def fit(self, points: Floats) -> Self:
        self._known = np.vstack([-2 * points.T, np.vecdot(points, points)])
        self.decision_scores_ = self._distance(points, self.k + 1)  # the nearest to each of these is itself
        return self

    def decision_function(self, points: Floats) -> Floats:
        return self._distance(points, self.k)

    def _distance(self, points: Floats, k: int) -> Floats:
        # |p - q|^2 = |p|^2 + (p, 1) . (-2 q, |q|^2)
        padded, squares = np.ones((len(points), len(self._known))), np.vecdot(points, points)
        padded[:, :-1] = points
        step = max(AT_ONCE // self._known.shape[1], 16)
        for start in range(0, len(points), step):
            products = padded[start : start + step] @ self._known
            products.partition(k - 1)
            squares[start : start + step] += products[:, k - 1]
        return np.sqrt(np.maximum(squares, 0))
