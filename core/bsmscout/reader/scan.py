"""The points of one scan, or of several with the same physics."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias

import numpy as np
import pyarrow as pa

from bsmscout.errors import InputError
from bsmscout.manifest.planes import Plane
from bsmscout.manifest.reading import Settings
from bsmscout.plugin import Axis, Floats, Ints, as_floats
from bsmscout.reader.folder import Block, ScanFolder, as_block, joined
from bsmscout.reader.physics import common_box, is_narrower, refuse_other_physics
from bsmscout.reader.pool import Member, pool
from bsmscout.reader.saved_manifest import SavedManifest
from bsmscout.reader.selection import Names, Selection, listed, look_up
from bsmscout.reader.summaries import pooled_summary
from bsmscout.reader.weights import Weighting, pool_weights
from bsmscout.registry import Registry
from bsmscout.store.folder import TRACE
from bsmscout.store.parquet import rows_in, to_arrow, to_numpy

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger("bsmscout")

MAX_SCANS = 2000
Folder: TypeAlias = "str | os.PathLike[str] | Scan"
Folders: TypeAlias = "Folder | Iterable[Folder]"


def open_folders(folders: Folders) -> list[ScanFolder]:
    opened, given = [], list(folders) if isinstance(folders, Iterable) and not isinstance(folders, str) else [folders]
    if len(given) > MAX_SCANS:
        raise InputError(f"at most {MAX_SCANS:,} scans can be read as one, not {len(given):,}. Merge them in groups")
    for each in given:
        if not isinstance(each, str | os.PathLike):
            raise InputError(f"expected a scan folder or a list of them, found {type(each).__name__}")
        opened += [ScanFolder(path) for path in each.folders] if isinstance(each, Scan) else [ScanFolder(each)]
    if not opened:
        raise InputError("expected a scan folder, found an empty list")
    return opened


class Scan:
    """The table, the summary and the manifest of a scan folder, or of several of the same physics as one.

    Wherever a column is asked for, an expression such as "mC1 - mC2" serves too.
    """

    def __init__(self, folders: Folders, plugins: Iterable[object] | Registry = ()) -> None:
        opened = open_folders(folders)
        self._plugins = plugins if isinstance(plugins, Registry) else list(plugins)
        self.settings: Settings = ()
        self.condition: str | None = None
        """If `select` made this scan: what its points satisfy."""
        self.whole = self
        """The scan with all its points."""
        self.folders = [folder.path for folder in opened]
        self.members = [Member(opened[0])]
        self.weighting: Weighting | None = None
        """None for a single scan."""
        self.summary = opened[0].summary
        """The content of summary.json when this was opened. For several scans, the same keys for all together."""
        self._ranges: dict[str, Any] = {}
        if len(opened) > 1:
            refuse_other_physics(opened)
            self._ranges, other_box = common_box(opened)
            self.members, notes = pool(
                opened, SavedManifest(opened[0], opened[0].schema, self._plugins).space.box.names
            )
            for member in self.members:
                member.narrower = is_narrower(member.folder, self._ranges)
            self.weighting = pool_weights(self.members, other_box)
            self.summary = pooled_summary(self.members, self.weighting, notes)
            for line in [*notes, *(self.weighting.lines if self.weighting.dropped else ())]:
                log.warning("%s", line)

    @property
    def folder(self) -> Path:
        if len(self.folders) > 1:
            raise InputError(f"these are {len(self.folders)} scans, not one folder. `bsmscout merge` makes one of them")
        return self.folders[0]

    def __fspath__(self) -> str:
        """So that it serves wherever a scan folder does."""
        return os.fspath(self.folder)

    @property
    def name(self) -> str:
        return " + ".join(member.folder.name for member in self.members)

    def __repr__(self) -> str:
        found = f"{self.summary['counts']['valid']:,} valid of {self.summary['evaluations']:,} points"
        return f"<scan {self.name}: {found}, {self.summary['state']}>"

    @cached_property
    def schema(self) -> pa.Schema:
        schema = self.members[0].folder.schema
        if self.weighting is None or TRACE[0] in schema.names:
            return schema
        return pa.schema([*schema, pa.field(TRACE[0], pa.string()), pa.field(TRACE[1], pa.int64())])

    @cached_property
    def columns(self) -> list[str]:
        return self.schema.names

    @cached_property
    def saved(self) -> SavedManifest:
        """For several scans: the manifest of the first, with a box that holds them all."""
        return SavedManifest(self.members[0].folder, self.schema, self._plugins, self.settings, self._ranges)

    @property
    def manifest(self) -> dict[str, Any]:
        """The resolved manifest's tables."""
        return self.saved.tables

    @property
    def parameters(self) -> tuple[str, ...]:
        """The free ones, in the order of the unit cube."""
        return self.saved.space.box.names

    @property
    def axes(self) -> dict[str, Axis]:
        """For every column but the bookkeeping ones."""
        return self.saved.axes

    @property
    def planes(self) -> list[Plane]:
        """Those of the report and of the sampler, or else the default ones."""
        return self.saved.planes

    def stored(self) -> int:
        """How many rows there are."""
        if self.weighting is None:
            return sum(map(rows_in, self.members[0].folder.parts()))
        return sum(map(len, self._tables(["point"])))

    def changed(self, settings: Settings) -> Self:
        """The same points, seen with changes to the manifest's labels or axes."""
        other = copy.copy(self)
        other.settings = settings
        vars(other).pop("saved", None)
        return other

    def select(self, where: str | None) -> Self:
        """The same scan with only the rows at which an expression holds. Its summary is that of the whole."""
        chosen = copy.copy(self)
        if where:
            self._selection((), where, None)
            chosen.condition = f"({self.condition}) and ({where})" if self.condition else where
        return chosen

    def _selection(self, columns: Names, where: str | None, status: Names) -> Selection:
        known = [*self.columns, *filter(None, [self.weight_column])]
        texts = {field.name for field in self.schema if pa.types.is_string(field.type)}
        names, conditions = listed(columns, self.columns), filter(None, [self.condition, where])
        return Selection(names, conditions, listed(status, ()), known, lambda: self.axes, texts, self.name)

    def _tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Stored columns and the weights, part by part."""
        weight = self.weight_column if self.weight_column in columns else None
        stored = list(dict.fromkeys("point" if name == weight else name for name in columns))
        sources = [self.members[0].folder] if self.weighting is None else self.members
        for member in self.members:
            member.folder.parts()  # a lost part is named before the first row is given
        for table in (table for source in sources for table in source.tables(stored)):
            if weight:
                table = table.append_column(weight, to_arrow(look_up(to_numpy(table["point"]), *self.weights, 0.0)))
            yield table

    def blocks(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> Iterator[Block]:
        """What `points` gives, as a stream of dicts of arrays that are not empty and not writable."""
        selection = self._selection(columns, where, status)
        for table, mask in map(selection.apply, self._tables(selection.needs)):
            if len(table) and (mask is None or mask.any()):
                rows = slice(None) if mask is None else np.flatnonzero(mask)
                yield {name: values[rows] for name, values in as_block(table).items()}

    def tables(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> Iterator[pa.Table]:
        """What `points` gives, as a stream of at least one Arrow table."""
        selection = self._selection(columns, where, status)
        for table, mask in map(selection.apply, self._tables(selection.needs)):
            plain = [pa.field(f.name, pa.string() if pa.types.is_dictionary(f.type) else f.type) for f in table.schema]
            yield (table if mask is None else table.filter(to_arrow(mask))).cast(pa.schema(plain))

    def frames(
        self, columns: Names = None, *, where: str | None = None, status: Names = None
    ) -> Iterator["pd.DataFrame"]:
        """What `points` gives, as a stream of at least one DataFrame."""
        return (table.to_pandas() for table in self.tables(columns, where=where, status=status))

    def points(self, columns: Names = None, *, where: str | None = None, status: Names = None) -> "pd.DataFrame":
        """The stored points, in order. `where` is an expression such as "mC1 < 150"; `status` is one or several."""
        return pa.concat_tables(list(self.tables(columns, where=where, status=status))).to_pandas(self_destruct=True)

    def valid_floats(self, columns: Iterable[str], where: str | None = None) -> Iterator[dict[str, Floats]]:
        """The valid points as a batch holds them: every column as floats, and text as its codes."""
        for block in self.blocks(list(columns), where=where, status="valid"):
            yield {name: as_floats(values) for name, values in block.items()}

    def coordinates(self, names: Sequence[str], *, in_box: bool = False) -> Iterator[Block]:
        """The valid points' `point`, `run` and `generation`, and these columns on their axes.

        With `in_box`, a parameter is in the unit cube even if `[axes]` gives it another range.
        """
        box, known = self.saved.space.box, self.axes | (self.saved.space.axes() if in_box else {})
        axes, ids = [known[name] for name in names], ("point", "run", "generation")
        in_cube = [axis for axis in axes if axis.dimension is not None and axis.range is None]  # dependent bounds
        for block in self.blocks([*ids, *names, *(box.names if in_cube else ())], status="valid"):
            values = {name: as_floats(column) for name, column in block.items() if name not in ids}
            unit = box.to_unit(values) if in_cube else np.empty(0)
            placed = {a.name: unit[a.dimension] if a in in_cube else a.coordinates(values[a.name]) for a in axes}
            yield {**{name: block[name] for name in ids}, **placed}

    def kept_file(self, name: str, point: int) -> bytes | None:
        """The "calculator/file" that `keep_files` kept for a point, if it did."""
        return next(each for each in reversed(self.members) if each.first_point <= point).kept_file(name, point)

    def history_blocks(self, columns: Sequence[str] | None = None) -> Iterator[Block]:
        """The history as a stream of dicts of arrays."""
        return (block for member in self.members for block in member.history(columns))

    def history_columns(self) -> Block:
        return joined(list(self.history_blocks()))

    def history(self) -> "pd.DataFrame":
        """Counts, loss and step size for each run and generation."""
        import pandas as pd

        return pd.DataFrame(self.history_columns())

    @cached_property
    def cells(self) -> Block | None:
        """The columns of `cells.parquet`, with the rows of all scans that have one."""
        blocks = [cells for member in self.members if (cells := member.cells())]
        return joined(blocks) if blocks else None

    @property
    def has_sample(self) -> bool:
        return bool(self.weighting.shares) if self.weighting else self.members[0].folder.has_sample

    @property
    def weight_column(self) -> str | None:
        """If the valid points are a fair sample only with weights: the name by which to ask for these, as a column."""
        if not (self.has_sample if self.weighting else self.members[0].folder.weighted):
            return None
        name = "weight"
        while name in self.columns:
            name = f"sample_{name}"
        return name

    @cached_property
    def weights(self) -> tuple[Ints, Floats]:
        """The `point` of each row of the weighted sample, in rising order, and its weight."""
        point, weight = self.weighting.sample(self.members) if self.weighting else self.members[0].folder.sample()
        order = np.argsort(point, kind="stable")
        return point[order], weight[order]

    def sample(self, columns: Names = None) -> "pd.DataFrame":
        """The valid points as a fair sample of the allowed region or of the posterior, each with its `weight`."""
        names = listed(columns, self.columns)
        if "weight" in names and "weight" in self.columns:
            raise InputError("this scan has its own column 'weight'. Name the columns that you want, without it")
        if self.has_sample and (weight := self.weight_column):
            return self.points([*names, weight], where=f"{weight} > 0", status="valid").rename(
                columns={weight: "weight"}
            )
        if self.summary["unbiased"]:
            return self.points([name for name in names if name != "weight"], status="valid").assign(weight=1.0)
        cause = self.weighting.dropped if self.weighting else ""
        hint = (
            f"The weights are dropped, because {cause}"
            if cause
            else "The sampler 'uniform' makes one, if it reaches the region"
        )
        raise InputError(f"{self.name} has no uniform sample. {hint}")
