"""From the scalars of a spectrum to HiggsTools' `Predictions`."""

from typing import Any

from bsmscout.plugin import PointFailed

from . import decays
from .couplings import cp_of
from .installation import has_self_coupling, module
from .options import HiggsToolsOptions
from .particles import check_rates
from .spectrum_reader import SpectrumReader, SpectrumScalars, State, WithQuarks
from .tables import Tables


class SpectrumModel:
    """A spectrum is read once, with `read`. Beyond HiggsTools' tables, its `predictions` are made twice."""

    def __init__(self, options: HiggsToolsOptions) -> None:
        self.options, self.hp, self.read = options, module("predictions"), SpectrumReader(options)
        self.reference = self.hp.ReferenceModel(options.reference)
        self.self_coupling = {"lam": 1.0} if has_self_coupling() else {}
        self.warnings = self.read.warnings

    def predictions(self, scalars: SpectrumScalars, tables: Tables) -> Any:
        predictions, lep = self.hp.Predictions(), self.hp.Collider.LEP
        for state, couplings in scalars.neutral:
            self._add_neutral(predictions, state, couplings, tables)
        for pair, squared in scalars.with_z.items():
            predictions.setBsmPairCxn(lep, *pair, squared)
        for state, quarks in scalars.charged:
            self._add_charged(predictions, state, quarks, tables)
            predictions.setBsmPairCxn(lep, state.name, state.name, 1.0)  # as in a doublet
        return predictions

    def _new(self, predictions: Any, state: State, charge: str, cp: str) -> Any:
        particle = predictions.addParticle(self.hp.BsmParticle(state.name, charge, cp))
        particle.setMass(state.mass)
        particle.setMassUnc(state.uncertainty)
        return particle

    def _add_neutral(self, predictions: Any, state: State, couplings: dict[str, Any], tables: Tables) -> None:
        particle, widths = self._new(predictions, state, "neutral", cp_of(couplings)), state.widths
        given = self.hp.NeutralEffectiveCouplings(**couplings, **self.self_coupling)
        tables.couple(particle, given, self.reference, "gg" not in couplings, "gamgam" not in couplings)
        if not widths:
            if any(couplings.values()):
                raise PointFailed(f"{state.name} couples to SM particles, but the spectrum has no decays for it")
            widths = {self.read.channels.invisible: decays.NARROW}  # it is stable, as in an inert doublet
        elif decays.TABLES[0] <= state.mass <= decays.TABLES[1] and particle.totalWidth():
            widths = self._with_sm_decays(particle, widths, "gamgam" in couplings)
        self._decay(particle, widths)
        check_rates(particle)

    def _with_sm_decays(self, particle: Any, widths: decays.Widths, has_photons: bool) -> decays.Widths:
        """The couplings fill in the small decays that a table leaves out. Near 125 GeV they replace all SM decays."""
        decays.correct_total(particle, self.reference)
        if not (self.options.precise_decays and decays.PRECISE[0] <= particle.mass() <= decays.PRECISE[1]):
            return decays.sm_widths(particle) | widths
        if not has_photons and not self.options.neglect_charged_loops:
            self.warnings.add(
                f"The spectrum has no coupling of {particle.id()} to photons, so that decay has the SM loops alone. "
                "To accept this without a warning, set neglect_charged_loops = true."
            )
        return widths | decays.sm_widths(particle)

    def _add_charged(self, predictions: Any, state: State, quarks: WithQuarks, tables: Tables) -> None:
        particle, lhc13 = self._new(predictions, state, "single", "undefined"), self.hp.Collider.LHC13
        self._decay(particle, state.widths)
        particle.setCxn(lhc13, self.hp.Production.brtHpb, quarks.top_decay)
        if quarks.rate is None:
            tables.with_top(particle, quarks.top, quarks.bottom, quarks.top_decay)
        else:
            particle.setCxn(lhc13, self.hp.Production.Hpmtb, quarks.rate)

    def _decay(self, particle: Any, widths: decays.Widths) -> None:
        decays.set_narrow_widths(particle, widths.items(), None)
        if not particle.totalWidth():
            raise PointFailed(f"{particle.id()} has no prompt decays, so no limit tests it")
