"""The error of a splitting estimate, from its family tree."""

from dataclasses import dataclass, replace

import numpy as np

from bsmscout.plugin import Floats, Ints

FEWEST = 3.0
"""Below this effective number of families, the chains found new ones."""


@dataclass(frozen=True)
class Families:
    """The descendants of one starting point are, in effect, one independent replica of the descent.

    At each level a family gains or loses some share of the population. Chains that mix well win and lose at random,
    while those that mix badly do so level after level. The sum over families of the squared total gain estimates the
    variance of ln(volume) in either case: compare Chan and Lai, Ann. Statist. 41 (2013) 2877.
    """

    family: Ints
    """Of each chain."""
    gain: Floats
    """Of each family."""
    squares: float = 0.0
    """The sum of gain^2 over the families of before."""
    fourths: float = 0.0

    @classmethod
    def found(cls, chains: int) -> "Families":
        return cls(np.arange(chains), np.zeros(chains))

    def credited(self, hits: Ints) -> "Families":
        """After a level in which each chain had this many states within the next."""
        before = self._shares()
        after = np.bincount(self.family, hits, len(self.gain)) / hits.sum()
        # Gains are relative to the population's own mean, which hides this part of their variance.
        return replace(self, gain=self.gain + (after - before) / np.sqrt(1 - before @ before))

    def inherited(self, parents: Ints) -> "Families":
        heirs = replace(self, family=self.family[parents])
        shares = heirs._shares()
        if shares @ shares < 1 / FEWEST:
            return heirs
        squares, fourths = self.moments()
        return replace(self.found(len(parents)), squares=squares, fourths=fourths)

    def moments(self) -> tuple[float, float]:
        """The sums of gain^2, which is the variance, and of gain^4, which says how few families it rests on."""
        squares = self.gain**2
        return self.squares + float(squares.sum()), self.fourths + float((squares**2).sum())

    def _shares(self) -> Floats:
        return np.bincount(self.family, minlength=len(self.gain)) / len(self.family)
