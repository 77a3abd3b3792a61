"""The novelty detector contract: learn valid points, and penalise a point for being like them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from bsmscout.plugin.arrays import Floats, Ints, State
from bsmscout.plugin.options import Options


@dataclass(frozen=True)
class DetectorContext:
    """What a detector knows of the scan."""

    runs: int
    """How many separate densities to keep: one for each run, or one in all under `shared = true`."""
    features: int
    """How many columns are in focus."""
    seed: np.random.SeedSequence


class Detector(ABC):
    """The core handles `focus` and `shared`. At each step it asks for penalties first, then teaches the valid points.

    `x` has shape (features, n) and is C-contiguous; it holds coordinates on each column's `Axis`. Entries that are
    not finite are missing and must be ignored. `run` has shape (n,), is sorted, and says whose density each point is.
    """

    options_model: ClassVar[type[Options]] = Options
    citations: ClassVar[tuple[str, ...]] = ()
    state_version: ClassVar[int] = 1
    """Of what `state` returns. Raise it when that changes, and handle the earlier versions in `upgrade`."""

    def __init__(self, options: Any, context: DetectorContext) -> None:
        self.options = options
        self.context = context

    @abstractmethod
    def learn(self, x: Floats, run: Ints) -> None:
        """Add valid points."""

    @abstractmethod
    def penalty(self, x: Floats, run: Ints) -> Floats:
        """In [0, 1]: 1 where learnt points are densest, and 0 where they are rarest or there are none yet."""

    @abstractmethod
    def state(self) -> State:
        """All that a new instance needs to go on exactly as this one would."""

    @abstractmethod
    def restore(self, state: State) -> None:
        """The inverse of `state`, called on a new instance."""

    def upgrade(self, state: State, version: int) -> State | None:
        """A state of an earlier version, as `restore` takes it today. With None, the scan cannot be resumed."""
        return None
