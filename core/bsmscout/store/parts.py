"""A table that grows as Parquet parts. Only the last part is ever replaced, and parts are never merged."""

import functools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, State
from bsmscout.store.commits import Commits
from bsmscout.store.parquet import part_name, read_part, rows_in, to_numpy, write_parquet
from bsmscout.text_codes import as_floats, number_texts

PART_BYTES = 16 << 20
MAX_REWRITES = 256
"""A slow scan starts a new part after this many checkpoints, rather than write a large one again and again."""
ColumnKind = type | Sequence[str]
"""A column's NumPy type; `str` for the codes of `encode_text`; or its usual texts, which a row names by their place."""


def typed_column(values: Floats, kind: type) -> Any:
    """A row of a batch as `write_parquet` takes it."""
    if kind is not str:
        return values.astype(kind, copy=False)
    places, words = number_texts(values)
    return np.ma.masked_array(places, places < 0), words


class Parts:
    """One table of a scan. Its last part is kept in memory, as a matrix with a row for each column."""

    def __init__(self, commits: Commits, name: str, kinds: Mapping[str, ColumnKind]) -> None:
        self.commits, self.name, self.kinds = commits, name, kinds
        self._capacity = max(256, PART_BYTES // (8 * len(kinds)))
        self._spare: list[Floats] = []
        """Buffers whose parts are written. Fresh memory would cost more than filling it."""
        self._begin(0, 0)
        self._changed = True  # an empty first part gives readers the columns

    def _begin(self, index: int, rows: int) -> None:
        self._index, self._filled, self._rewrites, self._changed = index, 0, 0, False
        self._buffer = self._spare.pop() if self._spare else np.empty((len(self.kinds), rows))
        self._codes = {
            name: {text: code for code, text in enumerate(kind)}
            for name, kind in self.kinds.items()
            if not isinstance(kind, type)
        }

    def encode(self, name: str, texts: Iterable[str]) -> Floats:
        codes = self._codes[name]
        return np.array([codes.setdefault(text, len(codes)) for text in texts], dtype=float)

    def append(self, blocks: Sequence[Floats], reasons: Sequence[str] = ()) -> None:
        """Add the rows of matrices that together have the table's columns. `reason` may index these texts instead."""
        start, n = 0, blocks[0].shape[1]
        while start < n:
            stop, shift = min(n, start + self._capacity - self._filled), self._filled - start
            if stop + shift > self._buffer.shape[1]:
                self._grow(min(self._capacity, 4 * (stop + shift)))
            target = self._buffer[:, start + shift : stop + shift]
            np.concatenate([block[:, start:stop] for block in blocks], out=target)
            if reasons and reasons != self.kinds["reason"]:
                codes = target[list(self.kinds).index("reason")]
                codes[:] = self.encode("reason", reasons)[codes.astype(np.int64)]
            self._filled, start = stop + shift, stop
            self._changed = True
            if self._filled == self._capacity:
                self.flush()

    def _grow(self, rows: int) -> None:
        """A small scan should not pay for touching the memory of a whole part."""
        self._buffer, old = np.empty((len(self.kinds), rows)), self._buffer
        self._buffer[:, : self._filled] = old[:, : self._filled]

    def flush(self) -> None:
        if self._changed:
            self._rewrites, self._changed = self._rewrites + 1, False
            full = self._filled == self._capacity or self._rewrites >= MAX_REWRITES
            texts = {name: list(codes) for name, codes in self._codes.items()}
            # Later rows go beyond those filled now, so the writing thread can use the buffer uncopied.
            write = functools.partial(self._write, self._buffer, self._filled, texts, full)
            self.commits.put({f"{self.name}/{part_name(self._index)}": write})
            if full:
                self._begin(self._index + 1, self._buffer.shape[1])

    def _write(self, buffer: Floats, filled: int, texts: dict[str, list[str]], full: bool, path: Path) -> None:
        columns: dict[str, Any] = {}
        for (name, kind), values in zip(self.kinds.items(), buffer[:, :filled], strict=True):
            columns[name] = typed_column(values, kind) if isinstance(kind, type) else (values, texts[name])
        write_parquet(path, columns)
        if full:
            self._spare.append(buffer)

    @contextmanager
    def editing(self, index: int) -> Iterator["Parts"]:
        """A part that is on disk, to be changed through `column` and `encode`. The next commit replaces it."""
        part = self
        if index != self._index:
            part = Parts(self.commits, self.name, self.kinds)
            filled = rows_in(self.commits.folder / self.name / part_name(index))
            part.restore({"index": index, "filled": filled, "rewrites": 0})
        part._buffer = part._buffer.copy()  # the writing thread may still be reading it
        yield part
        part._changed = True
        part.flush()

    def column(self, name: str) -> Floats:
        """Of the part in memory."""
        return self._buffer[list(self.kinds).index(name), : self._filled]

    def state(self) -> State:
        return {"index": self._index, "filled": self._filled, "rewrites": self._rewrites}

    def restore(self, state: State) -> None:
        """Read the last part back, to go on filling it."""
        self._capacity = max(self._capacity, state["filled"] + 1)
        self._begin(state["index"], state["filled"])
        self._filled, self._rewrites = state["filled"], state["rewrites"]
        if not self._filled:
            return
        table = read_part(self.commits.folder / self.name / part_name(self._index))
        for name, target in zip(self.kinds, self._buffer, strict=True):
            values = to_numpy(table[name])
            target[: self._filled] = self.encode(name, values) if name in self._codes else as_floats(values)
