"""Writing tables."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from bsmscout.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eEdD][+-]?\d+)?$|^-$"


def write_table(frames: Iterable[pd.DataFrame], path: str | Path) -> int:
    """Write frames with the same columns as one CSV or Parquet file, by suffix, and give the number of rows.

    One frame is in memory at a time. The file appears only when it is complete. The path is checked before the first
    frame is drawn.
    """
    path = Path(path)
    write = {".csv": _csv, ".parquet": _parquet, ".pq": _parquet}.get(path.suffix.lower())
    if write is None:
        raise InputError(f"{path}: the name must end in .csv or .parquet")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder")
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = partial.open("wb")
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        with file:
            rows = write(_tables(frames), file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return rows


def _tables(frames: Iterable[pd.DataFrame]) -> Iterator[pa.Table]:
    """At least one table, and all with the schema of the first that has rows."""
    import pyarrow as pa

    schema, table = None, pa.table({})
    for frame in frames:
        table = pa.table({str(name): pa.array(frame[name]) for name in frame.columns})
        if schema is None and len(table):
            # A later frame may bring text to a column that is empty so far, or more categories.
            textual = (pa.types.is_null, lambda kind: pa.types.is_dictionary(kind) and _is_text(kind.value_type))
            schema = pa.schema(
                field.with_type(pa.string()) if any(test(field.type) for test in textual) else field
                for field in table.schema
            )
        if len(table):
            yield table.cast(schema)
    if schema is None:
        yield table


def _is_text(kind: pa.DataType) -> bool:
    return str(kind) in ("string", "large_string")


def _inert(text: Any) -> Any:
    """With an apostrophe before each cell that a spreadsheet would run."""
    from pyarrow import compute

    risky = compute.match_substring_regex(text, _FORMULA)
    if not compute.any(risky).as_py():
        return text
    risky = compute.and_not(risky, compute.match_substring_regex(text, _HARMLESS))
    return compute.if_else(risky, compute.utf8_replace_slice(text, 0, 0, "'"), text)


def _csv(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    import pyarrow as pa
    from pyarrow import csv

    rows = 0
    for table in tables:
        names = _inert(pa.array(table.column_names, pa.string())).to_pylist()
        columns = [_inert(column) if _is_text(column.type) else column for column in table.columns]
        if len(columns) == 1 and columns[0].null_count and pa.types.is_floating(columns[0].type):
            columns = [columns[0].fill_null(float("nan"))]  # an empty line would be no row
        if not rows:
            quoted = (name if name.isidentifier() else '"' + name.replace('"', '""') + '"' for name in names)
            file.write(f"{','.join(quoted)}\n".encode())
        if len(table):
            csv.write_csv(pa.table(columns, names=names), file, csv.WriteOptions(include_header=False))
        rows += len(table)
    return rows


def _parquet(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    import pyarrow as pa
    from pyarrow import parquet

    first, rows = next(tables), 0
    floats = [field.name for field in first.schema if pa.types.is_floating(field.type)]
    texts = [field.name for field in first.schema if _is_text(field.type)]
    options = {"compression": "zstd", "use_dictionary": texts, "use_byte_stream_split": floats}
    with parquet.ParquetWriter(file, first.schema, **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows
