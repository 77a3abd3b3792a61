"""Parts of the unit cube."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Bools, Floats, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved


@dataclass
class SubBox(Saved):
    """A box within the unit cube, with a unit cube of its own. It may reach across the end of a period."""

    low: Floats
    width: Floats

    FIELDS = StateFields("low", "width")

    @property
    def log_volume(self) -> float:
        return float(np.log(self.width).sum())

    def outer(self, inner: Floats) -> Floats:
        """From its own coordinates to those of the scan."""
        unit = self.low + self.width * inner
        return unit - (unit > 1)

    def inner(self, unit: Floats) -> Floats:
        shifted = unit - self.low
        return (shifted + (shifted < 0)) / self.width

    def holds(self, unit: Floats) -> Bools:
        return np.asarray((self.inner(unit) <= 1).all(axis=1))


def outside(boxes: list[SubBox], unit: Floats) -> Bools:
    """Which points lie in none of the boxes."""
    free = np.ones(len(unit), dtype=bool)
    for box in boxes:
        free &= ~box.holds(unit)
    return free
