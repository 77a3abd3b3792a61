"""Telling the header from the other lines of words: titles, comments, units and rows without numbers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from bsmscout.tables.cells import MISSING, split
from bsmscout.tables.names import folded

_UNIT = re.compile(r"|-|\[.*\]|\(.*\)|([kMGT]?eV(/c)?|[pf]b|cm)(\^?-?\d)?|rad|deg")


@dataclass(frozen=True)
class Heading:
    """A line above the numbers that has a word for each column."""

    names: list[str]
    line: int
    commented: bool


def readings(line: str, separator: str) -> list[list[str]]:
    """The ways to take a line as names. Among blanks, a name may have a space of its own, as in `m [GeV]`."""
    ways = [split(line, separator)]
    if separator == " ":
        ways += [re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s+(?![\s\[(])", line.strip())]
    return [[name.strip() for name in names] for names in ways]


def are_units(cells: Sequence[str]) -> bool:
    return all(_UNIT.fullmatch(cell.strip()) for cell in cells)


def ranked(headings: Sequence[Heading], numeric: Sequence[int], expected: Collection[str]) -> list[Heading]:
    """The likeliest header first. `numeric` has the places of the columns that hold numbers."""
    wanted = set(map(folded, expected))

    def merit(heading: Heading) -> tuple[int, ...]:
        names = heading.names
        over = {names[place] for place in numeric if names[place] not in MISSING and names[place][0] != "#"}
        index = not names[0] and 0 in numeric  # pandas gives it no name
        found = len(wanted.intersection(map(folded, names)))
        return found, not are_units(names), len(over) + index, not heading.commented, heading.line

    return sorted(headings, key=merit, reverse=True) if len(headings) > 1 else list(headings)


def grouped(names: list[str], above: list[str]) -> list[str]:
    """WebPlotDigitizer writes X,Y,X,Y under a line that names each dataset. Other names stay as they are."""
    groups = {over.strip() for over in above} - {""}
    repeats = len(set(names)) < len(names) and MISSING.isdisjoint(names) and not are_units(names)
    if not (repeats and len(groups) < len(names) <= len(above) + 1):
        return names
    group, joined = "", []
    for name, over in zip(names, [*above, ""], strict=False):
        group = over.strip() or group
        joined.append(f"{group} {name}".strip())
    return joined


def contradicts(words: Sequence[str], header: Sequence[str], expected: Collection[str]) -> bool:
    """Whether the words are the header in another order, or another header that is half made of expected names."""
    if len(words) != len(header):
        return False
    fold = folded if len(set(map(folded, header))) == len(header) else str  # mh is not mH
    new, old = list(map(fold, words)), list(map(fold, header))
    shared = set(new) & set(old) & set(map(fold, expected))
    return new != old and (sorted(new) == sorted(old) or 2 * len(shared) >= len(old))
