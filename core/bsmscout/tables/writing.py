"""Writing tables."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from bsmscout.errors import InputError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

SUFFIXES = (".csv", ".parquet", ".pq")
_FORMULA = r"^\s*[=+\-@]|^[\t\r]"
_HARMLESS = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eEdD][+-]?\d+)?$|^-$"


def write_table(frames: Iterable[pd.DataFrame | pa.Table], path: str | Path) -> int:
    """Write frames with the same columns as one CSV or Parquet file, by suffix, and give the number of rows.

    One frame is in memory at a time. The file appears only when it is complete. The path is checked before the first
    frame is drawn.
    """
    path = Path(path)
    write = _csv if path.suffix.lower() == ".csv" else _parquet
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name must end in .csv or .parquet")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder")
    with appearing_whole(path) as partial, partial.open("wb") as file:
        return write(_tables(frames), file)


@contextmanager
def appearing_whole(path: Path) -> Iterator[Path]:
    """A place to write a file or a folder at. It moves to `path` if the block ends well, and is removed otherwise."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(path)
    except OSError as error:
        if error.filename and Path(str(error.filename)) not in (partial, *path.parents):
            raise  # it is about another file
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            shutil.rmtree(partial) if partial.is_dir() else partial.unlink()


def _tables(frames: Iterable[pd.DataFrame | pa.Table]) -> Iterator[pa.Table]:
    """At least one table, and all with the schema of the first that has rows."""
    import pyarrow as pa

    schema, table = None, pa.Table.from_arrays([], [])
    for frame in frames:
        if isinstance(frame, pa.Table):
            table = pa.Table.from_arrays(list(map(_nan_as_missing, frame.columns)), frame.column_names)
        else:
            table = pa.table({str(name): pa.array(column) for name, column in frame.items()})
        if len(table):
            schema = schema or pa.schema(field.with_type(_lasting(field.type)) for field in table.schema)
            yield table if table.schema == schema else table.cast(schema)
    if schema is None:
        yield table


def _nan_as_missing(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As Arrow does with a DataFrame."""
    import pyarrow as pa
    from pyarrow import compute

    if not pa.types.is_floating(column.type) or not compute.any(nan := compute.is_nan(column)).as_py():
        return column
    return compute.if_else(nan, pa.nulls(len(column), column.type), column)


def _lasting(kind: pa.DataType) -> pa.DataType:
    """A later frame may bring text to a column that is empty so far, or more categories."""
    import pyarrow as pa

    return (
        pa.string() if pa.types.is_null(kind) or (pa.types.is_dictionary(kind) and _is_text(kind.value_type)) else kind
    )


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


def _heading(name: str) -> str:
    name = f"'{name}" if re.search(_FORMULA, name) else name
    return name if name.isidentifier() else '"' + name.replace('"', '""') + '"'


def _csv(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    import pyarrow as pa
    from pyarrow import csv

    first, rows = next(tables), 0
    file.write(f"{','.join(map(_heading, first.column_names))}\n".encode())
    for table in filter(len, chain([first], tables)):
        columns = [_inert(column) if _is_text(column.type) else column for column in table.columns]
        if len(columns) == 1 and columns[0].null_count and pa.types.is_floating(columns[0].type):
            columns = [columns[0].fill_null(float("nan"))]  # an empty line would be no row
        try:
            csv.write_csv(
                pa.Table.from_arrays(columns, table.column_names), file, csv.WriteOptions(include_header=False)
            )
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:  # lists or bytes, carried from a Parquet file
            raise InputError(f"a column cannot be written as CSV ({error}). Write a .parquet file") from None
        rows += len(table)
    return rows


def _parquet(tables: Iterator[pa.Table], file: BinaryIO) -> int:
    import pyarrow as pa
    from pyarrow import parquet

    first, rows = next(tables), 0
    floats = [field.name for field in first.schema if pa.types.is_floating(field.type)]
    counts = [field.name for field in first.schema if pa.types.is_int64(field.type)]
    texts = [field.name for field in first.schema if _is_text(field.type)]
    # Split into byte streams, floats shrink by a sixth under snappy or zstd alike, and snappy takes half the time.
    encodings = dict.fromkeys(floats, "BYTE_STREAM_SPLIT") | dict.fromkeys(counts, "DELTA_BINARY_PACKED")
    options = {
        "use_dictionary": texts,
        "column_encoding": encodings,
        "write_statistics": counts,
        "write_batch_size": 1 << 16,
    }
    with parquet.ParquetWriter(file, first.schema, compression="snappy", **options) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            rows += len(table)
    return rows
