"""HiggsBounds and HiggsSignals, through the Python module of HiggsTools. See docs/higgstools.md."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

from bsmscout.plugin import CalculatorContext, Columns, Outcome, PointCalculator, PointFailed

from .installation import has_self_coupling, load_bounds, load_signals, module
from .model import Inputs, Model
from .options import HiggsToolsOptions


class HiggsTools(PointCalculator):
    """Direct searches for scalars (HiggsBounds) and the measurements at 125 GeV (HiggsSignals), for any model."""

    options_model = HiggsToolsOptions
    default_timeout = 60.0
    citations = (
        """@article{Bahl:2022igd,
  author = {Bahl, Henning and others},
  title = {{HiggsTools}: {BSM} scalar phenomenology with new versions of {HiggsBounds} and {HiggsSignals}},
  eprint = {2210.09332}, archivePrefix = {arXiv}, year = {2022}
}""",
    )

    def __init__(self, options: HiggsToolsOptions, context: CalculatorContext) -> None:
        super().__init__(options, context)
        self.inputs = Inputs(options)
        self.needs = self.inputs.columns
        per_scalar = [f"hb_{kind}_{name}" for kind in ("ratio", "limit") for name in options.scalars]
        self.provides = ["hb_ratio", *per_scalar, *(("hs_chi2", "hs_delta_chi2") if options.signals else ())]

    def setup(self) -> Mapping[str, str]:
        self.model = Model(self.options)
        self.bounds, checksum = load_bounds(self.options.hb_dataset)
        versions = {
            "HiggsTools": "1.2 or later" if has_self_coupling() else "1.1.3 or earlier",
            "HiggsBounds dataset": f"{len(self.bounds.limits())} limits",
            "HiggsBounds checksum": checksum,
        }
        if self.options.signals:
            self.signals, checksum = load_signals(self.options.hs_dataset)
            self.sm_chi2 = self.signals(self._standard_model())
            versions["HiggsSignals dataset"] = f"{self.signals.observableCount()} observables"
            versions["HiggsSignals checksum"] = checksum
        return versions

    def _standard_model(self) -> Any:
        hp = module("predictions")
        predictions = hp.Predictions()
        higgs = predictions.addParticle(hp.BsmParticle("h", "neutral", "even"))
        higgs.setMass(self.options.sm_mass)
        hp.effectiveCouplingInput(higgs, hp.smLikeEffCouplings, self.options.reference)
        return predictions

    def evaluate(self, columns: Columns, n: int) -> Outcome:
        self.worked_out = self.inputs.worked_out(columns, n)
        return super().evaluate(columns, n)

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        predictions = self.model.predictions(self.inputs.at(point | self.worked_out[self.context.row[0]]))
        # Each scalar's limit is the one that is expected to be strongest. It has none if no limit is sensitive to it.
        with contextlib.chdir(self.context.scratch):  # a public copy of 1.1.3 writes hboutput.dat at each call
            selected = self.bounds(predictions).selectedLimits
        result = {
            f"hb_ratio_{name}": selected[name].obsRatio() if name in selected else 0 for name in self.options.scalars
        }
        if any(map(math.isnan, result.values())):
            raise PointFailed("HiggsBounds gave a ratio that is not a number")
        result["hb_ratio"] = max(result.values())
        result |= {f"hb_limit_{name}": applied.limit().id() for name, applied in selected.items()}
        if self.options.signals:
            chi2 = self.signals(predictions)
            result |= {"hs_chi2": chi2, "hs_delta_chi2": chi2 - self.sm_chi2}
        return result
