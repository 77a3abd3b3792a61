"""Giving a particle its partial widths, in a way that HiggsTools neither loses nor distorts."""

import functools
from collections.abc import Iterable
from operator import itemgetter
from typing import Any, TypeAlias

from bsmscout.plugin import PointFailed

from .installation import module

Channel: TypeAlias = tuple[Any, ...]
"""The leading arguments of `setDecayWidth`."""
Widths: TypeAlias = dict[Channel, float]

TABLES = (1.0, 1000.0)
"""The masses, in GeV, at which couplings give decays."""
PRECISE = (120.0, 130.0)
"""The masses at which HiggsTools knows the SM decays to the precision of the measurements."""
NARROW = 1e-6
"""HiggsTools 1.2 drops each channel that is set while the total is under 1e-10 GeV. Above this, that is harmless."""
MAGNIFY = 1e6
"""A factor for the couplings that lifts the widths of a narrow state well clear of that."""
_NARROWEST = 2e-10  # that HiggsTools can hold; no search resolves it
_PROMPT = 1e-12  # a decay length of 0.2 mm; the searches assume no more
UNSEEN: Channel = ("unseen decay", "unseen decay")
_SM_DECAYS = ("uu", "dd", "cc", "ss", "tt", "bb", "ee", "mumu", "tautau", "WW", "ZZ", "Zgam", "gamgam", "gg")
_ROUNDING = 1e-3


def set_widths(particle: Any, widths: Iterable[tuple[Channel, float]]) -> None:
    """The largest goes first, so that the total is never small on the way."""
    for channel, width in sorted(widths, key=itemgetter(1), reverse=True):
        if width or len(channel) == 1:  # a zero may still replace what the couplings gave
            particle.setDecayWidth(*channel, width)


def correct_total(particle: Any, reference: Any) -> None:
    """Outside `PRECISE`, version 1.1.3 keeps the total width of two references at its value at the edge."""
    hp, mass = module("predictions"), particle.mass()
    if not PRECISE[0] <= mass <= PRECISE[1]:
        factor = hp.SMHiggs(mass).totalWidth() / getattr(hp, reference.name)(mass).totalWidth()
        particle.setTotalWidth(particle.totalWidth() * factor)


def sm_widths(particle: Any) -> Widths:
    """The partial widths that couplings give."""
    total = particle.totalWidth()
    return {(decay,): particle.br(decay) * total for decay in _sm_decays()}


@functools.cache
def _sm_decays() -> list[Any]:
    return [*map(module("predictions").Decay, _SM_DECAYS)]


def set_narrow_widths(particle: Any, widths: Iterable[tuple[Channel, float]], magnified: Any | None) -> None:
    """Start again, with all widths enlarged. `magnified` has the decays of the couplings times `MAGNIFY`."""
    large = {channel: width * MAGNIFY**2 for channel, width in widths}
    if magnified is not None:
        large = sm_widths(magnified) | large
    particle.setTotalWidth(0.0)
    set_widths(particle, large.items())
    total = particle.totalWidth() / MAGNIFY**2
    particle.setTotalWidth(max(total, _NARROWEST) if total >= _PROMPT else 0.0)


def fill_up(particle: Any, total: float) -> None:
    """Make the total width up to `total`, with a decay that no search sees."""
    rest = total - particle.totalWidth()
    if rest < -_ROUNDING * total:
        raise PointFailed(f"the partial widths of {particle.id()} add up to more than its total width")
    if rest > 0:
        particle.setDecayWidth(*UNSEEN, rest)
