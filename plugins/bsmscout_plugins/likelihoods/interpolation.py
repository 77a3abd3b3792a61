"""Cubic interpolation on a grid, which does not ring at kinks and steps."""

import itertools
from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Floats


def _slopes(values: Floats, nodes: Floats, axis: int) -> Floats:
    """Those of the parabola through three nodes, and at most 3 times either secant (Hyman 1983, SIAM JSSC 4, 645)."""
    values = np.moveaxis(values, axis, -1)
    secants = np.abs(np.diff(values) / np.diff(nodes))
    secants = np.concatenate([secants[..., :1], secants, secants[..., -1:]], axis=-1)
    most = 3 * np.minimum(secants[..., 1:], secants[..., :-1])
    return np.moveaxis(np.clip(np.gradient(values, nodes, axis=-1, edge_order=2), -most, most), -1, axis)


class HermiteGrid:
    """A function with a continuous slope through the values on a grid. SciPy's form takes a millisecond a point."""

    def __init__(self, nodes: Sequence[Floats], values: Floats) -> None:
        self.nodes = nodes
        self._derivatives: dict[tuple[int, ...], Floats] = {(): values}
        """By their order, 0 or 1, along each axis."""
        for axis, along in enumerate(nodes):
            self._derivatives = {
                (*orders, order): _slopes(known, along, axis) * (values != 0) if order else known
                for orders, known in self._derivatives.items()
                for order in (0, 1)
            }  # a Delta chi2 of exactly 0 is a minimum, where the slope is 0

    def __call__(self, points: Floats) -> Floats:
        """`points` has one row for each axis, and lies within the grid."""
        cells, weights = [], []
        for along, x in zip(self.nodes, points, strict=True):
            cell = np.searchsorted(along[1:-1], x, side="right")
            width = along[cell + 1] - along[cell]
            t = (x - along[cell]) / width
            s = 1 - t
            cells.append(cell)
            weights.append([[s * s * (1 + 2 * t), t * t * (1 + 2 * s)], [width * t * s * s, -width * s * t * t]])
        result = np.zeros(points.shape[1])
        for orders, known in self._derivatives.items():
            for corner in itertools.product((0, 1), repeat=len(cells)):
                share = known[tuple(cell + end for cell, end in zip(cells, corner, strict=True))]
                for weight, order, end in zip(weights, orders, corner, strict=True):
                    share *= weight[order][end]
                result += share
        return result
