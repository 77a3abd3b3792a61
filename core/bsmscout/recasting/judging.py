"""Judging stored rows under a new model, with the calculators' stored results wherever they still hold."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from bsmscout.engine.batch import Batch
from bsmscout.engine.segments import Piece
from bsmscout.engine.steps import Steps
from bsmscout.manifest.box import Formula
from bsmscout.manifest.plan import Stage
from bsmscout.plugin import Bools, Floats, Ints, Outcome, Status, as_floats
from bsmscout.reader.pool import Member
from bsmscout.recasting.reuse import EarlierScan
from bsmscout.status import STATUS_NAMES
from bsmscout.store.parquet import text_codes, to_numpy


class StoredRows:
    """One part of a stored table."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.n = table, len(table)
        self.point = to_numpy(table["point"])
        codes, words = text_codes(table["status"])
        self.status = np.array([STATUS_NAMES.index(word) for word in words], dtype=np.int8)[codes]
        self.cause, self.reasons = text_codes(table["reason"])

    def __contains__(self, name: str) -> bool:
        return name in self.table.schema.names

    def __getitem__(self, name: str) -> Floats:
        return as_floats(to_numpy(self.table[name]))

    def rejected_by(self, stages: Collection[str]) -> Bools:
        """The rows that one of these calculators found unphysical, or at which it failed."""
        parts = (text.partition(": ") for text in self.reasons)
        blamed = [name in stages and bool(rest) and not rest.startswith("its input ") for name, _, rest in parts]
        return np.array(blamed, dtype=bool)[self.cause] & (self.status > Status.EXCLUDED.value)

    def verdicts(self, rows: Ints) -> tuple[list[tuple[Status, str]], Ints]:
        """The statuses and reasons that occur in these rows, and each row's place among them."""
        keys, which = np.unique(self.cause[rows] * len(Status) + self.status[rows], return_inverse=True)
        return [(Status(key % len(Status)), self.reasons[key // len(Status)]) for key in keys.tolist()], which


@dataclass
class Replay:
    """Stored rows, judged as far as their stored results go."""

    stored: StoredRows
    batch: Batch
    pending: Bools
    """The rows that reach a calculator for which they have no result. Their place in `batch` means nothing yet."""
    known: dict[str, Bools] = field(default_factory=dict)
    """For each calculator, the rows whose stored result holds."""


def replay(stored: StoredRows, steps: Steps, reused: Collection[str], earlier: EarlierScan) -> Replay:
    """No calculator runs. The rows' places serve as their ids."""
    model, tables = steps.model, earlier.record.manifest.get("calculators", {})
    result = Replay(stored, steps.from_parameters({n: stored[n] for n in model.box.names}), np.zeros(stored.n, bool))
    batch, copied = result.batch, set(model.box.names)
    # Without a value, a row may never have reached a calculator. These rows have reached them all.
    through = stored.status == Status.VALID.value
    if not any(table.get("when") == "others-pass" for table in tables.values()):
        stopped = np.array([": " in text or text.startswith("the range of") for text in stored.reasons], dtype=bool)
        through |= (stored.status == Status.EXCLUDED.value) | ~stopped[stored.cause]
    for step in model.steps:
        if isinstance(step, Formula):
            steps.compute(step, batch)
            continue
        steps.gate(step, batch)
        steps.refuse_missing(step, batch)
        known = np.zeros(stored.n, dtype=bool)
        if step.name in reused:
            for name in step.interface.provides:
                batch[name] = stored[name]
            rejected, outputs = stored.rejected_by([step.name]), model.rows_of(step.interface.provides)
            known = through.copy() if through.all() else through | rejected | ~np.isnan(batch.matrix[outputs]).all(0)
            for name in (name for name in step.interface.needs if name not in copied):
                known &= batch[name] == stored[name]
            for name in step.interface.needs_files:
                known &= result.known[name.partition("/")[0]]
            if len(rows := np.flatnonzero(rejected & known & batch.live)):
                batch.reject_each(rows, *stored.verdicts(rows))
        result.known[step.name] = known
        if known.all():
            copied.update(step.interface.provides)
            continue
        for name in step.interface.provides:
            batch[name] = np.where(known, batch[name], np.nan)
        if (lacking := batch.live & ~known).any():
            result.pending |= lacking
            batch.reject(lacking, Status.FAILED, "pending")
    steps.conclude(batch)
    return result


def known_pieces(
    result: Replay, rows: Ints, stages: list[Stage], member: Member, kept: bool
) -> Iterator[tuple[str, Piece]]:
    """The stored results of some pending rows, as finished work whose ids are places among those rows.

    A calculator whose file another one needs runs again, unless the scan has `kept` that file in a usable form.
    """
    stored, known = result.stored, {name: each[rows] for name, each in result.known.items()}
    for stage in reversed(stages):
        files: dict[int, dict[str, bytes]] = {}
        for name in (name for name in stage.gives if "/" in name):
            users = [~known[later.name] for later in stages if name in later.interface.needs_files]
            wanted = np.any(users, axis=0) if users else np.zeros(len(rows), dtype=bool)
            for place in np.flatnonzero(known[stage.name]).tolist() if users else ():
                content = member.kept_file(name, stored.point[rows[place]]) if kept and wanted[place] else None
                known[stage.name][place] &= content is not None or not wanted[place]
                files.setdefault(place, {})[name.partition("/")[2]] = content or b""
        if len(ids := np.flatnonzero(known[stage.name])):
            chosen = rows[ids]
            values = np.array([stored[name][chosen] for name in stage.interface.provides]).reshape(-1, len(chosen))
            places = np.flatnonzero(stored.rejected_by([stage.name])[chosen])
            verdicts, which = stored.verdicts(chosen[places])
            verdicts = [(status, text.partition(": ")[2]) for status, text in verdicts]
            rejected = {place: verdicts[kind] for place, kind in zip(places.tolist(), which.tolist(), strict=True)}
            by_place = {place: files[each] for place, each in enumerate(ids.tolist()) if each in files}
            yield stage.name, Piece(ids, [Outcome(values, rejected, by_place)])
