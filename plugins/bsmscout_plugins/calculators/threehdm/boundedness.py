"""A sufficient condition for a potential that is bounded from below: copositivity of a lower bound on it."""

from math import sqrt

from bsmscout_plugins.subroutines import subroutine

from .block import LANES, Block
from .elementary import positive
from .potential import quartics


@subroutine
def boundedness_margins(b: Block, factor: float) -> None:
    """Seven margins, none negative where the condition holds. `factor` weighs lambda10 to lambda12."""
    for i in range(LANES):
        l1, l2, l3, l4, l5, l6, l7, l8, l9, l10, l11, l12 = quartics(b, i)
        r1, r2, r3 = sqrt(positive(2 * l1)), sqrt(positive(2 * l2)), sqrt(positive(2 * l3))
        e12 = l4 - positive(-l7) - factor * (abs(l10) + abs(l11))
        e13 = l5 - positive(-l8) - factor * (abs(l10) + abs(l12))
        e23 = l6 - positive(-l9) - factor * (abs(l11) + abs(l12))
        b12, b13, b23 = e12 + r1 * r2, e13 + r1 * r3, e23 + r2 * r3
        root = sqrt(2 * positive(b12) * positive(b13) * positive(b23))
        b.bfb[0, i], b.bfb[1, i], b.bfb[2, i] = 2 * l1, 2 * l2, 2 * l3
        b.bfb[3, i], b.bfb[4, i], b.bfb[5, i] = b12, b13, b23
        b.bfb[6, i] = r1 * r2 * r3 + e12 * r3 + e13 * r2 + e23 * r1 + root
