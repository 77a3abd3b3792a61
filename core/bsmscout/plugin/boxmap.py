"""The box map contract: from the unit interval to a parameter's range, and back."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from bsmscout.plugin.arrays import Bools, Floats


class BoxMap(ABC):
    """An increasing function of u in [0, 1]. `low` and `high` broadcast against the values."""

    requirement: ClassVar[str] = ""
    """What `allows` asks of a range, for the message that refuses one."""

    def allows(self, low: Floats, high: Floats) -> Bools:
        """Which of these ranges, all finite and in order, the map is defined on."""
        return np.ones(np.broadcast(low, high).shape, dtype=bool)

    @abstractmethod
    def from_unit(self, unit: Floats, low: Floats, high: Floats) -> Floats:
        """The values at these coordinates, inside the range even after rounding."""

    @abstractmethod
    def to_unit(self, values: Floats, low: Floats, high: Floats) -> Floats:
        """The inverse. A value beyond the range goes outside [0, 1], or to NaN where it has no place."""
