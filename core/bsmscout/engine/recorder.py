"""Writing a scan's results into its folder."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.unfinished import Unfinished
from bsmscout.manifest.plan import Plan
from bsmscout.plugin import Findings, Ints, State
from bsmscout.status import STATUS_NAMES
from bsmscout.store.commits import Commits, Content
from bsmscout.store.failures import Failures
from bsmscout.store.folder import FORMAT, SAMPLE, SUMMARY, TRACE, json_bytes
from bsmscout.store.parquet import part_name, parts_in, read_schema, write_parquet
from bsmscout.store.parts import ColumnKind, Parts
from bsmscout.store.withdrawal import move_rows

HISTORY: dict[str, ColumnKind] = {
    **dict.fromkeys(("run", "generation", "evaluations", *STATUS_NAMES), np.int64),
    **dict.fromkeys(("mean_loss", "best_loss", "step_size", "seconds"), np.float64),
    "first_point": np.int64,
}
_UNFINISHED = "state/unfinished"


class Recorder:
    """The tables, kept files and checkpoints of one scan."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan = folder, plan
        self.commits = Commits(folder)
        self.failures = Failures(self.commits)
        model = plan.model
        kinds: dict[str, ColumnKind] = {
            **dict.fromkeys(("point", "run", "generation"), np.int64),
            "status": STATUS_NAMES,
            "reason": model.exclusion_reasons,
            "loss": np.float64,
            **model.stored,
        }
        self._traced = (first := folder / "points" / part_name(0)).exists() and TRACE[0] in read_schema(first).names
        kinds |= dict(zip(TRACE, ([""], np.int64), strict=True)) if self._traced else {}
        self.points, self.history = Parts(self.commits, "points", kinds), Parts(self.commits, "history", HISTORY)
        self.outdated: list[Path] = []
        """Files that go with the next commit, unless that writes them anew."""
        self._kept_files = model.kept_files

    def restore(self, unfinished: Unfinished) -> State | None:
        """The driver's part of the checkpoint, if there is one."""
        if (state := self.commits.recover()) is None:
            return None
        if state["withdrawn"]:
            move_rows(self.folder, state, sum(state["scan"]["tally"]["counts"]) if state["scan"] else 0)
        for table, name in ((self.points, "points"), (self.history, "history")):
            if state["scan"]:
                parts_in(self.folder / name)  # so that a gap is named before any work
                table.restore(state[name])
        self.failures.kept = state["failures"]
        for name in state["unfinished"]:
            unfinished.load(self.folder / _UNFINISHED / name)
        return state["scan"]

    def add(self, batch: Batch, point: Ints, run: Ints, generation: Ints, history: Mapping[str, Any]) -> None:
        values = batch.matrix[: len(self.plan.model.columns)]
        if self._traced:  # the new points of a merged scan have no source
            values = np.concatenate([values, np.tile([[0], [-1]], batch.n)])
        if self.plan.run.keep == "all":
            codes, reasons = batch.reason_column(self.plan.model)
            self.points.append([np.array([point, run, generation, batch.status, codes, batch.loss]), values], reasons)
        elif len(rows := np.flatnonzero(batch.live)):
            bookkeeping = np.array([point[rows], run[rows], generation[rows]], dtype=float)
            self.points.append([bookkeeping, np.zeros((3, len(rows))), values.take(rows, axis=1)])
        self.history.append([np.array([history[name] for name in HISTORY], dtype=float)])
        if batch.reasons:
            self._keep_failures(batch, point)
        if self._kept_files:
            self.keep_files(batch, point)

    def _keep_failures(self, batch: Batch, point: Ints) -> None:
        wanted = [place for place, (_, text) in enumerate(batch.reasons) if self.failures.wants(text)]
        rows = np.union1d(batch.failed, np.array(list(batch.evidence), dtype=np.int64))
        for row in rows[np.isin(batch.cause[rows], wanted)].tolist():
            if self.failures.wants(reason := batch.reason(row)):
                axes = (self.plan.axes[step.name] for step in self.plan.model.box.steps)
                inputs: dict[str, Any] = {axis.name: axis.show(batch[axis.name][row]) for axis in axes}
                self.failures.keep(reason, point[row], inputs, batch.evidence.get(row, {}))

    def keep_files(self, batch: Batch, point: Ints) -> None:
        files: dict[str, Content] = {}
        for name in self._kept_files:
            stage, _, file = name.partition("/")
            written = batch.files.get(name, {}).items()
            files.update((f"files/{stage}/{point[row]}/{file}", text) for row, text in written if not batch.status[row])
        self.commits.put(files)

    def commit(
        self, scan: State, unfinished: Unfinished, open_ids: Ints, summary: dict[str, Any], findings: Findings | None
    ) -> None:
        self.points.flush()
        self.history.flush()
        files: dict[str, Content] = {SUMMARY: json_bytes(summary)}
        for name, table in findings.tables.items() if findings else ():
            files[f"{name}.parquet"] = functools.partial(write_parquet, columns=table())
        if findings and findings.sample:
            sample = findings.sample()
            columns = {"point": np.array(sample[0], dtype=np.int64), "weight": np.array(sample[1], dtype=float)}
            files[SAMPLE] = functools.partial(write_parquet, columns=columns)
        if content := unfinished.save_as(name := f"{self.commits.serial}.npz", open_ids):
            files[f"{_UNFINISHED}/{name}"] = content
        self.commits.put(files)
        state = {
            "format": FORMAT,
            "scan": scan,
            "points": self.points.state(),
            "history": self.history.state(),
            "failures": self.failures.kept,
            "unfinished": list(unfinished.saved),
            "withdrawn": None,
        }
        outdated, self.outdated = [path for path in self.outdated if path.name not in files], []
        self.commits.commit(state, then=functools.partial(self._tidy, outdated, set(unfinished.saved)))

    def _tidy(self, outdated: list[Path], needed: set[str]) -> None:
        for path in (*outdated, *(self.folder / _UNFINISHED).glob("*.npz")):
            if path.name not in needed:
                path.unlink()

    def close(self) -> None:
        self.commits.close()
