"""From the lines of an SLHA decay table to the decays of HiggsTools."""

from collections.abc import Collection
from typing import Any

from bsmscout.slha import Document, particles

from .decays import Channel
from .installation import module

_NEUTRINOS = (12, 14, 16)
_SM_NAMES = {1: "d", 2: "u", 3: "s", 4: "c", 5: "b", 6: "t", 11: "e", 13: "mu", 15: "tau"}
_SM_NAMES |= {21: "g", 22: "gam", 23: "Z", 24: "W"} | dict.fromkeys(_NEUTRINOS, "nu")
_THIRDS = {1: -1, 2: 2, 3: -1, 4: 2, 5: -1, 6: 2, 11: -3, 13: -3, 15: -3, 24: 3}
"""The electric charges of the SM particles, in thirds."""
_LIGHT_FERMIONS = {*range(1, 6), *range(11, 17)}
_ESCAPES = 1e-18
"""A width in GeV that means a decay length of 200 m. Such a particle leaves the detector."""


def escapes(spectrum: Document, code: int) -> bool:
    """Whether a detector misses this particle. SARAH writes no table for a stable one."""
    if code in _SM_NAMES:
        return code in _NEUTRINOS
    visible = code in particles.CHARGED or code in (25, particles.GLUINO)
    return not visible and (spectrum[f"DECAY[{code}]"] or 0.0) < _ESCAPES


def charge(code: int, channels: Collection[tuple[int, ...]]) -> int | None:
    """The size of a scalar's charge, from a decay to SM particles. None if it has no such decay."""
    for daughters in channels:
        if all(abs(each) in _SM_NAMES for each in daughters):
            return abs(sum(_THIRDS.get(abs(each), 0) * (1 if each > 0 else -1) for each in daughters)) // 3
    return 1 if code in particles.CHARGED else None


class Channels:
    """Names decays as HiggsTools does. `scalars` are the PDG codes of those that it knows."""

    def __init__(self, scalars: Collection[int]) -> None:
        hp = module("predictions")
        self.scalars, self.decays, self.chains = scalars, hp.Decay.__members__, hp.ChainDecay.__members__
        self.invisible: Channel = (hp.Decay.directInv,)
        self.known: dict[tuple[tuple[int, ...], int], Channel | None] = {}

    def name(self, daughters: tuple[int, ...], charge: int) -> Channel | None:
        """None if no search sees it, or if it depends on the point whether it is invisible."""
        if (daughters, charge) not in self.known:
            self.known[daughters, charge] = self._name(sorted(map(abs, daughters)), charge)
        return self.known[daughters, charge]

    def _name(self, codes: list[int], charge: int) -> Channel | None:
        if len(codes) == 3 and not charge and codes[2] in (23, 24) and set(codes[:2]) <= _LIGHT_FERMIONS:
            return self._name([codes[2]] * 2, charge)  # the fermions come from a virtual boson, as in h -> W W*
        if len(codes) != 2:
            return None
        if all(code in self.scalars for code in codes):
            return tuple(map(str, codes))
        first, second = (_SM_NAMES.get(code, "") for code in codes)
        if first in self.chains and codes[1] in self.scalars:
            return self.chains[first], str(codes[1])
        suffix = "samesign" * (charge == 2)
        found: list[Any] = [self.decays.get(name + suffix) for name in (first + second, second + first)]
        return next(((decay,) for decay in found if decay is not None and first and second), None)
