"""Which way the model stays physical. An unphysical point has no slopes, so this is learnt from the points around."""

import numpy as np

from bsmscout.plugin import Bools, Floats, State, StateFields
from bsmscout_plugins.samplers.cover import settings

FIELDS = StateFields("physical", "unphysical")


class PhysicalSide:
    """Keeps the latest points of both kinds."""

    def __init__(self, dimension: int) -> None:
        self.physical, self.unphysical = np.zeros((2, 0, dimension))

    def remember(self, unit: Floats, physical: Bools) -> None:
        self.physical = np.concatenate([self.physical, unit[physical]])[-settings.SIDE_POINTS :]
        self.unphysical = np.concatenate([self.unphysical, unit[~physical]])[-settings.SIDE_POINTS :]

    def directions(self, unit: Floats) -> Floats:
        """At each of these points, the slope of a local linear fit to 1 for physical points and -1 for the others."""
        labels = np.repeat([1.0, -1.0], [len(self.physical), len(self.unphysical)])
        offsets = np.concatenate([self.physical, self.unphysical]) - unit[:, None]
        squares = (offsets**2).mean(axis=2)
        # The nearest points lie on the path of the climb itself, and say nothing about the other directions.
        weights = squares / (squares + settings.SIDE_REACH**2) ** 2 + 1e-12
        weights /= weights.sum(axis=1, keepdims=True)
        offsets -= weights[:, None] @ offsets
        weighted = (offsets * weights[:, :, None]).transpose(0, 2, 1)
        spread = weighted @ offsets + settings.SIDE_RIDGE * np.eye(unit.shape[1])
        return np.linalg.solve(spread, weighted @ labels[:, None])[:, :, 0]

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
