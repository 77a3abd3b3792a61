"""What the runs have measured together, and what the user must know about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from bsmscout_plugins.samplers.basins import smallest_basin
from bsmscout_plugins.samplers.integration import draws
from bsmscout_plugins.samplers.integration.estimate import Z95, Estimate, pooled, summed
from bsmscout_plugins.samplers.integration.moves import ACCEPTANCE
from bsmscout_plugins.samplers.integration.sampler import Integrator
from bsmscout_plugins.samplers.integration.schedule import Schedule
from bsmscout_plugins.samplers.integration.strata import comparable
from bsmscout_plugins.samplers.solver.solver import FEW_VALUES

ROUGH = 0.3
"""The variance of ln(integral) beyond which few families of chains survive, and the error is itself unsure."""
FEWEST_POINTS = 100
"""A sample that is worth fewer independent points can lack a whole island by chance."""
CONFLICT = 3.0
"""Two methods disagree if they are so many errors apart."""
MOST_UNSEEN = 0.25
"""Importance sampling is preferred while islands that it lacks may hold no more than this share."""
FEWEST_DESCENTS = 6
"""Fewer say nothing about separate regions."""
ONE_RUN = "One run with the whole budget would get further."


@dataclass
class Conclusion:
    """The best estimate, if there is one. Its interval reaches higher where a part of the integral may be missing."""

    best: Estimate | None
    above: float = 0.0
    """ln of the factor by which the upper end is raised."""
    notes: list[str] = field(default_factory=list)
    unsettled: bool = False
    missed_basin: float | None = None
    """The share of the box that a separate region can attract and still be missing. None for plain draws."""

    def widen(self, above: float, note: str) -> None:
        self.above, self.unsettled = max(self.above, above), True
        self.notes += [note] * (note not in self.notes)


def _of_chains(estimate: Estimate) -> Estimate:
    """The descendants of one starting point stay together in an island or in a stretch of a thin region.

    So the sample is worth no more points than it has families, and their effective number is 1 / variance.
    Only the result gets this limit, because a stratum's own `effective` also weighs its states in the mixture's fit.
    """
    return replace(estimate, effective=1 / (1 / estimate.effective + estimate.variance))


def _of_run(schedule: Schedule) -> Conclusion:
    strata = [found for each in schedule.strata if (found := each.estimate())]
    sampled = schedule.sampling.estimate()
    if sampled:
        # Even where all descents end in one island, another may hold about 1 / descents of the integral (Good 1953).
        unseen = schedule.unseen + 0.6 / (len(schedule.search.ends) + 4)
        sampled = replace(sampled, doubt=math.hypot(sampled.doubt, unseen))
    earlier = pooled(comparable(schedule.earlier)) if schedule.earlier else None
    chains = [_of_chains(each) for each in (summed(strata) if strata else None, earlier) if each]
    methods = [sampled, *chains] if sampled else chains
    if not methods:
        return Conclusion(None)
    best = min(methods, key=lambda each: each.error)
    # Importance sampling gives the better sample. It can lack a part, but never has too much.
    if sampled and (
        (schedule.sampling.works and schedule.unseen < MOST_UNSEEN)
        or sampled.log - best.log > math.sqrt(best.variance) > math.sqrt(sampled.variance)
        or sampled.log - best.log > CONFLICT * math.sqrt(best.variance + sampled.variance)
    ):
        best = sampled
    # A mixture learns to avoid a part that fails. Chains keep stepping into it, and accept only a share of their steps.
    result = Conclusion(replace(best, failure=max(best.failure, *(ACCEPTANCE * each.failure for each in methods))))
    for other in methods:
        if other.log - best.log > CONFLICT * math.hypot(other.error, best.error):
            note = "Two methods disagree, so the sample may lack a part of the region. The interval includes both."
            result.widen(other.log - best.log + Z95 * other.error, note)
    if best is sampled and schedule.unseen > MOST_UNSEEN:
        result.widen(0.0, "Some separate regions were found only once or twice, so the sample probably lacks others.")
    if (above := _unmeasured(schedule, best)) > 0.2 * best.error:
        note = "Valid points were found in a separate region that the sample lacks. The interval is widened for it."
        result.widen(above, note)
    categories = [each for each in schedule.strata if each.seed is None]
    # The solver keeps such values as they were drawn, so a descent misses a given one with the chance 1 - 1 / values.
    context = schedule.context
    fixed = [count for each, count in context.steps.items() if each in context.unordered or count <= FEW_VALUES]
    values = float(min(math.prod(fixed), 10**12))
    if values > len(categories) > 0 and (untried := (1 - 1 / values) ** schedule.search.descents) > 0.05:
        note = "Too few descents tried each value of the discrete parameters. The interval is widened for them."
        result.widen(-math.log1p(-min(1.5 * untried, 0.9)), note)
    if best is not sampled and (unfinished := sum(not (each.estimate() or each.failures) for each in categories)):
        note = "The budget ended before every category was measured. The interval is widened for them."
        result.widen(math.log(len(categories) / max(len(categories) - unfinished, 0.5)), note)
    return result


def _unmeasured(schedule: Schedule, best: Estimate) -> float:
    """ln of the factor that the separate regions could add which the search found and no box has measured."""
    if not schedule.missed:
        return 0.0
    # Each is taken to be as large as those that were measured, or else as the known part.
    boxes = [
        found.log - best.log + math.sqrt(found.variance) for each in schedule.islands if (found := each.estimate())
    ]
    if boxes and len(boxes) == len(schedule.islands):
        share = min(math.exp(min(max(boxes), 0.0)) * schedule.missed, max(schedule.missed / 4, 1.0))
    else:
        share = max(1.0, schedule.missed / max(len(schedule.search.ends) - schedule.missed, 1))
    # One hit by chance allows 4.7 expected ones, at 95%.
    return max(math.log1p(share), schedule.hint + math.log(4.7) - best.log)


def conclude(runs: Sequence[Integrator]) -> Conclusion:
    """Pool the runs, unless their plain draws say more."""
    drawn = draws.estimate_from([run.schedule.draws for run in runs], runs[0].likelihood)
    each = [_of_run(run.schedule) for run in runs]
    if not (estimates := [own.best for own in each if own.best]):
        return _allow_for_failures(Conclusion(drawn), runs)
    best = pooled(estimates)
    result = Conclusion(best, max(own.above for own in each), [], any(own.unsettled for own in each))
    result.notes = list(dict.fromkeys(note for own in each for note in own.notes))
    if lost := sum(run.told for run, own in zip(runs, each, strict=True) if not own.best):
        # Runs that overestimate the integral arrive first.
        result.best = best = replace(best, doubt=math.hypot(best.doubt, math.log1p(lost / best.cost) / Z95))
        result.notes.append(f"Only {len(estimates)} of {len(runs)} runs reached the region. {ONE_RUN}")
    if drawn and not runs[0].likelihood and drawn.error < best.error:
        return _allow_for_failures(Conclusion(drawn), runs)
    searches = [run.schedule.search for run in runs]
    result.missed_basin, note = _searched(sum(each.descents - each.chosen - each.given_up for each in searches))
    result.notes.insert(0, note)
    if best.variance + best.doubt**2 > ROUGH or best.effective < FEWEST_POINTS:
        result.widen(0.0, "The budget is small for this region. The error is only rough, and the sample is uneven.")
    return _allow_for_failures(result, runs)


def _searched(descents: int) -> tuple[float, str]:
    if descents < FEWEST_DESCENTS:
        return 1.0, "The error does not include separate regions that the sampler missed."
    return smallest_basin(descents), (
        f"{descents:,} descents from random starts looked for separate regions. "
        f"The error does not include one that attracts less than {100 * smallest_basin(descents):.2g}% of the box."
    )


def _allow_for_failures(result: Conclusion, runs: Sequence[Integrator]) -> Conclusion:
    """A failed point may be allowed. Near the region each one is; elsewhere, as often as the other points."""
    if result.best and any(run.failed for run in runs):
        plain = [run.schedule.draws for run in runs]
        failed, told = sum(each.failed for each in plain), sum(each.told for each in plain)
        result.above += math.log1p(max(result.best.failure, failed / max(told - failed, 1)))
    return result


def closing_lines(runs: Sequence[Integrator], found: bool) -> list[str]:
    lines = []
    trapped = sum(each.failures for run in runs for each in run.schedule.strata if each.seed is None)
    if trapped and not runs[0].likelihood:
        lines.append(
            f"Simulations that ended without a valid point: {trapped}." + " The region may be empty." * (not found)
        )
    if learnt := sum(run.schedule.learnt for run in runs if not run.schedule.earlier):
        lines.append(f"The result does not use the {learnt:,} points that were stored before this sampler began.")
    if not (failed := sum(run.failed for run in runs)):
        return [*lines, "No point failed."]
    share = 100 * failed / sum(run.told for run in runs)
    return [*lines, f"{share:.3g}% of the points failed. The upper limit allows for those that may be valid."]


def summary_of(
    runs: Sequence[Integrator], result: Conclusion, offset: float, keys: list[str], base: float
) -> dict[str, Any]:
    """`keys` name the logarithm to this base, its error and its interval. `offset` is added to ln(integral)."""
    summary: dict[str, Any] = {"failed_share": sum(run.failed for run in runs) / max(sum(run.told for run in runs), 1)}
    if best := result.best:
        log, error, likelihood = best.log + offset, best.error, runs[0].likelihood
        interval = [log - Z95 * error, min(log + Z95 * error + result.above, math.inf if likelihood else 0.0)]
        unit = math.log(base)
        summary |= zip(keys, (log / unit, error / unit, [end / unit for end in interval]), strict=True)
        summary |= {"effective_sample": best.effective, "missed_basin": result.missed_basin}
        summary["integral"] = {
            "log": log,
            "error": error,
            "interval": interval,
            "evaluations": sum(run.told - run.schedule.learnt * (not run.schedule.earlier) for run in runs),
            "effective_sample": best.effective,
            "likelihood": likelihood,
            "keys": dict(zip(("log", "error", "interval"), keys, strict=True)) | {"base": base},
        }
    return summary


def headline(name: str, value: float, error: float, interval: Sequence[float]) -> str:
    digits = 2 if error >= 0.02 else 3 if error >= 0.002 else 4
    low, high = (f"{end:.{digits}f}" for end in interval)
    return f"{name}: {value:.{digits}f} +- {error:.{digits}f} (95%: {low} to {high})."
