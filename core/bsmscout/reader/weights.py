"""Pooling the weighted samples of several scans, and the volumes or evidences that they estimate.

Scan k estimates an integral as Z_k. The pool's estimate is Z = sum of a_k Z_k, with a_k its share of the evaluations.
Shares from the scans' own errors would be biased, because a scan that misses a region claims a small error. Scan k's
sample gets the share a_k Z_k / Z of the weight, which keeps every part of Z unbiased.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, Ints
from bsmscout.reader.pool import Member

_KEYS = {"log_evidence": ("ln of the evidence", 1.0), "log10_volume": ("log10 of the allowed volume", math.log(10))}
"""The estimates in a summary, each with its name and the factor that makes it a natural logarithm."""
_Z95 = 1.96


@dataclass
class Weighting:
    """What several scans are a sample of."""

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


def _estimate(summary: Mapping[str, Any], key: str) -> list[float]:
    """The natural logarithm, its error, the ends of its 95% interval, and the evaluations behind it."""
    value, error = summary[key], summary[f"{key}_error"]
    interval = summary.get(f"{key}_interval") or (value - _Z95 * error, value + _Z95 * error)
    effort = summary.get("integral", summary)["evaluations"]
    return [*(_KEYS[key][1] * (np.inf if each is None else each) for each in (value, error, *interval)), effort]


def _pooled(summaries: Sequence[Mapping[str, Any]], key: str) -> tuple[Floats, dict[str, Any], list[str]]:
    """Each scan's share of the weight, the keys of the summary, and what to say."""
    log, error, low, high, effort = np.array([_estimate(summary, key) for summary in summaries]).T
    parts = effort / effort.sum() * np.exp(log - log.max())
    shares, value = parts / parts.sum(), log.max() + math.log(parts.sum())
    stated = float(np.hypot.reduce(shares * error))
    # Scans that differ by more than their errors allow widen the error to their scatter, as a scale factor does.
    deviations = shares - effort / effort.sum()
    scatter = float(np.hypot.reduce(deviations)) * math.sqrt(len(log) / max(len(log) - 1, 1))
    pooled = max(stated, scatter)
    # What widens a scan's interval beyond its error, such as failed points, does not average out.
    below, above = (_Z95 * pooled + shares @ np.maximum(side - _Z95 * error, 0) for side in (log - low, high - log))
    name, unit = _KEYS[key]
    interval = [float(value - below) / unit, float(value + above) / unit]
    summary: dict[str, Any] = {key: float(value) / unit, f"{key}_error": pooled / unit, f"{key}_interval": interval}
    if all(each.get("effective_sample") for each in summaries):
        summary["effective_sample"] = float(1 / (shares**2 / [each["effective_sample"] for each in summaries]).sum())
    if "integral" in summaries[0]:
        natural = [float(value - below), float(value + above)]
        whole = {"log": float(value), "error": pooled, "interval": natural, "evaluations": int(effort.sum())}
        summary["integral"] = summaries[0]["integral"] | whole | {"effective_sample": summary.get("effective_sample")}
    digits = max(2, 1 - math.floor(math.log10(pooled / unit or 1e-3)))
    value_text, error_text, *ends = (f"{each:.{digits}f}" for each in (value / unit, pooled / unit, *interval))
    lines = [
        f"{name}: {value_text} +- {error_text} (95%: {' to '.join(ends)}), from {len(log)} scan{'s' * (len(log) > 1)}."
    ]
    if scatter > 2 * stated:
        lines.append("The scans differ by more than their errors allow, so the error is that of their scatter.")
    return shares, summary, lines


def pool_weights(members: Sequence[Member], other_box: str) -> Weighting:
    """`other_box` names a parameter whose range or map is not the same in all scans, or is empty."""
    folders = [member.folder for member in members]
    if not any(folder.weighted for folder in folders):
        return Weighting(unbiased=not other_box and all(folder.summary["unbiased"] for folder in folders))
    key = next((key for key in _KEYS if any(key in folder.summary for folder in folders)), "log10_volume")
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
    shares, summary, lines = _pooled([folders[place].summary for place in places], key)
    lines += [
        f"{each.folder.name} is no independent estimate, so its points have weight 0." for each in members if each.twin
    ]
    return Weighting(shares=dict(zip(places, shares.tolist(), strict=True)), summary=summary, lines=lines)
