"""Uniform points of the allowed region, and its share of the box. See docs/uniform.md."""

import math
from collections.abc import Sequence
from typing import Self

from bsmscout.plugin import Findings, State
from bsmscout_plugins import migrations
from bsmscout_plugins.samplers.integration import findings
from bsmscout_plugins.samplers.integration.draws import largest_volume
from bsmscout_plugins.samplers.integration.estimate import Z95
from bsmscout_plugins.samplers.integration.population import log_sum
from bsmscout_plugins.samplers.integration.sampler import Integrator

KEYS = ["log10_volume", "log10_volume_error", "log10_volume_interval"]


class Uniform(Integrator):
    """Valid points as plain random sampling would give them, and the share of the box that is allowed."""

    likelihood = False
    state_version = 4

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("uniform", self, state, version)

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        result = findings.conclude(runs)
        summary = findings.summary_of(runs, result, 0.0, KEYS, 10)
        closing = findings.closing_lines(runs, result.best is not None)
        closing.insert(-1, "The volume is a share of the box: it depends on the parameters' ranges and maps.")
        if result.best is None:
            line, bounds = _bounds(runs)
            return Findings([line, *closing], summary | bounds, unsettled=True)
        first = findings.headline("log10 of the allowed volume", *(summary[key] for key in KEYS))
        return Findings([first, *result.notes, *closing], summary, result.best.sample, result.unsettled)


def _bounds(runs: Sequence[Uniform]) -> tuple[str, dict[str, float]]:
    bound = largest_volume([run.schedule.draws for run in runs]) / math.log(10)
    line = f"Too few points are valid to give a volume. Its log10 is below {bound:.1f} (95%)"
    summary = {"log10_volume_upper_bound": bound}
    # Below a minimum of the loss, a level's volume is that of its basin alone. Failed points are in no level.
    if all(run.schedule.strata and not run.failed and all(s.simulation for s in run.schedule.strata) for run in runs):
        levels = [[each.simulation.level_estimate() for each in run.schedule.strata if each.simulation] for run in runs]
        level = max(log_sum([each.log + Z95 * each.error for each in own]) for own in levels) / math.log(10)
        if level < bound and not any(each.failures for run in runs for each in run.schedule.strata):
            line += f", and below {level:.1f} if the loss leads towards it"
            summary["log10_level_reached"] = level
    return f"{line}. {findings.ONE_RUN}" if len(runs) > 1 else f"{line}.", summary
