"""Several scans of the same physics as one table, in which each point has a number of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from bsmscout.plugin import Ints, as_floats
from bsmscout.reader.folder import Block, ScanFolder
from bsmscout.status import STATUS_NAMES
from bsmscout.store.folder import TRACE
from bsmscout.store.parquet import rows_with, to_arrow, to_numpy

_MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio, as in Fibonacci hashing


@dataclass
class Member:
    """A scan at its place in a pool. Its points and runs are numbered after those of the members before it."""

    folder: ScanFolder
    first_point: int = 0
    first_run: int = 0
    twin: str = ""
    """The name of a scan in the pool that used the same random numbers. This one is then no independent estimate."""
    repeats: Ints = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    """Its own numbers, sorted, of the points that a twin has too. They are left out."""
    repeated: dict[str, int] = field(default_factory=lambda: dict.fromkeys(STATUS_NAMES, 0))
    """How many of them have each status."""

    narrower: bool = False
    """Whether its box is only a part of the pool's. What it could not reach may then be allowed."""

    @property
    def evaluations(self) -> int:
        return self.folder.summary["evaluations"] - len(self.repeats)

    def renumber(self, point: Ints) -> Ints:
        """The pool's numbers for its own points; -1 for a repeated one, and for -1."""
        before = np.searchsorted(self.repeats, point)
        absent = (point < 0) | (np.append(self.repeats, -1)[before] == point)
        return np.where(absent, -1, point + self.first_point - before)

    def own_number(self, point: int) -> int:
        """The inverse of `renumber`."""
        place = point - self.first_point
        return place + int(np.searchsorted(self.repeats - np.arange(len(self.repeats)), place, side="right"))

    def kept_file(self, name: str, point: int) -> bytes | None:
        """The "calculator/file" that `keep_files` kept for a point of the pool, if it did."""
        calculator, _, file = name.partition("/")
        path = self.folder.path / "files" / calculator / str(self.own_number(point)) / file
        return path.read_bytes() if path.is_file() else None

    def tables(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Its share of the pool's table. Of a live scan, that is the points that it had when it was opened."""
        stored = set(self.folder.schema.names)
        for table in self.folder.tables(list(dict.fromkeys(["point", *(name for name in columns if name in stored)]))):
            own = to_numpy(table["point"])
            point = self.renumber(own)
            changed = {"point": to_arrow(point)}
            if "run" in columns:
                changed["run"] = to_arrow(to_numpy(table["run"]) + self.first_run)
            if TRACE[0] not in stored:  # a merged scan keeps the trace that it has
                changed |= {TRACE[0]: to_arrow((np.zeros(len(own)), [self.folder.name])), TRACE[1]: table["point"]}
            table = pa.Table.from_arrays(
                [changed[name] if name in changed else table[name] for name in columns], columns
            )
            kept = (point >= 0) & (own < self.folder.summary["evaluations"])
            yield table if kept.all() else table.filter(to_arrow(kept))

    def cells(self) -> Block | None:
        """Its verdicts on cells, as far as they hold for the pool."""
        if (cells := self.folder.cells()) is None:
            return None
        doubtful = self.narrower & ((cells["state"] != "allowed") | np.isfinite(cells["chi2"]))
        verdicts = {
            name: np.where(doubtful, text, cells[name]) for name, text in (("state", "open"), ("blocked_by", ""))
        }
        return cells | verdicts | {"point": self.renumber(cells["point"])}

    def extreme(self, column: str, sign: int = 1) -> dict[str, Any] | None:
        """The `value` and the `point` of its valid point at which sign * column is least."""
        found = []
        for table in filter(
            len, self.tables(["point", "status", column]) if column in self.folder.schema.names else ()
        ):
            values = sign * as_floats(to_numpy(table[column]))
            values = np.where(rows_with(table["status"], ["valid"]) & np.isfinite(values), values, np.inf)
            found.append((float(values.min()), int(to_numpy(table["point"])[values.argmin()])))
        least, point = min(found, default=(np.inf, -1))
        return {"value": sign * least, "point": point} if least < np.inf else None

    def history(self, columns: Sequence[str] | None) -> Iterator[Block]:
        """It counts the repeated points too, because they were evaluated."""
        for block in self.folder.history(columns):
            if "run" in block:
                block["run"] = block["run"] + self.first_run
            if "first_point" in block:
                first = block["first_point"]
                block["first_point"] = first + self.first_point - np.searchsorted(self.repeats, first)
            yield block


def _fingerprints(folder: ScanFolder, parameters: Sequence[str]) -> Iterator[tuple[pa.Table, Ints]]:
    """Each part, with a 64-bit hash of each point's parameters."""
    for table in filter(len, folder.tables(["point", "status", *parameters])):
        mixed = np.zeros(len(table), dtype=np.uint64)
        for name in parameters:
            mixed = (mixed ^ as_floats(to_numpy(table[name])).view(np.uint64)) * _MIXER
            mixed ^= mixed >> np.uint64(32)
        yield table, mixed.view(np.int64)


def _find_repeats(member: Member, twins: Sequence[ScanFolder], parameters: Sequence[str]) -> None:
    known = np.concatenate([[0], *(prints for twin in twins for _, prints in _fingerprints(twin, parameters))])
    known.sort()
    repeats = [member.repeats]
    for table, prints in _fingerprints(member.folder, parameters):
        again = known[np.minimum(np.searchsorted(known, prints), len(known) - 1)] == prints
        again &= to_numpy(table["point"]) < member.folder.summary["evaluations"]
        repeats.append(to_numpy(table["point"])[again])
        for status in STATUS_NAMES:
            member.repeated[status] += int((again & rows_with(table["status"], [status])).sum())
    member.twin, member.repeats = twins[0].name, np.sort(np.concatenate(repeats))


def pool(folders: Sequence[ScanFolder], parameters: Sequence[str]) -> tuple[list[Member], list[str]]:
    """The members in the given order, and a sentence on each scan that repeats points of another.

    Scans with one seed or one first point are twins. The longest keeps all its points, and the others only their own.
    """
    members, notes = [Member(folder) for folder in folders], []
    seen: list[tuple[ScanFolder, int | None]] = []
    for member in sorted(members, key=lambda member: -member.evaluations):
        folder = member.folder
        start = next((int(prints[0]) for _, prints in _fingerprints(folder, parameters)), None)
        seed = folder.summary["seed"]
        twins = [
            other
            for other, first in seen
            if (seed is not None and seed == other.summary["seed"]) or (start is not None and start == first)
        ]
        whole = False
        if twins:
            _find_repeats(member, twins, parameters)
            whole = len(member.repeats) == folder.rows
            if any(twin.summary["keep"] == "valid" for twin in twins):  # then only valid points can be compared
                whole = member.repeated["valid"] == folder.summary["counts"]["valid"]
            what = "It adds no point" if whole else f"{len(member.repeats):,} of its points are the same and count once"
            notes.append(f"{folder.name} used the same random numbers as {member.twin}. {what}.")
            members = [other for other in members if other is not member or not whole]
        if not whole:
            seen.append((folder, start))
    for before, member in pairwise(members):
        member.first_point = before.first_point + before.evaluations
        member.first_run = before.first_run + before.folder.summary["runs"]
    return members, notes
