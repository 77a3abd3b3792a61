"""Finding the groups of chains that gaps separate."""

import math
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved


@dataclass
class Groups(Saved):
    """A partition of space: each point belongs to the group of its nearest anchor."""

    origin: Floats
    normals: Floats
    """Shape (dimension, anchors). With `offsets`, they give minus half the squared distances, up to a common term."""
    offsets: Floats
    group: Ints
    """Of each anchor, from 0 on."""

    FIELDS = StateFields("origin", "normals", "offsets", "group")

    @classmethod
    def among(cls, unit: Floats, travel: Floats, gap: float) -> "Groups":
        """Of chains at these points. How far they travel says what is near.

        Groups lie `gap` times further apart than the furthest that any point is from its anchor.
        """
        origin, metric = unit.mean(axis=0), _whitening(travel)
        if (idle := _idle(unit, metric)).any() and not idle.all():
            metric = np.eye(len(idle))[:, ~idle] @ _whitening(travel[:, ~idle])
        anchors, group = _linked_anchors((unit - origin) @ metric, gap)
        return cls(origin, metric @ anchors.T, (anchors**2).sum(axis=1) / 2, group)

    def of(self, unit: Floats) -> Ints:
        nearness = (unit - self.origin) @ self.normals
        nearness -= self.offsets
        return np.take(self.group, nearness.argmax(axis=1))


def _idle(unit: Floats, metric: Floats) -> Bools:
    """The parameters that fill their range, whatever the others do. They would add noise to every distance."""
    filled = np.abs(np.sort(unit, axis=0) - np.linspace(0, 1, len(unit))[:, None]).max(axis=0) < 0.2
    # A variance times the diagonal of the inverse covariance is 1 if there are no correlations.
    inflation = (np.linalg.inv(metric) ** 2).sum(axis=0) * (metric**2).sum(axis=1)
    return np.asarray(filled & (inflation < 2))


def _whitening(travel: Floats) -> Floats:
    """The linear map that makes the travels equally long in all directions."""
    travel = travel[travel.any(axis=1)]
    count, dimension = travel.shape
    metric = np.eye(dimension)
    if count < 4:
        return metric
    doubt = 1e-12 if count >= 4 * dimension else 1.0  # few chains cannot measure many correlations
    # Only directions count, which keeps jumps between islands from having much say: Tyler's estimator of scatter.
    for _ in range(3):
        directions = travel / np.linalg.norm(travel @ metric, axis=1, keepdims=True)
        scatter = directions.T @ directions
        spread = np.diag(scatter) + 1e-24 * np.trace(scatter)
        metric = np.linalg.inv(np.linalg.cholesky((1 - doubt) * scatter + doubt * np.diag(spread))).T
    return metric


def _linked_anchors(points: Floats, gap: float) -> tuple[Floats, Ints]:
    """Anchors that cover the points, each the furthest from those before it, and the group of each."""
    count = math.isqrt(len(points))
    chosen, squares, nearest = [], np.empty((count, len(points))), np.full(len(points), np.inf)
    for row in squares:
        chosen.append(nearest.argmax())
        away = points - points[chosen[-1]]
        np.einsum("ij,ij->i", away, away, out=row)
        np.minimum(nearest, row, out=nearest)
    gap = max(gap, (25 / count) ** (1 / points.shape[1]))  # few points in few dimensions leave gaps by chance
    anchor, point = np.nonzero(squares <= gap**2 * nearest.max())
    linked = np.eye(count, dtype=bool)
    linked[anchor, squares.argmin(axis=0)[point]] = True
    linked = np.linalg.matrix_power(linked | linked.T, count)
    return points[chosen], np.unique(linked.argmax(axis=1), return_inverse=True)[1]
