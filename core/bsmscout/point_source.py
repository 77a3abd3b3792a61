"""Points that the user supplies: scan folders, a table file, a DataFrame or a dict."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from bsmscout.errors import InputError, suggest
from bsmscout.plugin import Axis, Floats, Variable, as_floats
from bsmscout.reader import Scan
from bsmscout.tables import find_columns, numbers, read_table

PointsLike: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Mapping[str, Any] | Sequence[Any]


def _dict_frame(points: Mapping[str, Any], variables: Mapping[str, Variable]) -> pd.DataFrame:
    """Each value is that of one point, or a list with one for each point. An array may be given whole."""
    columns: dict[str, Any] = {}
    for name, value in points.items():
        variable = variables.get(name, Variable(str(name)))
        try:
            array = np.asarray(value, dtype=complex if variable.kind == "complex" else None)
        except (TypeError, ValueError) as error:
            raise InputError(f"the points: {name} cannot be read as numbers ({error})") from None
        if variable.shape not in (array.shape, array.shape[1:]):
            one = f"an array of shape {variable.shape}" if variable.shape else "one value"
            raise InputError(f"the points: {name} has shape {array.shape}. Give {one}, or one for each point")
        rows = array[None] if array.shape == variable.shape else array
        entries = variable.split(rows) if variable.kind == "complex" else rows.reshape(-1, len(variable.columns)).T
        columns.update(zip(variable.columns, entries, strict=True))
    if len(counts := {len(column) for column in columns.values()} - {1}) > 1:
        raise InputError(f"the points: the lists have different lengths, {' and '.join(map(str, sorted(counts)))}")
    count = min(counts, default=1)
    return pd.DataFrame({name: np.broadcast_to(column, count) for name, column in columns.items()})


class PointSource:
    """Points in any of the forms that `eval` and `[seeds]` take."""

    def __init__(
        self,
        points: PointsLike,
        expected: Collection[str],
        variables: Mapping[str, Variable] = {},
        columns: Mapping[str, int | str] | None = None,
    ) -> None:
        """The `expected` names tell a file's header from its other comments. `variables` are for a dict.

        `columns` gives new names to columns of the table, each by its place from 1 or by its own name.
        """
        expected = [*expected, *(own for own in (columns or {}).values() if isinstance(own, str))]
        self._data: Scan | pd.DataFrame
        if isinstance(points, list | tuple) and points and all(isinstance(each, str | os.PathLike) for each in points):
            points = points[0] if len(points) == 1 else Scan(points)
        if not isinstance(points, str | os.PathLike | pd.DataFrame):
            each: Any = [points] if isinstance(points, Mapping) else points
            if not (isinstance(each, Sequence) and each and all(isinstance(point, Mapping) for point in each)):
                raise InputError("give the points as a dict, a list of dicts, a DataFrame, a file or scan folders")
            points = pd.concat([_dict_frame(point, variables) for point in each], ignore_index=True)
        if isinstance(points, pd.DataFrame):
            self.name, self._data = "the points", points.rename(columns=str)
        elif isinstance(points, Scan):
            self.name, self._data = points.name, points
        else:
            self.name, path = os.fspath(points), Path(points)
            self._data = Scan(path) if path.is_dir() and path.suffix != ".parquet" else read_table(path, expected)
        if columns:
            self._data = self._renamed(columns)
        self.columns = list(self._data.columns)

    def _renamed(self, columns: Mapping[str, int | str]) -> pd.DataFrame:
        if not isinstance(self._data, pd.DataFrame):
            raise InputError(f"{self.name}: the columns of a scan folder cannot be renamed. Export it first")
        present, names = list(self._data.columns), dict[str, str]()
        for name, own in columns.items():
            if isinstance(own, int) and not 1 <= own <= len(present):
                raise InputError(f"{self.name}: there is no column {own} for {name}. It has 1 to {len(present)}")
            own = present[own - 1] if isinstance(own, int) else find_columns(present, [own], self.name)[own]
            if names.setdefault(own, name) != name:
                raise InputError(f"{self.name}: the column {own!r} is given for both {names[own]} and {name}")
        return self._data.drop(columns=[name for name in columns if name in present and name not in names]).rename(
            columns=names
        )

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
        if isinstance(self._data, Scan):
            whole = self._data.frames(columns)
        else:
            whole = iter([self._data if columns is None else self._data[list(columns)]])
        return (data.iloc[start : start + rows] for data in whole for start in range(0, max(len(data), 1), rows))

    def floats(self, frame: pd.DataFrame, column: str, axis: Axis, strict: bool = False) -> Floats:
        """A column of one of the `frames`, as a batch holds it. A choice is recognised in any letter case.

        With `strict`, text that is not a choice is an error, and so is a fraction in place of a whole number.
        """
        if axis.kind != "text":
            values = numbers(frame, column, self.name)
            if strict and axis.kind == "integer" and len(fractions := values[np.abs(values - np.rint(values)) > 0]):
                raise InputError(f"{self.name}: {column} must be a whole number, not {fractions[0]:g}")
            return values
        places, cells = pd.factorize(frame[column])
        choices, texts = list(map(str, axis.choices)), list[str | None]()
        for cell in map(str, cells):
            alike = [choice for choice in choices if choice.strip().lower() == cell.strip().lower()]
            texts.append(text := alike[0] if len(alike) == 1 else cell)
            if choices and text not in choices:
                if not text.strip():
                    texts[-1] = None
                elif strict:
                    raise InputError(
                        f"{self.name}: {text[:60]!r} is not a choice of {column}. {suggest(text, choices)}"
                    )
        return as_floats(np.array([*texts, None], dtype=object))[places]
