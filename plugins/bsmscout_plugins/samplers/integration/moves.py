"""Symmetric proposals in the unit cube, shaped by a population."""

from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved

WHOLE, PART, SCRAMBLED, SINGLE = range(4)
TURNS = np.array([WHOLE, PART, SINGLE, PART, SCRAMBLED])
"""Each chain takes the kinds of step in this order, starting at a place of its own."""
ACCEPTANCE = 0.3
JUMPS = 0.03
"""The share of the moves that add the full difference of two guides, which can carry a chain to another island."""


@dataclass
class DifferentialMoves(Saved):
    """Differential evolution (ter Braak 2006): a step is a multiple of the difference of two guides.

    It is taken whole, on a random part of the coordinates, or with each coordinate's sign scrambled. A step on a single
    coordinate needs no guides, and has a size for that coordinate alone, so a narrow one moves beside idle ones.
    Every proposal is as likely as its reverse.
    """

    guides: Floats
    """Shape (chains, dimension): the population as its level began, with relatives next to each other."""
    sizes: Floats
    """One for each kind of step, and from `SINGLE` on, one for each coordinate."""
    periodic: Bools
    unordered: Bools

    FIELDS = StateFields("guides", "sizes", "periodic", "unordered")

    def follow(self, guides: Floats, share: float) -> None:
        """Go to the next level, which holds about this share of the last."""
        # A level may shrink in few directions. Steps that are too short recover far sooner than those too long.
        self.guides, self.sizes = guides, self.sizes * share ** (1 / min(guides.shape[1], 2))

    def adapt(self, sized_by: Ints, accepted: Bools) -> None:
        """Steer each size by the chains that tried it. A step of every chain counts once, in any number of calls."""
        surplus = np.bincount(sized_by, accepted - ACCEPTANCE, len(self.sizes))
        tried = np.bincount(sized_by, minlength=len(self.sizes))
        usual = len(self.guides) / len(TURNS) / np.where(np.arange(len(tried)) < SINGLE, 1, self.guides.shape[1])
        self.sizes = np.clip(self.sizes * np.exp(surplus / np.maximum(np.maximum(tried, usual), 3)), 1e-17, 1.0)

    def propose(
        self, unit: Floats, chains: Ints, turn: Ints, length: int, rng: np.random.Generator
    ) -> tuple[Floats, Ints]:
        """A candidate for each of these chains, and which size it tries. Each chain makes `length` steps in a level."""
        count, dimension = unit.shape
        kinds, axis = TURNS[(chains + turn) % len(TURNS)], np.asarray(rng.integers(dimension, size=count))
        sized_by, single = kinds + axis * (kinds == SINGLE), np.flatnonzero(kinds == SINGLE)
        difference = self._differences(chains, rng)
        # Guides give the direction only: copies and far islands make their distance a poor measure of a good step.
        step = difference.copy()
        unguided = np.flatnonzero(~step.any(axis=1))
        step[unguided] = rng.standard_normal((len(unguided), dimension))
        # Guides on different roots differ by far more than a root is wide, so each coordinate's size caps its part.
        rows, widths = np.flatnonzero(kinds != WHOLE), self.sizes[SINGLE:]
        step[rows] = np.clip(step[rows], -widths, widths)
        step[single] = 1.0
        norm = np.sqrt(np.einsum("ij,ij->i", step, step) / dimension)
        size = self.sizes[sized_by] * np.exp(rng.uniform(-1.2, 1.2, count)) / norm

        chance = np.choose(kinds, [1.0, dimension ** -rng.uniform(0.1, 0.9, count), 1.0, 0.0])
        chosen = rng.random(step.shape, dtype=np.float32) < chance[:, None]
        chosen[np.arange(count), axis] = True
        step *= chosen * (size / np.sqrt(np.count_nonzero(chosen, axis=1)))[:, None]
        redrawn = single[self.unordered[axis[single]]]  # no category is nearer than another
        step[redrawn, axis[redrawn]] = rng.random(len(redrawn))
        jumping = rng.random(count) < JUMPS
        step[jumping] = difference[jumping]

        # A small population spans few of many dimensions. To trust its correlations would inflate the volume.
        trust = 4 * len(self.guides) * length / dimension**3
        scrambled = np.flatnonzero(((kinds >= SCRAMBLED) | (rng.random(count) > trust)) & ~jumping)
        signs = rng.random((len(scrambled), dimension), dtype=np.float32) - 0.5
        step[scrambled] = np.copysign(step[scrambled], signs)
        # A step with correlated signs wraps round the cube, because its reflection in a face would not be symmetric.
        moved = unit + step
        candidates, moved = moved - np.floor(moved), moved[scrambled]
        reflected = np.abs(moved - 2 * np.rint(moved / 2))
        candidates[scrambled] = np.where(self.periodic | self.unordered, candidates[scrambled], reflected)
        return candidates, sized_by

    def _differences(self, chains: Ints, rng: np.random.Generator) -> Floats:
        # A chain's guides are far from it in the family tree: steps made from its own relatives would bias the volume.
        near = len(self.guides) // 6
        far = len(self.guides) - 2 * near - 1
        first, apart = (rng.random((2, len(chains))) * [[far], [far - 1]]).astype(np.int64)
        pair = self.guides.take(chains + near + 1 + np.array([first, (first + 1 + apart) % far]), axis=0, mode="wrap")
        difference = pair[0] - pair[1]
        difference[:, self.periodic] -= np.rint(difference[:, self.periodic])
        return difference
