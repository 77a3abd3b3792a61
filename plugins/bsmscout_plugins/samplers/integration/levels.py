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


def following(distance: Floats, chi2: Floats, limit: float, beta: float) -> list[float]:
    """The next limit and beta, given states of this level, and a chi2 to measure the weights from."""
    valid = distance == 0
    if valid.mean() <= ARRIVED:
        # Strictly below the quantile: to include it would bias the volume, and on a plateau would make no progress.
        quantile = np.sort(distance)[int(KEPT * len(distance))]
        return [min(float(np.nextafter(quantile, 0)), limit), beta, 0.0]
    reference = float(chi2[valid].min())
    excess = (chi2[valid] - reference) / 2

    def keeps_enough(rise: float) -> bool:
        return effective_size(np.exp(-rise * excess)) >= TEMPERED * len(excess)

    if keeps_enough(1 - beta):
        return [0.0, 1.0, reference]
    low, high = 0.1 / float(excess.max()), 1 - beta
    while high > 1.05 * low:
        middle = float(np.sqrt(low) * np.sqrt(high))
        low, high = (middle, high) if keeps_enough(middle) else (low, middle)
    return [0.0, beta + low, reference]


def weights(distance: Floats, chi2: Floats, beta: float, limit: float, next_beta: float, reference: float) -> Floats:
    """The density of the next level over that of this one, up to a factor."""
    # The cap keeps the sum of the squares finite.
    return np.where(distance <= limit, np.exp(np.minimum((next_beta - beta) * (reference - chi2) / 2, 300)), 0.0)
