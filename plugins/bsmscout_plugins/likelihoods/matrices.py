"""Correlation and covariance matrices, from a manifest or a file."""

from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Discriminator, Tag

from bsmscout.plugin import Floats, InputError, InputFile, OptionError
from bsmscout.tables import parse_block, read_bytes
from bsmscout_plugins.option_parts import Finite, reading_option

ROUNDING = 1e-6
"""Entries of a correlation matrix that differ by less than this are equal."""
SINGULAR = 1e-12
"""A correlation matrix with a smaller eigenvalue is singular within rounding."""


def _form(matrix: Any) -> str:
    return "file" if isinstance(matrix, str | Path) else "rows"


Matrix = Annotated[Annotated[list[list[Finite]], Tag("rows")] | Annotated[InputFile, Tag("file")], Discriminator(_form)]


def read_matrix(option: str, given: list[list[float]] | Path, on: tuple[str, ...]) -> Floats:
    """A square matrix, in the order of `on`."""
    with reading_option(option):
        rows = _from_file(given, on) if isinstance(given, Path) else given
    if len(rows) != len(on) or any(len(row) != len(on) for row in rows):
        lengths = " or ".join(map(str, sorted({len(row) for row in rows}))) or "0"
        cause = f"expected {len(on)} rows of {len(on)} numbers, found {len(rows)} of {lengths}"
        raise OptionError(option, cause, "It needs one row and one column for each entry of `on`.")
    return np.array(rows, dtype=float)


def _from_file(file: Path, on: tuple[str, ...]) -> list[list[float]]:
    """Labels that are the names under `on` decide the order. Any other labels are ignored."""
    block = parse_block(read_bytes(file), str(file), on)
    labelled = len(block.names) == len(block) + 1
    if labelled and _is_numeric(block.columns[0]):
        labelled = [cell.strip() for cell in block.columns[0]] == [name.strip() for name in block.names[1:]]
    matrix = np.array([block.numbers(place) for place in range(labelled, len(block.names))]).T
    if (bad := ~np.isfinite(matrix)).any():
        raise InputError(f"{file}, line {block.lines[np.argwhere(bad)[0, 0]]}: a number is missing or infinite")
    across = _order(block.names[labelled:], on, file)
    down = _order([cell.strip() for cell in block.columns[0]], on, file) if labelled else None
    if (across or down) and matrix.shape == (len(on), len(on)):
        matrix = matrix[np.ix_(down or across or [], across or down or [])]
    return list(matrix.tolist())


def _is_numeric(cells: Any) -> bool:
    return all(cell.strip()[:1] in tuple("0123456789+-.") for cell in cells)


def _order(labels: list[str], on: tuple[str, ...], file: Path) -> list[int] | None:
    wanted = list(on)
    if sorted(labels) != sorted(wanted):
        labels, wanted = [label.casefold() for label in labels], [name.casefold() for name in on]
    if sorted(labels) == sorted(wanted) and len(set(wanted)) == len(wanted):
        return [labels.index(name) for name in wanted]
    for label, name in zip(labels, wanted, strict=False):
        if label != name and label in wanted:
            raise InputError(f"{file} has '{label}' where `on` has '{name}'. Give both the same names, or one order")
    return None


def check_correlation(option: str, matrix: Floats, on: tuple[str, ...]) -> None:
    """Refuse a matrix that no measurement can have."""
    for row, column in np.argwhere(abs(matrix - matrix.T) > ROUNDING)[:1]:
        cause = f"the matrix is not symmetric: its two entries for {on[row]} and {on[column]} differ"
        raise OptionError(option, cause, "Write both halves.")
    for row in np.flatnonzero(abs(matrix.diagonal() - 1) > ROUNDING)[:1]:
        cause = f"expected 1 on the diagonal, found {matrix[row, row]:g} for {on[row]}"
        raise OptionError(option, cause, "Write fractions, not percent. For variances, use `covariance`.")
    if (lowest := np.linalg.eigvalsh(matrix)[0]) < SINGULAR:
        cause = f"the matrix is not positive definite: as a correlation matrix it has the eigenvalue {lowest:.2g}"
        raise OptionError(option, cause, "Check its signs, and give more digits.")
