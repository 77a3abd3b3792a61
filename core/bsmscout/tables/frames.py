"""Tables as pandas DataFrames."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import to_floats, typed
from bsmscout.tables.layout import parse_block
from bsmscout.tables.names import find_columns

if TYPE_CHECKING:
    import pandas as pd

_FEW_ROWS = 1000
_CHUNK = 100_000


def read_bytes(path: str | Path, size: int = -1) -> bytes:
    """The contents of a file, or an `InputError`."""
    try:
        with Path(path).open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None


def read_table(path: str | Path) -> pd.DataFrame:
    """A Parquet file, or a table in text. Floats are exact, and a column with any text in it stays text."""
    if Path(path).suffix.lower() not in (".parquet", ".pq"):
        return _frame(parse_block(read_bytes(path), str(path)))
    import pandas as pd
    import pyarrow as pa

    if not Path(path).is_dir():
        read_bytes(path, 0)
    try:
        frame = pd.read_parquet(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: cannot be read as Parquet: {error}") from None
    frame.attrs = {}
    return frame.reset_index(drop=not any(frame.index.names)).rename(columns=str)


def parse_table(data: bytes, name: str) -> pd.DataFrame:
    """A table in text, as `read_table` gives it. `name` is for messages."""
    return _frame(parse_block(data, name))


def numbers(frame: pd.DataFrame, column: str, source: object) -> NDArray[np.float64]:
    """A column as floats. An empty cell is NaN; any other that is no number is an error that names its line."""
    series = frame[find_columns(frame.columns, [column], source)[column]]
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
    return to_floats(cells, frame.attrs.get("decimal_mark", "."), place)


def _frame(block: Block) -> pd.DataFrame:
    import pandas as pd

    if twice := [name for name in block.names if block.names.count(name) > 1]:
        raise InputError(f"{block.source}: two columns are called {twice[0]!r}. Rename one")
    columns = (len(block) > _FEW_ROWS and _by_arrow(block)) or [_column(cells, block) for cells in block.columns]
    frame = pd.DataFrame(dict(zip(block.names, columns, strict=True)), copy=False)
    skipped = np.ones(block.lines[-1] + 1 if block else 0, dtype=bool)
    skipped[block.lines] = False
    # As one string, since pandas deep-copies attrs at every step.
    frame.attrs = {"skipped_lines": " ".join(map(str, np.flatnonzero(skipped)[1:])), "decimal_mark": block.decimal_mark}
    return frame


def _column(cells: Any, block: Block) -> Any:
    values = typed(cells, block.decimal_mark)
    return cells if values is None else values


def _by_arrow(block: Block) -> list[Any] | None:
    """The same columns, many times sooner, if the rows are regular and their floats plain; else None."""
    import pyarrow as pa
    from pyarrow import compute, csv

    step = len(block) // 200 + 1
    sample = replace(block, records=block.records[::step], lines=block.lines[::step])
    types = {}
    for name, cells in zip(block.names, sample.columns, strict=True):
        fractional = any(block.decimal_mark in cell or "e" in cell.lower() for cell in cells)
        values = typed(cells, block.decimal_mark) if fractional else None
        types[name] = pa.float64() if values is not None and values.dtype.kind == "f" else pa.string()
    options = {
        "read_options": csv.ReadOptions(column_names=block.names, use_threads=False),
        "parse_options": csv.ParseOptions(delimiter=block.separator, newlines_in_values=True),
        "convert_options": csv.ConvertOptions(column_types=types, null_values=[""], decimal_point=block.decimal_mark),
    }
    parts = []
    for start in range(0, len(block), _CHUNK):
        records = block.records[start : start + _CHUNK]
        text = "\n".join([" ".join(record.split()) for record in records] if block.separator == " " else records)
        if block.separator == " " and ('"' in text or "#" in text):
            return None
        try:
            parts.append(csv.read_csv(pa.py_buffer(text.encode()), **options))
        except pa.ArrowInvalid:
            return None
    table = pa.concat_tables(parts)
    texts = [column for column in table.columns if column.type == pa.string()]
    if len(table) != len(block) or any(compute.any(compute.starts_with(column, " ")).as_py() for column in texts):
        return None
    columns = []
    for column in table.columns:
        if column.type == pa.string():  # judged by its distinct cells, which are often few
            coded = column.dictionary_encode().combine_chunks()
            values = typed(coded.dictionary.to_pylist(), block.decimal_mark)
            columns.append(column.to_pandas() if values is None else values[coded.indices.to_numpy()])
        else:
            columns.append(np.require(column.to_numpy(), requirements="W"))
    return columns
