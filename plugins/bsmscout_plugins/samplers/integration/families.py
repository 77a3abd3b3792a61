"""The error of subset simulation, from the family tree of its chains."""

from dataclasses import dataclass, replace

import numpy as np

from bsmscout.plugin import Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.saved import Saved

FEWEST = 3.0
"""Below this effective number of families, each chain starts a new one."""


@dataclass
class Families(Saved):
    """The descendants of one starting point are, in effect, one independent replica of the simulation.

    At each level a family gains or loses some share of the population. Chains that mix well win and lose at random,
    while those that mix badly do so level after level. The sum over families of the squared total gain estimates the
    variance of ln(integral) in either case: compare Chan and Lai, Ann. Statist. 41 (2013) 2877.
    """

    family: Ints
    """The family of each chain."""
    gain: Floats
    """The share of the population that each family has gained in all."""
    squares: float = 0.0
    """The sum of gain^2 over the earlier families."""
    fourths: float = 0.0

    FIELDS = StateFields("family", "gain", "squares", "fourths")

    @classmethod
    def separate(cls, chains: int) -> "Families":
        return cls(np.arange(chains), np.zeros(chains))

    def credited(self, weights: Floats) -> "Families":
        """After a level in which the states of each chain had this total weight in the next level."""
        before = self._shares()
        after = np.bincount(self.family, weights, len(self.gain)) / weights.sum()
        # Gains are relative to the population's own mean, which hides this part of their variance.
        return replace(self, gain=self.gain + (after - before) / np.sqrt(1 - before @ before))

    def inherited(self, parents: Ints) -> "Families":
        children = replace(self, family=self.family[parents])
        shares = children._shares()
        if shares @ shares < 1 / FEWEST:
            return children
        squares, fourths = self.moments()
        return replace(self.separate(len(parents)), squares=squares, fourths=fourths)

    def moments(self) -> tuple[float, float]:
        """The sums of gain^2, which is the variance, and of gain^4, which says how few families it rests on."""
        squares = self.gain**2
        return self.squares + float(squares.sum()), self.fourths + float((squares**2).sum())

    def _shares(self) -> Floats:
        return np.bincount(self.family, minlength=len(self.gain)) / len(self.family)
