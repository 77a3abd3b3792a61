"""The maps of parameters with `integer`, `choices`, `periodic` or `normal`. No manifest names them with `map`."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import BoxMap, Floats

NORMAL_WIDTH = 5
"""A `normal` parameter reaches this many standard deviations to each side."""


@dataclass(frozen=True)
class WholeNumbers(BoxMap):
    """An equal part of the unit interval for each whole number from low to high."""

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        return np.minimum(low + np.floor(unit * (high - low + 1)), high)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        return np.where(values == np.rint(values), (values - low + 0.5) / (high - low + 1), np.nan)


@dataclass(frozen=True)
class Choices(BoxMap):
    """An equal part of the unit interval for each of some values, in their given order. The range is not used."""

    values: tuple[float, ...]

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        count = len(self.values)
        return np.take(self.values, np.floor(unit * count).astype(np.int64), mode="clip")

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        known = np.array(self.values)
        order = np.argsort(known)
        places = np.take(order, np.searchsorted(known[order], values), mode="clip")
        return np.where(known[places] == values, (places + 0.5) / len(known), np.nan)


@dataclass(frozen=True)
class Periodic(BoxMap):
    """Even steps over one period. A value from another period has the same place."""

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        return np.minimum(low + unit * (high - low), high)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        unit = (values - low) / (high - low)
        return np.where(unit == 1, unit, unit % 1)


@dataclass(frozen=True)
class Normal(BoxMap):
    """The quantiles of a Gaussian that is cut at low and high, each `NORMAL_WIDTH` deviations from its mean."""

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        from scipy.special import ndtr, ndtri

        tail = ndtr(-NORMAL_WIDTH)
        pull = ndtri(tail + unit * (1 - 2 * tail))
        return np.clip((low + high) / 2 + pull * (high - low) / (2 * NORMAL_WIDTH), low, high)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        from scipy.special import ndtr

        tail = ndtr(-NORMAL_WIDTH)
        pull = NORMAL_WIDTH * (2 * values - low - high) / (high - low)
        return (ndtr(pull) - tail) / (1 - 2 * tail)
