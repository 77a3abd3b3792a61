"""What the solver's instances know, as arrays that its kernels can use, and the solver's settings."""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bsmscout.plugin import Floats

# Lengths are in the unit cube.
GOALS = 2
"""Goals of an instance: enough for the two axes of a plane."""
LARGEST_RADIUS = 1.0
SMALLEST_RADIUS = 1e-9
REACH = 0.05
"""An instance is held if its linear model promises too little gain within this distance."""
FAR = 0.3
"""A bound that is violated by more than this distance pulls no harder, so that one flat quantity cannot rule a step."""
MARGIN = 1.0
"""A step keeps this multiple of the model's expected error away from each bound."""
OVERSHOOT = 0.1
"""A violated bound is passed by at least this share of the violation, or Newton's method would never cross it."""
CORRECTIONS = 5
"""The most steps back into the region after a step that left it."""
LEAST_ERROR = 0.02
"""The expected error is at least this share of a row's change along its gradient."""
MOMENTUM, INERTIA = 0.4, 0.55
"""The drift takes up this share of each accepted step and keeps this share of itself, to follow narrow valleys."""
GROWTH, GROWTH_LOSS = 2.0, 0.7
"""A good step widens the radius by this factor, times the second to the root of the corrections that it needed."""
GOOD_GAIN = 0.3
"""A step is good if it gains this share of what the model promised."""
SHRINK_FRESH, SHRINK_STALE = 0.35, 0.8
"""A bad step narrows the radius by this factor: less if old slopes may be to blame."""
WASTE = 0.15
"""Slopes are measured again once bad steps have cost this share of a measurement."""
DESCENT_GAIN = 0.05
"""An invalid point is a local minimum if its score can fall by less than this share."""
DILATION, STRONGEST_DILATION, NEAR = 4.0, 0.25, 4.0
"""Where a gradient has changed by the share c, the basis shrinks by 1 / sqrt(1 + (DILATION c)^2), but not below the
second number. This counts for the bounds within NEAR radii."""
RELAXATION, RELAXED_RADIUS = 0.05, 0.2
"""With each measurement the basis moves back towards the unit matrix by the first number. Below the second, this falls
in proportion to the radius: short steps stay in the same valley, so what was learnt of it still holds."""
FIRST_PROBE, SMALLEST_PROBE, LARGEST_PROBE = 1e-4, 1e-7, 2e-2
"""The length of a finite difference. It follows the square root of the measured noise."""
NOISE_PROBES = 3
"""Points on a line whose third difference shows the noise (More and Wild, SIAM J. Sci. Comput. 33 (2011) 1292)."""
STIFF = 1e-13
"""The give of a hard condition in `project`."""

# The phases of an instance.
FREE, PLACING, PROBING, STEPPING, WAITING, ENDED = range(6)
# In a tag, what a point is for. The probes of the parameters follow, and then those of the noise.
START, TRIAL, FIRST_SLOT = range(3)


class Ending(IntEnum):
    """Why an instance ended."""

    REACHED = 0
    """It is valid and meets its goals, and there are no residuals to lower."""
    HELD = 1
    """Its slopes promise no more gain: a minimum, or a point that bounds or the box hold."""
    STALLED = 2
    """Its steps fail although its slopes promise a gain: the quantities are not smooth here, or not defined."""
    SPENT = 3
    """It used the evaluations that it was allowed."""


REACHED, HELD, STALLED, SPENT = (ending.value for ending in Ending)

INFO = np.dtype(
    [
        ("phase", np.int64),
        ("ending", np.int64),
        ("allowance", np.int64),  # evaluations left
        ("next_probe", np.int64),
        ("probes", np.int64),  # how many the current measurement has
        ("open", np.int64),  # probes that have not come back
        ("valid", np.int64),  # 1 if the best point is
        ("skipped", np.int64),  # the stages skipped there
        ("hard", np.int64),  # 1 if the goals are conditions, and not the objective
        ("dilated", np.int64),  # 1 once the basis is not the unit matrix
        ("verify", np.int64),  # 1 if only freshly measured slopes may end it as HELD
        ("age", np.int64),  # steps accepted since the slopes were measured; -1 before the first
        ("tested", np.int64),  # 1 once the fresh slopes have promised a gain
        ("blind", np.int64),  # 1 if a probe of the last measurement gave no value
        ("wall", np.int64),  # 1 if the last failed step was unphysical
        ("corrections", np.int64),  # made since the last full step
        ("waste", float),  # evaluations lately spent on failed steps
        ("tolerance", float),  # the gain in `score` that is not worth a step
        ("radius", float),  # of the trust region
        ("length", float),  # of the last full step
        ("probe", float),  # the length of the current probes
        ("noise", float),  # as a length; negative if not measured
        ("score", float),  # at the best point: the sum of the weighted squared shortfalls of the objective
        ("excess", float),  # the same for the hard conditions
        ("promise", float),  # the score that the model expected of the last full step
        ("last_excess", float),  # of the point that is being corrected
    ]
)


class Instances(NamedTuple):
    """The first index of each array is the instance. Its rows are those of `Quantities`, and then its goals."""

    info: NDArray[Any]
    """Records of `INFO`."""
    unit: Floats
    """The best point. A periodic parameter may lie beyond the cube."""
    position: Floats
    """Where the next step starts: the best point, or a trial that is being corrected."""
    trial: Floats
    last_step: Floats
    """From `position` to `trial`."""
    travel: Floats
    """From `unit` to `position`."""
    drift: Floats
    """The step that it would take with no goal and no bound, per length of the step that it needs."""
    values: Floats
    """Of each row at the best point; NaN where a stage was skipped."""
    here: Floats
    """The same at `position`."""
    low: Floats
    high: Floats
    weights: Floats
    """Of each row's squared shortfall: positive in the objective, negative in a hard condition."""
    norms: Floats
    """The length of each row's gradient."""
    errors: Floats
    """The model's recent error in each row, per length of step."""
    forces: Floats
    """When it ends: the multiplier of each bound, and last the sum of those of the box."""
    goal_weights: Floats
    slopes: Floats
    """Shape (instances, rows, parameters), kept current by Broyden's update."""
    measured: Floats
    """The slopes along each parameter, as they were last measured."""
    basis: Floats
    """Square or empty. A step s changes the parameters by basis @ s. `slopes` and all lengths refer to such steps."""

    @classmethod
    def free(cls, count: int, dimension: int, rows: int, bounds: int, side: int) -> "Instances":
        points, each_row = np.zeros((6, count, dimension)), np.zeros((7, count, rows))
        rest = np.zeros((count, bounds + 1)), np.zeros((count, GOALS)), *np.zeros((2, count, rows, dimension))
        return cls._make([np.zeros(count, INFO), *points, *each_row, *rest, np.zeros((count, side, side))])


class Problem(NamedTuple):
    """What all instances share."""

    bounds: int
    """The first rows are bounds."""
    residuals: int
    """The next rows are residuals."""
    gates: Floats
    """For each bound, the most stages that a point has skipped and still had a value for it."""
    movable: NDArray[np.int64]
    """The parameters that steps may change."""
    least_probes: Floats
    """For each parameter, the shortest probe that changes it."""
    periodic: NDArray[np.bool_]


class Workspace(NamedTuple):
    """The scratch arrays of one step. `normals`, `needs`, `gives`, `active` and `work` are those of `project`."""

    step: Floats
    normals: Floats
    needs: Floats
    gives: Floats
    pulls: Floats
    """For each condition, its weight in the objective; 0 if it is hard."""
    rows: NDArray[np.int64]
    """For each condition, its row; -1 for a face of the box."""
    active: NDArray[np.int64]
    work: Floats
