"""Plain random draws from the whole box."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints, StateFields
from bsmscout_plugins.samplers.integration.estimate import FEWEST_HITS, LARGEST_SAMPLE, Z95, Estimate
from bsmscout_plugins.samplers.integration.population import Buffer, Population, log_sum
from bsmscout_plugins.samplers.integration.saved import Saved

FEWEST_WEIGHTED = 20
"""The effective draws that an evidence needs. With fewer, the largest likelihoods have probably not been met."""


class PlainDraws(Saved):
    """They measure a large region, and bound a small one without any assumption."""

    FIELDS = StateFields("size", "asked", "told", "valid", "failed", "log_sums")
    PARTS: ClassVar = {"points": Buffer, "chi2": Buffer}

    def __init__(self) -> None:
        self.size = self.asked = self.told = self.valid = self.failed = 0
        self.log_sums = [-math.inf, -math.inf]
        """Of the likelihoods, and of their squares."""
        self.points, self.chi2 = Buffer(dtype=np.int64), Buffer()

    def ask(self, count: int, dimension: int, rng: np.random.Generator) -> tuple[Floats, Ints]:
        count = min(count, self.size - self.asked)
        self.asked += count
        return rng.random((count, dimension)), np.zeros(count, dtype=np.int64)

    def tell(self, results: Population, failed: Bools) -> None:
        found = results[results.valid]
        self.told += len(results)
        self.valid += len(found)
        self.failed += int(np.count_nonzero(failed))
        self.log_sums = [log_sum(np.append(-found.chi2 * k / 2, old)) for k, old in enumerate(self.log_sums, 1)]
        if len(self.points) < LARGEST_SAMPLE:
            self.points.extend(found.point)
            self.chi2.extend(found.chi2)


def estimate_from(runs: Sequence[PlainDraws], likelihood: bool) -> Estimate | None:
    from scipy.special import betaincinv

    told, valid, failed = (sum(getattr(each, name) for each in runs) for name in ("told", "valid", "failed"))
    total, squares = (log_sum([each.log_sums[k] for each in runs]) for k in range(2))
    if not valid or (hits := math.exp(2 * total - squares)) < (FEWEST_WEIGHTED if likelihood else FEWEST_HITS) - 1e-6:
        return None
    parts = [
        (each.points.rows, np.exp((each.chi2.rows.min() - each.chi2.rows) / 2), math.exp(each.log_sums[0] - total))
        for each in runs
        if each.valid
    ]
    # The interval reaches the lower limit of Clopper and Pearson, which is the further one.
    variance = (math.log(hits / told / float(betaincinv(hits, told - hits + 1, 0.025))) / Z95) ** 2
    effective = hits * sum(len(each.points) for each in runs) / valid
    return Estimate(total - math.log(told), variance, 0.0, told, effective, failed / valid, parts)


def largest_volume(runs: Sequence[PlainDraws]) -> float:
    """ln of the 95% upper limit of Clopper and Pearson. Every failed point could be valid."""
    from scipy.special import betaincinv

    told, hits = sum(each.told for each in runs), sum(each.valid + each.failed for each in runs)
    return math.log(betaincinv(hits + 1, told - hits, 0.95)) if hits < told else 0.0
