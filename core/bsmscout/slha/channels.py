"""Choosing decay channels: inclusive ones, charge conjugates, and the channel most like another."""

from collections import Counter
from collections.abc import Collection, Iterable

from bsmscout.slha.particles import CHARGED
from bsmscout.slha.rows import Key


def conjugate(daughters: Key, antiparticles: Collection[int]) -> Key:
    """The charge-conjugate state, sorted. `antiparticles` are the negative codes that the file uses.

    A particle is its own antiparticle if it is not known to be charged, and the file never has its negative code.
    """
    return tuple(sorted(-code if code < 0 or code in CHARGED or -code in antiparticles else code for code in daughters))


def contains(channel: Key, daughters: Key) -> bool:
    return all(channel.count(code) >= daughters.count(code) for code in daughters)


def nearest(wanted: Key, keys: Iterable[Key]) -> Key | None:
    """The key with the same first index and the most indices in common. Equal size and close numbers break ties."""

    def likeness(key: Key) -> tuple[bool, int, int, int]:
        signed = Counter(key) & Counter(wanted)
        unsigned = Counter(map(abs, key)) & Counter(map(abs, wanted))
        distance = sum(abs(a - b) for a, b in zip(sorted(map(abs, key)), sorted(map(abs, wanted)), strict=False))
        same_start = [*map(abs, key[:1])] == [*map(abs, wanted[:1])]
        return same_start, signed.total() + 2 * unsigned.total(), -abs(len(key) - len(wanted)), -distance

    return max(keys, key=likeness, default=None)
