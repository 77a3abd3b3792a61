"""Judging stored points under a changed manifest, into a new scan folder."""

import json
import logging
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from bsmscout.engine.batch import Batch
from bsmscout.engine.evaluator import Evaluator
from bsmscout.engine.remedies import with_remedies
from bsmscout.engine.saved_work import SavedWork, fingerprint
from bsmscout.engine.signals import stop_requests
from bsmscout.engine.tally import plan_summary
from bsmscout.engine.verification import Irreproducible
from bsmscout.engine.waiting import completed
from bsmscout.errors import InputError, ScanError
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.planning import make_plan
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.manifest.source import Source
from bsmscout.plugin import Findings, Ints
from bsmscout.reader import Folders, Scan
from bsmscout.reader.folder import ScanFolder
from bsmscout.reader.physics import common_box, physics_differences
from bsmscout.reader.pool import Member, pool
from bsmscout.reader.scan import open_folders
from bsmscout.reader.summaries import added, sources_of
from bsmscout.recasting.changes import changes
from bsmscout.recasting.reuse import EarlierScan, RecastInspector
from bsmscout.recasting.reweighting import Reweighting, why_dropped
from bsmscout.recasting.rewriting import Rewriting
from bsmscout.recasting.writer import FolderWriter, new_seed, refuse_place
from bsmscout.result import Result, add_metrics
from bsmscout.session import Session, open_session
from bsmscout.store import folder as folders
from bsmscout.store.commits import replace_file
from bsmscout.store.record import Record
from bsmscout.store.watchlist import Watchlist
from bsmscout.wording import command

log = logging.getLogger("bsmscout")


def recast(
    scans: Folders,
    out: str | os.PathLike[str],
    *,
    manifest: ManifestLike | None = None,
    set: Settings = (),
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> Result:
    """Judge the points of one or several scans under `manifest`, by default the first scan's own, changed by `set`.

    Only calculators that are new or changed, or that a point reaches for the first time, are run.
    """
    sources, out = open_folders(scans), Path(out)
    if not any(source.rows for source in sources):
        raise InputError(f"{sources[0].name} has no stored points")
    if not (folders.is_unfinished_recast(out) and _sources_of_recast(out) == [str(source.path) for source in sources]):
        refuse_place(out, sources)
    with open_session(manifest or sources[0].path / folders.MANIFEST, set, workers, quiet, plugins) as session:
        if manifest is None:
            _widen_box(session.source, sources)
        return _Recast(session, sources, out).run()


def _sources_of_recast(folder: Path) -> list[str]:
    return json.loads((folder / folders.RECAST_SOURCES).read_bytes())


def finish_recast(folder: Path, **options: Any) -> Result:
    """Go on with one that was stopped. The options are those of `recast`."""
    return recast(_sources_of_recast(folder), folder, manifest=folder / folders.MANIFEST, **options)


def _widen_box(source: Source, scans: Sequence[ScanFolder]) -> None:
    """Widen the ranges that the user has not changed, to hold all scans. Points still outside are refused later."""
    saved = Record.read(scans[0].path).manifest["parameters"]
    with suppress(InputError, KeyError):
        for name, ends in common_box(scans)[0].items():
            if source.table("parameters")[name] == saved[name]:
                source.table("parameters")[name]["range"] = ends


class _Recast:
    """One recast, from the checks of its manifest to the finished folder."""

    def __init__(self, session: Session, sources: Sequence[ScanFolder], out: Path) -> None:
        self.session, self.sources, self.out, self.began = session, sources, out, time.monotonic()
        earlier = {source: EarlierScan(source) for source in sources}
        self.origins = {copy: path for scan in earlier.values() for copy, path in scan.record.origins.items()}
        self.origins |= Record.read(out).origins if (out / folders.RECORD).exists() else {}
        self.inspector = RecastInspector(session.pools, list(earlier.values()), self.origins)
        plan = make_plan(session.source, session.registry, self.inspector)
        for scan in earlier.values():
            _refuse_other_parameters(scan, plan)
        self.members, self.notes = pool(sources, plan.model.box.names) if sources[1:] else ([Member(sources[0])], [])
        self.earlier = [earlier[member.folder] for member in self.members]
        all_kept = all(source.summary["keep"] == "all" for source in sources)
        run: dict[str, Any] = {
            "evaluations": sum(member.evaluations for member in self.members),
            "seed": new_seed(sources),
        }
        run |= {} if all_kept else {"keep": "valid"}
        self.plan = replace(plan, run=plan.run.model_copy(update=run), seeds=None)
        self.search = session.search(self.plan)
        packages = {name: each for usage in session.pools.unseen for name, each in usage.packages.items()}
        causes = [
            {stage.name: scan.why_not(stage, plan.model, packages) for stage in plan.model.stages}
            for scan in self.earlier
        ]
        self.reused = [[name for name, cause in each.items() if not cause] for each in causes]
        for name, cause in dict.fromkeys(pair for each in causes for pair in each.items() if pair[1]):
            log.info("The calculator '%s' runs, because %s.", name, cause)

    def run(self) -> Result:
        out, work = self.out, self.out / folders.RECAST / "work"
        with folders.locked(out), stop_requests() as stop:
            try:
                self.record = self._start()
                self.session.join_cluster(self.plan)
                physics, show = fingerprint(self.session.source, self.plan, False), self.session.display.update
                self.work = SavedWork(work, physics, show, f"Stopped. To go on: {command('resume', out)}")
                self.work.stop = stop
                scans = zip(self.earlier, self.reused, strict=True)
                self.changes = [changes(scan, self.plan, self.record, reused) for scan, reused in scans]
                with_remedies(self._evaluator, self._attempt)
            except InputError:
                if not work.exists():
                    shutil.rmtree(out)
                raise
            shutil.rmtree(out / folders.RECAST)
        return add_metrics(Result(out, self.session.registry))

    def _start(self) -> Record:
        """An unfinished recast starts again from the first row. Only the calculators' finished work is taken up."""
        if Path(self.session.source.name) == self.out / folders.MANIFEST:
            return Record.read(self.out)
        (self.out / folders.RECAST).mkdir(exist_ok=True)
        replace_file(self.out / folders.RECAST_SOURCES, json.dumps([str(each.path) for each in self.sources]).encode())
        return self.session.start_folder(self.out, self.plan, None, self.origins)

    def _evaluator(self) -> Evaluator:
        """Where functions turn out to share state, those of one process all run again."""
        pools, stages = self.session.pools, self.plan.model.stages
        reused = {name for each in self.reused for name in each}
        neighbours = {
            a.name for a in stages for b in stages if a is not b and pools.local[a.name] is pools.local[b.name]
        }
        needed = {name.partition("/")[0] for stage in stages for name in stage.interface.needs_files}
        evaluator = Evaluator(
            self.plan,
            pools,
            self.work.watchlist,
            self.plan.run.fail_fast,
            reused=reused - neighbours if pools.isolation.serial else reused,
        )
        # The checks run an unchanged calculator only where a new one may depend on what it leaves behind.
        evaluator.verifier.given = set.intersection(*map(set, self.reused)) - neighbours - needed
        evaluator.verifies &= evaluator.verifier.given >= set(self.inspector.obstacles)
        return evaluator

    def _attempt(self, evaluator: Evaluator) -> None:
        try:
            with closing(FolderWriter(self.out)) as writer:
                self._write(evaluator, writer)
        except Irreproducible as fault:
            self.work.discard()
            if all(fault.stage in each for each in self.reused) and self.session.pools.isolation.serial:
                raise ScanError(f"{fault}\nIt does not give the stored scan's results any more.") from None
            raise

    def _write(self, evaluator: Evaluator, writer: FolderWriter) -> None:
        job = Rewriting(self.plan, self.members, evaluator, writer, self.work, self.inspector.obstacles)
        weighted, lines = any(source.weighted for source in self.sources), list(self.notes)
        if weighted:
            alike = not any(physics_differences(self.sources[0], other) for other in self.sources[1:])
            scan = Scan([source.path for source in self.sources], self.session.registry) if alike else None
            if cause := why_dropped(scan, self.changes):
                lines.append(f"The weights are dropped, because {cause}.")
            job.reweighting = Reweighting(scan) if scan and not cause else None
        elif self.search.sampler.streams:  # its findings describe the valid points
            self.search = self.session.search(self.plan)
            job.listen = self._teach
        for member, earlier, reused, changed in zip(self.members, self.earlier, self.reused, self.changes, strict=True):
            job.add_scan(member, earlier, reused, bool(changed.box))
        completed(evaluator.finish())
        evaluator.conclude()
        findings = self.search.sampler.findings() if self.search.sampler.streams and not weighted else Findings()
        sample, estimate, line = job.reweighting.conclude() if job.reweighting else (None, {}, "")
        lines = [*job.recount.lines(), *lines, *filter(None, [line]), *findings.lines]
        summary = self._summary(job, evaluator) | {"findings": lines, "unsettled": findings.unsettled}
        writer.add_findings(sample, findings.tables["cells"]() if "cells" in findings.tables else None)
        self.record.derived = {key: summary[key] for key in ("unbiased", "sources")}
        self.record.isolation = asdict(self.session.pools.isolation)
        self.record.write((self.out / folders.MANIFEST).read_text(encoding="utf-8"))
        watchlist = Watchlist.joined([*(scan.watchlist for scan in self.earlier), evaluator.watchlist.state()])
        writer.finish([job.recount.new_history()], summary | findings.summary | estimate, self.plan.run.runs, watchlist)

    def _teach(self, batch: Batch, run: Ints) -> None:
        if len(rows := np.flatnonzero(batch.live)):
            self.search.learn(batch.take(rows), run[rows], novelty=False)

    def _summary(self, job: Rewriting, evaluator: Evaluator) -> dict[str, Any]:
        plan, old = self.plan, [member.folder.summary for member in self.members]
        warnings = [
            f"{member.folder.name} kept only its valid points, so points that are allowed after the change of "
            f"{each.loosened} are missing. Resume this scan to find them."
            for member, each in zip(self.members, self.changes, strict=True)
            if each.loosened and member.folder.summary["keep"] == "valid"
        ]
        for text in warnings:
            log.warning("%s", text)
        checks, same_box = evaluator.summary(), not any(each.box for each in self.changes)
        versions = {name: version for each in reversed(old) for name, version in each["versions"].items()}
        return {
            **plan_summary(plan),
            "unbiased": all(each["unbiased"] for each in old) and same_box and not warnings,
            "versions": versions | evaluator.watchlist.packages | plan.model.versions,
            "citations": list(
                dict.fromkeys([*(entry for each in old for entry in each["citations"]), *plan.citations])
            ),
            "state": "finished",
            **job.recount.summary([each.same_bounds for each in self.changes]),
            "seconds": sum(each["seconds"] for each in old) + time.monotonic() - self.began,
            "stage_seconds": added([*(each["stage_seconds"] for each in old), evaluator.pipeline.seconds]),
            **checks,
            "remarks": [*checks["remarks"], *warnings],
            "sources": sources_of(self.members),
        }


def _refuse_other_parameters(earlier: EarlierScan, plan: Plan) -> None:
    """Refuse a manifest with other free parameters than the scan, since these define its points."""
    folder, free = earlier.folder, plan.model.box.names
    for name in (name for name in free if name not in folder.schema.names):
        raise InputError(
            f"{folder.name} has no values for the free parameter {name}. Give it one value, or start a new scan"
        )
    for name in (name for name in Scan(folder.path).parameters if name not in free):
        raise InputError(
            f"{name} is a free parameter in {folder.name}, so it must stay one. To select values, add a constraint"
        )
