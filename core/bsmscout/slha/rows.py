"""The lines under one SLHA heading: which words are indices, and which are values."""

import functools
import math
import re
from collections.abc import Iterator

Key = tuple[int, ...]
Row = tuple[Key, list[str]]
"""The indices, and the words of the value."""

_FORTRAN = re.compile(
    r"([-+]?(?:[0-9]++\.?[0-9]*|\.[0-9]+))[dq]([-+]?[0-9]+)|([-+]?[0-9]*\.[0-9]*)([-+][0-9]{3})", re.I
)
_COMMENT = re.compile(r"#.*")
_NO_VALUE = re.compile(r"\*+|[-+]?nan\S*", re.I)
_VALUE_FIRST = re.compile(r"(HIGGSBOUNDSINPUT)?HIGGSCOUPLINGS(BOSONS|FERMIONS)")
_FLAVOUR_OBSERVABLES = ("FOBS", "FOBSERR", "FOBSSM")
_is_integer = re.compile(r"[-+]?[0-9]{1,18}").fullmatch
_remembered = functools.lru_cache(maxsize=1 << 14)  # the spectra of one scan repeat the same few thousand keys


def number(word: str) -> float | None:
    """A number as C or Fortran prints it, or None. Asterisks, Fortran's sign of overflow, are NaN."""
    try:
        return None if "_" in word else float(word)
    except ValueError:
        if form := _FORTRAN.fullmatch(word):  # 1.25D+02, or 1.0-120: three digits leave no room for the E
            return number("e".join(filter(None, form.groups())))
        return math.nan if _NO_VALUE.fullmatch(word) else None


@_remembered
def integers(*words: str) -> Key | None:
    return tuple(map(int, words)) if all(map(_is_integer, words)) else None


def count_indices(words: list[str]) -> int:
    """The leading integers of a line are indices, unless they end it."""
    count = 0
    while count < len(words) - 1 and _is_integer(words[count]):
        count += 1
    return count


def lines(body: str) -> Iterator[list[str]]:
    """The words of each line that is more than a comment."""
    return filter(None, map(str.split, _COMMENT.sub("", body).split("\n")))


@_remembered
def canonical(block: str, key: Key) -> Key:
    """The key with its particles sorted, where their order means nothing."""
    if block in ("BR", "BR1L", "XSECTION"):
        return (key[0], *sorted(key[1:]))
    return tuple(sorted(key)) if _VALUE_FIRST.fullmatch(block) else key


def block_rows(block: str, body: str) -> Iterator[Row]:
    """Integers, then the value. Free text, which some programs leave in a block, is passed over."""
    if _VALUE_FIRST.fullmatch(block):
        yield from _coupling_rows(body, values=2 if block.endswith("FERMIONS") else 1)
        return
    for words in lines(body):
        if len(words) <= 3 and (indices := integers(*words[:-1])):  # nearly every line
            yield indices, words[-1:]
            continue
        count = count_indices(words)
        key = tuple(map(int, words[:count]))
        if block in _FLAVOUR_OBSERVABLES:  # arXiv:1008.0762: parent, type, value, scale, count, daughters
            yield key + (integers(*words[count + 3 :]) or ()), words[count : count + 1]
        elif key or (len(words) == 1 and number(words[0]) is not None):
            yield key, words[count:]


def _coupling_rows(body: str, values: int) -> Iterator[Row]:
    """HiggsBounds' blocks: the values, a count, then the particles."""
    for words in lines(body):
        if particles := integers(*words[values + 1 :]):
            yield particles, words[:values]


def decay_rows(parent: int, body: str) -> Iterator[Row]:
    """The branching ratio, a count, then the daughters. The count is not trusted: SPheno 2 gets it wrong."""
    for words in lines(body):
        if words[0][0].isalpha() and number(words[0]) is None:
            return  # a heading that we do not know: what follows is not this particle's
        if daughters := integers(*words[2:]):
            yield (parent, *daughters), words[:1]


def cross_section_rows(heading: list[str], body: str) -> Iterator[Row]:
    """The heading has the energy, two beams, a count and the final state. Each line is one estimate, in pb."""
    energy, final = number(heading[0]) if heading else None, integers(*heading[4:])
    if energy is not None and math.isfinite(energy) and final:
        yield from (((round(energy), *final), words[6:7]) for words in lines(body) if len(words) > 6)
