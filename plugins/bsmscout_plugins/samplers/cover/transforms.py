"""Increasing functions that bring a column of any size to the order of 1, and may make it easier to model."""

from dataclasses import dataclass, replace

import numpy as np

from bsmscout.plugin import Floats


@dataclass(frozen=True)
class Transform:
    """A power (0 for the logarithm), then asinh to tame the tails."""

    size: float
    power: float
    centre: float = 0.0
    width: float = 1.0

    def raised(self, values: Floats) -> Floats:
        with np.errstate(all="ignore"):
            x = values / self.size
            if self.power == 1:
                return x
            return np.where(x > 0, x**self.power / self.power if self.power else np.log(x), -np.inf)

    def __call__(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.arcsinh((self.raised(values) - self.centre) / self.width).clip(-700, 700)

    def log_slope(self, values: Floats) -> Floats:
        """The logarithm of the derivative, times `size`."""
        by_power = 0.0 if self.power == 1 else (self.power - 1) * (np.log(values) - np.log(self.size))
        return by_power - np.log(np.hypot(self.width, self.raised(values) - self.centre))

    def undo(self, mapped: Floats) -> Floats:
        with np.errstate(over="ignore"):
            x = np.sinh(mapped) * self.width + self.centre
            if self.power == 1:
                return x * self.size
            return self.size * (np.maximum(x * self.power, 0) ** (1 / self.power) if self.power else np.exp(x))


def candidates(values: Floats, limits: Floats, thorough: bool) -> list[Transform]:
    """Transforms that suit these finite values. Each is centred on the limits, where it resolves the most."""
    size = np.abs(values).max() or 1.0
    positive = values.min() / size > 1e-150 and limits[1] > 0
    transforms = []
    for power in ((1, 0, 0.5, 2) if thorough else (1, 0)) if positive else (1,):
        transform = Transform(size, power)
        data, ends = transform.raised(values), transform.raised(limits)
        ends = ends[np.abs(ends) < 1e6]
        centre = ends.mean() if len(ends) else np.median(data)
        distances = np.sort(np.abs(data - centre))
        for share in (0.99, 0.5) if thorough else (0.7,):
            width = max(distances[int(share * len(distances))], 1e-100 * distances[-1]) or 1.0
            transforms.append(replace(transform, centre=centre, width=width))
    return transforms
