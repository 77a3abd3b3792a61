"""The constraint contract: from columns to a violation."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bsmscout.plugin.arrays import Floats
from bsmscout.plugin.options import Options


class Constraint(ABC):
    """A bound on one or more columns. The core handles `on`, `weight` and `enforce`."""

    options_model: ClassVar[type[Options]] = Options
    arity: ClassVar[int] = 1
    """How many columns `on` names."""
    undefined: ClassVar[str] = "the constraint is not defined here"
    """Why `violation` can be NaN. Such a point fails, unless another bound excludes it."""
    domain: tuple[float, float] | None = None
    """The range of the first column for which it has data. If all points lie to one side of it, the work is refused."""
    domain_advice: str = ""
    """What the user should check in that case."""

    def __init__(self, options: Any) -> None:
        self.options = options

    @abstractmethod
    def violation(self, *columns: Floats) -> Floats:
        """How far each point is from passing: above 0 where it fails, and 0 or below where it passes.

        It is given finite values only. The loss counts anything below 0 as 0, but a continuous signed margin lets
        a sampler follow the edge of the allowed region.
        """

    def check_columns(self, on: tuple[str, ...]) -> None:  # noqa: B027
        """Raise `OptionError` if the options do not suit the columns that `on` names."""

    def outline(self) -> tuple[Floats, Floats] | None:
        """For a bound on two columns: x and y along its edge, for the report to draw. NaN lifts the pen."""
        return None


class Interval(Constraint):
    """A closed interval on one column. The core tests all of these together."""

    low: float = -np.inf
    high: float = np.inf

    def violation(self, *columns: Floats) -> Floats:
        # arXiv:2402.07661: C = max(0, low - O, O - high), which is the distance to the interval
        return abs(np.clip(columns[0], self.low, self.high) - columns[0])


@dataclass(frozen=True)
class Bound:
    """A `constraint` as one scan uses it, with its `name` in the manifest and its `weight` in the loss."""

    name: str
    on: tuple[str, ...]
    """Keys of `Feedback.columns`. An expression is there under its own text."""
    constraint: Constraint
    weight: float = 1.0
    signed: str = ""
    """E, if this bound is an upper limit on abs(E). Unlike its size, E has smooth slopes where its terms cancel."""

    def __post_init__(self) -> None:
        self.constraint.check_columns(self.on)


class Combination(Constraint):
    """A constraint on other constraints of the manifest. The core calls `join`, and takes `on` from the members."""

    names: Sequence[str]
    """Of the members, each of which has `enforce = false`."""

    def join(self, members: Sequence[Bound]) -> tuple[str, ...]:
        """Keep the members, and give the columns that `violation` is to get."""
        self.members = members
        self._on = tuple(dict.fromkeys(name for member in members for name in member.on))
        return self._on

    def margins(self, *columns: Floats) -> Floats:
        """Shape (members, n): each one's weight times its violation, which is negative inside an interval too."""
        margins = []
        for member in self.members:
            bound, own = member.constraint, [columns[self._on.index(name)] for name in member.on]
            margin = np.asarray(bound.violation(*own), dtype=float)
            if isinstance(bound, Interval):
                margin = np.where(margin <= 0, np.maximum(bound.low - own[0], own[0] - bound.high).clip(max=0), margin)
            margins.append(member.weight * margin)
        return np.array(margins)
