"""The couplings and decay channels of the collider inputs. States are numbered as in `STATES`."""

from itertools import combinations_with_replacement, product

from .block import FIRST_CHARGED, FIRST_ODD, STATES

_EVEN, _ODD, _CHARGED = range(FIRST_ODD), range(FIRST_ODD, FIRST_CHARGED), range(FIRST_CHARGED, len(STATES))


def _named(*states: int) -> str:
    return "_".join(STATES[s] for s in states)


def _boson(p: int, q: int) -> str:
    return "W" if max(p, q) >= FIRST_CHARGED else "Z"


GAUGE_PAIRS = (*product(_EVEN, _ODD), *product(range(FIRST_CHARGED), _CHARGED))
"""Two scalars that couple to a Z or a W."""
VECTOR_DECAYS = tuple(sorted((*GAUGE_PAIRS, *((q, p) for p, q in GAUGE_PAIRS))))
"""Parent and daughter."""

TRILINEARS = (
    *combinations_with_replacement(_EVEN, 3),
    *((s, *pair) for kind in (_ODD, _CHARGED) for s in _EVEN for pair in combinations_with_replacement(kind, 2)),
    *((s, *_CHARGED) for s in _ODD),
)
NEW_TRILINEARS = tuple((s, p, q) for s, p, q in TRILINEARS if not (s == 0 and p == q >= FIRST_CHARGED))
"""Those that the `3hdm` calculator does not give."""
SCALAR_DECAYS = tuple(
    sorted(
        (parent, *(s for s in vertex if s != parent))
        for vertex in TRILINEARS
        for parent in vertex
        if vertex.count(parent) == 1 and parent != 0  # no scalar is light enough for h to decay to two
    )
)
"""Parent and two daughters."""

LIGHT_FERMIONS = {
    "taunu": (1.0, 1.77686, 0.0),
    "munu": (1.0, 0.10566, 0.0),
    "cs": (3 * 0.973**2, 0.63, 0.055),
    "cb": (3 * 0.041**2, 0.63, 2.9),
}
"""Colours times the squared CKM element, and the two masses near the weak scale."""

COLUMNS = (
    *(f"c{_boson(p, q)}_{_named(p, q)}" for p, q in GAUGE_PAIRS),
    *(f"g_{_named(*vertex)}" for vertex in NEW_TRILINEARS),
    "kappa_lambda",
    *(f"width_{_named(s)}_{decay}" for s in range(1, FIRST_CHARGED) for decay in ("gamgam", "Zgam")),
    *(f"width_{_named(p)}_{_boson(p, q)}_{_named(q)}" for p, q in VECTOR_DECAYS),
    *(f"width_{_named(*decay)}" for decay in SCALAR_DECAYS),
    *(f"width_{_named(c)}_{decay}" for c in _CHARGED for decay in (*LIGHT_FERMIONS, "tb")),
    *(f"BR_t_{_named(c)}_b" for c in _CHARGED),
)
"""In the order in which the kernel writes them."""
