"""The column that colours the points: the scan's own, or one from a table that `eval` wrote."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bsmscout.errors import InputError, suggest
from bsmscout.metrics.cells import extent
from bsmscout.plugin import Axis, Columns, Floats, Ints
from bsmscout.report.scale import Scale, choose
from bsmscout.report.study import Study
from bsmscout.report.survey import NOTHING, Survey, look_up
from bsmscout.tables import numbers, read_table


@dataclass(frozen=True)
class Paint:
    """One scan's values of the column."""

    column: str
    table: tuple[Ints, Floats] | None = None
    """Sorted points and their values; None for a column of the scan itself."""

    @property
    def needs(self) -> list[str]:
        return ["point" if self.table else self.column]

    def of(self, block: Columns) -> Floats:
        return look_up(block["point"], *self.table) if self.table else block[self.column].astype(float)


@dataclass(frozen=True)
class Colouring:
    column: str
    paints: list[Paint]
    """For each scan."""
    scale: Scale | None
    """None for a column that is only true or false."""


def _joined(survey: Survey, path: Path, column: str) -> Paint | None:
    """None if the table has no such column."""
    table = read_table(path)
    if column not in table:
        return None
    ids = numbers(table, "point", path)
    if (np.mod(ids, 1) != 0).any():
        raise InputError(f"{path}: every row needs a whole number in the column 'point'")
    point, rows = np.unique(ids.astype(np.int64), return_index=True)
    values = (table[column] == "valid").to_numpy(dtype=float) if column == "status" else numbers(table, column, path)
    if column == "status":
        values[table[column] == "failed"] = np.nan  # a crash is no exclusion
    shared = {name: numbers(table, name, path)[rows] for name in survey.result.parameters if name in table}
    matched = 0
    for block in survey.result.blocks(["point", *shared], status="valid"):
        matched += np.isin(block["point"], point).sum()
        for name, theirs in shared.items():
            theirs = look_up(block["point"], point, theirs)
            if (wrong := np.abs(theirs - block[name]) > 1e-5 * np.abs(theirs)).any():
                cause = f"its point {block['point'][wrong][0]} has another {name}"
                raise InputError(f"{path} was not made from the scan {survey.result.folder}: {cause}")
    if survey.valid and not matched:
        raise InputError(f"{path} has none of the valid points of {survey.result.folder}")
    return Paint(column, (point, values[rows]))


def colouring(study: Study, column: str, tables: Sequence[Path]) -> Colouring:
    """`tables` is empty, or has one table for each scan. A table's column comes before the scan's own."""
    paints, ends, sample, binary = [], NOTHING, [np.empty(0)], True
    for place, survey in enumerate(study.surveys):
        paint = _joined(survey, tables[place], column) if tables else None
        own = [name for name in survey.result.columns if name not in ("status", "reason")]
        if paint is None and column not in own:
            known = [*read_table(tables[place]), *own] if tables else own
            hint = "Give a table from `bsmscout eval` with --table." if column == "status" else suggest(column, known)
            raise InputError(f"{survey.result.folder} has no numeric column '{column}' to colour by. {hint}")
        paints.append(paint := paint or Paint(column))
        for block in survey.result.blocks(paint.needs, status="valid"):
            values = paint.of(block)
            ends, binary = extent(values, ends), binary and not ((values != 0) & (np.abs(values - 1) > 0)).any()
            sample.append(values[:: survey.valid // 5000 + 1])
    if binary and column not in ("run", "generation", "point", "loss"):
        return Colouring(column, paints, None)
    return Colouring(column, paints, choose([study.axes.get(column, Axis(column))], ends, np.concatenate(sample)))
