"""Pooling the weighted samples of several scans, and the volumes or evidences that they estimate.

Scan k estimates an integral as Z_k. The pool's estimate is Z = sum of a_k Z_k, with a_k its share of the evaluations.
Shares from the scans' own errors would be biased, because a scan that misses a region claims a small error. Scan k's
sample gets the share a_k Z_k / Z of the weight, which keeps every part of Z unbiased.
"""

import math
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout.reader.estimates import KINDS, Z95, LogIntegral
from bsmscout.reader.pool import Member
from bsmscout.wording import counted


@dataclass
class Weighting:
    """The weights of a pool of scans, or the reason why it has none."""

    unbiased: bool = False
    """True if the valid points follow the box's own measure with no weights."""
    shares: dict[int, float] = field(default_factory=dict)
    """The share of the weight for each member, by its place. Empty if the pool has no weights."""
    summary: dict[str, Any] = field(default_factory=dict)
    """The pooled estimate, under the keys of `summary.json`."""
    lines: list[str] = field(default_factory=list)
    dropped: str = ""
    """Why the pool has no weights although a member has."""

    def sample(self, members: Sequence[Member]) -> tuple[Ints, Floats]:
        """The pool's `point` and `weight`. The weights average to 1."""
        points, weights = [np.zeros(0, dtype=np.int64)], [np.zeros(0)]
        for place, share in self.shares.items():
            point, weight = members[place].folder.sample()
            points.append(members[place].renumber(point))
            weights.append(share * weight / weight.sum())
        return np.concatenate(points), np.concatenate(weights) * sum(map(len, points))


def _pooled(each: Sequence[LogIntegral]) -> tuple[Floats, LogIntegral, list[str]]:
    """Each scan's share of the weight, the pool's estimate, and what to say."""
    log, error, below, above, effort = np.array([astuple(one)[1:6] for one in each]).T
    parts = effort / effort.sum() * np.exp(log - log.max())
    shares, value = parts / parts.sum(), float(log.max()) + math.log(parts.sum())
    stated = float(np.hypot.reduce(shares * error))
    # Scans that differ by more than their errors allow widen the error to their scatter, as a scale factor does.
    deviations = shares - effort / effort.sum()
    scatter = float(np.hypot.reduce(deviations)) * math.sqrt(len(log) / max(len(log) - 1, 1))
    pooled = max(stated, scatter)
    # What widens a scan's interval beyond its error, such as failed points, does not average out.
    with np.errstate(invalid="ignore"):
        below, above = (float(Z95 * pooled + shares @ np.fmax(side - Z95 * error, 0)) for side in (below, above))
    sizes = [one.effective_sample for one in each if one.effective_sample]
    effective = float(1 / (shares**2 / sizes).sum()) if len(sizes) == len(each) else None
    whole = LogIntegral(each[0].key, value, pooled, below, above, int(effort.sum()), effective)
    lines = [f"{whole}, from {counted(len(log), 'scan')}."]
    if scatter > 2 * stated:
        lines.append("The scans differ by more than their errors allow, so the error is that of their scatter.")
    return shares, whole, lines


def pool_weights(members: Sequence[Member], other_box: str) -> Weighting:
    """`other_box` names a parameter whose range or map is not the same in all scans, or is empty."""
    folders = [member.folder for member in members]
    if not any(folder.weighted for folder in folders):
        return Weighting(unbiased=not other_box and all(folder.summary["unbiased"] for folder in folders))
    key = next((key for key in KINDS if any(key in folder.summary for folder in folders)), "log10_volume")
    lacking = [each.name for each in folders if not (each.has_sample and each.summary.get(key) is not None)]
    if other_box or lacking:
        target = "posterior" if key == "log_evidence" else "allowed region"
        cause = (
            f"the scans have different boxes for {other_box}"
            if other_box
            else f"{lacking[0]} has no weighted sample of the {target}"
        )
        return Weighting(lines=[f"The weights are dropped, because {cause}."], dropped=cause)
    places = [place for place, member in enumerate(members) if not member.twin]
    shares, whole, lines = _pooled([LogIntegral.read(folders[place].summary, key) for place in places])
    summary = whole.summary(folders[places[0]].summary)
    lines += [
        f"{each.folder.name} is no independent estimate, so its points have weight 0." for each in members if each.twin
    ]
    return Weighting(shares=dict(zip(places, shares.tolist(), strict=True)), summary=summary, lines=lines)
