"""The weighted sample of a scan, and its volume or evidence, under tighter bounds or more terms of the likelihood.

Each weight is multiplied by f, the new integrand over the old. That is importance sampling, which is sound because
f is at most 1: the old sample covers all of the new region.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bsmscout.plugin import Bools, Floats, Ints
from bsmscout.reader import Scan
from bsmscout.reader.estimates import Z95, LogIntegral
from bsmscout.recasting.changes import Changes

FEWEST_EFFECTIVE = 30
"""Below this effective size, a sample is too small to estimate its own error."""


def why_dropped(scan: Scan | None, changed: Sequence[Changes]) -> str:
    """Empty if the weights can be kept. `scan` is None for scans of different physics."""
    if scan is None:
        return "the scans do not have the same physics"
    if not scan.has_sample:
        return (scan.weighting and scan.weighting.dropped) or "the scan has no weighted sample"
    for each in changed:
        if each.box:
            return f"the box has changed ({each.box})"
        if each.loosened:
            return f"the sample may lack points that are allowed now ({each.loosened})"
        if each.likelihood and "log_evidence" in scan.summary:
            return f"the sample may lack points that are likely now ({each.likelihood})"
    return ""


class Reweighting:
    """The factor f of each point of a weighted sample, collected from the recast rows part by part."""

    def __init__(self, scan: Scan) -> None:
        self.summary: Mapping[str, Any] = scan.summary
        self.key = "log_evidence" if "log_evidence" in self.summary else "log10_volume"
        self.point, self.weight = scan.weights
        self.factor, self.failed = np.zeros(len(self.point)), np.zeros(len(self.point), dtype=bool)

    def see(self, point: Ints, valid: Bools, failed: Bools, added_chi2: Floats | None) -> None:
        places = np.minimum(self.point.searchsorted(point), len(self.point) - 1)
        rows = np.flatnonzero(self.point[places] == point)
        ratio = 1.0 if added_chi2 is None or self.key != "log_evidence" else np.exp(-added_chi2[rows] / 2)
        self.factor[places[rows]], self.failed[places[rows]] = np.where(valid[rows], ratio, 0.0), failed[rows]

    def conclude(self) -> tuple[tuple[Ints, Floats] | None, dict[str, Any], str]:
        """The sample, the keys of the summary, and a sentence. There is no sample if too little is left."""
        old, new = self.weight / self.weight.sum(), self.weight * self.factor / self.weight.sum()
        # Points of one chain are correlated. The sampler's effective size allows for that, and the weights do not.
        correlation = max(1 / (old**2).sum() / (self.summary.get("effective_sample") or math.inf), 1.0)
        share = float(new.sum())
        effective = share**2 / float((new**2).sum()) / correlation if share else 0.0
        if effective < FEWEST_EFFECTIVE and (self.factor < 1).any():
            return None, {}, f"The weights are dropped, because only {effective:.0f} effective points are left."
        if self.factor.max() > 1 + 1e-9:
            return None, {}, "The weights are dropped, because an added term of the likelihood lowers chi2."
        added = math.sqrt(correlation * float(((old * (self.factor - share)) ** 2).sum())) / share
        before = LogIntegral.read(self.summary, self.key)
        after = replace(
            before,
            value=before.value + math.log(share),
            error=math.hypot(before.error, added),
            below=math.hypot(before.below, Z95 * added),
            above=math.hypot(before.above, Z95 * added) + math.log1p(float(old @ self.failed) / share),
            effective_sample=effective,
        )
        keys, line = after.summary(self.summary), f"{after}, from {effective:,.0f} effective points."
        kept = new > 0
        return (self.point[kept], new[kept] / new[kept].mean()), keys, line
