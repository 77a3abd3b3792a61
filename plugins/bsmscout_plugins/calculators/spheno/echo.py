"""Comparing the input that SPheno repeats in its spectrum with the card that it was given."""

import math

from bsmscout.plugin import PointFailed
from bsmscout.slha import Document
from bsmscout_plugins.calculators.spheno.card import FLAGS, Card, Filled, Key

_ECHOED = ("MINPAR", "EXTPAR", "IMEXTPAR", "SMINPUTS", "VCKMIN", "UPMNSIN")
_TOLERANCE = 2e-8  # SPheno prints 9 digits
_RECALCULATED = {("SMINPUTS", (index,)) for index in (1, 8, 12, 14)}  # alpha(mZ) and the neutrino masses
_UNIVERSAL = {"MODSEL", "SMINPUTS", "MINPAR", "EXTPAR", "VCKMIN", "UPMNSIN", FLAGS}
_SCALE, _TAN_BETA = (0,), (25,)  # of EXTPAR
_LAST_ECHOED = {"MINPAR": 6, "EXTPAR": 215}  # by the stock SPheno


class Echo:
    """Fails a point at which SPheno did not work with the values of the card."""

    def __init__(self, card: Card, sarah: bool) -> None:
        self.sarah = sarah
        self.exempt = _RECALCULATED if sarah else _RECALCULATED | {("MINPAR", key) for key in _derived_minpar(card)}
        self.scanned = {
            (block, line.indices)
            for block, last in _LAST_ECHOED.items()
            for line in card.blocks.get(block, ())
            if line.value.columns and (sarah or line.indices <= (last,))
        }
        """These must be in the echo. SPheno passes over an entry that its model does not have, and says nothing."""

    def compare(self, filled: Filled, spectrum: Document) -> None:
        for block in (block for block in _ECHOED if block in filled):
            echo = spectrum.block(block)
            for indices, given in {indices: value for indices, value, _ in filled[block]}.items():
                if (block, indices) in self.exempt:
                    continue
                if (used := echo.get(indices)) is None:
                    if (block, indices) in self.scanned and "MINPAR" in spectrum:
                        raise PointFailed(f"SPheno's model does not use {block}{list(indices)}")
                    continue
                if not self.sarah and (block, indices) == ("MINPAR", (1,)):  # only the square of m0 is kept
                    given, used = abs(given), abs(used)
                if not math.isclose(used, given, rel_tol=_TOLERANCE):
                    raise PointFailed(f"SPheno used another value for {block}{list(indices)} than its card has")


def _derived_minpar(card: Card) -> set[Key]:
    """The entries that the stock SPheno does not repeat, but takes from its own variables, which other input sets."""
    extpar = {line.indices for line in card.blocks.get("EXTPAR", ())}
    derived: set[Key] = {(4,), (3,)} if _TAN_BETA in extpar else {(4,)}  # 4 is the phase of mu
    if card.given("MODSEL", (1,)) != 0 and (extpar - {_SCALE, _TAN_BETA} or card.blocks.keys() - _UNIVERSAL):
        derived |= {(1,), (2,), (5,)}
    return derived
