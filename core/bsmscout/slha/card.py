"""Writing SLHA blocks, through pyslha."""

from collections.abc import Mapping

_DIGITS = 17  # every float64 survives; pyslha's default of 8 would not do


def write_card(blocks: Mapping[str, Mapping[tuple[int, ...], float | str]]) -> str:
    """The blocks in order, each from indices to a value. Whole numbers have no decimal point, as flags need."""
    import pyslha

    card = {name: pyslha.Block(name, entries=entries) for name, entries in blocks.items()}
    return pyslha.writeSLHABlocks(card, precision=_DIGITS) + "\n"
