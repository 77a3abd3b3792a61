"""Running the calculators and constraints on given points."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from bsmscout.engine.signals import stop_requests
from bsmscout.errors import InputError
from bsmscout.evaluation.job import Evaluation
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.manifest.resolved import resolve
from bsmscout.point_source import PointSource
from bsmscout.result import Result
from bsmscout.session import Session, open_session
from bsmscout.store.folder import RECORD
from bsmscout.store.inputs import Inputs
from bsmscout.store.record import Record
from bsmscout.tables import read_table, write_table
from bsmscout.tables.target import refuse_to_replace

Points: TypeAlias = str | os.PathLike[str] | pd.DataFrame


def evaluate(
    manifest: ManifestLike,
    points: Points,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> pd.DataFrame:
    """One row for each of the points (a DataFrame, a CSV or Parquet file, or a scan folder), in their order.

    `all_stages` ignores `when`. `sample` takes that many rows at random, always the same ones.
    """
    with open_session(manifest, set, workers, quiet, plugins) as session:
        job = Evaluation(session, all_stages)
        return pd.concat(list(job.frames(_source(points, job), sample)), ignore_index=True)


def evaluate_to_file(
    manifest: ManifestLike,
    points: Path,
    out: Path,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """As `evaluate`, in bounded memory. Finished work waits in `OUT.partial` until the end. Returns the counts."""
    if out.resolve() == points.resolve() or out.resolve().is_relative_to(points.resolve() / "points"):
        raise InputError(f"{out} would replace or join the input. Choose another --out")
    with open_session(manifest, set, workers, quiet, ()) as session:
        planned = _Planned(**vars(session), made=session.plan())
        _protect_inputs(planned, points, out)
        job = Evaluation(planned, all_stages, out.with_name(f"{out.name}.partial"))

        def frames() -> Iterator[pd.DataFrame]:
            for frame in job.frames(_source(points, job), sample):
                refuse_to_replace(out, job.partial.watchlist.digests, "a calculator")
                yield frame

        with stop_requests() as job.stop_requested:
            write_table(frames(), out)
        job.partial.discard()
        return job.counts


@dataclass
class _Planned(Session):
    """A session whose calculators have been started."""

    made: Plan

    def plan(self, earlier: Record | None = None) -> Plan:
        return self.made


def _protect_inputs(session: _Planned, points: Path, out: Path) -> None:
    """Those of the manifest, and of any scan that the manifest, the points or the seeds come from."""
    inputs, seeds = Inputs(Path(os.devnull)), session.made.seeds.sources if session.made.seeds else []
    resolve(session.source, session.made, inputs)
    refuse_to_replace(out, [*inputs.origins.values(), *seeds], session.source.name)
    for folder in (points, Path(session.source.name).parent, *seeds):
        if (folder / RECORD).is_file():
            Result(folder).protect(out)


def _source(points: Points, job: Evaluation) -> PointSource:
    """The parameters' names tell a file's header from its other comments."""
    if isinstance(points, pd.DataFrame) or not Path(points).is_file():
        return PointSource(points)
    source = PointSource(read_table(Path(points), job.model.box.names))
    source.name = os.fspath(points)
    return source
