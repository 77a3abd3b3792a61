"""An integral over the unit cube, with its error and its weighted sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from bsmscout.plugin import Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.population import log_sum
from bsmscout_plugins.samplers.integration.saved import Saved

Z95 = 1.96
"""So many standard deviations to each side hold 95%."""
FEWEST_HITS = 4
"""Independent draws, or chains, that must have been valid before an integral is stated."""
LARGEST_SAMPLE = 2_000_000
"""A sample stops growing at so many entries, because every checkpoint holds it."""


@dataclass
class Estimate(Saved):
    """A volume or an evidence."""

    log: float
    """Its natural logarithm."""
    variance: float
    """The variance of `log`."""
    fourths: float = 0.0
    """See `Families.moments`. 0 where the variance rests on many points."""
    cost: int = 0
    effective: float = 0.0
    """How many independent points its sample is worth."""
    failure: float = 0.0
    """Near the region, the failed points for each valid one."""
    parts: Sequence[tuple[Ints, Floats, float]] = field(default=())
    """Samples: the points, their weights in any unit, and the sample's share of the integral."""
    doubt: float = 0.0
    """A further error of `log`, from evidence that the estimate leaves out."""

    FIELDS = StateFields("log", "variance", "fourths", "cost", "effective", "failure", "parts", "doubt")

    @property
    def error(self) -> float:
        """The error of `log`, widened by Student's factor so that 1.96 of it hold 95%."""
        student = 1.0
        if self.fourths:
            from scipy.special import stdtrit

            student = max(1.0, float(stdtrit(2 * self.variance**2 / self.fourths, 0.975)) / Z95)
        # The logarithm of a mean is biased by half its variance, and a small population adds as much, of either sign.
        return math.hypot(student * math.sqrt(self.variance), self.variance / 2, self.doubt)

    def sample(self) -> tuple[Ints, Floats]:
        """Each point once. The entries of the largest part weigh 1 on average."""
        parts = [part for part in self.parts if part[1].any()]
        largest, _, its_share = max(parts, key=lambda part: part[2])
        weights = [own * round(share / its_share * len(largest) / own.sum(), 12) for _, own, share in parts]
        points, where = np.unique(np.concatenate([part[0] for part in parts]), return_inverse=True)
        total = np.bincount(where, np.concatenate(weights)).astype(float)
        return points[total > 0], total[total > 0]


def summed(estimates: Sequence[Estimate]) -> Estimate:
    """The sum of independent estimates for separate parts of the cube."""
    log = log_sum([each.log for each in estimates])
    shares = np.exp([each.log - log for each in estimates])
    variance, fourths, effective, failure, doubt = np.array(
        [(each.variance, each.fourths, each.effective, each.failure, each.doubt) for each in estimates]
    ).T
    parts = [
        (points, weights, own * float(share))
        for each, share in zip(estimates, shares, strict=True)
        for points, weights, own in each.parts
    ]
    # A part that came out too low also has too low a share, which would hide its error.
    counts = np.minimum(shares * np.exp(variance.clip(max=4) / 2), 1.0)
    return Estimate(
        log,
        float(counts**2 @ variance),
        float(counts**4 @ fourths),
        sum(each.cost for each in estimates),
        float(1 / (shares**2 @ (1 / np.maximum(effective, 1)))),
        float(shares @ failure),
        parts,
        float(shares @ doubt),
    )


def pooled(estimates: Sequence[Estimate], worth: Floats | None = None) -> Estimate:
    """The mean of independent estimates. They count by their cost, as their errors are correlated with their values."""
    weight = np.array([each.cost for each in estimates] if worth is None else worth, dtype=float)
    weight /= weight.sum()
    total = summed([replace(each, log=each.log + math.log(own)) for each, own in zip(estimates, weight, strict=True)])
    log, variance, fourths = np.array([(each.log, each.variance, each.fourths) for each in estimates]).T
    counts = np.maximum(weight, weight * np.exp(log - total.log))
    # The error follows whichever is larger: what the estimates say of themselves, or how they differ.
    scatter = weight**2 @ (log - weight @ log) ** 2 / max(1 - weight @ weight, 1e-9)
    return replace(total, variance=float(max(counts**2 @ variance, scatter)), fourths=float(counts**4 @ fourths))
