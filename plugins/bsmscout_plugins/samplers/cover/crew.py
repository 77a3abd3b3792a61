"""What the walkers know, as arrays that compiled loops can use. The first index of each is the walker."""

from typing import NamedTuple

import numpy as np

from bsmscout.plugin import Floats

# The columns of `Crew.notes`.
PHASE = 0  # IDLE or LANDING; from 1 to the dimension, the next probe; beyond it, walking
RADIUS = 1  # the longest step allowed
STRIDE = 2  # the expected length of the next step
INSIDE = 3  # 1 if the walker stands on a valid point
SKIPPED = 4  # the stages skipped there
MISSES = 5  # steps in a row that ended outside
CREDIT = 6  # steps left; gains restore it
YIELD = 7  # recent gain per step
SCALED = 8  # 1 if it takes longer steps along parameters with smaller slopes
WANDER = 9  # the share of a step that is spent on drifting
PLANE = 10
GOAL_X, GOAL_Y = 11, 12  # in cells; GOAL_X is negative while there is no goal
HEADING = 13  # the angle on the plane
PACE = 14  # cells covered by one step
GAP = 15  # cells to the goal before the last step
NOTES = 16

IDLE, LANDING = -1, 0
FULL_CREDIT = 12.0
"""Steps that a walker may take without a gain. One that starts outside the region gets more."""


class Crew(NamedTuple):
    notes: Floats
    unit: Floats
    scales: Floats
    """Slopes, steps and lengths are in units of these, one for each parameter."""
    drift: Floats
    """A slowly turning random direction, which varies the parameters that the goal leaves free."""
    values: Floats
    """Those of `Readout`, where the walker stands."""
    norms: Floats
    """The length of each value's gradient."""
    errors: Floats
    """The model's recent error in each value, per length of step."""
    slopes: Floats

    @classmethod
    def idle(cls, count: int, dimension: int, width: int) -> "Crew":
        notes = np.zeros((count, NOTES))
        notes[:, PHASE] = IDLE
        slopes = np.zeros((count, width, dimension))
        return cls._make([notes, *np.zeros((3, count, dimension)), *np.zeros((3, count, width)), slopes])
