"""One pass over the stored rows: judge each part, run what it lacks, and write it."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.pipeline import in_order
from bsmscout.engine.saved_work import SavedWork
from bsmscout.errors import InputError
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Ints, Status
from bsmscout.plugin.likelihood import CHI2_TOTAL
from bsmscout.reader.pool import Member
from bsmscout.recasting.counting import Recount
from bsmscout.recasting.judging import Replay, StoredRows, known_pieces, replay
from bsmscout.recasting.reuse import EarlierScan
from bsmscout.recasting.reweighting import Reweighting
from bsmscout.recasting.writer import FolderWriter
from bsmscout.status import STATUS_NAMES
from bsmscout.store.folder import TRACE
from bsmscout.store.parquet import to_numpy
from bsmscout.store.parts import typed_column

_AT_ONCE = 1 << 11
"""Points that go to the calculators together where those give files, which a batch holds in memory."""


class Rewriting:
    """Judges the parts of stored scans again, and writes them into the new folder."""

    def __init__(
        self,
        plan: Plan,
        members: Sequence[Member],
        evaluator: Evaluator,
        writer: FolderWriter,
        work: SavedWork,
        obstacles: Mapping[str, InputError],
    ) -> None:
        self.plan, self.model, self.members = plan, plan.model, members
        self.evaluator, self.writer, self.work, self.obstacles = evaluator, writer, work, obstacles
        self.recount = Recount(plan, members)
        self.reweighting: Reweighting | None = None
        self.listen: Callable[[Batch, Ints], None] = lambda batch, run: None
        """It hears of each judged part, whose ids are the column `point`, and of its runs."""
        work.total = sum(member.folder.rows for member in members)
        self._traced = len(members) > 1 or TRACE[0] in members[0].folder.schema.names

    def add_scan(self, member: Member, earlier: EarlierScan, reused: Sequence[str], new_box: bool) -> None:
        names = [name for name in member.folder.schema.names if name not in TRACE]
        names = [name for name in names if name not in self.model.flags and name != "loss"] + list(TRACE) * self._traced
        for table in member.tables(names):
            stored = StoredRows(table)
            if new_box:
                self._refuse_outside(stored, member)
            result = replay(stored, self.evaluator.steps, reused, earlier)
            batch = self._complete(result, member) if result.pending.any() else result.batch
            if stored.n:
                self._take_note(stored, batch)
            self._write(stored, batch, member, reused)
            self.work.counts = dict(zip(STATUS_NAMES, self.recount.tally.counts.tolist(), strict=True))
            self.work.attend()

    def _refuse_outside(self, stored: StoredRows, member: Member) -> None:
        box, slack = self.model.box, 1e-9
        unit = box.to_unit({name: stored[name] for name in box.names})
        outside = ((abs(unit - 0.5) > 0.5 + slack) | np.isnan(unit)) & (stored.status <= Status.EXCLUDED.value)
        if outside.any():
            name = box.names[int(outside.any(axis=1).argmax())]
            raise InputError(
                f"{member.folder.name} has points outside the new range of {name}. A recast can widen the box, "
                f"but not narrow it. Add a constraint on {name} instead"
            )

    def _complete(self, result: Replay, member: Member) -> Batch:
        """Run the calculators that the pending rows lack."""
        evaluator, stages, pending = self.evaluator, self.model.stages, np.flatnonzero(result.pending)
        parts = [result.batch.take(np.flatnonzero(~result.pending))] if len(pending) < result.stored.n else []
        size = _AT_ONCE if any(stage.interface.provides_files for stage in stages) else len(pending)
        for rows in np.split(pending, range(size, len(pending), size)):
            parameters = result.batch.matrix[self.model.rows_of(self.model.box.names)][:, rows]
            whole, kept = set(), member.folder.summary["format"] > 1  # format 1 kept spectra without decay tables
            for name, piece in known_pieces(result, rows, stages, member, kept):
                if name in evaluator.steps.reused:
                    evaluator.pipeline.unfinished.offer(name, piece)
                    whole.update([name] if len(piece.ids) == len(rows) else [])
            for name in (name for name in self.obstacles if name not in whole):
                raise InputError(
                    f"some points need the calculator '{name}' again, and it cannot run: {self.obstacles[name]}"
                )
            batch = self.work.evaluate(evaluator, parameters)
            self._keep_files(batch, result.stored.point[rows])
            batch.ids, batch.files, batch.evidence = rows, {}, {}
            parts.append(batch)
        return in_order(parts)

    def _take_note(self, stored: StoredRows, batch: Batch) -> None:
        self.recount.add(stored, batch)
        self.evaluator.domains.see(batch)
        if self.reweighting:
            added = batch[CHI2_TOTAL] - stored[CHI2_TOTAL] if CHI2_TOTAL in stored and CHI2_TOTAL in batch else None
            self.reweighting.see(stored.point, batch.live, batch.status == Status.FAILED.value, added)
        batch.ids = stored.point
        self.listen(batch, to_numpy(stored.table["run"]))

    def _keep_files(self, batch: Batch, point: Ints) -> None:
        for name in self.model.kept_files:
            for row, content in batch.files.get(name, {}).items():
                if content and not batch.status[row]:
                    self.writer.add_file(name, point[row], content)

    def _write(self, stored: StoredRows, batch: Batch, member: Member, reused: Sequence[str]) -> None:
        for name in (name for name in self.model.kept_files if name.partition("/")[0] in reused):
            for point in stored.point[batch.live].tolist():
                if (content := member.kept_file(name, point)) is not None:
                    self.writer.add_file(name, point, content)
        table = stored.table
        if self.plan.run.keep == "valid" and len(rows := np.flatnonzero(batch.live)) < batch.n:
            table, batch = table.take(rows), batch.take(rows)
        self.writer.add_part(
            "points",
            {
                **{name: table[name] for name in ("point", "run", "generation")},
                "status": (batch.status, STATUS_NAMES),
                "reason": batch.reason_column(self.model),
                "loss": batch.loss,
                **{name: typed_column(batch[name], kind) for name, kind in self.model.stored.items()},
                **{name: table[name] for name in TRACE if self._traced},
            },
        )
