"""How far a point is from the region, in a form that does not depend on the constraints' units."""

import numpy as np

from bsmscout.plugin import Feedback, Floats


def heights(feedback: Feedback, weights: Floats, scales: Floats) -> Floats:
    """0 for a valid point, inf for an unphysical or failed one, and else the stages skipped plus a loss below 1.

    The loss sums ln(1 + violation / scale). All constraints then tighten together, whereas on their own scales the
    faintest would come last and could favour a corner of the region that the chains had long lost. `scales` is 0 for a
    constraint not yet seen to fail, and is set here, once, to its median violation.
    """
    violations = np.fmax(feedback.violations, 0.0)
    for row in np.flatnonzero(scales == 0):
        if (failing := violations[row][violations[row] > 0]).size:
            scales[row] = np.median(failing)
    with np.errstate(over="ignore"):
        violations /= np.where(scales > 0, scales, 1.0)[:, None]
    loss = np.einsum("i,ij->j", weights, np.log1p(np.minimum(violations, 1e300, out=violations), out=violations))
    height = feedback.skipped + np.maximum(loss / (1 + loss), 1e-300)
    return np.where(feedback.valid, 0.0, np.where(np.isfinite(feedback.score), height, np.inf))
