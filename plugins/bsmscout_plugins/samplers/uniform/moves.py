"""Symmetric proposals in the unit cube, shaped by a population."""

from dataclasses import dataclass, field

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints

WHOLE, PART, SINGLE, SCRAMBLED = KINDS = range(4)
TURNS = (WHOLE, PART, SINGLE, PART, SCRAMBLED)
"""Each chain takes the kinds of move in this order, starting at a place of its own."""
ACCEPTANCE = 0.25
JUMPS = 0.1
"""The share of whole moves that take a full difference, which carries a chain from one island to another."""


@dataclass
class Moves:
    """Differential evolution (ter Braak 2006): a step is a multiple of the difference of two guides.

    It is taken whole, on a random part of the coordinates, on a single one, or with each coordinate's sign scrambled.
    Every proposal is as likely as its reverse, so to accept all those within a level keeps a uniform sample uniform.
    """

    guides: Floats
    """Shape (chains, dimension): the population as its level began, with relatives next to each other."""
    sizes: Floats = field(default_factory=lambda: np.full(len(KINDS), 0.5))
    turn: int = 0

    def propose(self, unit: Floats, sweeps: int, rng: np.random.Generator) -> Floats:
        """A candidate for each chain, in a level of so many sweeps."""
        self.turn += 1
        chains, dimension = unit.shape
        kinds = self._kinds()
        step = self._differences(rng)
        # Guides give the direction only: twins and far islands make their distance a poor measure of a good step.
        twins = np.flatnonzero(~step.any(axis=1))
        step[twins] = rng.standard_normal((len(twins), dimension))
        length = np.sqrt(np.einsum("ij,ij->i", step, step) / dimension)
        size = self.sizes[kinds] * np.exp(rng.uniform(-1.2, 1.2, chains)) / length

        chance = np.choose(kinds, [1.0, dimension ** -rng.uniform(0.1, 0.9, chains), 0.0, 1.0])
        chosen = rng.random(step.shape, dtype=np.float32) < chance[:, None]
        chosen[np.arange(chains), rng.integers(dimension, size=chains)] = True
        size /= np.sqrt(np.count_nonzero(chosen, axis=1))
        jumps = (kinds == WHOLE) & (rng.random(chains) < JUMPS)
        size[jumps] = 1.0
        step *= chosen * size[:, None]

        # A small population spans few of many dimensions. To trust its correlations would inflate the volume.
        trust = 4 * chains * sweeps / dimension**3
        scrambled = np.flatnonzero(~jumps & ((kinds >= SINGLE) | (rng.random(chains) > trust)))
        # A step with correlated signs wraps round the cube, because its reflection in a face would not be symmetric.
        moved = unit + step
        candidates = moved - np.floor(moved)
        signs = rng.random((len(scrambled), dimension), dtype=np.float32) - 0.5
        moved = unit[scrambled] + np.copysign(step[scrambled], signs)
        candidates[scrambled] = np.abs(moved - 2 * np.rint(moved / 2))
        return candidates

    def within(self, guides: Floats, share: float) -> "Moves":
        """The moves for the next level, which holds this share of the last."""
        return Moves(guides.copy(), self.sizes * share ** (1 / guides.shape[1]))

    def adapt(self, accepted: Bools) -> None:
        """Steer each kind's size by the whole population, in which no one chain has much say."""
        surplus = np.bincount(self._kinds(), accepted - ACCEPTANCE, len(KINDS))
        self.sizes = np.clip(self.sizes * np.exp(surplus / max(len(accepted) / 4, 12)), 1e-17, 1.0)

    def _kinds(self) -> Ints:
        return np.take(TURNS, (np.arange(len(self.guides)) + self.turn) % len(TURNS))

    def _differences(self, rng: np.random.Generator) -> Floats:
        # A chain's guides are far from it in the family tree: steps made from its own relatives would bias the volume.
        chains = len(self.guides)
        near = chains // 6
        others = chains - 2 * near - 1
        first = rng.integers(others, size=chains)
        second = (first + rng.integers(1, others, size=chains)) % others
        start = np.arange(chains) + near + 1
        return self.guides.take(start + first, axis=0, mode="wrap") - self.guides.take(
            start + second, axis=0, mode="wrap"
        )
