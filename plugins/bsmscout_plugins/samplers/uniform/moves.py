"""Symmetric proposals in the unit cube, shaped by a population."""

from dataclasses import dataclass, field

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints

WHOLE, PART, SCRAMBLED, SINGLE = range(4)
TURNS = np.array([WHOLE, PART, SINGLE, PART, SCRAMBLED])
"""Each chain takes the kinds of step in this order, starting at a place of its own."""
ACCEPTANCE = 0.3
JUMPS = 0.02
"""The share of the moves that add the full difference of any two guides, which can carry a chain to another island."""
CROSSINGS = 0.05
"""The share that add the difference of two cells' centres, which does so far more often."""
FEWEST_GUIDES = 8


@dataclass
class Moves:
    """Differential evolution (ter Braak 2006): a step is a multiple of the difference of two guides.

    It is taken whole, on a random part of the coordinates, or with each coordinate's sign scrambled. A step on a single
    coordinate needs no guides, and has a size for that coordinate alone: a narrow one gets no credit for idle ones.

    Every proposal is as likely as its reverse, so to accept all those within a level keeps a uniform sample uniform.
    Each cell has its own guides and sizes, so that holds for a step only within its cell. A jump may end anywhere.
    """

    guides: Floats
    """Shape (chains, dimension): the population as its level began, cell by cell, with relatives next to each other."""
    sizes: Floats = field(default_factory=lambda: np.full(1, 0.5))
    """Of each cell: one for each kind of step, and from `SINGLE` on, one for each coordinate."""
    turn: int = 0
    starts: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    """Of each cell: its first guide."""
    jumping: Bools = field(default_factory=lambda: np.zeros(0, dtype=bool))
    """Of each chain: whether its latest candidate is a jump."""
    sized_by: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    """Of each chain: which of its cell's sizes that candidate tried."""

    def __post_init__(self) -> None:
        if self.sizes.ndim == 1:  # new, or from a checkpoint with no sizes for the coordinates
            self.sizes = np.full((len(self.starts), SINGLE + self.guides.shape[1]), self.sizes.min())

    def propose(self, unit: Floats, cell: Ints, sweeps: int, rng: np.random.Generator) -> Floats:
        """A candidate for each chain, in a level of so many sweeps."""
        self.turn += 1
        counts = np.concatenate([self.starts[1:], [len(unit)]]) - self.starts
        candidates = self._steps(unit, cell, counts[cell], sweeps, rng)
        lot = rng.random(len(unit))
        self.jumping = lot < JUMPS
        if len(rows := np.flatnonzero(self.jumping)):
            candidates[rows] = (unit[rows] + self._differences(rows, 0, len(unit), rng)) % 1
        if len(cells := np.flatnonzero(counts >= FEWEST_GUIDES)) > 1:
            centres = np.array([self.guides[self.starts[each] :][: counts[each]].mean(axis=0) for each in cells])
            rows = np.flatnonzero(lot > 1 - CROSSINGS)
            first, second = _pairs(len(cells), len(rows), rng)
            candidates[rows], self.jumping[rows] = (unit[rows] + centres[first] - centres[second]) % 1, True
        return candidates

    def within(self, guides: Floats, cell: Ints, former: Ints, share: float) -> "Moves":
        """The moves for the next level, which holds this share of the last, given each cell's former one."""
        # A level may shrink in few directions. Steps that are too short recover far sooner than those too long.
        sizes = self.sizes[former] * share ** (1 / min(guides.shape[1], 2))
        return Moves(guides.copy(), sizes, starts=np.searchsorted(cell, np.arange(len(former))))

    def adapt(self, cell: Ints, accepted: Bools) -> None:
        """Steer each size by all the chains that tried it."""
        tried = cell * self.sizes.shape[1] + self.sized_by
        surplus = np.bincount(tried, accepted - ACCEPTANCE, self.sizes.size)
        inertia = np.maximum(np.bincount(tried, minlength=self.sizes.size), 3)
        self.sizes = np.clip(self.sizes * np.exp(surplus / inertia).reshape(self.sizes.shape), 1e-17, 1.0)

    def _steps(self, unit: Floats, cell: Ints, guides: Ints, sweeps: int, rng: np.random.Generator) -> Floats:
        chains, dimension = unit.shape
        kinds, axis = TURNS[(np.arange(chains) + self.turn) % len(TURNS)], rng.integers(dimension, size=chains)
        self.sized_by = kinds + axis * (kinds == SINGLE)
        step = self._differences(np.arange(chains), self.starts[cell], np.maximum(guides, FEWEST_GUIDES), rng)
        # Guides give the direction only: twins and far islands make their distance a poor measure of a good step.
        unguided = np.flatnonzero((guides < FEWEST_GUIDES) | ~step.any(axis=1))
        step[unguided] = rng.standard_normal((len(unguided), dimension))
        # Guides on different roots differ by far more than a root is wide, so each coordinate's size caps its part.
        rows = np.flatnonzero(kinds != WHOLE)
        widths = self.sizes[cell[rows], SINGLE:]
        step[rows] = np.clip(step[rows], -widths, widths)
        step[kinds == SINGLE] = 1.0
        length = np.sqrt(np.einsum("ij,ij->i", step, step) / dimension)
        size = self.sizes[cell, self.sized_by] * np.exp(rng.uniform(-1.2, 1.2, chains)) / length

        chance = np.choose(kinds, [1.0, dimension ** -rng.uniform(0.1, 0.9, chains), 1.0, 0.0])
        chosen = rng.random(step.shape, dtype=np.float32) < chance[:, None]
        chosen[np.arange(chains), axis] = True
        step *= chosen * (size / np.sqrt(np.count_nonzero(chosen, axis=1)))[:, None]

        # A small population spans few of many dimensions. To trust its correlations would inflate the volume.
        trust = 4 * guides * sweeps / dimension**3
        scrambled = np.flatnonzero((kinds >= SCRAMBLED) | (rng.random(chains) > trust))
        # A step with correlated signs wraps round the cube, because its reflection in a face would not be symmetric.
        moved = unit + step
        candidates = moved - np.floor(moved)
        signs = rng.random((len(scrambled), dimension), dtype=np.float32) - 0.5
        moved = unit[scrambled] + np.copysign(step[scrambled], signs)
        candidates[scrambled] = np.abs(moved - 2 * np.rint(moved / 2))
        return candidates

    def _differences(self, chains: Ints, start: Ints | int, count: Ints | int, rng: np.random.Generator) -> Floats:
        """For each of these chains, the difference of two of the `count` guides from `start` on."""
        # A chain's guides are far from it in the family tree: steps made from its own relatives would bias the volume.
        near = count // 6
        first, second = (
            self.guides.take(start + (chains - start + near + 1 + each) % count, axis=0, mode="wrap")
            for each in _pairs(count - 2 * near - 1, len(chains), rng)
        )
        return first - second


def _pairs(count: Ints | int, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Random pairs of different numbers below `count`."""
    first, apart = (rng.random((2, size)) * np.subtract(count, [[0], [1]])).astype(np.int64)
    return first, (first + 1 + apart) % count
