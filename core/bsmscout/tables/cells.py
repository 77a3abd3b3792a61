"""From a row to its cells, and from cells to numbers."""

import csv
import re
from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import suppress
from itertools import takewhile
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import InputError

_WORDS = ["", "-", "--", "---", "\N{EN DASH}", "\N{EM DASH}", "na", "n/a", "<na>", "none", "null", "missing"]
MISSING = frozenset(spelling(word) for word in _WORDS for spelling in (str.lower, str.upper, str.title))
"""How HEPData, astropy, R, pandas and people write an empty cell."""

# Exponents: 1e5; Fortran's 1D5, and 1.0-100 for three digits; Mathematica's 1*^5.
_NUMBER = re.compile(
    r"([+-]?(?:\d+[.,]\d+|\d+\.?|\.\d+))(?:(?:[ed]|\*\^)([+-]?\d+))?|([+-]?\d*\.\d+)([+-]\d{3})|[+-]?(?:nan|inf|infinity)",
    re.IGNORECASE | re.ASCII,
)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,]\d{3})+")
_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")
_LABEL = re.compile(r"[+-]?(0\d+|\d{16,})")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?!\S)|(#(?:\s.*|$))|(\S+)')


def split(record: str, separator: str) -> list[str]:
    """The cells of one row. The separator " " stands for any run of blanks, and lets a row end in `# a comment`."""
    if separator == " ":
        if '"' not in record and "#" not in record:
            return record.split()
        return [bare or quoted.replace('""', '"') for quoted, comment, bare in _WORD.findall(record) if not comment]
    if '"' not in record and separator + " " not in record:
        return record.lstrip(" ").split(separator)
    return next(csv.reader([record], delimiter=separator, skipinitialspace=True))


def _tidy(cell: str) -> str:
    return cell.strip().replace("\N{MINUS SIGN}", "-")


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark."""
    return _NUMBER.fullmatch(_tidy(cell)) is not None


def decimal_mark(cells: Iterable[str]) -> str:
    """A comma if some number can only be read with a decimal comma and none only with a point; else a point."""
    sure = "".join(cell for cell in map(_tidy, cells) if is_number(cell) and not _GROUPED.fullmatch(cell))
    return "," if "," in sure and "." not in sure else "."


def _number(cell: str, mark: str) -> float | None:
    if (cell := _tidy(cell)) in MISSING:
        return np.nan
    if not (match := _NUMBER.fullmatch(cell)) or ("," if mark == "." else ".") in cell:
        return None
    digits, exponent = match[1] or match[3], match[2] or match[4]
    return float(f"{digits.replace(',', '.')}e{exponent or 0}" if digits else cell)


def floats(cells: Sequence[str], mark: str) -> NDArray[np.float64] | None:
    """None if a cell is neither a number nor missing."""
    if mark == "." and "_" not in "".join(cells):  # Python reads 1_2 as 12.
        with suppress(ValueError):
            return np.array(list(map(float, cells)))
    values = list(takewhile(lambda value: value is not None, (_number(cell, mark) for cell in cells)))
    return np.array(values) if len(values) == len(cells) else None


def to_floats(
    cells: Sequence[str], mark: str, place: Callable[[int], str], names: Container[str]
) -> NDArray[np.float64]:
    """The cells as numbers, or an error about the first that is none. `place` says where a row is."""
    if (values := floats(cells, mark)) is not None:
        return values
    row, cell = next((row, cell.strip()) for row, cell in enumerate(cells) if _number(cell, mark) is None)
    if _GROUPED.fullmatch(cell):
        cause = "may have a decimal mark or a thousands separator. Write it with a decimal point and no grouping"
    elif is_number(cell):
        cause = "has another decimal mark than the rest of the table. Use decimal points throughout"
    elif cell in names:
        cause = "is not a number but a column's name. Give all parts of the file the same header, in the same order"
    elif set(cell) == {"#"}:
        cause = "is not a number. A spreadsheet writes this if the column is too narrow: widen it, and save again"
    else:
        hint = ". If this line is the header, start the lines above it with #"
        cause = "is not a number" + hint * (row == 0 and cell.isidentifier())
    raise InputError(f"{place(row)}: {cell[:60]!r} {cause}")


def typed(cells: Sequence[str], mark: str) -> NDArray[Any] | None:
    """A column as integers, floats or booleans; None if it is text, as labels such as 007 and "none" alone are."""
    if cells and all(map(_INTEGER.fullmatch, cells)):
        return np.array(list(map(int, cells)), dtype=np.int64)
    if cells and all(cell.lower() in ("true", "false") for cell in cells):
        return np.array([cell.lower() == "true" for cell in cells])
    given = [cell for cell in cells if cell not in MISSING]
    labels = all(cell.lstrip("+-").isdigit() for cell in given) and any(map(_LABEL.fullmatch, given))
    return None if labels or (any(cells) and not given) else floats(cells, mark)
