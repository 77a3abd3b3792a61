"""All that the driver computes for a point: the box, the formulas, the gates and the verdict."""

from collections.abc import Collection

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.judge import BoundGroup, Judge
from bsmscout.errors import ScanError
from bsmscout.manifest.box import Formula
from bsmscout.manifest.likelihood import TermStep
from bsmscout.manifest.plan import Model, Stage
from bsmscout.manifest.tables import LossTable
from bsmscout.plugin import Columns, Floats, Ints, Status, Term


class Steps:
    """A model without its calculators. Without `gating`, every point reaches every calculator."""

    def __init__(self, model: Model, loss: LossTable, gating: bool = True, reused: Collection[str] = ()) -> None:
        self.reused = reused
        """The calculators whose stored results stand in for some points. Each is a segment of its own."""
        self.model, self._judge = model, Judge(model, loss)
        edges = [0, *model.known_before.values()] if gating else [0]
        self.gates = {name: BoundGroup(model, *edges[i : i + 2]) for i, name in enumerate(model.known_before) if gating}
        """For each gated stage, the bounds that have become known since the gate before."""
        self._last = BoundGroup(model, edges[-1], len(model.bounds))

    def from_unit(self, unit: Floats, ids: Ints | None = None) -> Batch:
        return self._fill_box(Batch(self.model, len(unit), ids), unit)

    def from_parameters(self, parameters: Columns, ids: Ints | None = None) -> Batch:
        names = self.model.box.names
        batch = Batch(self.model, len(parameters[names[0]]), ids)
        batch.matrix[[batch.rows[name] for name in names]] = values = np.array([parameters[name] for name in names])
        for place in np.flatnonzero(~np.isfinite(values).all(axis=1)):
            batch.reject(~np.isfinite(values[place]), Status.FAILED, f"{names[place]} is not a finite number")
        return self._fill_box(batch, None)

    def _fill_box(self, batch: Batch, unit: Floats | None) -> Batch:
        for points, reason in self.model.box.fill(batch, unit):
            batch.reject(points, Status.UNPHYSICAL, reason)
        return batch

    def compute(self, step: Formula, batch: Batch) -> None:
        if isinstance(step, TermStep):
            _add_term(step.term, batch)
        else:
            batch[step.name] = step.expression(batch)

    def gate(self, stage: Stage, batch: Batch) -> None:
        """Exclude the points that a gated stage is not to see, and count the stage as skipped for all excluded ones."""
        if gate := self.gates.get(stage.name):
            gate.test(batch)
            known = batch.violations[: self.model.known_before[stage.name]]
            batch.status[batch.live & (known > 0).any(axis=0)] = Status.EXCLUDED
        if self.gates:
            batch.skipped += batch.status == Status.EXCLUDED.value

    def refuse_missing(self, stage: Stage, batch: Batch) -> None:
        """Fail the points that lack an input column."""
        for name in stage.interface.needs:
            if (missing := np.isnan(batch[name])).any():
                batch.reject_not_finite(missing, batch[name], f"{stage.name}: its input {name}")

    def conclude(self, batch: Batch) -> Batch:
        self._last.test(batch)
        self._judge.conclude(batch)
        return batch


def _add_term(term: Term, batch: Batch) -> None:
    """A live point without a finite chi2 is rejected. One that a gate has excluded keeps NaN, in the total too."""
    chi2 = term.chi2(batch)
    if chi2.shape != (batch.n,):
        raise ScanError(f"the likelihood term '{term.name}' gave shape {chi2.shape} for {batch.n} points")
    batch[term.column] = chi2
    if (lacking := ~np.isfinite(chi2) & batch.live).any():
        likelihood = term.likelihood
        batch.reject(chi2 == np.inf, Status.UNPHYSICAL, f"{term.column}: the likelihood is zero")
        for text, values in zip((*likelihood.on, *likelihood.needs), term.values(batch), strict=True):
            batch.reject_not_finite(lacking, values, f"{term.column}: {text}")
        batch.reject(lacking, Status.FAILED, f"{term.column}: {likelihood.undefined}")
