"""Running the calculators and constraints on given points."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from bsmscout.engine.signals import stop_requests
from bsmscout.errors import InputError
from bsmscout.evaluation.job import Evaluation
from bsmscout.manifest.reading import ManifestLike, Settings
from bsmscout.point_source import PointSource
from bsmscout.session import open_session
from bsmscout.tables import write_table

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
        frames = Evaluation(session, all_stages).frames(PointSource(points), sample)
        return pd.concat(list(frames), ignore_index=True)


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
        job = Evaluation(session, all_stages, out.with_name(f"{out.name}.partial"))
        with stop_requests() as job.stop_requested:
            write_table(job.frames(PointSource(points), sample), out)
        job.partial.discard()
        return job.counts
