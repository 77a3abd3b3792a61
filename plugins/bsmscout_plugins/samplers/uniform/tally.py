"""Counting the valid states of one level, which are both its estimate and its sample."""

from dataclasses import dataclass, field

import numpy as np

from bsmscout.plugin import Ints

LARGEST_SAMPLE = 2_000_000
"""States, repeats included, after which the sample stops growing. Every checkpoint holds it."""


@dataclass
class Tally:
    states: int = 0
    valid: int = 0
    listed: int = 0
    """How many of the valid states are in the sample."""
    points: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Those states, and room for more."""

    def add(self, points: Ints, states: int) -> None:
        """Count a sweep of so many states, of which these are valid."""
        self.states += states
        self.valid += len(points)
        if self.listed < LARGEST_SAMPLE:
            end = self.listed + len(points)
            if end > len(self.points):
                self.points = np.pad(self.points, (0, end + end // 4 - len(self.points)))
            self.points[self.listed : end] = points
            self.listed = end

    @property
    def sample(self) -> Ints:
        return self.points[: self.listed]
