"""SPheno's input card."""

from collections.abc import Mapping

from bsmscout.plugin import InputError, OptionError
from bsmscout.slha import Entry, write_card

CARD = "LesHouches.in"
_DECAYS, _EXIT_CODE = (11,), (80,)  # flags of SPhenoInput


class Card:
    """Each entry is a number or the name of a column."""

    def __init__(self, blocks: Mapping[str, Mapping[str, float | str]], decays: bool) -> None:
        self.blocks = _parsed(blocks)
        flags = self.blocks.setdefault("SPHENOINPUT", {})
        flags.setdefault(_EXIT_CODE, 1)
        if flags.setdefault(_DECAYS, int(decays)) == 0 and decays:  # decay tables cost six times the spectrum
            raise OptionError("outputs", "a width or branching ratio is asked for, but SPhenoInput 11 is 0")
        given = (value for entries in self.blocks.values() for value in entries.values())
        self.columns = list(dict.fromkeys(value for value in given if isinstance(value, str)))
        self.general = self.blocks["MODSEL"].get((1,)) == 0
        """Whether the model is the general MSSM."""

    def fill(self, point: Mapping[str, float]) -> bytes:
        filled = {
            block: {index: point[value] if isinstance(value, str) else value for index, value in entries.items()}
            for block, entries in self.blocks.items()
        }
        return write_card(filled).encode()


def _parsed(blocks: Mapping[str, Mapping[str, float | str]]) -> dict[str, dict[tuple[int, ...], float | str]]:
    """The blocks by their names in capitals. SPheno needs MODSEL before the parameters."""
    card: dict[str, dict[tuple[int, ...], float | str]] = {"MODSEL": {}, "SMINPUTS": {}}
    for block, entries in blocks.items():
        for index, value in entries.items():
            try:
                entry = Entry.parse(f"{block}[{index}]")
            except InputError:
                entry = None
            if entry is None or entry.indices is None:
                raise OptionError(f"blocks.{block}.{index}", 'expected a block and an index such as 25 or "3,3"')
            if entry.indices in card.setdefault(entry.block, {}):
                raise OptionError(f"blocks.{block}.{index}", "this entry is given twice", "Spell the block one way")
            card[entry.block][entry.indices] = value
    for block in ("MODSEL", "SMINPUTS"):
        if not card[block]:
            raise OptionError("blocks", f"SPheno needs the block {block}", "See the manifest cmssm/higgs")
    return card
