"""`bsmscout eval`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Manifest, Quiet, Sets, Workers, interruptible, say
from bsmscout.wording import status_counts


def evaluate(
    manifest: Manifest,
    points: Annotated[Path, typer.Argument(help="A CSV or Parquet file, or a scan folder.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file to write.")],
    settings: Sets = None,
    all_stages: Annotated[bool, typer.Option("--all-stages", help="Run `when` stages for every point.")] = False,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only N of the points, at random.")] = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Run the calculators and constraints on given points: one output row for each, in order."""
    with interruptible():
        from bsmscout.evaluation import evaluate_to_file

        counts = evaluate_to_file(
            manifest,
            points,
            out,
            set=settings or (),
            all_stages=all_stages,
            sample=sample,
            workers=workers,
            quiet=quiet,
        )
    if not quiet:
        total = sum(counts.values())
        say(f"Wrote {total:,} point{'s' * (total != 1)} to {out}: {status_counts({'counts': counts})}.")
