"""What `uniform` reports: a volume with its error, or else an upper bound."""

import math
from collections.abc import Sequence
from dataclasses import replace

from bsmscout.plugin import Findings
from bsmscout_plugins.samplers.uniform import estimate
from bsmscout_plugins.samplers.uniform.estimate import Z95, Estimate
from bsmscout_plugins.samplers.uniform.record import Record

ROUGH = 0.3
"""The variance of ln(volume) beyond which few families survive a descent, and the error is itself unsure."""
ONE_RUN = "One run with the whole budget would get further."


def describe(records: Sequence[Record]) -> Findings:
    """The findings of all runs together."""
    drawn, (split, notes) = estimate.of_draws([record.draws for record in records]), _of_descents(records)
    if drawn is not None and (split is None or drawn.variance < 2 * (split.variance + split.doubt**2)):
        findings = _volume(drawn, [])
    else:
        findings = _bound(records) if split is None else _volume(split, notes)
    if floors := sum(len(record.floors) for record in records):
        findings.lines.append(
            f"Descents that ended in a minimum of the loss with no valid point: {floors}."
            + ("" if findings.sample else " The region may be empty.")
        )
    spent, failed = sum(record.spent for record in records), sum(record.failed for record in records)
    findings.lines.append("The volume is a share of the box: it depends on the parameters' ranges and maps.")
    findings.lines.append(
        f"{100 * failed / spent:.3g}% of the points failed; they count as not allowed."
        if failed
        else "No point failed."
    )
    return findings


def _of_descents(records: Sequence[Record]) -> tuple[Estimate | None, list[str]]:
    """The pooled estimate of the descents that reached the region, and what must be said of it."""
    found = [
        (each, descent.cost, run)
        for run, record in enumerate(records)
        for descent in record.descents
        if descent.depth and (each := estimate.of_descent(descent))
    ]
    if not found:
        return None, []
    # A scouting descent is too rough to add to one that is much larger.
    largest = max(cost for _, cost, _ in found)
    estimates, costs, _ = zip(*(each for each in found if 4 * each[1] >= largest), strict=True)
    best = estimate.pooled(estimates, costs)
    notes = ["The error cannot cover an island that hardly any of the box slopes towards."]

    # To leave out the descents that failed favours the lucky ones. To count them as 0 would err the other way.
    arrived = {run for _, _, run in found}
    lost = sum(record.lost if run in arrived else record.spent for run, record in enumerate(records))
    best = replace(best, doubt=math.log1p(lost / sum(costs)) / Z95)
    if len(arrived) < len(records):
        notes.append(f"Only {len(arrived)} of {len(records)} runs reached the region. {ONE_RUN}")

    descents = [descent for record in records for descent in record.descents]
    if (most := estimate.refuted(best, descents, [record.draws for record in records])) is not None:
        best = replace(best, doubt=(most - best.log) / Z95)
        notes = ["Valid points turned up too early for this volume: the sample lacks an island. The error covers it."]
    return best, notes


def _volume(best: Estimate, notes: list[str]) -> Findings:
    low, high = best.interval
    digits = 2 if best.error >= 0.02 else 3 if best.error >= 0.002 else 4
    lines = [
        f"log10 of the allowed volume: {best.log10:.{digits}f} +- {best.error:.{digits}f} "
        f"(95%: {low:.{digits}f} to {high:.{digits}f}).",
        *notes,
    ]
    if rough := best.variance + best.doubt**2 > ROUGH:
        lines.append("The budget is small for this region: the error is itself rough, and the sample is lumpy.")
    summary = {"log10_volume": best.log10, "log10_volume_error": best.error, "log10_volume_interval": [low, high]}
    return Findings(lines, summary, best.sample, unsettled=rough)


def _bound(records: Sequence[Record]) -> Findings:
    bound = estimate.most_from_draws([record.draws for record in records])
    line = f"Too few points are valid to give a volume. Its log10 is below {bound:.1f} (95%)"
    summary = {"log10_volume_upper_bound": bound}
    # Below the floor of a trap, a level's volume is that of the trap alone and says nothing about the region.
    if not any(record.floors for record in records):
        levels = [estimate.of_level(record.current).interval[1] for record in records if record.current is not None]
        if (level := max(levels, default=0.0)) < bound:
            line += f", and below {level:.1f} if the loss leads towards it"
            summary["log10_level_reached"] = level
    return Findings([f"{line}. {ONE_RUN}" if len(records) > 1 else f"{line}."], summary, unsettled=True)
