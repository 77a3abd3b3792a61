"""Reading a scan folder, finished or not."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bsmscout.errors import InputError, suggest
from bsmscout.expression import NAME, Expression
from bsmscout.manifest.reading import read_source
from bsmscout.manifest.source import Source
from bsmscout.manifest.space import Space, read_axes, read_space
from bsmscout.manifest.tables import BOOKKEEPING
from bsmscout.plugin import Axis
from bsmscout.registry import Registry
from bsmscout.status import STATUS_NAMES
from bsmscout.store.folder import MANIFEST, SAMPLE, SUMMARY, read_json
from bsmscout.store.parquet import parts_in, read_part, read_schema, rows_in, rows_with, to_arrow, to_numpy

if TYPE_CHECKING:
    import pandas as pd

Block = dict[str, NDArray[Any]]
Names = str | Sequence[str] | None


def _listed(names: Names, everything: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(everything if names is None else [names] if isinstance(names, str) else names))


class Result:
    """A scan. Reading it runs no calculator and disturbs no live scan."""

    def __init__(self, folder: str | os.PathLike[str], plugins: Iterable[object] | Registry = ()) -> None:
        self.folder, self._plugins = Path(folder).absolute(), plugins
        self.summary = read_json(self.folder, SUMMARY)
        """The content of summary.json when this was opened."""

    def __fspath__(self) -> str:
        """So that a result serves wherever a scan folder does."""
        return os.fspath(self.folder)

    def __repr__(self) -> str:
        found = f"{self.summary['counts']['valid']:,} valid of {self.summary['evaluations']:,} points"
        return f"<scan {self.folder}: {found}, {self.summary['state']}>"

    @cached_property
    def _read(self) -> tuple[Source, Space, dict[str, Axis]]:
        registry = self._plugins if isinstance(self._plugins, Registry) else Registry(self._plugins)
        source = read_source(self.folder / MANIFEST, (), registry)
        space = read_space(source, registry)
        axes = read_axes(source, registry, space, [name for name in self.columns if name not in BOOKKEEPING])
        source.refuse_if_mistaken()
        return source, space, axes

    @property
    def manifest(self) -> dict[str, Any]:
        """The resolved manifest's tables."""
        return self._read[0].data

    @property
    def parameters(self) -> tuple[str, ...]:
        """The free ones, in the order of the unit cube."""
        return self._read[1].box.names

    @property
    def axes(self) -> dict[str, Axis]:
        """For every column but the bookkeeping ones."""
        return self._read[2]

    @property
    def planes(self) -> list[tuple[str, str]]:
        """Those of the report, or else those of the sampler."""
        planes = self.manifest.get("report", {}).get("planes") or self.manifest["sampler"].get("planes") or []
        return [(str(x), str(y)) for x, y in planes]

    @property
    def default_planes(self) -> list[tuple[str, str]]:
        """For want of `planes`: those of constraints on two columns, such as limit curves, then pairs of parameters."""
        ons = [table.get("on") for table in self.manifest.get("constraints", {}).values()]
        limits = [on for on in ons if isinstance(on, list) and len(on) == len(self.axes.keys() & on) == 2]
        names = self.parameters
        pairs = combinations(names, 2) if len(names) <= 4 else zip(names[:12:2], names[1::2], strict=False)
        planes: dict[frozenset[str], tuple[str, str]] = {}
        for x, y in (*limits, *pairs):
            planes.setdefault(frozenset((x, y)), (str(x), str(y)))
        return list(planes.values())

    @cached_property
    def columns(self) -> list[str]:
        return read_schema(self._parts()[0]).names

    def _parts(self) -> list[Path]:
        counts = self.summary["counts"]
        return parts_in(
            self.folder / "points", sum(counts.values()) if self.summary["keep"] == "all" else counts["valid"]
        )

    def stored(self) -> int:
        """How many rows there are."""
        return sum(map(rows_in, self._parts()))

    def _selections(self, columns: list[str], where: str | None, status: Names) -> Iterator[tuple[pa.Table, Any]]:
        """Each part, with a mask of the wanted rows, or None for all."""
        if texts := {"status", "reason"}.intersection(NAME.findall(where or "")):
            hint = "`export` writes the valid points only. In Python, choose by status with points(status=...)"
            raise InputError(f"'{texts.pop()}' is text, and an expression compares only numbers. {hint}")
        condition, statuses = Expression(where) if where else None, _listed(status, ())
        tested = condition.names if condition else ()
        stored = list(dict.fromkeys([*columns, *tested, *(["status"] if statuses else [])]))
        weight = self.weight_column if self.weight_column in stored else None
        if weight:
            stored = list(dict.fromkeys("point" if name == weight else name for name in stored))
        for name in stored:
            if name not in self.columns:
                raise InputError(f"{self.folder} has no column '{name}'. {suggest(name, self.columns)}")
        for name in set(statuses) - set(STATUS_NAMES):
            raise InputError(f"there is no status '{name}'. {suggest(name, STATUS_NAMES)}")
        for path in self._parts():
            table = read_part(path, stored)
            if weight:
                table = table.append_column(weight, to_arrow(self._weights_of(table["point"])))
            mask = rows_with(table["status"], statuses) if statuses else np.ones(len(table), dtype=bool)
            if condition and len(table):
                mask &= np.abs(condition({name: to_numpy(table[name]) for name in tested})) > 0
            yield table.select(columns), None if mask.all() else mask

    def blocks(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> Iterator[Block]:
        """What `points` gives, as a stream of dicts of arrays that are not empty and not writable."""
        for table, mask in self._selections(_listed(columns, self.columns), where, status):
            if len(table) and (mask is None or mask.any()):
                rows = slice(None) if mask is None else np.flatnonzero(mask)
                yield {name: to_numpy(table[name])[rows] for name in table.column_names}

    def tables(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> Iterator[pa.Table]:
        """What `points` gives, as a stream of at least one Arrow table."""
        for table, mask in self._selections(_listed(columns, self.columns), where, status):
            plain = [pa.field(f.name, pa.string()) if pa.types.is_dictionary(f.type) else f for f in table.schema]
            yield (table if mask is None else table.filter(to_arrow(mask))).cast(pa.schema(plain))

    def frames(
        self, columns: Names = None, *, where: str | None = None, status: Names = None
    ) -> Iterator["pd.DataFrame"]:
        """What `points` gives, as a stream of at least one DataFrame."""
        return (table.to_pandas() for table in self.tables(columns, where=where, status=status))

    def points(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> "pd.DataFrame":
        """The stored points, in order. `where` is an expression such as "mC1 < 150"; `status` is one or several."""
        return pa.concat_tables(list(self.tables(columns, where=where, status=status))).to_pandas(self_destruct=True)

    def coordinates(self, names: Sequence[str], *, in_box: bool = False) -> Iterator[Block]:
        """The valid points' `point`, `run` and `generation`, and these columns on their axes.

        With `in_box`, a parameter is in the unit cube even if `[axes]` gives it another range.
        """
        space = self._read[1]
        box, known = space.box, self.axes | (space.axes() if in_box else {})
        axes = [known[name] for name in names]
        in_cube = [axis for axis in axes if axis.dimension is not None and axis.range is None]  # dependent bounds
        for block in self.blocks(
            ["point", "run", "generation", *names, *(box.names if in_cube else ())], status="valid"
        ):
            unit = box.to_unit(block) if in_cube else np.empty(0)
            placed = {a.name: unit[a.dimension] if a in in_cube else a.coordinates(block[a.name]) for a in axes}
            yield {**{name: block[name] for name in ("point", "run", "generation")}, **placed}

    def history_blocks(self, columns: Sequence[str] | None = None) -> Iterator[Block]:
        """The history as a stream of dicts of arrays."""
        for path in parts_in(self.folder / "history"):
            table = read_part(path, columns)
            yield {name: to_numpy(table[name]) for name in table.column_names}

    def history_columns(self) -> Block:
        blocks = list(self.history_blocks())
        return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}

    def history(self) -> "pd.DataFrame":
        """Counts, loss and step size for each run and generation."""
        import pandas as pd

        return pd.DataFrame(self.history_columns())

    @property
    def has_sample(self) -> bool:
        return (self.folder / SAMPLE).exists()

    @property
    def weight_column(self) -> str | None:
        """If the valid points are uniform only with weights: the name by which to ask for these, as for a column."""
        if not (self.has_sample or self.summary["sampler"] == "uniform"):  # it writes its sample when it stops
            return None
        name = "weight"
        while name in self.columns:
            name = f"sample_{name}"
        return name

    @cached_property
    def _sample(self) -> tuple[NDArray[Any], NDArray[Any]]:
        """Its points in order and their weights, after which comes one that no scan reaches."""
        point, weight = np.array([np.iinfo(np.int64).max]), np.zeros(1)
        if self.has_sample and len(table := read_part(self.folder / SAMPLE)):
            point, weight = np.append(to_numpy(table["point"]), point), np.append(to_numpy(table["weight"]), weight)
        order = np.argsort(point, kind="stable")
        return point[order], weight[order]

    def _weights_of(self, column: pa.ChunkedArray) -> NDArray[Any]:
        """0 for a point outside the sample."""
        (points, weights), point = self._sample, to_numpy(column) if len(column) else np.zeros(0)
        place = np.searchsorted(points, point)
        return np.where(points[place] == point, weights[place], 0.0)

    def sample(self, columns: Names = None) -> "pd.DataFrame":
        """The valid points as plain random sampling would give them, each with its `weight`."""
        import pandas as pd

        names = _listed(columns, self.columns)
        if "weight" in names:
            raise InputError("this scan has its own column 'weight'. Name the columns that you want, without it")
        if not self.has_sample:
            if self.summary["unbiased"]:
                return self.points(columns, status="valid").assign(weight=1.0)
            raise InputError(
                f"{self.folder} has no uniform sample. The sampler 'uniform' makes one, if it reaches the region"
            )
        weights = pd.read_parquet(self.folder / SAMPLE).set_index("point")["weight"]
        frames = self.frames(["point", *names], status="valid")
        chosen = pd.concat([frame[frame["point"].isin(weights.index)] for frame in frames], ignore_index=True)
        return chosen[names].assign(weight=weights[chosen["point"]].to_numpy())

    def metrics(self) -> dict[str, Any]:
        """Computed now, so also for a scan that is live or was killed."""
        from bsmscout.metrics import summarize

        return summarize(self)


def load(folder: str | os.PathLike[str], *, plugins: Iterable[object] = ()) -> Result:
    """Open a scan folder."""
    return Result(folder, plugins)
