"""Symmetric proposals in the unit cube, shaped by a population."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved

WHOLE, PART, SCRAMBLED, SINGLE = range(4)
JUMP = -1
TURNS = np.array([WHOLE, PART, SINGLE, PART, SCRAMBLED])
"""Each chain takes the kinds of step in this order, starting at a place of its own."""
ACCEPTANCE = 0.3
"""The sizes of steps are steered so that this share is accepted, which is near the best for a random walk."""
JUMPS = 0.02
"""The share of the moves that add the full difference of two guides, which can carry a chain to another island."""
CROSSINGS = 0.05
"""The share that add the difference of two cells' centres, which does so far more often."""
FEWEST_GUIDES = 8
"""A cell with fewer chains takes its steps in random directions."""


@dataclass
class DifferentialMoves(Saved):
    """Differential evolution (ter Braak 2006): a step is a multiple of the difference of two guides.

    It is taken whole, on a random part of the coordinates, or with each coordinate's sign scrambled. A step on a single
    coordinate needs no guides, and has a size for that coordinate alone, so a narrow one moves beside idle ones.

    Every proposal is as likely as its reverse. Each cell has its own guides and sizes, so that holds for a step only
    within its cell. A jump may end anywhere.
    """

    guides: Floats
    """Shape (chains, dimension): the population as its level began, cell by cell, with relatives next to each other."""
    sizes: Floats
    """Of each cell: one for each kind of step, and from `SINGLE` on, one for each coordinate."""
    starts: Ints
    """Of each cell its first guide, and then the number of guides."""
    periodic: Bools
    unordered: Bools

    FIELDS = StateFields("guides", "sizes", "starts", "periodic", "unordered")

    def follow(self, guides: Floats, cell: Ints, former: Ints, share: float) -> None:
        """Go to the next level, which holds about this share of the last, given each cell's former one."""
        # A level may shrink in few directions. Steps that are too short recover far sooner than those too long.
        self.guides, self.sizes = guides, self.sizes[former] * share ** (1 / min(guides.shape[1], 2))
        self.starts = np.searchsorted(cell, np.arange(len(former) + 1))

    def adapt(self, cell: Ints, sized_by: Ints, accepted: Bools) -> None:
        """Steer each size by the chains that tried it. A step of every chain counts once, in any number of calls."""
        tried, (_, kinds) = cell * self.sizes.shape[1] + sized_by, self.sizes.shape
        surplus = np.bincount(tried, accepted - ACCEPTANCE, self.sizes.size).reshape(-1, kinds)
        usual = np.diff(self.starts)[:, None] / len(TURNS) / np.where(np.arange(kinds) < SINGLE, 1, kinds - SINGLE)
        inertia = np.maximum(np.bincount(tried, minlength=self.sizes.size).reshape(-1, kinds), np.maximum(usual, 3))
        self.sizes = np.clip(self.sizes * np.exp(surplus / inertia), 1e-17, 1.0)

    def propose(
        self, unit: Floats, chains: Ints, cell: Ints, turn: Ints, length: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """A candidate for each of these chains, and which size it tries, or `JUMP`. A level has `length` steps."""
        candidates, sized_by = self._steps(unit, chains, cell, turn, length, rng)
        lot = rng.random(len(unit))
        if len(rows := np.flatnonzero(lot < JUMPS)):
            candidates[rows] = (unit[rows] + self._differences(chains[rows], 0, len(self.guides), rng)) % 1
            sized_by[rows] = JUMP
        cells = np.flatnonzero(np.diff(self.starts) >= FEWEST_GUIDES)
        if len(cells) > 1 and len(rows := np.flatnonzero(lot > 1 - CROSSINGS)):
            centres = np.array([self.guides[self.starts[each] : self.starts[each + 1]].mean(axis=0) for each in cells])
            first, second = _pairs(len(cells), len(rows), rng)
            candidates[rows], sized_by[rows] = (unit[rows] + centres[first] - centres[second]) % 1, JUMP
        return candidates, sized_by

    def _steps(
        self, unit: Floats, chains: Ints, cell: Ints, turn: Ints, length: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        (count, dimension), guides = unit.shape, np.diff(self.starts)[cell]
        kinds, axis = TURNS[(chains + turn) % len(TURNS)], np.asarray(rng.integers(dimension, size=count))
        sized_by, single = kinds + axis * (kinds == SINGLE), np.flatnonzero(kinds == SINGLE)
        step = self._differences(chains, self.starts[cell], np.maximum(guides, FEWEST_GUIDES), rng)
        # Guides give the direction only: copies and far islands make their distance a poor measure of a good step.
        unguided = np.flatnonzero((guides < FEWEST_GUIDES) | ~step.any(axis=1))
        step[unguided] = rng.standard_normal((len(unguided), dimension))
        # Guides on different roots differ by far more than a root is wide, so each coordinate's size caps its part.
        rows = np.flatnonzero(kinds != WHOLE)
        widths = self.sizes[cell[rows], SINGLE:]
        step[rows] = np.clip(step[rows], -widths, widths)
        step[single] = 1.0
        norm = np.sqrt(np.einsum("ij,ij->i", step, step) / dimension)
        size = self.sizes[cell, sized_by] * np.exp(rng.uniform(-1.2, 1.2, count)) / norm

        chance = np.choose(kinds, [1.0, dimension ** -rng.uniform(0.1, 0.9, count), 1.0, 0.0])
        chosen = rng.random(step.shape, dtype=np.float32) < chance[:, None]
        chosen[np.arange(count), axis] = True
        step *= chosen * (size / np.sqrt(np.count_nonzero(chosen, axis=1)))[:, None]
        redrawn = single[self.unordered[axis[single]]]  # no category is nearer than another
        step[redrawn, axis[redrawn]] = rng.random(len(redrawn))

        # A small population spans few of many dimensions. To trust its correlations would inflate the volume.
        trust = 4 * guides * length / dimension**3
        scrambled = np.flatnonzero((kinds >= SCRAMBLED) | (rng.random(count) > trust))
        signs = rng.random((len(scrambled), dimension), dtype=np.float32) - 0.5
        step[scrambled] = np.copysign(step[scrambled], signs)
        # A step with correlated signs wraps round the cube, because its reflection in a face would not be symmetric.
        moved = unit + step
        candidates, moved = moved - np.floor(moved), moved[scrambled]
        reflected = np.abs(moved - 2 * np.rint(moved / 2))
        candidates[scrambled] = np.where(self.periodic | self.unordered, candidates[scrambled], reflected)
        return candidates, sized_by

    def _differences(self, chains: Ints, start: Ints | int, count: Ints | int, rng: np.random.Generator) -> Floats:
        """For each of these chains, the difference of two of the `count` guides from `start` on."""
        # A chain's guides are far from it in the family tree: steps made from its own relatives would bias the volume.
        near = count // 6
        first, second = (
            self.guides.take(start + (chains - start + near + 1 + each) % count, axis=0, mode="wrap")
            for each in _pairs(count - 2 * near - 1, len(chains), rng)
        )
        difference = first - second
        if self.periodic.any():
            difference -= np.rint(difference) * self.periodic
        return difference


def _pairs(count: Ints | int, size: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """Random pairs of different numbers below `count`."""
    first, apart = (rng.random((2, size)) * np.subtract(count, [[0], [1]])).astype(np.int64)
    return first, (first + 1 + apart) % count
