"""Running the calculators and constraints on given points."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from bsmscout.engine.signals import stop_requests
from bsmscout.errors import InputError
from bsmscout.evaluation.job import Evaluation
from bsmscout.manifest.plan import Plan
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.manifest.resolved import resolve
from bsmscout.manifest.source import Source
from bsmscout.point_source import PointsLike
from bsmscout.session import open_session
from bsmscout.store.folder import RECORD
from bsmscout.store.inputs import Inputs
from bsmscout.store.protection import protect_files, protect_scan
from bsmscout.tables import write_table


def evaluate(
    manifest: ManifestLike,
    points: PointsLike,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    columns: Mapping[str, int | str] | None = None,
    workers: int | None = None,
    quiet: bool = False,
    plugins: Iterable[object] = (),
) -> pd.DataFrame:
    """One row for each of the points (a DataFrame, a CSV or Parquet file, or one or several scans), in their order.

    `all_stages` ignores `when`. `sample` takes that many rows at random, always the same ones.
    `columns` says where a parameter is in the table, by its place from 1 or by the table's own name.
    """
    with open_session(manifest, set, workers, quiet, plugins) as session:
        return pd.concat(Evaluation(session, all_stages).run(points, sample, list, columns), ignore_index=True)


def evaluate_to_file(
    manifest: ManifestLike,
    points: Sequence[Path],
    out: Path,
    *,
    set: Settings = (),
    all_stages: bool = False,
    sample: int | None = None,
    columns: Mapping[str, int | str] | None = None,
    workers: int | None = None,
    quiet: bool = False,
) -> dict[str, int]:
    """As `evaluate`, in bounded memory. Finished work waits in `OUT.partial` until the end. Returns the counts."""
    if any(
        out.resolve() == path or out.resolve().is_relative_to(path / "points") for path in map(Path.resolve, points)
    ):
        raise InputError(f"{out} would replace or join the input. Choose another --out")
    with open_session(manifest, set, workers, quiet, ()) as session:
        job = Evaluation(session, all_stages, out.with_name(f"{out.name}.partial"))
        _protect_inputs(session.source, job.plan, points, out)

        def guarded(frames: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            for frame in frames:
                protect_files(job.work.watchlist.digests, "a calculator", out)
                yield frame

        with stop_requests() as job.work.stop:
            job.run(points, sample, lambda frames: write_table(guarded(frames), out), columns)
        job.work.discard()
        return job.work.counts


def _protect_inputs(source: Source, plan: Plan, points: Sequence[Path], out: Path) -> None:
    """Those of the manifest, and of any scan that the manifest, the points or the seeds come from."""
    inputs, seeds = Inputs(), plan.seeds.sources if plan.seeds else []
    resolve(source, plan, inputs)
    protect_files([*inputs.origins.values(), *seeds], source.name, out)
    for folder in (*points, Path(source.name).parent, *seeds):
        if (folder / RECORD).is_file():
            protect_scan(folder, out)
