"""How widely each run's valid points lie in the unit cube. Both measures take the points block by block."""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Axis, Floats, Ints

_COUNTS, _FEWEST_BINS = 2_000_000, 64


def portions(parameters: Sequence[str], runs: int) -> list[Sequence[str]]:
    """The parameters in groups that are small enough to bound the memory of the measures."""
    size = max(_COUNTS // (runs * _FEWEST_BINS), 1)
    return [parameters[start : start + size] for start in range(0, len(parameters), size)]


def scrambled(point: Ints | Floats) -> Floats:
    """A number in [0, 1) for each point, which looks random and depends on its id alone (splitmix64's finalizer)."""
    z = point.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (z >> np.uint64(11)).astype(np.int64) * 2.0**-53


def separation(one: Floats, other: Floats, choice: bool, periodic: bool) -> Floats:
    """Between coordinates from 0 to 1. Any two choices are 1 apart, and a periodic distance goes the shorter way."""
    apart = np.abs(one - other)
    return np.sign(apart) if choice else np.minimum(apart, 1 - apart) if periodic else apart


class Wasserstein:
    """W1 = integral of |F(u) - u| du for each run and parameter, with F known at the edges of narrow bins.

    A discrete parameter is compared with equal shares for its values. Any two choices are the distance 1 apart, and a
    periodic parameter's distances go around its circle.
    """

    def __init__(self, runs: int, axes: Sequence[Axis]) -> None:
        self.axes, dimension = axes, len(axes)
        self.bins = min(max(_COUNTS // (runs * dimension), _FEWEST_BINS), 1024)
        self.counts = np.zeros((dimension, runs, self.bins), dtype=np.int64)

    def add(self, run: Ints, unit: Sequence[Floats]) -> None:
        offset = run.astype(np.int64) * self.bins
        for counts, u in zip(self.counts, unit, strict=True):
            with np.errstate(invalid="ignore"):  # NaN, from a dependent range of no width, lands in an end bin
                place = (u * self.bins).astype(np.int64)
            np.clip(place, 0, self.bins - 1, out=place)
            place += offset
            np.add.at(counts.reshape(-1), place, 1)

    def distances(self) -> Floats:
        """Shape (runs, dimension); NaN for a run with no points."""
        with np.errstate(invalid="ignore"):
            return np.stack(list(map(self._distance, self.axes, self.counts)), axis=1)

    def _distance(self, axis: Axis, counts: Ints) -> Floats:
        steps = axis.steps if 0 < 2 * axis.steps <= self.bins else self.bins
        edges, total = np.arange(1, steps + 1) / steps, counts.cumsum(axis=1)
        excess = total[:, (edges * self.bins).round().astype(np.int64) - 1] / total[:, -1:] - edges
        if axis.choices:  # the total variation distance
            return np.abs(np.diff(excess, prepend=0)).sum(axis=1) / 2
        if axis.periodic:  # the circle is cut where least must be moved, which subtracts the median
            excess -= np.median(excess, axis=1, keepdims=True)
        return np.abs(excess).mean(axis=1)


class PairDistance:
    """The mean Euclidean distance between two points of a run: over all pairs if they are few, or else a sample."""

    POINTS = 30_000
    PAIRS = 120_000

    def __init__(self, valid: Floats) -> None:
        self.share = max(self.POINTS / len(valid), 32) / np.maximum(valid, 1)
        self.kept: list[tuple[Ints, Floats, Floats]] = []
        self.run = np.zeros(0, dtype=np.int64)
        self.squares: Floats | float = 0.0
        """The run and the squared distance of each pair, over the parameters folded so far."""

    def add(self, run: Ints, point: Ints, unit: Sequence[Floats]) -> None:
        key = scrambled(point)
        rows = np.flatnonzero(key < self.share[run])
        self.kept.append((run[rows], key[rows], np.nan_to_num([u[rows] for u in unit])))

    def fold(self, axes: Sequence[Axis]) -> None:
        """Finish with the parameters added so far. The same points may then be added with other parameters."""
        kept, self.kept = self.kept, []
        if not any(len(run) for run, _, _ in kept):
            return
        run, key, unit = (np.concatenate(parts, axis=-1) for parts in zip(*kept, strict=True))
        order = np.lexsort((key, run))
        run, sizes = run[order], np.bincount(run)
        # A run's points stand in a ring, in random order, and each is paired with the next few.
        size, start = sizes[run], (sizes.cumsum() - sizes)[run]
        reach = min(max(self.PAIRS // len(run), 4), sizes.max())
        first, step = np.nonzero(np.arange(1, reach + 1) < size[:, None])
        second = start[first] + (first - start[first] + step + 1) % size[first]
        self.run = run[first]
        for axis, u in zip(axes, unit, strict=True):
            u = u[order]
            self.squares += separation(u[first], u[second], bool(axis.choices), axis.periodic) ** 2

    def distances(self) -> Floats:
        """Shape (runs,); NaN for a run with fewer than two points."""
        runs = len(self.share)
        if not len(self.run):
            return np.full(runs, np.nan)
        with np.errstate(invalid="ignore"):
            return np.bincount(self.run, np.sqrt(self.squares), runs) / np.bincount(self.run, minlength=runs)
