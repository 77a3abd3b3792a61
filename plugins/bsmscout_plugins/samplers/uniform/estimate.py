"""From tallies to a volume, its error and a weighted sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout_plugins.samplers.uniform.descent import Descent, binomial_variance
from bsmscout_plugins.samplers.uniform.tally import Tally

Z95 = 1.96
FEWEST_HITS = 4
"""Independent draws, or chains, that must have been valid before a volume is stated."""


@dataclass(frozen=True)
class Estimate:
    """A share of the box."""

    log: float
    """Its natural logarithm."""
    variance: float
    """Of `log`."""
    fourths: float = 0.0
    """See `Families.moments`. 0 where the variance is known rather than estimated."""
    parts: Sequence[tuple[Tally, float]] = ()
    """The samples, each with its share of the total weight."""
    doubt: float = 0.0
    """A further error of `log`, from evidence that the estimate leaves out."""

    @property
    def log10(self) -> float:
        return self.log / math.log(10)

    @property
    def error(self) -> float:
        """Of `log10`, widened by Student's factor so that 1.96 of it hold 95%."""
        from scipy.special import stdtrit

        freedom = 2 * self.variance**2 / self.fourths if self.fourths else math.inf
        student = max(1.0, float(stdtrit(freedom, 0.975)) / Z95)
        # The logarithm of a mean is biased by half its variance, and a small population adds as much, of either sign.
        return math.hypot(student * math.sqrt(self.variance), self.variance / 2, self.doubt) / math.log(10)

    @property
    def interval(self) -> tuple[float, float]:
        return self.log10 - Z95 * self.error, min(self.log10 + Z95 * self.error, 0.0)

    def sample(self) -> tuple[Ints, Floats]:
        """Each point once. One visit to a point of the largest part weighs 1."""
        parts = [(tally.sample, share) for tally, share in self.parts if tally.listed]
        largest, its_share = max(parts, key=lambda part: part[1])
        visit = np.round([share / its_share * len(largest) / len(points) for points, share in parts], 12)
        points, where = np.unique(np.concatenate([points for points, _ in parts]), return_inverse=True)
        return points, np.bincount(where, np.repeat(visit, [len(points) for points, _ in parts])).astype(float)


def of_draws(tallies: Sequence[Tally]) -> Estimate | None:
    """From independent draws in the whole box."""
    from scipy.special import betaincinv

    valid, states = sum(tally.valid for tally in tallies), sum(tally.states for tally in tallies)
    if valid < FEWEST_HITS:
        return None
    parts = [(tally, tally.valid / valid) for tally in tallies]
    # The interval reaches the lower limit of Clopper and Pearson, which is the further one.
    lowest = float(betaincinv(valid, states - valid + 1, 0.025))
    return Estimate(math.log(valid / states), (math.log(valid / states / lowest) / Z95) ** 2, parts=parts)


def of_level(descent: Descent) -> Estimate:
    """The volume of the lowest level reached, which holds the region."""
    variance, fourths = descent.families.moments()
    return Estimate(descent.log_volumes[-1], max(variance, descent.least_variance), fourths)


def of_descent(descent: Descent) -> Estimate | None:
    """From the valid states of the lowest level reached."""
    if np.count_nonzero(descent.valid) < FEWEST_HITS:
        return None
    tally = descent.tally
    variance, fourths = descent.families.credited(descent.valid).moments()
    variance = max(variance, descent.least_variance + binomial_variance(tally.valid, tally.states))
    return Estimate(descent.log_volumes[-1] + math.log(tally.valid / tally.states), variance, fourths, [(tally, 1.0)])


def pooled(estimates: Sequence[Estimate], costs: Sequence[int]) -> Estimate:
    """The mean of independent estimates, weighted by cost: their own errors are correlated with their values."""
    weight = np.array(costs) / sum(costs)
    log, variance, fourths = np.array([(each.log, each.variance, each.fourths) for each in estimates]).T
    share = weight * np.exp(log - log.max())
    mean = float(log.max() + np.log(share.sum()))
    share /= share.sum()
    parts = [
        (tally, own * float(part)) for each, part in zip(estimates, share, strict=True) for tally, own in each.parts
    ]
    # The error follows whichever is larger: what the estimates say of themselves, or how they differ.
    stated = float(np.maximum(weight, share) ** 2 @ variance)
    scatter = float(weight**2 @ (log - weight @ log) ** 2 / (1 - weight @ weight)) if len(costs) > 1 else 0.0
    return Estimate(mean, max(stated, scatter), float(np.maximum(weight, share) ** 4 @ fourths), parts)


def refuted(best: Estimate, descents: Sequence[Descent], draws: Sequence[Tally]) -> float | None:
    """ln of the largest likely volume, if a valid point was met far too early for `best` to be all."""
    searched = [descent.searched for descent in descents if descent.met_valid]
    searched += [tally.states / tally.valid for tally in draws if tally.valid]
    chance = 10 ** best.interval[1] * min(searched, default=math.inf) * len(searched)
    # One hit allows 4.7 expected ones, at 95%.
    return math.log(4.7 / min(searched)) if chance < 1e-3 else None


def most_from_draws(tallies: Sequence[Tally]) -> float:
    """log10 of the 95% upper limit of Clopper and Pearson, which assumes nothing about the loss."""
    from scipy.special import betaincinv

    valid, states = sum(tally.valid for tally in tallies), sum(tally.states for tally in tallies)
    return math.log10(betaincinv(valid + 1, states - valid, 0.95)) if valid < states else 0.0
