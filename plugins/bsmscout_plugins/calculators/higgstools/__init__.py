"""HiggsBounds and HiggsSignals, through the Python module of HiggsTools. See docs/higgstools.md."""

import contextlib
import math
from collections.abc import Mapping
from typing import Any

from bsmscout.plugin import CalculatorContext, Columns, InputError, Outcome, PointCalculator, PointFailed
from bsmscout.slha import Document

from .installation import has_self_coupling, load_bounds, load_signals, module
from .model import ManifestModel, ScalarInputs
from .options import HiggsToolsOptions
from .spectrum import SpectrumModel
from .tables import Tables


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
        self.inputs = ScalarInputs(options)
        self.needs = self.inputs.columns
        self.needs_files = [options.spectrum] if options.spectrum else []
        per_scalar = [f"hb_{kind}_{name}" for kind in ("ratio", "limit") for name in options.names]
        self.provides = ["hb_ratio", *per_scalar, *(("hs_chi2", "hs_delta_chi2") if options.signals else ())]

    def setup(self) -> Mapping[str, str]:
        self.model: Any = (SpectrumModel if self.options.spectrum else ManifestModel)(self.options)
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
        outcome = super().evaluate(columns, n)
        if self.options.spectrum:
            outcome.warnings += sorted(self.model.warnings)
        return outcome

    def evaluate_point(self, point: dict[str, Any]) -> Mapping[str, Any]:
        if not (file := self.options.spectrum):
            return self._results(self.inputs.at(point | self.worked_out[self.context.row[0]]))
        try:
            return self._results(self.model.read(Document(point[file], file)))
        except InputError as error:
            raise PointFailed(str(error), {"spectrum.slha": point[file]}) from error
        except PointFailed as error:
            error.evidence["spectrum.slha"] = point[file]
            raise

    def _results(self, given: Any) -> dict[str, float]:
        predictions = self.model.predictions(given, tables := Tables())
        ratios, selected = self._limits(predictions)
        if tables.beyond:
            involved = [set(applied.contributingParticles()) for applied in selected.values()]
            if bounded := [text for names, text in tables.beyond.items() if any(names <= each for each in involved)]:
                # The true rates lie between 0 and their bounds. A verdict stands only if both ends agree on it.
                lowest, lowest_selected = self._limits(self.model.predictions(given, Tables(upper=False)))
                if any((ratios[name] < 1) != (ratio < 1) for name, ratio in lowest.items()):
                    raise PointFailed(f"a limit may apply, but HiggsTools has no cross section for {bounded[0]}")
                for name in (name for name, ratio in lowest.items() if ratio >= 1):
                    ratios[name], selected[name] = lowest[name], lowest_selected[name]
        result = {f"hb_ratio_{name}": ratio for name, ratio in ratios.items()} | {"hb_ratio": max(ratios.values())}
        result |= {f"hb_limit_{name}": applied.limit().id() for name, applied in selected.items()}
        if self.options.signals:
            if math.isnan(chi2 := self.signals(predictions)):
                raise PointFailed("HiggsSignals gave a chi2 that is not a number")
            result |= {"hs_chi2": chi2, "hs_delta_chi2": chi2 - self.sm_chi2}
        return result

    def _limits(self, predictions: Any) -> tuple[dict[str, float], dict[str, Any]]:
        """Each scalar's ratio, and the limit that is expected to be strongest for it, if any is sensitive to it."""
        with contextlib.chdir(self.context.scratch):  # a public copy of 1.1.3 writes hboutput.dat at each call
            selected = self.bounds(predictions).selectedLimits
        ratios = {name: selected[name].obsRatio() if name in selected else 0.0 for name in self.options.names}
        if any(map(math.isnan, ratios.values())):
            raise PointFailed("HiggsBounds gave a ratio that is not a number")
        return ratios, selected
