"""A weighted sample of the posterior, and the evidence. See docs/posterior.md."""

import math
from collections.abc import Sequence
from typing import Self

from bsmscout.plugin import Findings, OptionError, Options, SamplerContext, State
from bsmscout_plugins import migrations
from bsmscout_plugins.samplers.integration import findings
from bsmscout_plugins.samplers.integration.sampler import Integrator

KEYS = ["log_evidence", "log_evidence_error", "log_evidence_interval"]
FEW = 400
"""An effective sample below this size gives 95% credible regions that are visibly noisy."""


class Posterior(Integrator):
    """The Bayesian posterior and evidence. The box and its maps are the prior, and constraints are hard cuts."""

    likelihood = True
    state_version = 3

    def __init__(self, options: Options, context: SamplerContext) -> None:
        if not context.terms:
            raise OptionError("use", "it needs a [likelihood]. For hard cuts alone, use the sampler 'uniform'")
        super().__init__(options, context)

    def upgrade(self, state: State, version: int) -> State | None:
        return migrations.upgrade("posterior", self, state, version)

    @classmethod
    def findings(cls, runs: Sequence[Self]) -> Findings:
        result = findings.conclude(runs)
        offset = sum(term.log_norm for term in runs[0].context.terms)
        summary = findings.summary_of(runs, result, offset, KEYS, math.e)
        closing = findings.closing_lines(runs, result.best is not None)
        if result.best is None:
            line = "The posterior has not been reached. Raise run.evaluations."
            return Findings([line, *closing], dict.fromkeys(KEYS) | summary, unsettled=True)
        few = result.best.effective < FEW
        lines = [
            findings.headline("ln of the evidence", *(summary[key] for key in KEYS)),
            f"The sample is worth {result.best.effective:,.0f} independent points." + " Raise run.evaluations." * few,
            *result.notes,
            "The prior is the box: the evidence depends on the parameters' ranges and maps.",
        ]
        return Findings([*lines, *closing], summary, result.best.sample, result.unsettled or few)
