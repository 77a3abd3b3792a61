"""SPheno's input card: the lines of the model's own card, changed and extended by `blocks`."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import InputError, OptionError, PointFailed
from bsmscout.slha import Entry, card_line, read_card
from bsmscout_plugins.calculators.inputs import InputValue
from bsmscout_plugins.option_parts import reading_option

CARD = "LesHouches.in"
FLAGS = "SPHENOINPUT"
_DECAYS, _EXIT_CODE = (11,), (80,)

Key = tuple[int, ...]
Filled = dict[str, list[tuple[Key, float, str]]]
"""For each block, its lines: the indices, the value, and any further numbers."""


@dataclass
class _Line:
    """One entry, or a whole array if `indices` is empty. `more` has further numbers, as in FMASS."""

    indices: Key
    value: InputValue
    more: str = ""


class Card:
    """The card's blocks by their names in capitals. SPheno needs MODSEL first, and cannot end on SMINPUTS."""

    def __init__(self, base: Path | None, changes: Mapping[str, Any]) -> None:
        self.blocks: dict[str, list[_Line]] = {"MODSEL": [], "SMINPUTS": []}
        with reading_option("card"):
            for line in read_card(base) if base else ():
                lines = self.blocks.setdefault(line.block.upper(), [])
                lines.append(_Line(line.indices, InputValue("card", line.value), line.more))
        self._change(changes)
        for block in ("MODSEL", "SMINPUTS"):
            if not self.blocks.get(block):
                advice = "See the manifest cmssm/higgs, or name the model's LesHouches.in as `card`"
                raise OptionError("blocks", f"SPheno needs the block {block}", advice)
        for flag, default in ((_EXIT_CODE, 1), (_DECAYS, 0)):  # decay tables cost six times the spectrum
            if self.given(FLAGS, flag) is None:
                self._set(FLAGS, flag, InputValue("blocks", default))
        used = (name for lines in self.blocks.values() for line in lines for name in line.value.columns)
        self.columns = list(dict.fromkeys(used))

    def given(self, block: str, indices: Key) -> float | str | None:
        """An entry as the manifest or the model's card writes it."""
        return next(
            (line.value.given for line in reversed(self.blocks.get(block, ())) if line.indices == indices), None
        )

    def fill(self, point: Mapping[str, Any], decays: bool) -> Filled:
        """An array fills a block entry by entry. Imaginary parts go into the block IM<name> (arXiv:0801.0045)."""
        filled: Filled = {}
        imaginary: Filled = {}
        for block, lines in self.blocks.items():
            entries = filled[block] = []
            for line in lines:
                for indices, value in _entries(line, point):
                    entries.append((indices, value.real, line.more))
                    if value.imag:
                        imaginary.setdefault(f"IM{block}", []).append((indices, value.imag, ""))
        if decays:
            filled[FLAGS] = [entry for entry in filled[FLAGS] if entry[0] != _DECAYS] + [(_DECAYS, 1, "")]
        for block, entries in imaginary.items():
            filled.setdefault(block, []).extend(entries)
        return filled

    def _change(self, changes: Mapping[str, Any]) -> None:
        seen = set()
        for name, entries in changes.items():
            block = _entry(f"blocks.{name}", name).block
            if entries is False or isinstance(entries, str):  # the whole block goes, or becomes an array
                self.blocks[block] = [_Line((), InputValue(f"blocks.{name}", entries))] if entries else []
                continue
            for index, value in entries.items():
                key = f"blocks.{name}.{index}"
                indices = _entry(key, f"{name}[{index}]").indices or ()
                if (block, indices) in seen:
                    raise OptionError(key, "this entry is given twice", "Spell the block one way")
                seen.add((block, indices))
                self._set(block, indices, None if value is False else InputValue(key, value))
        self.blocks = {block: lines for block, lines in self.blocks.items() if lines}

    def _set(self, block: str, indices: Key, value: InputValue | None) -> None:
        """A changed entry keeps its place, as the order of some flags matters."""
        lines = self.blocks.setdefault(block, [])
        old = [line for line in lines if line.indices == indices]
        if value is None:
            lines[:] = [line for line in lines if line.indices != indices]
        elif not old:
            lines.append(_Line(indices, value))
        else:
            for line in old:
                line.value = value


def card_text(filled: Filled) -> bytes:
    text = []
    for block, entries in filled.items():
        text.append(f"BLOCK {block}\n")
        text += (card_line(indices, f"{value!r} {more}" if more else value) for indices, value, more in entries)
    return "".join(text).encode()


def _entry(key: str, text: str) -> Entry:
    try:
        if (entry := Entry.parse(text)).indices is not None:
            return entry
    except InputError:
        pass
    raise OptionError(key, 'expected a block and an index such as 25 or "3,3"')


def _entries(line: _Line, point: Mapping[str, Any]) -> Iterator[tuple[Key, complex]]:
    value = line.value(point)
    if isinstance(value, str):
        raise PointFailed(f"{line.value.given} is text, and a card takes numbers. Write, say, where(x == 'a', 1, 2)")
    for place, number in np.ndenumerate(value) if isinstance(value, np.ndarray) else [((), value)]:
        if not math.isfinite(abs(number)):  # SPheno would hang
            raise PointFailed(f"{line.value.given} is not finite")
        yield (*line.indices, *(index + 1 for index in place)) if place else line.indices, complex(number)
