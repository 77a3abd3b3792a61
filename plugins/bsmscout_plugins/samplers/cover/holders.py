"""What holds each end of a range: the bounds and faces that its best point lies on, and that stopped a climb."""

import numpy as np

from bsmscout.plugin import Floats, Ints, SamplerContext, State, StateFields
from bsmscout_plugins.samplers.cover import settings
from bsmscout_plugins.samplers.cover.causes import BOX, FIRST_BOUND, NOTHING
from bsmscout_plugins.samplers.solver import Quantities

FIELDS = StateFields("values", "norms", "forces", "obstacle")


class Holders:
    """The first index of each array is the end."""

    def __init__(self, ends: int, context: SamplerContext, quantities: Quantities) -> None:
        self.bounds, self.low, self.high = quantities.bounds, quantities.low, quantities.high
        self.faced = np.setdiff1d(np.arange(context.dimension), [*context.periodic, *context.unordered])
        """The parameters whose ranges have ends."""
        self.values, self.norms = np.zeros((2, ends, self.bounds))
        """Each bounded quantity at the best point, and the length of its gradient where the last climb ended."""
        self.forces, self.obstacle = np.zeros((ends, self.bounds + 1)), np.zeros(ends, dtype=np.int64)
        """That climb's multipliers, with the box last; and if it stalled, the cause of its last failed step."""

    def note_climbs(self, ends: Ints, forces: Floats, norms: Floats, obstacles: Ints) -> None:
        """The multipliers of a stalled climb mean nothing, so all that its point lies on counts."""
        self.forces[ends] = np.where(obstacles[:, None] == NOTHING, forces, 1.0)
        self.norms[ends], self.obstacle[ends] = norms[:, : self.bounds], obstacles

    def causes(self, end: int, unit: Floats) -> list[int]:
        """Strongest first, and the box last. `unit` is the best point."""
        values, forces, obstacle = self.values[end], self.forces[end], int(self.obstacle[end])
        limit = np.where(values - self.low < self.high - values, self.low, self.high)
        # Near a cancellation the gradient is so long that the distance alone would put any point on the bound.
        near = np.where(limit == 0, np.inf, settings.ON_SHARE * np.abs(limit))
        on = np.abs(values - limit) <= np.minimum(settings.ON_DISTANCE * self.norms[end], near)
        on = np.append(on, (np.abs(unit[self.faced] - 0.5) > 0.5 - settings.ON_DISTANCE).any())
        acting = forces > settings.END_SHARE * forces.max()
        holds = acting & on if (acting & on).any() or obstacle != NOTHING else acting
        causes = [obstacle] * (obstacle > BOX)
        causes += [FIRST_BOUND + row for row in np.argsort(-forces[:-1], kind="stable").tolist() if holds[row]]
        return list(dict.fromkeys(causes)) + [BOX] * bool(holds[-1] or not causes)

    def state(self) -> State:
        return FIELDS.write(self)

    def restore(self, state: State) -> None:
        FIELDS.read(self, state)
