"""The rows of a long table, a chunk of text at a time, through Arrow's parser."""

import io
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from itertools import filterfalse
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute, csv

from bsmscout.errors import InputError
from bsmscout.tables.block import Block
from bsmscout.tables.cells import MISSING, decimal_mark, floats, typed
from bsmscout.tables.layout import Layout
from bsmscout.tables.lines import Lines, Numbered

CHUNK = 1 << 21
"""This many characters are read at a time, so the text is never in memory as a whole."""


class Columns:
    """The columns of a table while it is read. Those that begin with fractions are floats, and the others text."""

    def __init__(self, head: Block, texts: Collection[str]) -> None:
        if twice := [name for name, count in Counter(head.names).items() if count > 1]:
            raise InputError(f"{head.source}: two columns are called {twice[0]!r}. Rename one")
        self.names, self.mark = head.names, head.decimal_mark
        self.floats = {
            name: bytearray()  # It grows in place, so the table is never in memory twice.
            for name, cells in zip(head.names, head.columns, strict=True)
            if name not in texts and self.mark in "".join(cells) and floats(cells, self.mark) is not None
        }
        self.texts: dict[str, list[pa.Array]] = {name: [] for name in head.names if name not in self.floats}
        self.misjudged: set[str] = set()
        """Columns that began as floats and then held text. The file must be read again for them."""
        self.skipped: list[int] = []
        """The lines on which no row starts."""

    def read(self, lines: Lines, layout: Layout, head: Numbered) -> None:
        """Arrow takes a chunk of plain rows as it is, and any other after the comments have been taken out."""
        self._add_rows(head, layout, 0, lines.count)
        while chunk := lines.stream.read(CHUNK) + lines.stream.readline():
            before, table = lines.count, self._parsed(chunk, layout.separator)
            if table is not None and self._only_rows(table, chunk, layout.heading):
                self._add_table(table)
                lines.count += len(table)
            else:
                self._add_rows(layout.rows(*lines.sift(io.StringIO(chunk))), layout, before, lines.count)

    def _add_rows(self, rows: Numbered, layout: Layout, after: int, last: int) -> None:
        self.skipped += filterfalse(rows.__contains__, range(after + 1, last + 1))
        table = self._parsed("\n".join(rows.values()), layout.separator)
        if table is not None and len(table) == len(rows):
            self._add_table(table)
        else:
            self.add_block(layout.block(rows))

    def _add_table(self, table: pa.Table) -> None:
        for name, column in zip(self.names, table.columns, strict=True):
            if name in self.floats:
                self.floats[name] += column.to_numpy().data
            else:
                self.texts[name] += column.chunks

    def add_block(self, block: Block) -> None:
        for name, cells in zip(block.names, block.columns, strict=True):
            if name in self.texts:
                self.texts[name].append(pa.array(cells, pa.large_string()))
            elif (values := floats(cells, self.mark)) is not None:
                self.floats[name] += values.data
            else:
                self.misjudged.add(name)

    def finished(self) -> dict[str, Any]:
        """Each column as `typed` would give it, but with no Python object for each cell."""
        texts = {name: pa.chunked_array(parts, pa.large_string()) for name, parts in self.texts.items()}
        found = {name: _whole(column) for name, column in texts.items()}
        coded = {name: texts[name].dictionary_encode().combine_chunks() for name in texts if found[name] is None}
        kinds = {name: column.dictionary.to_pylist() for name, column in coded.items()}
        if not self.floats and any("," in "".join(cells) for cells in kinds.values()):  # The head had no fraction.
            self.mark = decimal_mark(cell for cells in kinds.values() for cell in cells)
        for name, column in coded.items():
            values = typed(kinds[name], self.mark)
            found[name] = texts[name].to_pandas() if values is None else values[column.indices.to_numpy()]
        return {name: found[name] if name in texts else np.frombuffer(self.floats[name]) for name in self.names}

    def _parsed(self, text: str, separator: str) -> pa.Table | None:
        """None unless Arrow finds the cells that `split` would, and every float is plain."""
        if separator == " " and ('"' in text or "#" in text or not text.isascii()):
            return None
        data = _squeezed(text.encode()) if separator == " " else text.encode()
        # One block, since Arrow refuses a row that is longer than that.
        options = csv.ReadOptions(column_names=self.names, use_threads=False, block_size=len(data) + 1)
        parsing = csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True)
        kinds = dict.fromkeys(self.floats, pa.float64()) | dict.fromkeys(self.texts, pa.large_string())
        converting = csv.ConvertOptions(column_types=kinds, null_values=list(MISSING), decimal_point=self.mark)
        converting.check_utf8 = False  # It has been decoded.
        try:
            table = csv.read_csv(pa.py_buffer(data), options, parsing, converting)
        except pa.ArrowInvalid:
            return None
        for name in self.texts if " " in text else ():
            if compute.any(compute.starts_with(table[name], " ")).as_py():
                if '"' in text:
                    return None
                table = table.set_column(self.names.index(name), name, compute.ascii_ltrim(table[name], " "))
        return table

    def _only_rows(self, table: pa.Table, chunk: str, heading: str | None) -> bool:
        """Whether each line was one row: no comment, empty line, repeated header or quoted line break."""
        first, last = table.column(0), chunk[chunk.rfind("\n", 0, -1) + 1 :]
        if '"' in chunk and (len(table) != chunk.count("\n", 0, -1) + 1 or last.count('"') % 2):
            return False
        if self.names[0] in self.floats:
            return not first.null_count
        if compute.all(compute.ascii_is_decimal(first)).as_py():
            return True
        repeated = heading is not None and heading in chunk
        return not repeated and compute.all(compute.match_substring_regex(first, r"^-?[\w.+]")).as_py()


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
        values = np.array(whole := column.cast(pa.int64()))
        if len(values) and np.abs(values.astype(float)).max() < 1e18 and whole.cast(column.type).equals(column):
            return values  # No cell was a label such as 007.
    return None
