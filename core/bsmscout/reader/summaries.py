"""The summary of several scans, with the keys of `summary.json`."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bsmscout.plugin import CHI2_TOTAL
from bsmscout.reader.pool import Member
from bsmscout.reader.weights import Weighting
from bsmscout.store.folder import FORMAT

_SAME_CHI2 = 0.05
"""Two fits whose minima differ by less have found the same one."""
_SAME_END = 0.02
"""Two ends of an interval agree if they differ by less than this share of its width."""


def added(counts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    total: Counter[str] = Counter()
    for each in counts:
        total.update(each)
    return dict(total)


def _finding(member: Member, *keys: str) -> dict[str, Any] | None:
    """The entry of its summary under these keys, with the pool's number for its point. None for a repeated point."""
    found: Any = member.folder.summary
    for key in keys:
        found = (found or {}).get(key)
    if not found or found.get("point") is None or (point := int(member.renumber(np.array([found["point"]]))[0])) < 0:
        return None
    return {**found, "point": point}


def _least(findings: Iterable[dict[str, Any] | None], *keys: str, sign: int = 1) -> dict[str, Any] | None:
    return min(filter(None, findings), key=lambda each: [sign * each[key] for key in keys], default=None)


def _within(pieces: Sequence[Sequence[float]], others: Sequence[Sequence[float]]) -> bool:
    slack = _SAME_END * (others[-1][1] - others[0][0]) if others else 0
    return all(any(start - slack <= low and high <= end + slack for start, end in others) for low, high in pieces)


def _fit(members: Sequence[Member]) -> dict[str, Any]:
    """That of the scan with the lowest minimum. It is converged only if it had the whole box, and no scan disagrees."""
    fits = [_finding(member, "fit") for member in members]
    if (best := _least(fits, "chi2_min")) is None:
        return {}
    agreed = not members[fits.index(best)].narrower
    for member, fit in zip(members, fits, strict=True):
        if fit is None:  # the points of another sampler may lie lower
            lowest = member.extreme(CHI2_TOTAL)
            agreed &= lowest is None or lowest["value"] > best["chi2_min"] - _SAME_CHI2
        elif not member.narrower or fit["chi2_min"] < best["chi2_min"] + _SAME_CHI2:
            agreed &= fit["chi2_min"] < best["chi2_min"] + _SAME_CHI2 and all(
                _within(levels["95"], best["intervals"][column]["95"])
                for column, levels in fit["intervals"].items()
                if column in best["intervals"]
            )
    return {"fit": {**best, "converged": bool(best.get("converged") and agreed)}}


def _ends(members: Sequence[Member], key: str) -> dict[str, Any]:
    """The outermost `ranges` or `extremes`. An end is open unless a scan of the whole box found what holds it."""

    def end_of(member: Member, column: str, end: str, sign: int) -> dict[str, Any] | None:
        if (own := _finding(member, key, column, end)) and not member.narrower:
            return own
        return (reached := member.extreme(column, sign)) and {**reached, "limited_by": []}

    found = {
        column: {
            end: _least((end_of(member, column, end, sign) for member in members), "value", sign=sign)
            for end, sign in (("low", 1), ("high", -1))
        }
        for column in dict.fromkeys(column for member in members for column in member.folder.summary.get(key, {}))
    }
    return {key: found} if found else {}


def sources_of(members: Sequence[Member]) -> list[dict[str, Any]]:
    return [
        {
            "scan": each.folder.name,
            "first_point": each.first_point,
            "first_run": each.first_run,
            "points": each.evaluations,
        }
        for each in members
    ]


def pooled_summary(members: Sequence[Member], weighting: Weighting, notes: Sequence[str]) -> dict[str, Any]:
    """Counts are added up. Those of constraints and reasons include repeated points, which were evaluated too."""
    each = [member.folder.summary for member in members]
    counts = added(summary["counts"] for summary in each)
    counts = {status: n - sum(member.repeated[status] for member in members) for status, n in counts.items()}
    constraints = {}
    for name in each[0]["constraints"]:
        total = added({**summary["constraints"][name], "pass_rate": 0} for summary in each)
        constraints[name] = total | {"pass_rate": 1 - total["rejections"] / n if (n := total["evaluated"]) else None}
    closest = _least((_finding(member, "closest") for member in members), "skipped", "loss")
    fit = _fit(members)
    unsettled = [member.folder for member in members if member.folder.summary["unsettled"]]
    doubts = [f"{folder.name}: {line}" for folder in unsettled for line in folder.summary["findings"]]
    return {
        "format": FORMAT,
        "sampler": ", ".join(dict.fromkeys(summary["sampler"] for summary in each)),
        "seed": None,
        "keep": "all" if all(summary["keep"] == "all" for summary in each) else "valid",
        "unbiased": weighting.unbiased,
        "extendable": False,
        "versions": {name: version for summary in reversed(each) for name, version in summary["versions"].items()},
        "citations": list(dict.fromkeys(entry for summary in each for entry in summary["citations"])),
        "state": next((summary["state"] for summary in each if summary["state"] != "finished"), "finished"),
        **{key: sum(summary[key] for summary in each) for key in ("budget", "runs", "runs_converged", "seconds")},
        "evaluations": sum(counts.values()),
        "counts": counts,
        "constraints": constraints,
        "reasons": {status: added(summary["reasons"][status] for summary in each) for status in each[0]["reasons"]},
        "closest": None if counts["valid"] else closest,
        "stage_seconds": added(summary["stage_seconds"] for summary in each),
        "noise": {name: size for summary in each for name, size in summary.get("noise", {}).items()},
        "remarks": list(dict.fromkeys(line for summary in each for line in summary.get("remarks", ()))),
        "findings": [*notes, *weighting.lines, *doubts],
        "unsettled": bool(unsettled) or not fit.get("fit", {}).get("converged", True),
        "sources": sources_of(members),
        **weighting.summary,
        **fit,
        **_ends(members, "ranges"),
        **_ends(members, "extremes"),
    }
