"""The rows of a long table, a chunk of text at a time. Arrow reads what is plain, and the rest goes line by line."""

from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, decimal_mark, floats, typed
from bsmscout.tables.layout import Layout
from bsmscout.tables.lines import Lines

CHUNK = 1 << 21
_LARGE = 10**18
_COMMA = r"^\W*\d+,\d"
_SURELY_A_ROW = r"^-?[\w.+]"


class Gathering:
    """Columns that grow. Those that begin with fractions are kept as floats, and the others as text until the end."""

    def __init__(self, layout: Layout, head: Block, texts: Collection[str]) -> None:
        self.layout, self.mark = layout, layout.decimal_mark
        self.floats = {
            name: bytearray()  # grows in place, so the table is never in memory twice
            for name, cells in zip(layout.names, head.thinned(50).columns, strict=True)
            if name not in texts and _fractional(cells, self.mark)
        }
        self.texts: dict[str, list[pa.Array]] = {name: [] for name in layout.names if name not in self.floats}
        self.misjudged: list[str] = []
        """Columns that began as floats and then held text. Their earlier cells are lost, and must be read again."""
        self.skipped: list[int] = []
        """The lines on which no row starts."""
        self.pointed = any("." in record for record in head.records)

    def read(self, lines: Lines, head: Block) -> None:
        self._add_block(head, 0, lines.count)
        while chunk := lines.chunk(CHUNK):
            self.pointed = self.pointed or "." in chunk
            before, table = lines.count, self._parsed(chunk)
            if table is not None and self._only_rows(table, chunk):
                self._add_table(table)
                lines.count += len(table)
            else:
                self._add_block(self.layout.block(lines.sift(chunk)), before, lines.count)

    def columns(self) -> dict[str, Any]:
        texts = {name: pa.chunked_array(parts, pa.large_string()) for name, parts in self.texts.items()}
        found = {name: _whole(column) for name, column in texts.items()}
        coded = {name: texts[name].dictionary_encode().combine_chunks() for name in texts if found[name] is None}
        kinds = [column.dictionary for column in coded.values()]
        undecided = self.mark == "." and not (self.floats and self.pointed)  # the head may have had whole numbers only
        if undecided and any(compute.any(compute.match_substring_regex(kind, _COMMA)).as_py() for kind in kinds):
            self.mark = decimal_mark(cell for kind in kinds for cell in kind.to_pylist() if not cell.isdigit())
        for name, column in coded.items():  # as `typed` would have it, but with no Python object for each cell
            values = typed(column.dictionary.to_pylist(), self.mark)
            found[name] = texts[name].to_pandas() if values is None else values[column.indices.to_numpy()]
        return {name: found[name] if name in texts else np.frombuffer(self.floats[name]) for name in self.layout.names}

    def _parsed(self, text: str) -> pa.Table | None:
        """None unless Arrow finds the cells that `split` would, and every float is plain."""
        data = text.encode()
        if self.layout.separator == " ":
            if '"' in text or "#" in text or not text.isascii():
                return None
            data = _squeezed(data)
        # One block, since Arrow refuses a row that is longer than that.
        options = csv.ReadOptions(column_names=self.layout.names, use_threads=False, block_size=len(data) + 1)
        parsing = csv.ParseOptions(delimiter=self.layout.separator, ignore_empty_lines=False, newlines_in_values=True)
        converting = csv.ConvertOptions(
            column_types=dict.fromkeys(self.floats, pa.float64()) | dict.fromkeys(self.texts, pa.large_string()),
            null_values=list(MISSING),
            decimal_point=self.mark,
            check_utf8=False,  # it has been decoded
        )
        try:
            table = csv.read_csv(pa.py_buffer(data), options, parsing, converting)
        except pa.ArrowInvalid:
            return None
        for name in self.texts if " " in text else ():
            if compute.any(compute.starts_with(table[name], " ")).as_py():
                if '"' in text:
                    return None
                table = table.set_column(self.layout.names.index(name), name, compute.ascii_ltrim(table[name], " "))
        return table

    def _only_rows(self, table: pa.Table, chunk: str) -> bool:
        """Whether each line was one row: no comment, empty line, repeated header or quoted line break."""
        first, heading = table.column(0), self.layout.heading
        if '"' in chunk:
            last = chunk[chunk.rfind("\n", 0, -1) + 1 :]
            if len(table) != chunk.count("\n", 0, -1) + 1 or last.count('"') % 2:
                return False
        if self.layout.names[0] in self.floats:
            return not first.null_count
        if compute.all(compute.ascii_is_decimal(first)).as_py():
            return True
        if heading is not None and heading in chunk:
            return False
        return compute.all(compute.match_substring_regex(first, _SURELY_A_ROW)).as_py()

    def _add_table(self, table: pa.Table) -> None:
        for name, column in zip(self.layout.names, table.columns, strict=True):
            if name in self.floats:
                self.floats[name] += column.to_numpy().data
            else:
                self.texts[name] += column.chunks

    def _add_block(self, block: Block, after: int, last: int) -> None:
        """The rows that were found between two lines."""
        self.skipped += block.skipped(after, last)
        table = self._parsed("\n".join(block.records)) if len(block) else None
        if table is not None and len(table) == len(block):
            self._add_table(table)
            return
        for name, cells in zip(block.names, block.columns, strict=True):
            if name in self.floats:
                try:
                    self.floats[name] += floats(cells, self.mark).data
                except ValueError:
                    del self.floats[name]
                    self.misjudged.append(name)
            if name not in self.floats:
                self.texts.setdefault(name, []).append(pa.array(cells, pa.large_string()))


def _fractional(cells: Any, mark: str) -> bool:
    values = typed(cells, mark) if any(mark in cell or "e" in cell.lower() for cell in cells) else None
    return values is not None and values.dtype.kind == "f"


def _squeezed(data: bytes) -> bytes:
    """With one space between the words of a line, and none around them."""
    codes = np.frombuffer(data.replace(b"\t", b" "), np.uint8)
    keep = codes != ord(" ")
    keep[1:] |= keep[:-1] & (codes[:-1] != ord("\n"))
    codes = codes[keep]
    trailing = codes == ord(" ")
    trailing[:-1] &= codes[1:] == ord("\n")
    return (codes[~trailing] if trailing.any() else codes).tobytes()


def _whole(column: pa.ChunkedArray) -> Any:
    """The column as integers, or None."""
    with suppress(pa.ArrowInvalid):
        whole = column.cast(pa.int64())
        values = np.array(whole)
        if len(values) and -_LARGE < values.min() <= values.max() < _LARGE and whole.cast(column.type).equals(column):
            return values  # no cell was a label such as 007
    return None
