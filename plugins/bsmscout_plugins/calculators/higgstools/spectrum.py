"""From an SLHA spectrum to HiggsTools' `Predictions`."""

import math
from collections import defaultdict
from itertools import combinations
from typing import Any

from bsmscout.plugin import PointFailed, Unphysical
from bsmscout.slha import Document

from . import channels, decays
from .couplings import SpectrumCouplings, cp_of
from .installation import has_self_coupling, module
from .options import HiggsToolsOptions
from .particles import check_rates
from .scalar import CHARGES
from .tables import Tables

_SHARES = 0.01
"""How far a table's branching ratios may exceed 1. They may fall short, as programs leave out the small ones."""
_TOP, _W = 172.5, 80.37
_RUNNING_TOP, _RUNNING_BOTTOM = 163.0, 2.75  # at the scale of the top mass


class SpectrumModel:
    """The scalars of a spectrum, named by their PDG codes."""

    def __init__(self, options: HiggsToolsOptions) -> None:
        self.options, self.hp = options, module("predictions")
        self.codes = [int(name) for name in options.names]
        self.channels = channels.Channels(self.codes)
        self.reference = self.hp.ReferenceModel(options.reference)
        self.self_coupling = {"lam": 1.0} if has_self_coupling() else {}
        self.warnings: set[str] = set()

    def predictions(self, spectrum: Document, tables: Tables) -> Any:
        if problems := spectrum.problems():
            raise Unphysical(problems)
        if "DECAY" not in spectrum:
            raise PointFailed("the spectrum has no decay tables")
        predictions, couplings = self.hp.Predictions(), SpectrumCouplings(spectrum)
        present = couplings.neutral + [37] * (spectrum["MASS[37]"] is not None)
        if others := [code for code in present if code not in self.codes]:
            self.warnings.add(f"The spectrum has the scalars {others}, which are not tested. Add them to `scalars`.")
        neutral = [code for code in self.codes if code in couplings.neutral]
        for code in neutral:
            self._add_neutral(predictions, spectrum, code, couplings, tables)
        for pair in combinations(neutral, 2):
            predictions.setBsmPairCxn(self.hp.Collider.LEP, *map(str, pair), couplings.with_z(*pair))
        charged = [self._add_charged(predictions, spectrum, code) for code in self.codes if code not in neutral]
        for particle in charged:
            predictions.setBsmPairCxn(self.hp.Collider.LEP, particle.id(), particle.id(), 1.0)  # as in a doublet
            self._produce_with_quarks(particle, spectrum, couplings, tables, alone=len(charged) == 1)
        return predictions

    def _new(self, predictions: Any, spectrum: Document, code: int, charge: str, cp: str) -> Any:
        mass = spectrum[f"MASS[{code}]"]
        if mass is None or not 0 < mass < math.inf:
            raise PointFailed(f"the spectrum has no positive mass for {code}")
        particle = predictions.addParticle(self.hp.BsmParticle(str(code), charge, cp))
        particle.setMass(mass)
        uncertainty = self.options.mass_uncertainty.get(str(code), spectrum[f"DMASS[{code}]"] or 0.0)
        if not 0 <= uncertainty < math.inf:
            raise PointFailed(f"the spectrum's DMASS[{code}] is not an uncertainty")
        particle.setMassUnc(uncertainty)
        return particle

    def _add_neutral(
        self, predictions: Any, spectrum: Document, code: int, couplings: SpectrumCouplings, tables: Tables
    ) -> None:
        own = couplings.of(code)
        particle = self._new(predictions, spectrum, code, "neutral", cp_of(own))
        given = self.hp.NeutralEffectiveCouplings(**own, **self.self_coupling)
        tables.couple(particle, given, self.reference, "gg" not in own, "gamgam" not in own)
        widths = self._widths(spectrum, code, spectrum.decays(code), 0)
        if not widths:
            if any(own.values()):
                raise PointFailed(f"{code} couples to SM particles, but the spectrum has no decays for it")
            widths = {self.channels.invisible: decays.NARROW}  # it is stable, as in an inert doublet
        elif decays.TABLES[0] <= particle.mass() <= decays.TABLES[1] and particle.totalWidth():
            widths = self._with_sm_decays(particle, widths, "gamgam" in own)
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

    def _add_charged(self, predictions: Any, spectrum: Document, code: int) -> Any:
        charge = channels.charge(code, table := spectrum.decays(code))
        if charge == 2:
            raise PointFailed(f"a spectrum does not say how {code} is produced. Describe the scalars in tables")
        if charge != CHARGES["single"]:
            lacking = "couplings" if spectrum[f"MASS[{code}]"] is not None else "mass"
            raise PointFailed(f"the spectrum has no {lacking} for {code}")
        particle = self._new(predictions, spectrum, code, "single", "undefined")
        self._decay(particle, self._widths(spectrum, code, table, charge))
        return particle

    def _widths(self, spectrum: Document, code: int, table: dict[tuple[int, ...], float], charge: int) -> decays.Widths:
        """The partial widths. Charge-conjugate lines, and the lines of a virtual boson, are added."""
        if not (total := spectrum[f"DECAY[{code}]"]):
            return {}
        if not (0 < total < math.inf and 0 < sum(table.values()) <= 1 + _SHARES and min(table.values()) >= 0):
            raise PointFailed(f"the decay table of {code} is empty, negative or not finite, or adds up to more than 1")
        widths: decays.Widths = defaultdict(float)
        for daughters, share in table.items():
            channel = self.channels.name(daughters, charge)
            if channel is None or isinstance(channel[0], str):  # a pair of scalars may be stable too
                invisible = not charge and all(channels.escapes(spectrum, abs(each)) for each in daughters)
                channel = self.channels.invisible if invisible else channel or decays.UNSEEN
            widths[channel] += share * total
        widths[decays.UNSEEN] += max(0.0, 1 - sum(table.values())) * total
        return widths

    def _decay(self, particle: Any, widths: decays.Widths) -> None:
        decays.set_narrow_widths(particle, widths.items(), None)
        if not particle.totalWidth():
            raise PointFailed(f"{particle.id()} has no prompt decays, so no limit tests it")

    def _produce_with_quarks(
        self, particle: Any, spectrum: Document, couplings: SpectrumCouplings, tables: Tables, alone: bool
    ) -> None:
        code, lhc13, (top, bottom) = int(particle.id()), self.hp.Collider.LHC13, couplings.charged_yukawas()
        top_decay = spectrum[f"BR[6, 5, {code}]"]
        rate = spectrum[f"ChargedHiggsLHC13[5, 6, {code}]"]
        if not alone and (top or bottom):
            if rate is None or (top_decay is None and couplings.stock):
                advice = "Add the block ChargedHiggsLHC13, or describe the scalars in tables"
                raise PointFailed(f"the spectrum does not say how each charged scalar couples to t and b. {advice}")
            top = bottom = 0.0
        if top_decay is None:  # the stock SPheno always writes BR(t -> W b) = 1
            top_decay = top_decay_share(particle.mass(), top, bottom)
        if not (0 <= top_decay < 1 and 0 <= (rate or 0) < math.inf):
            raise PointFailed(f"the spectrum's production of {code} with t and b is negative or too large")
        particle.setCxn(lhc13, self.hp.Production.brtHpb, top_decay)
        if rate is None:
            tables.with_top(particle, top, bottom, top_decay)
        else:
            particle.setCxn(lhc13, self.hp.Production.Hpmtb, rate)


def top_decay_share(mass: float, top: float, bottom: float) -> float:
    """BR(t -> H+ b) at tree level, with running masses in the couplings and a massless b otherwise."""
    charged, weak = min(mass / _TOP, 1) ** 2, (_W / _TOP) ** 2
    strength = ((top * _RUNNING_TOP) ** 2 + (bottom * _RUNNING_BOTTOM) ** 2) / _TOP**2
    ratio = strength * (1 - charged) ** 2 / ((1 - weak) ** 2 * (1 + 2 * weak))
    return ratio / (1 + ratio)
