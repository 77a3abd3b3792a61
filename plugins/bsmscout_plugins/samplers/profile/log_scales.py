"""Choosing a logarithmic scale for an observable that has no `map`.

The good points alone do not decide. Below an upper limit they reach down to 0, and linear cells suit that. So the
column must also span decades over the box, as one does that follows a parameter with a log map.
"""

from collections.abc import Sequence

import numpy as np

from bsmscout.plugin import Floats, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.profile.coordinate import Coordinate
from bsmscout_plugins.samplers.profile.pool import COORDINATES

BOX_RATIO, LINEAR_BOX_RATIO = 10.0, 1000.0
"""A column spans decades if its upper quartile is so many times its lower one. Two even decades give the first
number. The second applies where no parameter has a log map, as a mere square or cancellation may then give 100."""
REGION_RATIO = 100.0
"""The good values must span this ratio. The first linear cell would then hide half a decade or more."""
FEWEST_DRAWS, MOST_DRAWS = 6, 64
"""The random points that are needed for those quartiles, and that are kept."""
LEAST_DECADES = 3
"""The scale is logarithmic over at least so many decades below the largest good value."""
FIELDS = StateFields("draws")


class LogScales:
    """The columns whose scale is free, with their values at random points of the box."""

    def __init__(self, coordinates: Sequence[Coordinate], context: SamplerContext) -> None:
        has_log_map = any("log" in (context.axes[name].map_name or "") for name in context.parameters)
        self._box_ratio = BOX_RATIO if has_log_map else LINEAR_BOX_RATIO
        self.free = [
            each for each in coordinates if each.dimension < 0 and not each.axis.map_name and each.axis.kind == "real"
        ]
        self.draws: Floats = np.empty((0, COORDINATES + len(coordinates)))

    @property
    def wants_draws(self) -> bool:
        return bool(self.free) and len(self.draws) < MOST_DRAWS

    def add_draws(self, rows: Floats) -> None:
        """Hear of random points. Those without a value do not count."""
        known = np.isfinite(rows[:, [each.place for each in self.free]]).any(axis=1)
        self.draws = np.concatenate([self.draws, rows[known]])[:MOST_DRAWS]

    def knee(self, coordinate: Coordinate, good: Floats) -> float:
        """The size above which a linear coordinate should become logarithmic, or 0. `good` has its good values."""
        drawn, good = np.abs(self.draws[:, coordinate.place]), good[np.isfinite(good)]
        drawn = drawn[drawn > 0]
        if len(drawn) < FEWEST_DRAWS or not len(good) or good.min() < 0 < good.max():
            return 0.0
        (lower, upper), sizes = np.quantile(np.log(drawn), [0.25, 0.75]), np.abs(good)
        if upper - lower < np.log(self._box_ratio) or sizes.max() <= REGION_RATIO * sizes.min():
            return 0.0
        return float(min(drawn.min(), sizes.max() / 10**LEAST_DECADES))

    def state(self) -> State:
        return FIELDS.write(self, knees=[each.knee for each in self.free])

    def restore(self, state: State) -> None:
        for each, knee in zip(self.free, FIELDS.read(self, state, "knees")[0], strict=True):
            each.knee = knee
