"""Tables as pandas DataFrames."""

from __future__ import annotations

import io
from collections.abc import Collection
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import InputError
from bsmscout.tables.cells import to_floats
from bsmscout.tables.files import is_hepdata, parse_block
from bsmscout.tables.layout import SAMPLE, Layout
from bsmscout.tables.lines import opened, reading
from bsmscout.tables.names import find_columns
from bsmscout.tables.totals import refuse_totals

if TYPE_CHECKING:
    import pandas as pd

_TYPICAL = 30
"""Rows that tell which columns hold floats. A wrong guess costs only time."""


def read_table(path: str | Path, expected: Collection[str] = ()) -> pd.DataFrame:
    """A Parquet file, or a table in text. Floats are exact, and a column with any text in it stays text.

    Of several lines that could be the header, the one with most of the `expected` names is taken.
    """
    if Path(path).suffix.lower() not in (".parquet", ".pq"):
        with opened(path) as file:
            return _frame(file, str(path), expected)
    import pandas as pd
    import pyarrow as pa

    if not Path(path).exists():
        raise InputError(f"{path}: cannot be read: No such file or directory")
    try:
        frame = pd.read_parquet(Path(path).absolute())  # pyarrow takes a relative name with a colon for a URI
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None
    frame.attrs = {}
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(named) if named else frame).reset_index(drop=True).rename(columns=str)


def parse_table(data: bytes, name: str, expected: Collection[str] = ()) -> pd.DataFrame:
    """A table in text, as `read_table` gives it. `name` is for messages."""
    return _frame(io.BytesIO(data), name, expected)


def numbers(frame: pd.DataFrame, column: str, source: object) -> NDArray[np.float64]:
    """A column as floats. An empty cell is NaN; any other that is no number is an error that names its line."""
    series = frame[column if column in frame.columns else find_columns(frame.columns, [column], source)[column]]
    if series.dtype.kind in "biuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)

    def place(row: int) -> str:
        if "skipped_lines" not in frame.attrs or series.index.dtype.kind != "i":
            return f"{source}, row {row + 1}, column {series.name!r}"
        line = series.index[row] + 1
        for skipped in map(int, frame.attrs["skipped_lines"].split()):
            line += skipped <= line
        return f"{source}, line {line}, column {series.name!r}"

    cells = ["" if empty else str(cell) for cell, empty in zip(series.tolist(), series.isna().tolist(), strict=True)]
    return to_floats(cells, frame.attrs.get("decimal_mark", "."), place, frame.columns)


def _frame(file: BinaryIO, source: str, expected: Collection[str], texts: Collection[str] = ()) -> pd.DataFrame:
    """`texts` are the columns that are known to hold text."""
    import pandas as pd

    from bsmscout.tables.bulk import Columns

    hepdata = is_hepdata(source, file.read(100))
    file.seek(0)
    if hepdata:
        columns = Columns(block := parse_block(file.read(), source, expected), texts)
        columns.add_block(block)
    else:
        with reading(file, source) as lines:
            records, comments = lines.sift(lines.stream, SAMPLE)
            layout = Layout(records, comments, source, expected)
            head = layout.rows(records, comments)
            columns = Columns(layout.block(dict(islice(head.items(), _TYPICAL))), texts)
            columns.read(lines, layout, head)
    if misjudged := columns.misjudged:
        del columns
        file.seek(0)
        return _frame(file, source, expected, misjudged)
    frame = pd.DataFrame(columns.finished(), copy=False)
    if len(frame) > 1:
        refuse_totals(source, frame.iat[-1, 0])
    # As one string, since pandas deep-copies attrs at every step.
    frame.attrs = {"skipped_lines": " ".join(map(str, columns.skipped)), "decimal_mark": columns.mark}
    if hepdata:
        del frame.attrs["skipped_lines"]
    return frame
