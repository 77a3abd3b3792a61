"""What an SLHA spectrum says of each scalar: its mass, couplings, decays and production with t and b."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from itertools import combinations
from typing import Any, NamedTuple

from bsmscout.plugin import PointFailed, Unphysical
from bsmscout.slha import Document

from . import channels, decays
from .couplings import SpectrumCouplings
from .options import HiggsToolsOptions
from .scalar import CHARGES

_SHARES = 0.01
"""How far a table's branching ratios may exceed 1. They may fall short, as programs leave out the small ones."""
_TOP, _W = 172.5, 80.37
_RUNNING_TOP, _RUNNING_BOTTOM = 163.0, 2.75  # at the scale of the top mass

_Table = dict[tuple[int, ...], float]
_Escapes = Callable[[int], bool]


class State(NamedTuple):
    """One scalar, named by its PDG code."""

    name: str
    mass: float
    uncertainty: float
    widths: decays.Widths


class WithQuarks(NamedTuple):
    """How a charged scalar is produced with t and b."""

    top: float
    bottom: float
    """These two are the factors of the Yukawa couplings."""
    top_decay: float
    rate: float | None
    """In pb at 13 TeV, if the spectrum gives it."""


class SpectrumScalars(NamedTuple):
    """The scalars of one point."""

    neutral: list[tuple[State, dict[str, Any]]]
    """Each with its couplings, by HiggsTools' names."""
    charged: list[tuple[State, WithQuarks]]
    with_z: dict[tuple[str, str], float]
    """The squared coupling of each neutral pair to Z."""


class SpectrumReader:
    """Reads the scalars that the options name."""

    def __init__(self, options: HiggsToolsOptions) -> None:
        self.codes, self.uncertainties = [int(name) for name in options.names], options.mass_uncertainty
        self.channels = channels.Channels(self.codes)
        self.warnings: set[str] = set()

    def __call__(self, spectrum: Document) -> SpectrumScalars:
        if problems := spectrum.problems():
            raise Unphysical(problems)
        if "DECAY" not in spectrum:
            raise PointFailed("the spectrum has no decay tables")
        couplings = SpectrumCouplings(spectrum)
        present = couplings.neutral + [37] * (spectrum["MASS[37]"] is not None)
        if others := [code for code in present if code not in self.codes]:
            self.warnings.add(f"The spectrum has the scalars {others}, which are not tested. Add them to `scalars`.")
        neutral = [code for code in self.codes if code in couplings.neutral]
        charged = [code for code in self.codes if code not in neutral]
        escapes = functools.cache(functools.partial(channels.escapes, spectrum))
        states = {code: self._state(spectrum, code, code in neutral, escapes) for code in self.codes}
        return SpectrumScalars(
            [(states[code], couplings.of(code)) for code in neutral],
            [(states[code], _with_quarks(states[code], spectrum, couplings, len(charged) == 1)) for code in charged],
            {(str(first), str(second)): couplings.with_z(first, second) for first, second in combinations(neutral, 2)},
        )

    def _state(self, spectrum: Document, code: int, neutral: bool, escapes: _Escapes) -> State:
        table = spectrum.decays(code)
        charge = 0 if neutral else _single_charge(spectrum, code, table)
        mass = spectrum[f"MASS[{code}]"]
        if mass is None or not 0 < mass < math.inf:
            raise PointFailed(f"the spectrum has no positive mass for {code}")
        uncertainty = self.uncertainties.get(str(code), spectrum[f"DMASS[{code}]"] or 0.0)
        if not 0 <= uncertainty < math.inf:
            raise PointFailed(f"the spectrum's DMASS[{code}] is not an uncertainty")
        total = spectrum[f"DECAY[{code}]"]
        return State(str(code), mass, uncertainty, self._widths(code, total, table, charge, escapes) if total else {})

    def _widths(self, code: int, total: float, table: _Table, charge: int, escapes: _Escapes) -> decays.Widths:
        """The partial widths. Charge-conjugate lines, and the lines of a virtual boson, are added."""
        if not (0 < total < math.inf and 0 < sum(table.values()) <= 1 + _SHARES and min(table.values()) >= 0):
            raise PointFailed(f"the decay table of {code} is empty, negative or not finite, or adds up to more than 1")
        widths: decays.Widths = defaultdict(float)
        for daughters, share in table.items():
            channel = self.channels.name(daughters, charge)
            if channel is None or isinstance(channel[0], str):  # a pair of scalars may be stable too
                invisible = not charge and all(map(escapes, map(abs, daughters)))
                channel = self.channels.invisible if invisible else channel or decays.UNSEEN
            widths[channel] += share * total
        widths[decays.UNSEEN] += max(0.0, 1 - sum(table.values())) * total
        return widths


def _single_charge(spectrum: Document, code: int, table: _Table) -> int:
    """The charge of a scalar that has no couplings in the spectrum. Only 1 can be described."""
    charge = channels.charge(code, table)
    if charge == 2:
        raise PointFailed(f"a spectrum does not say how {code} is produced. Describe the scalars in tables")
    if charge != CHARGES["single"]:
        lacking = "couplings" if spectrum[f"MASS[{code}]"] is not None else "mass"
        raise PointFailed(f"the spectrum has no {lacking} for {code}")
    return charge


def _with_quarks(state: State, spectrum: Document, couplings: SpectrumCouplings, alone: bool) -> WithQuarks:
    code, (top, bottom) = state.name, couplings.charged_yukawas()
    top_decay = spectrum[f"BR[6, 5, {code}]"]
    rate = spectrum[f"ChargedHiggsLHC13[5, 6, {code}]"]
    if not alone and (top or bottom):
        if rate is None or (top_decay is None and couplings.stock):
            advice = "Add the block ChargedHiggsLHC13, or describe the scalars in tables"
            raise PointFailed(f"the spectrum does not say how each charged scalar couples to t and b. {advice}")
        top = bottom = 0.0
    if top_decay is None:  # the stock SPheno always writes BR(t -> W b) = 1
        top_decay = top_decay_share(state.mass, top, bottom)
    if not (0 <= top_decay < 1 and 0 <= (rate or 0) < math.inf):
        raise PointFailed(f"the spectrum's production of {code} with t and b is negative or too large")
    return WithQuarks(top, bottom, top_decay, rate)


def top_decay_share(mass: float, top: float, bottom: float) -> float:
    """BR(t -> H+ b) at tree level, with running masses in the couplings and a massless b otherwise."""
    charged, weak = min(mass / _TOP, 1) ** 2, (_W / _TOP) ** 2
    strength = ((top * _RUNNING_TOP) ** 2 + (bottom * _RUNNING_BOTTOM) ** 2) / _TOP**2
    ratio = strength * (1 - charged) ** 2 / ((1 - weak) ** 2 * (1 + 2 * weak))
    return ratio / (1 + ratio)
