"""What colours the points: a column or an expression of the scan, or a column of a table that `eval` wrote."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression
from bsmscout.figures.scale import NOTHING, Scale, choose
from bsmscout.figures.study import Study
from bsmscout.figures.style import COLOURS
from bsmscout.figures.survey import Survey
from bsmscout.metrics.cells import extent
from bsmscout.plugin import CHI2_TOTAL, Axis, Columns, Floats, Ints
from bsmscout.reader.selection import look_up
from bsmscout.text_codes import decode_text

STATISTICS = {"min": "least", "max": "greatest", "mean": "mean"}
MOST_CATEGORIES = len(COLOURS) - 2
"""The last two colours, black and grey, stand for a mixture and for all others."""
_STATISTIC = re.compile(rf"\s*({'|'.join(STATISTICS)})\s*\((.+)\)\s*")
_COUNTERS = ("run", "generation", "point", "loss")


@dataclass(frozen=True)
class ColourColumn:
    """The values by which one scan's points are coloured."""

    column: str
    table: tuple[Ints, Floats] | None = None
    """Sorted points and their values; None for a column of the scan itself."""

    @property
    def needs(self) -> list[str]:
        return ["point" if self.table else self.column]

    def of(self, block: Columns) -> Floats:
        return look_up(block["point"], *self.table) if self.table else block[self.column]


@dataclass(frozen=True)
class Colouring:
    """How points are coloured: on a scale, or in categories. With neither, by a test that each passes or fails."""

    column: str
    paints: list[ColourColumn]
    """For each scan."""
    scale: Scale | None = None
    statistic: str | None = None
    """One of `STATISTICS`, if the user chose what a cell shows."""
    categories: tuple[tuple[float, str], ...] = ()
    """The values that have a colour of their own, with their names."""

    @property
    def per_cell(self) -> str:
        return self.statistic or ("min" if self.column == CHI2_TOTAL else "mean")


def split_statistic(text: str) -> tuple[str | None, str]:
    """From "min(chi2)", that is "min" and "chi2". As a function of expressions, `min` has two or more arguments."""
    if match := _STATISTIC.fullmatch(text):
        try:
            return match[1], Expression(match[2].strip()).text
        except InputError:
            pass
    return None, text.strip()


def _joined(survey: Survey, path: Path, column: str) -> tuple[ColourColumn | None, list[str]]:
    """None if the table has no such column; and the table's columns."""
    from bsmscout.tables import numbers, read_table

    table, scan = read_table(path), survey.scan
    if column not in table:
        return None, list(table)
    ids = numbers(table, "point", path)
    if (np.mod(ids, 1) != 0).any():
        raise InputError(f"{path}: every row needs a whole number in the column 'point'")
    point, rows = np.unique(ids.astype(np.int64), return_index=True)
    values = (table[column] == "valid").to_numpy(dtype=float) if column == "status" else numbers(table, column, path)
    if column == "status":
        values[table[column] == "failed"] = np.nan  # a crash is no exclusion
    numeric = [name for name in scan.parameters if name in table and scan.axes[name].kind != "text"]
    shared, matched = {name: numbers(table, name, path)[rows] for name in numeric}, 0
    for block in scan.valid_floats(["point", *shared]):
        matched += np.isin(block["point"], point).sum()
        for name, theirs in shared.items():
            theirs = look_up(block["point"], point, theirs)
            if (wrong := np.abs(theirs - block[name]) > 1e-5 * np.abs(theirs)).any():
                cause = f"its point {block['point'][wrong][0]:.0f} has another {name}"
                raise InputError(f"{path} was not made from the scan {scan.name}: {cause}")
    if survey.valid and not matched:
        raise InputError(f"{path} has none of the valid points of {scan.name}")
    return ColourColumn(column, (point, values[rows])), list(table)


def _paint(survey: Survey, column: str, table: Path | None) -> ColourColumn:
    """A table's column comes before the scan's own."""
    paint, known = _joined(survey, table, column) if table else (None, [])
    scan = survey.scan
    own = [name for name in [*scan.columns, scan.weight_column] if name and name not in ("status", "reason")]
    if paint is None and column not in own and NAME.fullmatch(column):
        hint = "Give a table from `bsmscout eval` with --table." if column == "status" else suggest(column, known + own)
        raise InputError(f"{scan.name} has no column '{column}' to colour by. {hint}")
    return paint or ColourColumn(column)


def colouring(study: Study, text: str, tables: Sequence[Path] = ()) -> Colouring:
    """`text` is a column or an expression, perhaps inside a statistic. `tables` is empty, or has one for each scan."""
    statistic, column = split_statistic(text)
    paints = [_paint(survey, column, tables[place] if tables else None) for place, survey in enumerate(study.surveys)]
    axis = study.surveys[0].scan.axes.get(column, Axis(column))
    ends, samples, binary = NOTHING, [np.empty(0)], True
    for survey, paint in zip(study.surveys, paints, strict=True):
        for block in survey.scan.valid_floats(paint.needs):
            values = paint.of(block)
            ends, binary = extent(values, ends), binary and not ((values != 0) & (np.abs(values - 1) > 0)).any()
            samples.append(values[:: survey.valid // 5000 + 1])
    sample = np.concatenate(samples)
    if axis.kind == "text" and statistic:
        raise InputError(f"{column} is text, so it has no {STATISTICS[statistic]} value. Colour by {column} itself")
    if not statistic and (axis.kind == "text" or axis.choices or 0 < axis.steps <= MOST_CATEGORIES):
        codes, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
        usual = sorted(
            codes[np.argsort(-counts)].tolist()[:MOST_CATEGORIES],
            key=lambda code: str(axis.kind == "text" and decode_text(code)),
        )
        scale = choose([axis], ends, sample, texts=usual)
        named = scale.choices or tuple(
            (value, f"{value:.0f}") for value in np.arange(scale.low + 0.5, scale.high).tolist()
        )
        return Colouring(
            column,
            paints,
            categories=tuple(each for each in named if len(named) <= MOST_CATEGORIES or each[0] in usual),
        )
    if binary and not statistic and column not in _COUNTERS:
        return Colouring(column, paints)
    if axis.dimension is not None and not axis.periodic:  # the colours are spent on the values found
        axis = Axis(column, label=axis.label, unit=axis.unit) if axis.steps else replace(axis, range=None)
    return Colouring(column, paints, choose([axis], NOTHING if axis.periodic else ends, sample), statistic)
