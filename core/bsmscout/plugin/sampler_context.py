"""What a sampler knows of the scan before the first point."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from bsmscout.plugin.arrays import Floats, Ints
from bsmscout.plugin.axis import Axis
from bsmscout.plugin.constraint import Bound
from bsmscout.plugin.likelihood import Term
from bsmscout.plugin.loss import Loss


@dataclass(frozen=True)
class Seeds:
    """Points to start from, from `[seeds]`. They were valid once, perhaps under other bounds, and are not rows."""

    unit: Floats
    """Shape (m, dimension)."""
    coordinates: Mapping[str, Floats]
    """Those columns of `SamplerContext.planes` that the seeds have, on their axes."""


@dataclass(frozen=True)
class SamplerContext:
    """What a sampler knows of the scan."""

    parameters: tuple[str, ...]
    """The free parameters, in the order of the unit cube."""
    budgets: Ints
    """Evaluations allowed to each run. They are larger after a scan is extended."""
    seed: np.random.SeedSequence
    """The source of all randomness. NumPy's global generator is never used."""
    batch: int = 256
    """Points per run and step, for a sampler with no population of its own."""
    bounds: Sequence[Bound] = ()
    """The enforced constraints, in the order of `Feedback.violations`."""
    axes: Mapping[str, Axis] = field(default_factory=dict)
    """For every column."""
    planes: Sequence[tuple[str, str]] = ()
    """Those of the sampler's own option `planes`, or else of `[report]`, or else the default ones."""
    seeds: Seeds | None = None
    """The points to start from, if the manifest has `[seeds]`."""
    loss: Loss = field(default_factory=Loss)
    """The scan's `[loss]`, with the weights of `bounds`."""
    novelty: bool = False
    """True if `Feedback.score` holds a novelty penalty."""
    steps: Mapping[int, int] = field(default_factory=dict)
    """For each discrete dimension of the unit cube, its number of values k. Value i takes i/k <= u < (i + 1)/k."""
    unordered: frozenset[int] = frozenset()
    """Those discrete dimensions whose values are categories, so that neighbours are no more alike than others."""
    periodic: frozenset[int] = frozenset()
    """The dimensions in which u = 1 is the same point as u = 0."""
    terms: Sequence[Term] = ()
    """Of the likelihood. Empty outside a fit."""

    @property
    def dimension(self) -> int:
        return len(self.parameters)

    @property
    def runs(self) -> int:
        return len(self.budgets)

    @property
    def vector(self) -> bool:
        """True under `aggregate = "vector"`, where `Feedback.objectives` is filled."""
        return self.loss.aggregate == "vector"

    def for_run(self, run: int) -> Self:
        """The context of a scan with that run alone, and a random stream of its own."""
        seed = np.random.SeedSequence(self.seed.entropy, spawn_key=(*self.seed.spawn_key, run))
        return replace(self, budgets=self.budgets[run : run + 1], seed=seed)
