"""The levels of subset simulation.

A level is the density exp(-beta chi2 / 2) on the points whose distance from the region is at most a limit. First the
limit falls to 0. Then beta rises to 1, as in tempered sequential Monte Carlo (Del Moral, Doucet and Jasra 2006).
"""

import numpy as np

from bsmscout.plugin import Floats
from bsmscout_plugins.samplers.integration.population import effective_size

KEPT = 0.3
"""The share of each level that the next one aims to hold."""
ARRIVED = 0.15
"""After a level with this share of valid states, the limit is 0."""
TEMPERED = 0.5
"""The effective share of the states that a rise of beta keeps."""


def next_beta(chi2: Floats, beta: float) -> list[float]:
    """Given the valid states of this level: the next beta, and a chi2 to measure the weights from."""
    reference = float(chi2.min())
    excess = (chi2 - reference) / 2

    def keeps_enough(rise: float) -> bool:
        return effective_size(np.exp(-rise * excess)) >= TEMPERED * len(excess)

    if keeps_enough(1 - beta):
        return [1.0, reference]
    low, high = 0.1 / float(excess.max()), 1 - beta
    while high > 1.05 * low:
        middle = float(np.sqrt(low) * np.sqrt(high))
        low, high = (middle, high) if keeps_enough(middle) else (low, middle)
    return [beta + low, reference]


def weights(chi2: Floats, rise: float, reference: float) -> Floats:
    """The factor by which a rise of beta changes the density. The cap keeps the sum of their squares finite."""
    return np.asarray(np.exp(np.minimum(rise * (reference - chi2) / 2, 300)))
