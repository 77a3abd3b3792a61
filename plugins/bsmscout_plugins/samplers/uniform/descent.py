"""One pass of multilevel splitting, from the whole box down to the allowed region."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.uniform.families import Families
from bsmscout_plugins.samplers.uniform.moves import Moves
from bsmscout_plugins.samplers.uniform.tally import Tally

KEPT = 0.3
"""The share of each level that the next one aims to hold."""
ARRIVED = 0.15
"""A level with this share of valid states is the last."""


def binomial_variance(hits: int, trials: int) -> float:
    """Of ln(hits / trials), for independent trials. It stays above 0 when every trial is a hit."""
    return (trials - hits + 1) / (hits * trials)


def _unset() -> Any:
    return np.zeros(0)


@dataclass
class Descent:
    """Markov chains, each uniform within a level: the part of the box where the height is at most some value.

    The height is 0 for a valid point and above 0 for any other. The first quarter of a level's sweeps choose the next
    level. In the rest, every state of every chain is counted, moved or not, as in waste-free sequential Monte Carlo
    (Dau and Chopin, arXiv:2011.02328). The share within the next level is a factor of the volume (Au and Beck 2001),
    and the chains go on from a fair draw of those states.
    """

    unit: Floats
    height: Floats
    point: Ints
    moves: Moves
    families: Families
    levels: list[float] = field(default_factory=lambda: [math.inf])
    log_volumes: list[float] = field(default_factory=lambda: [0.0])
    """The natural logarithm of each level's share of the box."""
    least_variance: float = 0.0
    """What the variance of the last of these would be if all states were independent."""
    cost: int = 0

    # The rest is about the current level, and set by `begin_level`.
    planned: int = 0
    """Sweeps."""
    sweeps: int = 0
    seen: Floats = field(default_factory=_unset)
    """The heights of the latest sweeps, until the next level is chosen."""
    target: float | None = None
    """The next level."""
    counted: int = 0
    """Sweeps since it was chosen."""
    hits: Ints = field(default_factory=_unset)
    """Of each chain: its states within the next level, and one of them drawn at random."""
    heir_unit: Floats = field(default_factory=_unset)
    heir_height: Floats = field(default_factory=_unset)
    heir_point: Ints = field(default_factory=_unset)
    valid: Ints = field(default_factory=_unset)
    """Of each chain: its valid states."""
    tally: Tally = field(default_factory=Tally)

    @classmethod
    def start(cls, chains: int, dimension: int, sweeps: int) -> "Descent":
        unit = np.zeros((chains, dimension))
        descent = cls(unit, np.full(chains, np.inf), np.full(chains, -1), Moves(unit.copy()), Families.found(chains))
        descent.begin_level(sweeps)
        return descent

    @property
    def chains(self) -> int:
        return len(self.unit)

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    @property
    def arrived(self) -> bool:
        """Whether this level is the last, in which the chains stay to collect the sample."""
        return self.target == 0

    @property
    def survivors(self) -> int:
        """Chains that have been within the next level."""
        return int(np.count_nonzero(self.hits))

    def begin_level(self, sweeps: int) -> None:
        self.planned, self.sweeps, self.counted, self.target = sweeps, 0, 0, None
        self.seen = np.zeros((0, self.chains))
        self.hits, self.valid = np.zeros((2, self.chains), dtype=np.int64)
        self.heir_unit, self.heir_height, self.heir_point = self.unit.copy(), self.height.copy(), self.point.copy()
        self.tally = Tally()

    def propose(self, rng: np.random.Generator) -> Floats:
        return self.moves.propose(self.unit, self.planned, rng) if self.depth else rng.random(self.unit.shape)

    def sweep(self, unit: Floats, height: Floats, point: Ints, rng: np.random.Generator) -> None:
        """Move each chain to its candidate, if that is within the level."""
        accepted = height <= self.levels[-1]
        self.unit[accepted], self.height[accepted] = unit[accepted], height[accepted]
        self.point[accepted] = point[accepted]
        if self.depth:
            self.moves.adapt(accepted)
        self.cost += self.chains
        self.sweeps += 1

        valid = self.height == 0
        self.valid += valid
        self.tally.add(self.point[valid], self.chains)
        if self.target is None:
            self.seen = np.vstack([self.seen[-7:], self.height])
            if 4 * self.sweeps >= self.planned:
                self.target = self._next_level()
        elif not self.arrived:
            self._count(self.height <= self.target, rng)

    def split(self, rng: np.random.Generator) -> None:
        """Go down to the next level. `begin_level` must follow."""
        assert self.target is not None
        total, states = int(self.hits.sum()), self.counted * self.chains
        self.levels.append(self.target)
        self.log_volumes.append(self.log_volumes[-1] + math.log(total / states))
        self.least_variance += binomial_variance(total, states)
        # Systematic resampling adds the least noise, and keeps relatives next to each other.
        marks = (np.arange(self.chains) * total + rng.integers(total)) // self.chains
        parents = np.searchsorted(np.cumsum(self.hits), marks, side="right")
        self.families = self.families.credited(self.hits).inherited(parents)
        self.unit, self.height, self.point = (
            self.heir_unit[parents],
            self.heir_height[parents],
            self.heir_point[parents],
        )
        self.moves = self.moves.within(self.unit, total / states)

    def _next_level(self) -> float:
        heights = np.sort(self.seen, axis=None)
        if heights[int(ARRIVED * len(heights))] == 0:
            return 0.0
        # Strictly below the quantile: to include it would bias the volume, and on a plateau would make no progress.
        return float(np.nextafter(heights[int(KEPT * len(heights))], 0))

    def _count(self, within: Bools, rng: np.random.Generator) -> None:
        self.counted += 1
        self.hits += within
        chains = np.flatnonzero(within)
        chains = chains[rng.random(len(chains)) * self.hits[chains] < 1]  # reservoir sampling
        self.heir_unit[chains], self.heir_height[chains] = self.unit[chains], self.height[chains]
        self.heir_point[chains] = self.point[chains]
