"""From a scalar's values at one point to a HiggsTools particle that the limits really see."""

import functools
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

from bsmscout.plugin import OptionError, PointFailed, suggest

from . import decays
from .installation import has_self_coupling, module
from .scalar import BOSONS, Scalar, Source
from .tables import Tables

Values: TypeAlias = Mapping[Source, float]

_COMPUTED_MODES = ("H", "vbfH", "HW", "HZ", "Htt", "Ht", "HtW")


def set_cross_section(particle: Any, collider: Any, mode: Any, value: float) -> None:
    if collider.name == "LEP":
        particle.setNormalizedCxn(collider, mode, value, "SMHiggs")
    else:
        particle.setCxn(collider, mode, value)


def check_rates(particle: Any) -> None:
    """A NaN would switch off the limits on this neutral scalar."""
    collider, modes = _computed()
    if not math.isfinite(sum([particle.cxn(collider, mode) for mode in modes])):
        raise PointFailed(f"HiggsTools has no cross sections at the mass of {particle.id()}")


@functools.cache
def _computed() -> tuple[Any, list[Any]]:
    hp = module("predictions")
    return hp.Collider.LHC13, [hp.Production(mode) for mode in _COMPUTED_MODES]


class Particle:
    """One scalar of the manifest, with its names turned into those of HiggsTools once."""

    def __init__(self, name: str, scalar: Scalar, reference: str) -> None:
        self.name, self.scalar = name, scalar
        self.hp = hp = module("predictions")
        self.blank = hp.BsmParticle(name, scalar.charge, scalar.cp or "undefined")
        self.reference = hp.ReferenceModel(reference)
        self.widths = [(self._channel(key), value) for key, value in scalar.widths.items()]
        self.cross_sections = [
            (hp.Collider(collider), self._mode(collider, mode), value)
            for collider, modes in scalar.cross_sections.items()
            for mode, value in modes.items()
        ]
        if couplings := scalar.couplings:
            self.yukawas = [(key, value.even, value.odd) for key, value in couplings.yukawas().items()]
            self.bosonic = couplings.bosonic() | ({"lam": couplings.lam} if has_self_coupling() else {})
            self.derived = couplings.gg is None, couplings.gamgam is None

    def _channel(self, key: str) -> decays.Channel:
        if len(names := sorted(key.split(), key=lambda name: name not in BOSONS)) == 2:
            return (self.hp.ChainDecay(names[0]), names[1]) if names[0] in BOSONS else tuple(names)
        return (self._member("widths", self.hp.Decay, key, lambda probe, decay: probe.setDecayWidth(decay, 1.0)),)

    def _mode(self, collider: str, key: str) -> Any:
        def attempt(probe: Any, mode: Any) -> None:
            set_cross_section(probe, self.hp.Collider(collider), mode, 1.0)

        return self._member(f"cross_sections.{collider}", self.hp.Production, key, attempt)

    def _member(self, option: str, enum: Any, key: str, attempt: Any) -> Any:
        """The member of that name, among those that HiggsTools accepts for this particle and does not ignore."""
        known = {}
        for name, member in enum.__members__.items():
            try:
                attempt(self.hp.Predictions().addParticle(self.blank), member)
            except (RuntimeError, ValueError):
                continue
            if name not in ("none", "inv"):
                known[name] = member
        if key not in known:
            cause = f"HiggsTools cannot set '{key}' here, for a scalar of charge \"{self.scalar.charge}\""
            raise OptionError(f"scalars.{self.name}.{option}", cause, suggest(key, known))
        return known[key]

    def add_to(self, predictions: Any, values: Values, tables: Tables) -> Any:
        scalar, particle = self.scalar, predictions.addParticle(self.blank)
        if values[scalar.mass] <= 0:
            raise PointFailed(f"the mass of {self.name} is not positive")
        particle.setMass(values[scalar.mass])
        particle.setMassUnc(values[scalar.mass_uncertainty])
        if scalar.couplings:
            self._couple(particle, values, tables)
        self._decay(particle, values, tables)
        for collider, mode, value in self.cross_sections:
            set_cross_section(particle, collider, mode, values[value])
        if scalar.tb:
            top_decay = values[scalar.cross_sections["LHC13"]["brtHpb"]]
            tables.with_top(particle, values[scalar.tb.right], values[scalar.tb.left], top_decay)
        if scalar.couplings:
            check_rates(particle)
        if not math.isfinite(particle.totalWidth()):
            raise PointFailed(f"the width of {self.name} is not finite")
        return particle

    def _couple(self, particle: Any, values: Values, tables: Tables, factor: float = 1.0) -> None:
        couplings = {key: factor * complex(values[even], values[odd]) for key, even, odd in self.yukawas}
        bosonic = {key: factor * values[value] for key, value in self.bosonic.items()}
        given = self.hp.NeutralEffectiveCouplings(**couplings, **bosonic)
        tables.couple(particle, given, self.reference, *self.derived)
        if self.scalar.decays_from_couplings:
            self._check_sm_decays(particle)
        else:
            particle.setTotalWidth(0.0)

    def _check_sm_decays(self, particle: Any) -> None:
        if not decays.TABLES[0] <= particle.mass() <= decays.TABLES[1]:
            raise PointFailed(f"couplings give {self.name} decays only from 1 to 1000 GeV; see decays_from_couplings")
        decays.correct_total(particle, self.reference)

    def _decay(self, particle: Any, values: Values, tables: Tables) -> None:
        widths = [(channel, values[value]) for channel, value in self.widths]
        decays.set_widths(particle, widths)
        if particle.totalWidth() < decays.NARROW:
            magnified = None
            if self.scalar.couplings:
                magnified = self.hp.BsmParticle(self.name, "neutral", self.scalar.cp)
                magnified.setMass(particle.mass())
                self._couple(magnified, values, tables, decays.MAGNIFY)
            decays.set_narrow_widths(particle, widths, magnified)
        if self.scalar.total_width is not None:
            decays.fill_up(particle, values[self.scalar.total_width])
