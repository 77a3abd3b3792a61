"""A table that grows as Parquet parts. Only the last part is ever replaced, and parts are never merged."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.plugin import Floats, State
from bsmscout.store.commits import Commits
from bsmscout.store.parquet import part_name, read_part, to_numpy, write_parquet

PART_BYTES = 16 << 20
MAX_REWRITES = 256
"""A slow scan starts a new part after this many checkpoints, rather than write a large one again and again."""
Kind = type | Sequence[str]
"""A column's NumPy type, or for a text column its usual texts, which a row names by their place."""


class Parts:
    def __init__(self, commits: Commits, name: str, kinds: Mapping[str, Kind]) -> None:
        self.commits, self.name, self.kinds = commits, name, kinds
        self._capacity = max(256, PART_BYTES // (8 * len(kinds)))
        self._spare: list[Floats] = []
        """Buffers whose parts are written. Fresh memory would cost more than filling it."""
        self._begin(0)
        self._changed = True  # an empty first part gives readers the columns

    def _begin(self, index: int) -> None:
        self._index, self._filled, self._rewrites, self._changed = index, 0, 0, False
        self._buffer = self._spare.pop() if self._spare else np.empty((len(self.kinds), self._capacity))
        self._unusual: dict[int, str] = {}

    def append(self, blocks: Sequence[Floats], reasons: Mapping[int, str]) -> None:
        """Add the rows of matrices that together have the table's columns, and by row their unusual `reason` texts."""
        start, n = 0, blocks[0].shape[1]
        while start < n:
            stop, shift = min(n, start + self._capacity - self._filled), self._filled - start
            np.concatenate(
                [block[:, start:stop] for block in blocks], out=self._buffer[:, start + shift : stop + shift]
            )
            self._unusual.update({row + shift: text for row, text in reasons.items() if start <= row < stop})
            self._filled, start = stop + shift, stop
            self._changed = True
            if self._filled == self._capacity:
                self.flush()

    def flush(self) -> None:
        if self._changed:
            self._rewrites, self._changed = self._rewrites + 1, False
            full = self._filled == self._capacity or self._rewrites >= MAX_REWRITES
            # Later rows go beyond those filled now, so the writing thread can use the buffer uncopied.
            write = functools.partial(self._write, self._buffer, self._filled, dict(self._unusual), full)
            self.commits.put({f"{self.name}/{part_name(self._index)}": write})
            if full:
                self._begin(self._index + 1)

    def _write(self, buffer: Floats, filled: int, unusual: dict[int, str], full: bool, path: Path) -> None:
        columns: dict[str, Any] = {}
        for (name, kind), values in zip(self.kinds.items(), buffer[:, :filled], strict=True):
            if isinstance(kind, type):
                columns[name] = values.astype(kind, copy=False)
                continue
            codes, texts = values.astype(np.int32), {text: code for code, text in enumerate(kind)}
            if name == "reason":
                codes[list(unusual)] = [texts.setdefault(text, len(texts)) for text in unusual.values()]
            columns[name] = (codes, list(texts))
        write_parquet(path, columns)
        if full:
            self._spare.append(buffer)

    def state(self) -> State:
        return {"index": self._index, "filled": self._filled, "rewrites": self._rewrites}

    def restore(self, state: State) -> None:
        """Read the last part back, to go on filling it."""
        self._capacity = max(self._capacity, state["filled"] + 1)
        self._begin(state["index"])
        self._filled, self._rewrites = state["filled"], state["rewrites"]
        if not self._filled:
            return
        table = read_part(self.commits.folder / self.name / part_name(self._index))
        for (name, kind), target in zip(self.kinds.items(), self._buffer, strict=True):
            values: Any = to_numpy(table[name])
            if not isinstance(kind, type):
                codes = {text: code for code, text in enumerate(kind)}
                self._unusual.update((at, text) for at, text in enumerate(values) if text not in codes)
                values = [codes.get(text, 0) for text in values]
            target[: self._filled] = values
