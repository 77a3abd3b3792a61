"""The one choice of planes, for samplers, metrics and figures."""

from collections.abc import Collection, Iterable, Sequence
from itertools import combinations

from bsmscout.errors import InputError

Plane = tuple[str, str]

_ALL_PAIRS = 4
"""Up to this many parameters, every pair is a plane."""
_MOST_DEFAULTS = 12
"""More planes than this would share a sampler's budget too thinly, and fill too long a page."""


def as_plane(sides: Sequence[str]) -> Plane:
    if isinstance(sides, str) or len(sides) != 2:
        found = sides if isinstance(sides, str) else ",".join(map(str, sides))
        raise InputError(f"a plane is two columns or expressions, such as mC1,mC2; found '{found}'")
    return sides[0], sides[1]


def choose_planes(
    named: Iterable[Sequence[str]],
    parameters: Sequence[str],
    constrained: Iterable[Sequence[str] | None],
    columns: Collection[str],
) -> list[Plane]:
    """The planes that the manifest names, each once.

    If it names none: those of constraints on two columns, such as limit curves, and then pairs of parameters that
    together show each one. `constrained` has the `on` of every constraint.
    """
    if planes := list(dict.fromkeys((str(x), str(y)) for x, y in named)):
        return planes
    limits = [on for on in constrained if on and len(on) == len({name for name in on if name in columns}) == 2]
    pairs: Iterable[Sequence[str]] = combinations(parameters, 2)
    if len(parameters) > _ALL_PAIRS:
        pairs = zip(parameters[::2], [*parameters[1::2], parameters[0]], strict=False)
    unique: dict[frozenset[str], Plane] = {}
    for x, y in (*limits, *pairs):
        unique.setdefault(frozenset((x, y)), (str(x), str(y)))
    return list(unique.values())[:_MOST_DEFAULTS]
