"""Averages over runs, with their uncertainty."""

import numpy as np

from bsmscout.plugin.arrays import Floats, Ints

_RESAMPLES = 1000


def average(values: Floats) -> tuple[Floats, Floats, Floats]:
    """For each column of (runs, m): the mean of its finite entries, and its 95% bootstrap interval.

    The mean of no entry, and the interval of fewer than two, are NaN.
    """
    runs, columns = values.shape
    known = np.isfinite(values)
    filled, count = np.where(known, values, 0.0), known.sum(axis=0)
    with np.errstate(invalid="ignore"):
        mean = filled.sum(axis=0) / count
        if runs < 2:
            return mean, np.full(columns, np.nan), np.full(columns, np.nan)
        rng, means = np.random.default_rng(0), []
        for size in [_RESAMPLES // 10] * 10:  # in parts, to bound the memory
            drawn = rng.integers(runs, size=(size, runs)) + runs * np.arange(size)[:, None]
            weights = np.bincount(drawn.ravel(), minlength=size * runs).reshape(size, runs).astype(float)
            means.append((weights @ filled) / (weights @ known))
    ordered = np.sort(np.concatenate(means), axis=0)  # resamples with no finite entry come last
    ranks = (np.array([[0.025], [0.975]]) * np.isfinite(ordered).sum(axis=0)).astype(int)
    low, high = mean + (np.take_along_axis(ordered, ranks, axis=0) - mean) * _widening(count)
    return mean, np.where((filled >= 0).all(axis=0), np.maximum(low, 0), low), high


def _widening(count: Ints) -> Floats:
    """From the percentile interval, which is too narrow for few runs, to Student's.

    The series for t is 26.7.5 of Abramowitz and Stegun, at 97.5%.
    """
    inverse = 1 / np.where(count > 1, count - 1, np.nan)
    return np.polyval([1.5895, 2.5558, 2.8225, 2.3723, 1.96], inverse) / 1.96 * np.sqrt(count * inverse)
