"""Which way the model stays physical. An unphysical point has no slopes, so this is learnt from the points around."""

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, State, StateFields
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.solver import Solver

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

    def turn_aside(self, solver: Solver, ids: Ints) -> None:
        """Let climbs whose step was unphysical drift across its direction, towards the physical side."""
        state = solver.instances
        if not state.basis.size:  # there are too many parameters for a basis, and for this fit
            return
        aside, step = np.einsum("nj,njk->nk", self.directions(solver.best(ids)), state.basis[ids]), state.last_step[ids]
        aside -= step * ((aside * step).sum(axis=1) / ((step**2).sum(axis=1) + 1e-300))[:, None]
        state.drift[ids] += settings.ASIDE * aside / (np.linalg.norm(aside, axis=1, keepdims=True) + 1e-300)

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
