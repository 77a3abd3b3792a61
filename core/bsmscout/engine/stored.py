"""Stored rows as judged batches, without running a calculator."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.steps import Steps
from bsmscout.manifest.box import Formula
from bsmscout.plugin import Ints, Status, as_floats
from bsmscout.status import STATUS_NAMES
from bsmscout.store.parquet import read_part, rows_with, to_numpy


def stored_batches(parts: Sequence[Path], steps: Steps) -> Iterator[tuple[Batch, Ints]]:
    """For each part that has rows: its points, whose ids are the column `point`, and their runs."""
    for path in parts:
        if not len(table := read_part(path)):
            continue
        parameters = {name: as_floats(to_numpy(table[name])) for name in steps.model.box.names}
        batch = steps.from_parameters(parameters, to_numpy(table["point"]))
        for status in (Status.UNPHYSICAL, Status.FAILED):
            if len(rows := np.flatnonzero(rows_with(table["status"], [STATUS_NAMES[status]]) & batch.live)):
                texts, which = np.unique(to_numpy(table["reason"])[rows], return_inverse=True)
                batch.reject_each(rows, [(status, text) for text in texts], which)
        for step in steps.model.steps:
            if isinstance(step, Formula):
                steps.compute(step, batch)
                continue
            steps.gate(step, batch)
            for name in step.interface.provides:
                batch[name] = as_floats(to_numpy(table[name]))
        yield steps.conclude(batch), to_numpy(table["run"])
