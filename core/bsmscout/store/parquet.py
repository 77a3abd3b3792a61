"""Between NumPy columns and Parquet, without importing pandas."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

Texts = tuple[NDArray[Any], Sequence[str]]
"""A text column: codes, and the text of each code."""


def to_arrow(column: NDArray[Any] | Texts) -> pa.Array:
    if isinstance(column, tuple):
        texts = [text.encode(errors="replace") for text in column[1]]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        words = pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(texts)))
        return pa.DictionaryArray.from_arrays(to_arrow(column[0].astype(np.int32)), words)
    data = np.packbits(column, bitorder="little") if column.dtype == bool else np.ascontiguousarray(column)
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [None, pa.py_buffer(data)])


def write_parquet(path: Path, columns: Mapping[str, NDArray[Any] | Texts]) -> None:
    """Doubles are stored as they are: compression would double a fast scan's cost to save a fifth of the space."""
    arrays = [to_arrow(column) for column in columns.values()]
    schema = pa.schema([pa.field(name, a.type, nullable=False) for name, a in zip(columns, arrays, strict=True)])
    texts = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    counts = [field.name for field in schema if pa.types.is_integer(field.type)]
    pq.write_table(
        pa.Table.from_arrays(arrays, schema=schema),
        path,
        compression="none",
        use_dictionary=texts,
        column_encoding=dict.fromkeys(counts, "DELTA_BINARY_PACKED"),
        write_statistics=counts,
        store_schema=False,  # so that texts read back as plain strings
        write_batch_size=1 << 16,
    )


def _view(array: pa.Array) -> NDArray[Any]:
    return np.from_dlpack(array)


def to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    array = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_dictionary(array.type):
        return np.array(array.dictionary.to_pylist(), dtype=object)[_view(array.indices)]
    if pa.types.is_boolean(array.type):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].astype(bool)
    return _view(array)


def rows_with(column: pa.ChunkedArray, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Where a text column has one of these texts."""
    each = [np.isin(chunk.dictionary.to_pylist(), texts)[_view(chunk.indices)] for chunk in column.chunks]
    return np.concatenate(each) if each else np.zeros(0, dtype=bool)


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with pq.ParquetFile(path) as file:
        texts = [field.name for field in file.schema_arrow if pa.types.is_string(field.type)]
    with pq.ParquetFile(path, read_dictionary=texts) as file:
        return file.read(columns, use_threads=False)


def parts_in(folder: Path) -> Iterator[Path]:
    """In order. They are counted rather than listed, so that a live scan cannot leave a gap."""
    index = 0
    while (path := folder / part_name(index)).exists():
        yield path
        index += 1


def part_name(index: int) -> str:
    return f"part-{index:06d}.parquet"
