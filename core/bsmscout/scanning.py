"""Starting a scan and resuming one."""

import errno
import functools
import importlib
import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from bsmscout.display import Display, displaying
from bsmscout.engine.driver import Driver
from bsmscout.engine.inspection import CrewInspector
from bsmscout.engine.pipeline import Pipeline
from bsmscout.engine.recorder import Recorder
from bsmscout.engine.search import seed_unit
from bsmscout.engine.signals import stop_requests
from bsmscout.errors import InputError, Interrupted, ScanError
from bsmscout.manifest.changes import MACHINE, refuse_changes
from bsmscout.manifest.resolved import SEEDS, calculator_options, resolve, to_toml
from bsmscout.manifest.source import ManifestLike, Settings, read_source
from bsmscout.preparation import Prepared, prepare
from bsmscout.registry import Registry
from bsmscout.result import Result
from bsmscout.store import folder as folders
from bsmscout.store.commits import CHECKPOINT, replace_file
from bsmscout.store.inputs import Inputs, digest, refuse_changed_inputs
from bsmscout.store.packing import read_state
from bsmscout.store.parquet import write_parquet
from bsmscout.store.watchlist import InputChanged, Watchlist
from bsmscout.wording import command
from bsmscout.workers.crew import Crew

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
    with displaying(quiet) as display, Crew(workers) as crew:
        registry = Registry(plugins)
        source = read_source(manifest, set, registry)
        prepared = prepare(source, registry, CrewInspector(crew))
        folder = folders.new_folder(source.name) if out is None else Path(out)
        with _reporting_disk_errors(folder), folders.locked(folder):
            folders.refuse_if_taken(folder)
            inputs = Inputs(folder)
            tables = resolve(source, prepared.plan, inputs)
            copies = inputs.copy()
            if prepared.seeds is not None:
                replace_file(folder / SEEDS, functools.partial(write_parquet, columns=prepared.seeds))
                copies[SEEDS] = {"origin": "", "sha256": digest(folder / SEEDS)}
            _save_manifest(folder, prepared, tables, copies)
            crew.use_copies(calculator_options(tables, folder), _origins(folder, copies))
            return _scan(folder, prepared, crew, display, began, plugins, Watchlist())


def resume(
    folder: str | os.PathLike[str],
    *,
    set: Settings = (),
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
    saved_inputs: bool = False,
    accept: Iterable[str | os.PathLike[str]] = (),
) -> Result:
    """Go on with a stopped scan, or extend a finished one with `set={"run.evaluations": N}`.

    With `saved_inputs`, the scan's own copies of the user's files serve even if the originals have been edited since.
    `accept` names other files that calculators read, whose changes alter no result.
    """
    began, folder = time.monotonic(), Path(folder)
    folders.read_json(folder, folders.RECORD)
    with _reporting_disk_errors(folder), folders.locked(folder), displaying(quiet) as display, Crew(workers) as crew:
        record = folders.read_json(folder, folders.RECORD)
        refuse_changed_inputs(folder, record["inputs"], originals=not saved_inputs)
        exempt = [known["origin"] for known in record["inputs"].values()] if saved_inputs else []
        watchlist = _earlier_reads(folder, accept, exempt)
        registry = Registry(plugins)
        source = read_source(folder / folders.MANIFEST, set, registry)
        origins = {} if saved_inputs else _origins(folder, record["inputs"])
        prepared = prepare(source, registry, CrewInspector(crew, origins, record["outputs"]))
        inputs = Inputs(folder)
        tables = resolve(source, prepared.plan, inputs)
        for path in inputs.origins.values():
            source.blame((), f"{path} is not among the files that this scan started with", "Start a new scan with it.")
        refuse_changes(source, prepared.plan, record, _masked(folder, prepared))
        _save_manifest(folder, prepared, tables, record["inputs"])
        return _scan(folder, prepared, crew, display, began, plugins, watchlist)


def _earlier_reads(folder: Path, accept: Iterable[str | os.PathLike[str]], exempt: list[str]) -> Watchlist:
    """Refuses if one of them has changed. The exempt ones count only if they are read again."""
    if not (folder / CHECKPOINT).exists():
        if (folder / "points").exists():
            raise InputError(f"{folder / CHECKPOINT} is missing, so the scan cannot go on. Its points can be read")
        return Watchlist()
    digests = read_state(folder / CHECKPOINT)["state"]["scan"]["reads"]
    for path in accept:
        digests.pop(os.path.realpath(path), None)
    watchlist = Watchlist(digests)
    if changed := watchlist.changed(sorted(digests.keys() - map(os.path.realpath, exempt))):
        raise InputChanged(changed)
    return watchlist


def _origins(folder: Path, copies: dict[str, dict[str, str]]) -> dict[Path, Path]:
    return {folder.resolve() / name: Path(known["origin"]) for name, known in copies.items()}


def _masked(folder: Path, prepared: Prepared) -> dict[str, Any]:
    """The resolved manifest without the paths that belong to the machine."""
    return resolve(prepared.source, prepared.plan, Inputs(folder, MACHINE))


def _save_manifest(folder: Path, prepared: Prepared, tables: dict[str, Any], copies: Any) -> None:
    record = {
        "format": folders.FORMAT,
        "manifest": _masked(folder, prepared),
        "inputs": copies,
        "outputs": {stage.name: stage.interface.provides for stage in prepared.plan.model.stages},
    }
    files = [
        (folders.MANIFEST, to_toml(tables).encode()),
        (folders.RECORD, json.dumps(record, indent=1).encode()),
    ]
    # Whichever write a kill cuts off, the folder resumes: the manifest marks a new scan, and leads an extension.
    for name, content in files if (folder / folders.MANIFEST).exists() else reversed(files):
        replace_file(folder / name, content)


@contextmanager
def _reporting_disk_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not (folder / folders.MANIFEST).exists():
            raise InputError(f"cannot write the scan folder {folder}: {error}") from error
        cause = "the disk is full" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "cannot write the scan"
        raise ScanError(f"{cause} ({error}). Once that is mended: {command('resume', folder)}") from error


def _scan(
    folder: Path,
    prepared: Prepared,
    crew: Crew,
    display: Display,
    began: float,
    plugins: Iterable[object],
    watchlist: Watchlist,
) -> Result:
    plan = prepared.plan
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":
        importlib.import_module("scipy.linalg")  # it has a BLAS of its own, which can be limited only once it is loaded
    # With one BLAS thread, the sampler's last digits do not depend on how many cores the machine has.
    with stop_requests() as stop_requested, folders.logging_into(folder), threadpool_limits(1, "blas"):
        crew.join_cluster(plan)
        with closing(Recorder(folder, plan)) as recorder:
            pipeline = Pipeline(plan.model, plan.loss, crew.dispatchers)
            driver = Driver(plan, prepared.search, pipeline, recorder, prepared.about)
            if not driver.restore() and prepared.seeds is not None:
                prepared.search.densities.preload(prepared.seeds, seed_unit(plan, prepared.seeds))
            log.debug("Scanning from point %d of %d.", driver.tally.evaluations, plan.run.evaluations)
            driver.watchlist, driver.on_tick = watchlist, lambda: display.update(driver.progress)
            try:
                driver.run(stop_requested, began)
            except Exception:
                log.debug("The scan failed.", exc_info=True)
                raise
        log.debug("The scan is %s after %d points.", driver.state, driver.tally.evaluations)
    if driver.state == "interrupted":
        raise Interrupted(f"Stopped after {driver.tally.evaluations:,} points. To go on: {command('resume', folder)}")
    result = Result(folder, plugins)
    replace_file(folder / folders.SUMMARY, folders.json_bytes({**result.summary, "metrics": result.metrics()}))
    return Result(folder, plugins)
