"""The files of one scan folder."""

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bsmscout.plugin import Floats, Ints
from bsmscout.store.folder import SAMPLE, SUMMARY, is_weighted, read_json
from bsmscout.store.parquet import incomplete, parts_in, read_part, read_schema, to_numpy

Block = dict[str, NDArray[Any]]
"""Some rows of a table, as an array for each column."""
CELLS = "cells.parquet"


def as_block(table: pa.Table) -> Block:
    return {name: to_numpy(table[name]) for name in table.column_names}


def joined(blocks: Sequence[Block]) -> Block:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


class ScanFolder:
    """One scan on disk. A file that is missing or cut short is an `InputError` that names it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.name = os.fspath(path)
        """As the user gave it, for messages."""
        self.summary = read_json(Path(path), SUMMARY)
        self.path = Path(path).absolute()

    @property
    def rows(self) -> int:
        """How many rows the summary counts. A live scan has more by now."""
        counts = self.summary["counts"]
        return sum(counts.values()) if self.summary["keep"] == "all" else counts["valid"]

    def parts(self) -> list[Path]:
        return parts_in(self.path / "points", self.rows)

    @cached_property
    def schema(self) -> pa.Schema:
        return read_schema(self.parts()[0])

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        return (read_part(path, columns) for path in self.parts())

    def history(self, columns: Sequence[str] | None) -> Iterator[Block]:
        parts, found = parts_in(self.path / "history"), 0
        for path in parts:
            block = as_block(read_part(path, columns and list(dict.fromkeys([*columns, "evaluations"]))))
            found += int(block["evaluations"].sum())
            yield {name: block[name] for name in columns or block}
        if found < self.summary["evaluations"]:
            raise incomplete(parts, found, self.summary["evaluations"])

    @property
    def weighted(self) -> bool:
        """Whether the valid points are a fair sample only with weights."""
        return self.has_sample or is_weighted(self.summary)

    @property
    def has_sample(self) -> bool:
        """Whether `sample.parquet` is there or must be. It is written when a scan with an estimate stops."""
        estimated = any(self.summary.get(key) is not None for key in ("log10_volume", "log_evidence"))
        return (self.path / SAMPLE).exists() or (estimated and self.summary["state"] != "running")

    def sample(self) -> tuple[Ints, Floats]:
        """The `point` and the `weight` of each row of the sample."""
        if self.has_sample and len(table := read_part(self.path / SAMPLE)):
            return to_numpy(table["point"]), to_numpy(table["weight"])
        return np.zeros(0, dtype=np.int64), np.zeros(0)

    def cells(self) -> Block | None:
        """The sampler's verdicts on the cells of its planes, if it gave any."""
        return as_block(table) if (self.path / CELLS).exists() and len(table := read_part(self.path / CELLS)) else None
