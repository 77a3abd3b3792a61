"""The four box maps."""

from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, BoxMap, Floats


def _within(values: Floats, low: Floats, high: Floats) -> Floats:
    return np.minimum(np.maximum(values, low), high)


class Linear(BoxMap):
    """Even steps from low to high."""

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        return np.minimum(low + unit * (high - low), high)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        return (values - low) / (high - low)


class Log(BoxMap):
    """Even factors from low to high, which have one sign."""

    requirement = 'a log range cannot reach or cross zero. For both signs, use map = "signed-log" with the sizes'

    def allows(self, low: Floats, high: Floats) -> Bools:
        return (low > 0) | (high < 0)

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        start, end = np.log(np.abs(low)), np.log(np.abs(high))
        return _within(np.sign(low) * np.exp(start + unit * (end - start)), low, high)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        start, end = np.log(np.abs(low)), np.log(np.abs(high))
        return (np.log(np.sign(low) * values) - start) / (end - start)


class Signed(BoxMap):
    """Either sign, with a size from low to high: t = 2 u - 1 goes to sign(t) (low + (high - low) |t|)."""

    requirement = "a signed range gives the size, which cannot be negative. The map adds the sign"
    size: ClassVar[BoxMap] = Linear()

    def allows(self, low: Floats, high: Floats) -> Bools:
        return (low >= 0) & self.size.allows(low, high)

    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        t = 2 * unit - 1  # +0 at the centre, which counts as positive
        return np.copysign(self.size.from_unit(np.abs(t), low, high), t)

    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        t = self.size.to_unit(np.abs(values), low, high)
        # -low must stay below the centre, or it would come back positive. The gap between the signs has no place.
        unit = 0.5 + 0.5 * np.where(values < 0, -np.maximum(t, 2.0**-52), t)
        return np.where(np.abs(values) < low, np.nan, unit)


class SignedLog(Signed):
    """Either sign, with a size in even factors from low to high."""

    requirement = "a signed-log range gives the size, which must be above zero. The map adds the sign"
    size = Log()
