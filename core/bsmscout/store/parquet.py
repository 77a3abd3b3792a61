"""Between NumPy columns and Parquet, without importing pandas."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from bsmscout.errors import InputError

Texts = tuple[NDArray[Any], Sequence[str]]
"""A text column: codes, and the text of each code. With a masked array of codes, values may be missing."""
RESTORE = "Copy it again from where the scan ran"


def _whole(column: pa.ChunkedArray) -> pa.Array:
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def to_arrow(column: NDArray[Any] | Texts | pa.ChunkedArray) -> pa.Array:
    if isinstance(column, pa.ChunkedArray):
        return _whole(column)
    if isinstance(column, tuple):
        texts = [text.encode(errors="replace") for text in column[1]]
        ends = np.cumsum([0, *map(len, texts)], dtype=np.int32)
        words = pa.StringArray.from_buffers(len(texts), pa.py_buffer(ends), pa.py_buffer(b"".join(texts)))
        return pa.DictionaryArray.from_arrays(to_arrow(column[0].astype(np.int32)), words)
    data = np.packbits(column, bitorder="little") if column.dtype == bool else np.ascontiguousarray(column)
    present = pa.py_buffer(np.packbits(~column.mask, bitorder="little")) if hasattr(column, "mask") else None
    return pa.Array.from_buffers(pa.from_numpy_dtype(column.dtype), len(column), [present, pa.py_buffer(data)])


def write_parquet(path: Path, columns: Mapping[str, NDArray[Any] | Texts | pa.ChunkedArray]) -> None:
    """Doubles are stored as they are: compression would double a fast scan's cost to save a fifth of the space."""
    arrays = [to_arrow(column) for column in columns.values()]
    schema = pa.schema(
        [pa.field(name, a.type, pa.types.is_dictionary(a.type)) for name, a in zip(columns, arrays, strict=True)]
    )
    texts = [field.name for field in schema if pa.types.is_dictionary(field.type)]
    counts = [field.name for field in schema if pa.types.is_integer(field.type)]
    pq.write_table(
        pa.Table.from_arrays(arrays, schema=schema),
        path.absolute(),  # pyarrow takes a relative name with a colon for a URI
        compression="none",
        use_dictionary=texts,
        column_encoding=dict.fromkeys(counts, "DELTA_BINARY_PACKED"),
        write_statistics=counts,
        store_schema=False,  # so that texts read back as plain strings
        write_batch_size=1 << 16,
    )


def _view(array: pa.Array) -> NDArray[Any]:
    return np.from_dlpack(array)


def _bits(array: pa.Array, buffer: int) -> NDArray[np.bool_]:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer], np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].astype(bool)


def _codes(texts: pa.DictionaryArray) -> NDArray[Any]:
    """-1 where a text is missing."""
    codes = texts.indices
    if not codes.null_count:
        return _view(codes)
    unmasked = pa.Array.from_buffers(codes.type, len(codes), [None, codes.buffers()[1]], offset=codes.offset)
    return np.where(_bits(codes, 0), _view(unmasked), -1)


def to_numpy(column: pa.ChunkedArray) -> NDArray[Any]:
    """Text comes as `str` objects, with None where it is missing."""
    array = _whole(column)
    if pa.types.is_dictionary(array.type):
        return np.array([*array.dictionary.to_pylist(), None], dtype=object)[_codes(array)]
    return _bits(array, 1) if pa.types.is_boolean(array.type) else _view(array)


def text_codes(column: pa.ChunkedArray) -> tuple[NDArray[Any], list[str]]:
    """Each row's place among the texts, or -1."""
    array = _whole(column)
    return _codes(array), array.dictionary.to_pylist()


def rows_with(column: pa.ChunkedArray, texts: Sequence[str]) -> NDArray[np.bool_]:
    """Where a text column has one of these texts."""
    each = [np.append(np.isin(chunk.dictionary.to_pylist(), texts), False)[_codes(chunk)] for chunk in column.chunks]
    return np.concatenate(each) if each else np.zeros(0, dtype=bool)


@contextmanager
def _opened(path: Path) -> Iterator[pa.OSFile]:
    """One handle for all reads, because a live scan may replace the file between two of them."""
    try:
        with pa.OSFile(str(path.absolute())) as file:
            yield file
    except FileNotFoundError:
        raise InputError(f"{path} is missing. {RESTORE}") from None
    except MemoryError:
        raise
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{path} is cut short or cannot be read ({str(error).strip('. ')}). {RESTORE}") from None


def read_part(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    """Texts come as dictionaries. A missing or damaged file is an `InputError` that names it."""
    with _opened(path) as file:
        plain = pq.ParquetFile(file)
        texts = [field.name for field in plain.schema_arrow if pa.types.is_string(field.type)]
        return pq.ParquetFile(file, metadata=plain.metadata, read_dictionary=texts).read(columns, use_threads=False)


def read_schema(path: Path) -> pa.Schema:
    with _opened(path) as file:
        return pq.ParquetFile(file).schema_arrow


@functools.lru_cache(maxsize=1 << 14)
def _count_rows(path: Path, version: tuple[int, ...]) -> int:
    with _opened(path) as file:
        return pq.ParquetFile(file).metadata.num_rows


def rows_in(path: Path) -> int:
    """From the file's footer, which is read again only if the file has changed."""
    status = path.stat()
    return _count_rows(path.absolute(), (status.st_ino, status.st_size, status.st_mtime_ns))


def parts_in(folder: Path, rows: int = 0) -> list[Path]:
    """A table's parts in order. It is an `InputError` if one is missing or cut, or if they have fewer than `rows`.

    A live scan adds parts in order and changes only the last, so these parts always hold a table without gaps.
    """
    numbers = [int(path.name[5:11]) for path in folder.glob(f"part-{'[0-9]' * 6}.parquet")]
    parts = [folder / part_name(index) for index in range(max(numbers, default=0) + 1)]
    if missing := [path for path in parts if not path.exists()]:
        more = f", with {len(missing) - 1} more" if len(missing) > 1 else ""
        raise InputError(f"{missing[0]} is missing{more}. {RESTORE}")
    if (found := sum(map(rows_in, parts))) < rows:
        raise incomplete(parts, found, rows)
    return parts


def incomplete(parts: Sequence[Path], found: int, expected: int) -> InputError:
    """The error for a table whose end is lost."""
    return InputError(
        f"{parts[-1].with_name(part_name(len(parts)))} is missing, or {parts[-1].name} is an old copy: "
        f"the parts hold {found:,} of the scan's {expected:,} points. {RESTORE}"
    )


def part_name(index: int) -> str:
    return f"part-{index:06d}.parquet"
