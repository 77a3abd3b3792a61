"""What `uniform` reports: a volume with its error, or else an upper bound."""

from collections.abc import Sequence

from bsmscout.plugin import Findings
from bsmscout_plugins.samplers.uniform import estimate
from bsmscout_plugins.samplers.uniform.estimate import Estimate
from bsmscout_plugins.samplers.uniform.record import Record

ROUGH = 0.3
"""The variance of ln(volume) beyond which few families survive a descent, and the error is itself unsure."""


def describe(records: Sequence[Record]) -> Findings:
    """The findings of all runs together."""
    best, arrived = _best(records)
    findings = _bound(records) if best is None else _volume(best)
    if best is not None and arrived < len(records):
        findings.lines.append(
            f"Only {arrived} of {len(records)} runs reached the region, so the volume may be too high. Use fewer runs."
        )
    if floors := [floor for record in records for floor in record.floors]:
        findings.lines.append(
            f"Descents that ended in a minimum of the loss with no valid point: {len(floors)}. "
            + ("The region may be empty." if best is None else "Parts of the region may have been missed.")
        )
    spent, failed = sum(record.spent for record in records), sum(record.failed for record in records)
    findings.lines.append("The volume is a share of the box: it depends on the parameters' ranges and maps.")
    findings.lines.append(
        f"{100 * failed / spent:.3g}% of the points failed; they count as not allowed."
        if failed
        else "No point failed."
    )
    return findings


def _best(records: Sequence[Record]) -> tuple[Estimate | None, int]:
    """The better of the estimates from plain draws and from descents, and the number of runs behind it."""
    drawn = estimate.of_draws([record.draws for record in records])
    found = [
        (each, descent.cost, run)
        for run, record in enumerate(records)
        for descent in (*record.finished, record.current)
        if descent is not None and descent.depth and (each := estimate.of_descent(descent))
    ]
    if not found:
        return drawn, len(records)
    # A scouting descent is too rough to add to one that is much larger.
    largest = max(cost for _, cost, _ in found)
    estimates, costs, _ = zip(*(each for each in found if 4 * each[1] >= largest), strict=True)
    split = estimate.pooled(estimates, costs)
    if drawn is not None and drawn.variance < 2 * split.variance:
        return drawn, len(records)
    return split, len({run for _, _, run in found})


def _volume(best: Estimate) -> Findings:
    low, high = best.interval
    digits = 2 if best.error >= 0.02 else 3 if best.error >= 0.002 else 4
    lines = [
        f"log10 of the allowed volume: {best.log10:.{digits}f} +- {best.error:.{digits}f} "
        f"(95%: {low:.{digits}f} to {high:.{digits}f})."
    ]
    if best.fourths:  # from a descent
        lines.append("The error does not cover separate islands that the loss hardly leads to, which can be missed.")
    if best.variance > ROUGH:
        lines.append("The budget is small for this region: the error is itself rough, and the sample is lumpy.")
    summary = {"log10_volume": best.log10, "log10_volume_error": best.error, "log10_volume_interval": [low, high]}
    return Findings(lines, summary, best.sample)


def _bound(records: Sequence[Record]) -> Findings:
    certain = bound = estimate.most_from_draws([record.draws for record in records])
    # Below the floor of a trap, a level's volume is that of the trap alone and says nothing about the region.
    if not any(record.floors for record in records):
        levels = [estimate.of_level(record.current).interval[1] for record in records if record.current is not None]
        bound = min(certain, max(levels, default=0.0))
    line = f"The region has not been reached, so there is no volume. Its log10 is below {certain:.1f} (95%)"
    if bound < certain:
        line += f", and below {bound:.1f} if the loss leads towards it"
    return Findings([line + "."], {"log10_volume_upper_bound": bound})
