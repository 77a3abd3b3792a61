"""Points that the user supplies: a scan folder, a table file or a DataFrame."""

import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from bsmscout.result import Result
from bsmscout.tables import find_columns, read_table

Points: TypeAlias = str | os.PathLike[str] | pd.DataFrame


class PointSource:
    def __init__(self, points: Points, expected: Collection[str]) -> None:
        """The `expected` names tell a file's header from its other comments."""
        self._data: Result | pd.DataFrame
        if isinstance(points, pd.DataFrame):
            self.name, self._data = "the points", points.rename(columns=str)
        else:
            self.name, path = os.fspath(points), Path(points)
            self._data = Result(path) if path.is_dir() and path.suffix != ".parquet" else read_table(path, expected)
        self.columns = list(self._data.columns)

    def __len__(self) -> int:
        return len(self._data) if isinstance(self._data, pd.DataFrame) else self._data.stored()

    def find(self, required: Sequence[str], optional: Sequence[str]) -> dict[str, str]:
        """The table's own name for each of these columns."""
        found = find_columns(self.columns, [*required, *optional], self.name, required=False)
        if missing := [name for name in required if name not in found]:
            find_columns([name for name in self.columns if name not in found.values()], missing, self.name)
        return found

    def frames(self, columns: Sequence[str] | None = None, rows: int = 1 << 16) -> Iterator[pd.DataFrame]:
        """All rows in order, as at least one frame, with at most that many in each."""
        if isinstance(self._data, Result):
            whole = self._data.frames(columns)
        else:
            whole = iter([self._data if columns is None else self._data[list(columns)]])
        return (data.iloc[start : start + rows] for data in whole for start in range(0, max(len(data), 1), rows))
