"""The settings of `profile`, and the orders that its parts give to the solver."""

import math
from enum import IntEnum
from typing import NamedTuple

from bsmscout.plugin import Floats

LEVELS = {"68": 1.0, "95": 4.0}
"""Delta chi2 at the ends of an interval: one and two standard deviations."""
BEYOND = 0.8
"""A map goes on to this much above its last contour, so that the contour has values on both sides."""
STIFFNESS = 25.0
"""A point pays this much chi2 for lying one cell from its node. So it stays close, but finds a ridge between nodes."""
NEAR_NODE = 0.75
"""A point within so many cells of its node continues the region. Above 1/2, this connects thin diagonal ridges."""
SAME = 0.05
"""Two results whose chi2 differs by less are the same minimum."""
BETTER = 0.15
"""A node that gains more has found another branch, which is then offered to its neighbours."""
SKETCH_TOLERANCE, PLANE_TOLERANCE, CURVE_TOLERANCE, BEST_TOLERANCE = 0.15, 0.01, 0.002, 1e-5
"""The gain in chi2 that is not worth a step: on a first pass, when planes and curves are checked, at the best fit."""
DESCENTS, HITS = 24, 3
"""The maps trust the best fit once so many descents from random points have ended, and so many at its chi2."""
NOISES = 5
"""Two values of a noisy chi2 are the same if they differ by less than so many times its noise."""
CHALLENGES = 16
"""A map has converged once so many searches in a row, from other starting points, have improved none of its nodes."""
KINDS_OF_START = 4
"""The starts of challenges repeat after so many. See `GlobalSearch.challenger`."""
RESTART = 3.0
"""If the best chi2 falls by more, the maps were made around the wrong minimum and start again."""
END_WIDTH = 0.02
"""The end of an interval lies between two nodes that are at most this share of its width apart."""
END_SHORTFALL, END_PRECISION = 0.05, 0.01
"""If the inner node is more standard deviations below the level, the two must agree within this share of the value."""
KEPT_ABOVE = 30.0
"""Results further above the best chi2 are of no use to other maps."""
ITERATIONS = 150
"""A task may spend the cost of so many measurements of slopes, and three times that if chi2 has no residuals."""


def depth(n_sigma: float, dimensions: int) -> float:
    """Delta chi2 up to which a map is made. The contour is the quantile of Wilks' theorem for that many dimensions."""
    return BEYOND + (n_sigma**2 if dimensions == 1 else -2 * math.log(math.erfc(n_sigma / math.sqrt(2))))


class Purpose(IntEnum):
    """What an instance of the solver is doing."""

    DESCENT = 0
    """To a minimum, from a random point."""
    HOP = 1
    """To a minimum, from a point near a known one or from a seed."""
    POLISH = 2
    """To the exact minimum, from the best point."""
    FLOOD = 3
    """To a node, from its neighbour."""
    OWN = 4
    """To a node, from the best point that is known for it."""
    TRY = 5
    """To a node that is done, from a point that may lie on a better branch."""
    CHALLENGE = 6
    """To a node that is done, from far away."""


Key = tuple[int, int]
"""A node's place along each axis. On a curve, the second number is how often the spacing was halved for it."""


class Order(NamedTuple):
    """A task that is to be started."""

    purpose: int
    """A `Purpose`."""
    key: Key = (0, 0)
    unit: Floats | None = None
    """Where it starts. With None, it inherits the point and the slopes of the task that has just ended."""
    bar: float = math.inf
    """It gives up if it cannot get below this score."""
    jump: int = 0
    """By how many values a whole number was changed for this start."""


class Finished(NamedTuple):
    """A task that has ended."""

    purpose: int
    key: Key
    jump: int
    score: float
    """chi2 plus the penalty for the distance from its node; inf if it found no valid point."""
    row: Floats
    """Its point, as `Pool` keeps it."""
    held: bool
    """Whether it ended at a minimum."""
    blockers: tuple[int, ...]
    """The constraints that hold it, strongest first, as indices into `Scheduler.blockers`."""
    sloped: list[bool]
    """For each axis of its map, whether the parameters move that column."""
