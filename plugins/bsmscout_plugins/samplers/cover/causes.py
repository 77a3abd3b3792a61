"""What holds a point back, as small numbers: 0 for nothing, the box, unphysical or failed points, and each bound."""

from collections.abc import Iterable, Sequence

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.cover import settings

NOTHING, BOX, UNPHYSICAL, FAILED, FIRST_BOUND = range(5)
WORDS = ("", "box", "unphysical", "failed")
"""For the first causes. A constraint with such a name must not pass for one of them."""
NAMED = 3
"""The most causes that are kept for one cell."""


def from_forces(forces: Floats) -> Ints:
    """Shape (n, NAMED), from the solver's multipliers: the strongest bounds, and then the box.

    A point that no bound holds is at the limit of what the box can give.
    """
    matters = forces > settings.NAMED_SHARE * forces.max(axis=1, keepdims=True)
    bounds = np.pad(forces[:, :-1] * matters[:, :-1], ((0, 0), (0, NAMED)))
    order = np.argsort(-bounds, axis=1, kind="stable")[:, :NAMED]
    causes = np.where(np.take_along_axis(bounds, order, axis=1) > 0, FIRST_BOUND + order, NOTHING)
    causes[matters[:, -1] | (causes[:, 0] == NOTHING), -1] = BOX
    return causes


def names_of(causes: Iterable[int], bounds: Sequence[str]) -> list[str]:
    names = (*WORDS, *(f"the constraint {name}" if name in WORDS else name for name in bounds))
    return [names[cause] for cause in causes if cause != NOTHING]
