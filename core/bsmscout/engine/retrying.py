"""Evaluating the failed points of a scan again, and putting the results in their place."""

import logging

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.driver import Driver
from bsmscout.engine.stored import stored_batches
from bsmscout.engine.waiting import Waiting
from bsmscout.errors import InputError
from bsmscout.plugin import Columns, Ints, Status
from bsmscout.status import STATUS_NAMES
from bsmscout.store.folder import is_weighted
from bsmscout.store.parquet import parts_in, read_part, to_numpy
from bsmscout.store.parts import Parts
from bsmscout.store.withdrawal import VERIFIED

log = logging.getLogger("bsmscout")

_AT_ONCE = 64
"""Points for each worker between two checkpoints."""


def retry_failures(driver: Driver) -> Waiting[None]:
    """The rows and the counts change, which may outdate the sampler of a map or a fit.

    A new valid point may contradict its answer, and any other new result may remove what keeps it unsettled.
    The estimate of a weighted sample is kept, because its interval allows for the points that failed.
    """
    sampler, valid = driver.search.sampler, int(driver.tally.counts[Status.VALID])
    findings = sampler.findings()
    weighted = bool(findings.sample) or is_weighted(findings.summary)
    evaluator, folder, before = driver.evaluator, driver.recorder.folder, int(driver.tally.counts[Status.FAILED])
    if before and driver.plan.run.keep != "all":
        raise InputError(
            '--retry-failed needs the failed points, and with run.keep = "valid" the scan did not store them'
        )
    for index, path in enumerate(parts_in(folder / "points") if before else ()):
        for stored, run in stored_batches([path], evaluator.steps):
            size = _AT_ONCE * evaluator.pipeline.dispatcher.slots
            for rows in (stored.failed[start : start + size] for start in range(0, len(stored.failed), size)):
                old = stored.take(rows)
                batch = yield from evaluator.evaluate(
                    evaluator.steps.from_parameters(old, driver.search.open.new_ids(old.n))
                )
                yield from evaluator.finish()
                driver.tally.replace_failures(map(old.reason, range(old.n)), batch, run[rows], old.ids)
                _replace_rows(driver, index, rows, batch, old.ids)
                news = batch.live.any() or (findings.unsettled and len(batch.failed) < batch.n)
                driver.search.outdated |= sampler.streams and not weighted and bool(news)
                driver.checkpoint()
                driver.recorder.commits.keep(VERIFIED, driver.recorder.commits.last)
                driver.recorder.commits.wait()  # the next points may lie in the same part
    log.info("%d of %d failed points have failed again.", driver.tally.counts[Status.FAILED], before)
    if weighted and (new := driver.tally.counts[Status.VALID] - valid):
        log.warning("%d of them are valid now. They have weight 0, and the estimate still counts them as failed.", new)


def _replace_rows(driver: Driver, index: int, rows: Ints, batch: Batch, point: Ints) -> None:
    recorder, model = driver.recorder, driver.plan.model
    with recorder.points.editing(index) as part:
        codes, reasons = batch.reason_column(model)
        verdict: Columns = {"status": batch.status, "reason": part.encode("reason", reasons)[codes], "loss": batch.loss}
        for name, values in (*verdict.items(), *((name, batch[name]) for name in model.columns)):
            part.column(name)[rows] = values
    recorder.keep_files(batch, point)
    for place, path in enumerate(parts_in(recorder.folder / "history")):
        table = read_part(path, ["first_point", "evaluations"])
        if not len(table):
            continue
        first, sizes = (to_numpy(table[name]) for name in table.column_names)
        if len(inside := np.flatnonzero((point >= first[0]) & (point < first[-1] + sizes[-1]))):
            with recorder.history.editing(place) as part:
                owners = first.searchsorted(point[inside], side="right") - 1
                _replace_in_history(part, owners, batch.take(inside))


def _replace_in_history(part: Parts, owners: Ints, batch: Batch) -> None:
    """Count the points in place of failures, each in its row of the history."""
    mean, valid, excluded = map(part.column, ("mean_loss", "valid", "excluded"))
    total = np.nan_to_num(mean) * (valid + excluded)
    np.add.at(total, owners, np.nan_to_num(batch.loss, posinf=0.0))
    np.minimum.at(part.column("best_loss"), owners, batch.loss)
    np.subtract.at(part.column("failed"), owners, 1)
    for status, name in enumerate(STATUS_NAMES):
        np.add.at(part.column(name), owners, batch.status == status)
    mean[owners] = (total / np.where(valid + excluded, valid + excluded, np.nan))[owners]
