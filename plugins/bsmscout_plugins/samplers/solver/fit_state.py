"""What the solver's instances know in a fit, beyond `Instances`, and the settings of its steps.

The rows are the bounds, the residuals, the rest of chi2, the `point` column, the observables, and the goals. The score
is chi2 plus the goals' weighted squared distances. Its model is score + 2 G.d + d.(J'J + curvature).d for a step d.
"""

from collections import namedtuple
from typing import Any

from bsmscout_plugins.samplers.solver.instances import Instances, Workspace

LEAST_DAMPING = 0.1
"""Added to the model's curvature. A slope that gains less than 0.1 across the whole box then counts as flat."""
LONGEST_STEP = 0.5
"""In the unit cube."""
SHORTER = 5.0
"""The damping is at least this times the promised gain, which gives up little gain for a much shorter step."""
LEAST_COSINE = 0.1
"""A change of the slopes that is further from the step's direction is believed only in part."""
FIRST_CURVATURE = 0.1
"""Of the measured second derivatives. BFGS corrects a curvature that is too low much faster than one too high."""
RETRIES = 3
"""The most second-order corrections of one step (Fletcher, Practical Methods of Optimization, 2nd ed., 14.4)."""
FAR_ABOVE, FAR_TOLERANCE = 12.0, 0.003
"""This far above the best chi2 no contour lies, and the tolerance grows by this share of the excess."""
OPAQUE_TOLERANCE = 0.03
"""The tolerance shrinks by this factor for a chi2 without residuals, whose estimated curvature may be too high."""
NEGLIGIBLE = 1e-6
"""A gain in chi2 that does not matter, even where it is all that a short step can reach."""
FIRST_SHARE, LEAST_SHARE, LARGEST_SHARE = 1e-3, 1e-6, 0.3
"""A probe as a share of the distance over which chi2 changes by 1. It follows the root of the measured noise."""
CUTS = 12
"""The most that an instance keeps. See `fit_cuts`."""
CUT_LIFE = 10.0
"""A cut can end an instance only if the score has fallen by fewer tolerances since it was made."""
WALL_REACH, WALL_SPAN, BISECTIONS = 10.0, 1e-7, 11
"""An unphysical edge is sought up to so many lengths of the failed step, down to this share of that, and to 1%."""
WALL_MARGIN = 0.002
"""A step that has crossed it moves inwards by this share of its length, and by 5 times more each time."""
LEAST_OPAQUE_SHARE = 1e-4
"""Without residuals, the probes must also show the second derivative."""
FASTEST_FALL = 0.03
"""The most that one measurement of the noise shrinks the probes."""
SMOOTH = 0.5
"""A third difference below this share of the second shows the shape of a residual. With noise it is the larger one."""
LARGEST_NOISE = 0.1
"""In chi2. A fit with more noise than this does not converge."""
WIDEST = 0.1
"""That distance is taken to be at most this, in the unit cube."""

(
    BEST,  # the lowest chi2 of the scan
    ENOUGH,  # it ends as soon as its score is this low
    BAR,  # it gives up if its model promises no score below this
    STRICT,  # 1 if only central differences may end it
    CAREFUL,  # 1 while it takes central differences
    SECOND_SIDE,  # 1 during the second half of those
    SHARE,  # see FIRST_SHARE
    NOISE,  # of the score
    OPAQUE,  # 1 if a part of chi2 has no residuals
    DAMPING,
    DOUBT,  # 1 if the slopes have predicted badly since they were measured
    FAILURES,  # of steps in a row, with fresh slopes
    ANCHORED,  # 1 once slopes have been measured; 2 while the curvature has not yet learnt from the last ones
    TRIAL_SCORE,  # of the trial that is being corrected
    AGAIN,  # the number of probes of a further round of the measurement, which `plan` is to start
    BEYOND_KINK,  # 1 while the slopes are measured at a failed trial
    ROUND,  # of the bisection for the edge of an unphysical region, from 1
    NEXT_CUT,
    CAUTION,  # a step keeps this times its error per length away from each bound
    FAILED_AT,  # where the last trial lay: AT_BOUND, AT_WALL, or 0 if it was valid
    EDGES,  # how many steps with fresh slopes have failed at either
    NOTES,
) = range(22)
AT_BOUND, AT_WALL = 1, 2
CUT_ROW, CUT_SLACK, CUT_SCORE, CUT_SHIFT = range(4)
"""Of a cut: its bound, the room that is left, the score when it was made, and the error that a trial has shown."""
WALL, UNUSED = -1, -2
"""In place of a bound: the edge of an unphysical region, and no cut."""

_tuple_type: Any = namedtuple
"""mypy cannot follow fields that are added to those of another tuple."""
FitInstances = _tuple_type(
    "FitInstances",
    [
        *Instances._fields,
        "notes",  # indexed by the names above
        "curvature",  # half the Hessian of the Lagrangian, without J'J
        "probes",  # the finite difference of each parameter; negative away from the middle of the box
        "multipliers",  # half the derivative of the Lagrangian by each row
        "anchor",  # where the slopes were last measured
        "trial_values",  # of each row, at a trial that failed
        "cuts",
        "cut_normals",
        "brackets",  # of the bisection along each parameter
        "old_gradient",  # the earlier slopes times `multipliers`
    ],
)
FitWorkspace = _tuple_type("FitWorkspace", [*Workspace._fields, "hessian", "factor", "gradient", "product"])
