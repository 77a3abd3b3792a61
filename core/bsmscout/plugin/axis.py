"""How novelty, samplers, metrics and plots see a column."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin.arrays import Floats
from bsmscout.plugin.boxmap import BoxMap


@dataclass(frozen=True)
class Axis:
    """A column's range and scale, from its box or from `[axes]`."""

    name: str
    range: tuple[float, float] | None = None
    """None where the manifest gives none, or where a parameter's bounds depend on other parameters."""
    map_name: str | None = None
    """None where the manifest names no scale, so that whoever bins the column may choose one."""
    map: BoxMap | None = None
    dimension: int | None = None
    """For a parameter that is seen through its box: its place in the unit cube, which is then its coordinate."""
    label: str = ""
    unit: str = ""

    @property
    def bounded(self) -> bool:
        """Whether the coordinates of interest are those from 0 to 1."""
        return self.range is not None or self.dimension is not None

    def coordinates(self, values: Floats) -> Floats:
        """The values on this axis: 0 to 1 across its range; without a range, themselves, or their log10."""
        with np.errstate(all="ignore"):
            if self.range is not None and self.map is not None:
                return self.map.to_unit(values, np.asarray(self.range[0]), np.asarray(self.range[1]))
            return np.log10(values) if self.map_name == "log" else values
