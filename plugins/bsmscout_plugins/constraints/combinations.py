"""Passing if any, or all, of several other constraints hold."""

from typing import Annotated

import numpy as np
from pydantic import Field

from bsmscout.plugin import Combination, Floats, Options


class CombinationOptions(Options):
    """The constraints that are combined."""

    of: Annotated[list[str], Field(min_length=2)]
    """The names of other constraints, each with `enforce = false`."""


class AnyOf(Combination):
    """At least one of several constraints holds. The violation is the smallest of theirs, each times its weight."""

    options_model = CombinationOptions
    undefined = "none of its constraints holds, and one cannot be tested here"

    def __init__(self, options: CombinationOptions) -> None:
        super().__init__(options)
        self.names = options.of

    def violation(self, *columns: Floats) -> Floats:
        margins = self.margins(*columns)
        smallest = np.fmin.reduce(margins)
        return np.where(smallest <= 0, smallest, margins.min(axis=0))  # A member that is undefined might have held.


class AllOf(AnyOf):
    """Several constraints all hold: one alternative of an `any`. The violation is the largest of theirs."""

    undefined = "one of its constraints cannot be tested here"

    def violation(self, *columns: Floats) -> Floats:
        margins = self.margins(*columns)
        largest = np.fmax.reduce(margins)
        return np.where(largest > 0, largest, margins.max(axis=0))
