"""Regions of the unit cube whose volumes are known exactly.

Each loss is 0 inside, NaN where a point is unphysical, and inf where it fails.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.spatial.distance import pdist


@dataclass(frozen=True)
class Region:
    dimension: int
    log10_volume: float
    loss: Callable[[np.ndarray], np.ndarray]
    """From points of shape (n, dimension) to violations of shape (n,) or (constraints, n)."""
    island: Callable[[np.ndarray], np.ndarray] | None = None
    """Which points belong to the smaller island, whose share of the region is `share`."""
    share: float = 0.0
    kinds: dict = field(default_factory=dict)
    """`steps`, `unordered` and `periodic` of the sampler's context."""
    limits: Sequence[tuple[float, float]] = ()
    """If given, `loss` gives quantities in place of violations, and each must lie within its limits."""


def radius(dimension, log10_volume):
    """Of the ball with this volume."""
    log_unit_ball = dimension / 2 * math.log(math.pi) - math.lgamma(dimension / 2 + 1)
    return math.exp((log10_volume * math.log(10) - log_unit_ball) / dimension)


def beyond(x, centre, size):
    return np.maximum(np.linalg.norm(x - centre, axis=1) - size, 0)


def ball(dimension, log10_volume, free=0):
    """With `free` more parameters on which nothing depends."""
    size = radius(dimension, log10_volume)
    assert size < 0.45
    return Region(dimension + free, log10_volume, lambda x: beyond(x[:, :dimension], 0.55, size))


def corner(dimension, log10_volume):
    """A simplex in a corner of the box: sum(x) < c has the volume c^d / d!."""
    size = math.exp((log10_volume * math.log(10) + math.lgamma(dimension + 1)) / dimension)
    assert size < 1
    return Region(dimension, log10_volume, lambda x: np.maximum(x.sum(axis=1) - size, 0))


def shell(dimension, log10_volume):
    inner = (0.4**dimension - radius(dimension, log10_volume) ** dimension) ** (1 / dimension)

    def loss(x):
        distance = np.linalg.norm(x - 0.5, axis=1)
        return np.maximum(distance - 0.4, 0) + np.maximum(inner - distance, 0)

    return Region(dimension, log10_volume, loss)


def filament(dimension, log10_volume):
    """A tube round a curve, which is a sheared cylinder."""
    size = radius(dimension - 1, log10_volume)
    assert size < 0.25

    def loss(x):
        return beyond(x[:, 1:], 0.5 + 0.25 * np.sin(3 * x[:, :1] + np.arange(dimension - 1)), size)

    return Region(dimension, log10_volume, loss)


def islands(dimension, log10_volume, share=0.2, steepness=1):
    small, large = (radius(dimension, log10_volume + math.log10(part)) for part in (share, 1 - share))
    assert large < 0.25

    def loss(x):
        return np.minimum(steepness * beyond(x, 0.25, small), beyond(x, 0.75, large))

    return Region(dimension, log10_volume, loss, lambda x: x[:, 0] < 0.5, share)


def archipelago(dimension, log10_volume, slopes, powers=None, free=0, traps=0, seed=0):
    """Ellipsoids of equal volume, placed, stretched and turned at random, with a loss of slope * distance^power each.

    The last is the one that is watched. `traps` adds gentle basins whose floors are not valid.
    """
    rng, count = np.random.default_rng(seed), len(slopes)
    size = radius(dimension, log10_volume - math.log10(count))
    stretch = rng.uniform(-0.4, 0.4, (count + traps, 1, dimension))
    turns = np.linalg.qr(rng.standard_normal((count + traps, dimension, dimension)))[0]
    shapes, reach = turns * np.exp(stretch - stretch.mean(axis=2, keepdims=True)), size * np.exp(np.ptp(stretch))
    while True:
        centres = rng.uniform(0.15, 0.85, (count + traps, dimension))
        if pdist(centres).min() > max(2 * reach, 0.15):
            break
    assert np.all(size * np.linalg.norm(np.linalg.inv(shapes), axis=1) < np.minimum(centres, 1 - centres))

    def each(x):
        distances = np.linalg.norm((x[:, :dimension] - centres[:, None]) @ shapes, axis=2)
        outside = np.maximum(distances[:count] - size, 0) ** np.c_[powers or [1] * count]
        return np.vstack([np.c_[slopes] * outside, 0.02 + 0.5 * distances[count:]])

    return Region(
        dimension + free, log10_volume, lambda x: each(x).min(axis=0), lambda x: each(x)[count - 1] == 0, 1 / count
    )


def resonances(dimension, log10_volume, steepness):
    """Two thin sheets across the diagonal of the first two parameters, of equal volume, the second the steeper."""
    half = 10**log10_volume / (4 * 0.75)  # x - y has the density 1 - |x - y|

    def loss(x):
        first, second = (np.maximum(np.abs(x[:, 0] - x[:, 1] + place) - half, 0) for place in (-0.25, 0.25))
        return np.minimum(first, steepness * second)

    return Region(dimension, log10_volume, loss, lambda x: x[:, 0] < x[:, 1], 0.5)


def roots(dimension, log10_volume, count, summed=1):
    """Narrow sheets at the zeros of a sine, as an EDM bound leaves of a phase: the sum of the first parameters."""
    most = math.sin(math.pi / 2 * 10**log10_volume)
    return Region(
        dimension,
        log10_volume,
        lambda x: np.maximum(np.abs(np.sin(count * np.pi * x[:, :summed].sum(axis=1))) - most, 0),
    )


def phases_bounded(dimension, log10_volume, count, phases=1, power=1):
    """As a physicist writes it: an upper limit on a power of |sin| for each phase."""
    most = math.sin(math.pi / 2 * 10 ** (log10_volume / phases)) ** power

    def sizes(x):
        return np.abs(np.sin(count * np.pi * (x[:, :phases].T + 0.07))) ** power

    return Region(dimension, log10_volume, sizes, limits=[(-np.inf, most)] * phases)


def sheet_and_ball(dimension, log10_volume):
    """Islands of equal volume and very different shapes: a thin sheet, and a ball, which is the one that is watched."""
    half, size = 10**log10_volume / (4 * 0.6), radius(dimension, log10_volume - math.log10(2))

    def loss(x):
        return np.minimum(np.maximum(np.abs(x[:, 0] - x[:, 1] - 0.4) - half, 0), 0.5 * beyond(x, 0.6, size))

    return Region(dimension, log10_volume, loss, lambda x: beyond(x, 0.6, size) == 0, 0.5)


def terraces(dimension, log10_volume):
    """A ball below plateaus, each with 30 times the volume of the last."""
    size = radius(dimension, log10_volume)

    def loss(x):
        return np.maximum(np.ceil(dimension * np.log(np.linalg.norm(x - 0.5, axis=1) / size) / math.log(30)), 0)

    return Region(dimension, log10_volume, loss)


def unphysical(dimension, log10_volume):
    """A ball within the thousandth of the box that is physical."""
    size, physical = radius(dimension, log10_volume), radius(dimension, -3)
    return Region(dimension, log10_volume, lambda x: np.where(beyond(x, 0.5, physical), np.nan, beyond(x, 0.5, size)))


def scales(dimension, log10_volume):
    """A cube whose sides are violated on scales from 1e-45 to 1e10."""
    half, factors = 10 ** (log10_volume / dimension) / 2, np.logspace(-45, 10, dimension)
    return Region(dimension, log10_volume, lambda x: (np.maximum(np.abs(x - 0.4) - half, 0) * factors).T)


def flavours(dimension, log10_volume, shares, slopes, unordered=True):
    """The first parameter is a choice. Each value has a ball of its own place, share and slope. The last is watched."""
    count, shares = len(shares), np.array(shares)
    sizes = np.array([radius(dimension - 1, log10_volume + math.log10(count * s)) if s else -0.1 for s in shares])

    def value(x):
        return np.minimum(x[:, 0] * count, count - 1).astype(int)

    def loss(x):
        return np.array(slopes)[value(x)] * beyond(x[:, 1:], 0.3 + 0.4 * value(x)[:, None] / count, sizes[value(x)])

    kinds = {"steps": {0: count}, "unordered": frozenset([0] * unordered)}
    return Region(dimension, log10_volume, loss, lambda x: value(x) == count - 1, shares[-1], kinds)


def phases(dimension, log10_volume):
    """A ball round the point at which all periods end. The part below the end of the first is watched."""
    size = radius(dimension, log10_volume)
    kinds = {"periodic": frozenset(range(dimension))}
    return Region(
        dimension, log10_volume, lambda x: beyond((x + 0.5) % 1, 0.5, size), lambda x: x[:, 0] > 0.5, 0.5, kinds
    )


def shells(dimension, log10_volume, steepness):
    """Two thin, curved islands of equal volume, which no mixture fits. The second is the steeper."""
    half = 10**log10_volume / (4 * dimension * 0.2 ** (dimension - 1)) * radius(dimension, 0) ** dimension

    def loss(x):
        first, second = (np.maximum(np.abs(np.linalg.norm(x - at, axis=1) - 0.2) - half, 0) for at in (0.25, 0.75))
        return np.minimum(first, steepness * second)

    return Region(dimension, log10_volume, loss, lambda x: x.mean(axis=1) > 0.5, 0.5)


def island_share(region, findings, unit):
    point, weight = findings.sample()
    return np.average(region.island(unit[point]), weights=weight)
