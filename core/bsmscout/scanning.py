"""Starting a scan and resuming one."""

import errno
import importlib
import logging
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from threadpoolctl import threadpool_limits

from bsmscout.attempts import Attempts
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.search import Search
from bsmscout.engine.signals import stop_requests
from bsmscout.engine.verification import Irreproducible
from bsmscout.engine.waiting import completed
from bsmscout.errors import InputError, Interrupted, ScanError
from bsmscout.manifest.changes import MACHINE, blame_new_programs, refuse_changes
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.manifest.resolved import resolve, to_toml
from bsmscout.plugin import State
from bsmscout.result import Result, add_metrics
from bsmscout.session import Session, open_session
from bsmscout.store import folder as folders
from bsmscout.store.commits import saved_scan
from bsmscout.store.inputs import Inputs
from bsmscout.store.migrations import upgrade_parameters
from bsmscout.store.record import Record
from bsmscout.store.watchlist import Watchlist
from bsmscout.wording import command
from bsmscout.workers.pools import Isolation

log = logging.getLogger("bsmscout")


def run(
    manifest: ManifestLike,
    out: str | os.PathLike[str] | None = None,
    *,
    set: Settings = (),
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> Result:
    """Scan. `manifest` is a file, a shipped name or a dict; `set` changes it, as in `{"run.evaluations": 1000}`.

    `out` is a new or empty folder, by default under ./scans. Ctrl-C saves the scan and raises `KeyboardInterrupt`.
    """
    began = time.monotonic()
    if out is not None:
        folders.refuse_if_taken(Path(out))
    with open_session(manifest, set, workers, quiet, plugins) as session:
        plan = session.plan()
        search, watchlist = session.search(plan), Watchlist()
        evaluator = Evaluator(plan, session.pools, watchlist, plan.run.fail_fast)
        evaluator.domains.check_box()
        folder = folders.new_folder(session.source.name) if out is None else Path(out)
        with _reporting_disk_errors(folder), folders.locked(folder):
            folders.refuse_if_taken(folder)
            record = session.start_folder(folder, plan, search.seeds, {})
            return _scan(record, session, search, evaluator, began)


def resume(
    folder: str | os.PathLike[str],
    *,
    set: Settings = (),
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
    saved_inputs: bool = False,
    accept: Iterable[str | os.PathLike[str]] = (),
    retry_failed: bool = False,
) -> Result:
    """Go on with a stopped scan, or extend a finished one with `set={"run.evaluations": N}`.

    With `saved_inputs`, the scan's own copies of the user's files serve even if the originals have been edited since.
    `accept` names other files that calculators read, or programs and packages, whose changes alter no result.
    With `retry_failed`, the stored points that failed are evaluated again first.
    """
    began, folder, accepted = time.monotonic(), Path(folder), [os.fspath(each) for each in accept]
    if refusal := Record.read(folder).refusal:  # before the lock, which would otherwise be made in any folder
        raise InputError(f"this scan cannot go on, because {refusal} Then start a new scan.")
    if folders.is_unfinished_recast(folder):
        from bsmscout.recasting import finish_recast

        finish_recast(folder, workers=workers, quiet=quiet, plugins=(plugins := list(plugins)))
    with _reporting_disk_errors(folder), folders.locked(folder):
        record = Record.read(folder)
        moved = record.follow_move()
        record.refuse_changed_inputs(originals=not saved_inputs)
        earlier, copied = saved_scan(folder), list(map(str, record.origins.values()))
        watchlist = (
            Watchlist.resumed(earlier["watchlist"], accepted, copied, saved_inputs, moved) if earlier else Watchlist()
        )
        with open_session(folder / folders.MANIFEST, set, workers, quiet, plugins) as session:
            upgrade_parameters(session.source.table("parameters"), folders.read_json(folder, folders.RECORD)["format"])
            session.pools.restart(Isolation(**record.isolation))
            source, plan = session.source, session.plan(replace(record, inputs={}) if saved_inputs else record)
            search, inputs = session.search(plan), Inputs(folder)
            tables = resolve(source, plan, inputs)
            for path in inputs.origins.values():
                cause = f"{path} is not among the files that this scan started with"
                source.blame((), cause, "Start a new scan with it.")
            blame_new_programs(source, plan, earlier.get("versions", {}), accepted)
            before, record.manifest = record.manifest, resolve(source, plan, Inputs(folder, MACHINE))
            refuse_changes(source, plan, before, record.manifest, record.outputs)
            untouched = earlier and earlier["search"]["sampler"] is earlier["evaluator"] is None and not retry_failed
            if untouched and plan.run.evaluations == before["run"]["evaluations"]:
                return Result(folder, session.registry)  # a recast or a merge keeps its findings until it is extended
            evaluator = Evaluator(plan, session.pools, watchlist, plan.run.fail_fast)
            if earlier:
                _check_stored_points(folder, evaluator, earlier["evaluator"])
            record.write(to_toml(tables))
            return _scan(record, session, search, evaluator, began, retry_failed)


def _check_stored_points(folder: Path, evaluator: Evaluator, state: State | None) -> None:
    evaluator.resume(state, sorted((folder / "points").glob("part-*.parquet")))
    try:
        completed(evaluator.verifier.check_references())
    except Irreproducible as fault:
        cause = "A data file, a program or a package has changed. Restore it, or start a new scan."
        if state is None:  # these rows have never been checked
            cause += " If nothing has changed, the calculator's results depend on more than the point."
        raise InputError(f"the physics is not what this scan started with\n  {fault}\n  {cause}") from None


@contextmanager
def _reporting_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not (folder / folders.MANIFEST).exists():
            raise InputError(f"cannot write the scan folder {folder}: {error}") from error
        cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "cannot write the scan"
        raise ScanError(f"{cause} ({error}). When it can be written again: {command('resume', folder)}") from error


def _scan(
    record: Record, session: Session, search: Search, evaluator: Evaluator, began: float, retry: bool = False
) -> Result:
    folder = record.folder
    if sys.modules.keys() & {"numba", "scipy"}:
        importlib.import_module("scipy.linalg")  # it has a BLAS of its own, which can be limited only once it is loaded
    # With one BLAS thread, the sampler's last digits do not depend on how many cores the machine has.
    with stop_requests() as stop, folders.logging_into(folder), threadpool_limits(1, "blas"):
        session.join_cluster(search.plan)
        driver = Attempts(record, session, stop, began).run(search, evaluator, retry)
        log.debug("The scan is %s after %d points.", driver.state, driver.tally.evaluations)
    if driver.state == "interrupted":
        raise Interrupted(f"Stopped after {driver.tally.evaluations:,} points. To go on: {command('resume', folder)}")
    return add_metrics(Result(folder, session.registry))
