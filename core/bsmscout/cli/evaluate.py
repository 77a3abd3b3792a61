"""`bsmscout eval`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Manifest, Quiet, Sets, Workers, calculating, say
from bsmscout.errors import InputError
from bsmscout.wording import counted, status_counts


def evaluate(
    manifest: Manifest,
    points: Annotated[list[Path], typer.Argument(help="A CSV or Parquet file, or one or several scan folders.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file to write.")],
    settings: Sets = None,
    all_stages: Annotated[bool, typer.Option("--all-stages", help="Run `when` stages for every point.")] = False,
    sample: Annotated[int | None, typer.Option(metavar="N", min=1, help="Only N of the points, at random.")] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column", metavar="NAME=PLACE", help="Take NAME from this column: its place from 1, or its name."
        ),
    ] = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Run the calculators and constraints on given points: one output row for each, in order."""
    with calculating():
        from bsmscout.evaluation import evaluate_to_file

        counts = evaluate_to_file(
            manifest,
            points,
            out,
            set=settings or (),
            all_stages=all_stages,
            sample=sample,
            columns=dict(map(_column, columns or ())),
            workers=workers,
            quiet=quiet,
        )
    if not quiet:
        say(f"Wrote {counted(sum(counts.values()), 'point')} to {out}: {status_counts({'counts': counts})}.")


def _column(text: str) -> tuple[str, int | str]:
    name, _, place = map(str.strip, text.partition("="))
    if not (name and place):
        raise InputError(f"--column {text[:60]}: expected NAME=PLACE, as in --column mass=3")
    return name, int(place) if place.isdecimal() and len(place) < 10 else place
