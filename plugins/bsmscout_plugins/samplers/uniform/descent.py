"""One pass of multilevel splitting, from the whole box down to the allowed region."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout_plugins.samplers.uniform.families import Families
from bsmscout_plugins.samplers.uniform.islands import Islands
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
    and the chains go on from a fair draw of those states. An island may lag behind the common level: see `Islands`.
    """

    unit: Floats
    height: Floats
    point: Ints
    moves: Moves
    families: Families
    islands: Islands = field(default_factory=Islands)
    levels: list[float] = field(default_factory=lambda: [math.inf])
    log_volumes: list[float] = field(default_factory=lambda: [0.0])
    """The natural logarithm of each level's share of the box."""
    least_variance: float = 0.0
    """What the variance of the last of these would be if all states were independent."""
    cost: int = 0
    searched: float = 0.0
    """The number of plain random draws that the states were worth, up to the first valid one."""
    met_valid: bool = False

    # The rest is about the current level, and set by `_begin_level`.
    planned: int = 0
    """Sweeps."""
    sweeps: int = 0
    seen: Floats = field(default_factory=_unset)
    """The heights of the latest sweeps, until the next level is chosen."""
    target: float | None = None
    """The next common level."""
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

    def __post_init__(self) -> None:
        self.cell = self.islands.cell_of(self.unit)

    @classmethod
    def start(cls, chains: int, sweeps: int, dimension: int) -> "Descent":
        unit = np.zeros((chains, dimension))
        descent = cls(unit, np.full(chains, np.inf), np.full(chains, -1), Moves(unit.copy()), Families.found(chains))
        descent._begin_level(sweeps)
        return descent

    @property
    def chains(self) -> int:
        return len(self.unit)

    @property
    def dimension(self) -> int:
        return int(self.unit.shape[1])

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

    def propose(self, rng: np.random.Generator) -> Floats:
        if not self.depth:
            return rng.random(self.unit.shape)
        return self.moves.propose(self.unit, self.cell, self.planned, rng)

    def sweep(self, unit: Floats, height: Floats, point: Ints, rng: np.random.Generator) -> None:
        """Move each chain to its candidate, if that is within the level."""
        cell = self.islands.cell_of(unit)
        accepted = height <= np.maximum(self.levels[-1], self.islands.levels)[cell]
        if self.islands.divisions:
            accepted &= (cell == self.cell) | self.moves.jumping
        if self.depth:
            self.moves.adapt(self.cell, accepted)
        rows = np.flatnonzero(accepted)
        self.unit[rows], self.height[rows] = unit[rows], height[rows]
        self.point[rows], self.cell[rows] = point[rows], cell[rows]
        self.cost += self.chains
        self.sweeps += 1

        valid = self.height == 0
        self.valid += valid
        self.tally.add(self.point[valid], self.chains)
        if not self.met_valid:
            self.searched += self.chains * math.exp(min(-self.log_volumes[-1], 600))
            self.met_valid = bool(self.tally.valid)
        if self.target is None:
            self.seen = np.vstack([self.seen[-7:], self.height])
            if 4 * self.sweeps >= self.planned:
                self.target = self._next_level()
        elif not self.arrived:
            self._count(self.height <= np.maximum(self.target, self.islands.targets)[self.cell], rng)

    def split(self, chains: int, sweeps: int, rng: np.random.Generator) -> None:
        """Go down to the next level, for so many sweeps of so many chains."""
        assert self.target is not None
        total, states = int(self.hits.sum()), self.counted * self.chains
        former_cells = self._descend_islands()
        self.levels.append(self.target)
        self.log_volumes.append(self.log_volumes[-1] + math.log(total / states))
        self.least_variance += binomial_variance(total, states)

        # Systematic resampling adds the least noise, and keeps relatives next to each other.
        marks = (np.arange(chains) * total + rng.integers(total)) // chains
        parents = np.searchsorted(np.cumsum(self.hits), marks, side="right")
        cell = self.islands.cell_of(self.heir_unit)
        parents = parents[np.argsort(cell[parents], kind="stable")]
        self.families = self.families.credited(self.hits).inherited(parents)
        self.unit, self.height = self.heir_unit[parents], self.heir_height[parents]
        self.point, self.cell = self.heir_point[parents], cell[parents]
        self.moves = self.moves.within(self.unit, self.cell, former_cells, total / states)
        self._begin_level(sweeps)

    def aim_again(self) -> None:
        """Choose the next level anew, from the next sweep."""
        self.target, self.counted, self.hits, self.seen = None, 0, np.zeros_like(self.hits), self.seen[:0]

    def _begin_level(self, sweeps: int) -> None:
        self.planned, self.sweeps, self.counted, self.target = sweeps, 0, 0, None
        self.seen = np.zeros((0, self.chains))
        self.hits, self.valid = np.zeros((2, self.chains), dtype=np.int64)
        self.heir_unit, self.heir_height, self.heir_point = self.unit.copy(), self.height.copy(), self.point.copy()
        self.tally = Tally()

    def _next_level(self) -> float:
        if np.mean(self.seen == 0) > ARRIVED:
            return 0.0
        return self.islands.aim(self.cell, self.seen, self.levels[-1], KEPT, self.dimension)

    def _count(self, within: Bools, rng: np.random.Generator) -> None:
        self.counted += 1
        self.hits += within
        chains = np.flatnonzero(within)
        chains = chains[rng.random(len(chains)) * self.hits[chains] < 1]  # reservoir sampling
        self.heir_unit[chains], self.heir_height[chains] = self.unit[chains], self.height[chains]
        self.heir_point[chains] = self.point[chains]

    def _descend_islands(self) -> Ints:
        rows = np.flatnonzero(self.hits)
        rows = rows[np.unique(self.heir_point[rows], return_index=True)[1]]  # twins would look like an island
        travel = self.unit - (self.moves.guides if self.depth else self.heir_unit)
        return self.islands.descend(self.heir_unit[rows], travel[rows], self.chains)
