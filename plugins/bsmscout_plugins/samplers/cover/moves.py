"""Blind moves from the kept points. They need no smoothness; each kind and size is used as much as it pays."""

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.cover.atlas import Atlas
from bsmscout_plugins.samplers.cover.part import Batch, Part, Payoffs, reflect

ANYWHERE, FEW, NEIGHBOUR, DIFFERENCE, CROSS = range(5)
KINDS = 5
SIZES = 3.0 ** -np.arange(7)
ARMS = KINDS * len(SIZES)


def vary(rng: np.random.Generator, start: Floats, near: Floats, other: Floats, arms: Ints) -> Floats:
    """Move each start by its arm, a kind and a size, given a point near it and a point from anywhere."""
    n, dimension = start.shape
    kind, size = arms // len(SIZES), SIZES[arms % len(SIZES)]
    noise = rng.random((n, dimension)) - 0.5
    step = noise * (2 * size)[:, None]

    # Differences of valid points follow a thin region. A little noise keeps them from repeating a point.
    rows = np.flatnonzero((kind == NEIGHBOUR) | (kind == DIFFERENCE))
    difference = start[rows] - np.where((kind[rows] == NEIGHBOUR)[:, None], near[rows], other[rows])
    length = np.abs(difference).max(axis=1, keepdims=True)
    difference += noise[rows] * np.where(length > 0, 0.01 * length, 1.0)
    step[rows] = difference * (size[rows] * rng.standard_normal(len(rows)))[:, None]

    rows = np.flatnonzero((kind == FEW) | (kind == CROSS))
    crossing = kind[rows] == CROSS
    chosen = rng.random((len(rows), dimension)) < np.where(crossing, 0.6 * size[rows] ** 0.4, 1 / dimension)[:, None]
    chosen[np.arange(len(rows)), rng.integers(dimension, size=len(rows))] = True
    step[rows] = chosen * np.where(crossing[:, None], other[rows] - start[rows] + 0.02 * noise[rows], step[rows])
    return reflect(start + step)


class Moves(Part):
    saved = ("payoffs", "arms")

    def __init__(self, rng: np.random.Generator, atlas: Atlas) -> None:
        self.rng, self.atlas = rng, atlas
        self.payoffs = Payoffs(ARMS, memory=0.98, doubt=4)
        self.arms = np.zeros(0, dtype=np.int64)
        """Of the points last asked."""

    def ask(self, n: int) -> Floats:
        odds = np.cumsum(self.payoffs.rates() ** 2 + 0.05)
        self.arms = np.searchsorted(odds, self.rng.random(n) * odds[-1])
        blocks = self.atlas.draw(self.rng, n)
        self.atlas.charge(blocks, 0.05)
        return vary(self.rng, *self.atlas.company(self.rng, blocks), self.arms)

    def tell(self, batch: Batch) -> None:
        self.payoffs.add(self.arms, batch.gain)
