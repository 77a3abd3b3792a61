"""`bsmscout export`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Quiet, Workers, interruptible, say


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A scan folder.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="A .csv or .parquet file, or NAME.slha: a folder with a file per point."),
    ],
    where: Annotated[str | None, typer.Option(metavar="EXPR", help='Only where this holds: "mC1 < 150".')] = None,
    columns: Annotated[str | None, typer.Option(metavar="A,B,...", help="Only these columns of a table.")] = None,
    file: Annotated[str | None, typer.Option(metavar="CALCULATOR/FILE", help="The SLHA file to export.")] = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Write the valid points as CSV, as Parquet, or as one SLHA file each."""
    with interruptible():
        from bsmscout import export as exporting

        names = columns.replace(",", " ").split() if columns else None
        count = exporting.export(folder, out, where=where, columns=names, file=file, workers=workers)
    if not quiet:
        say(f"Wrote {count:,} valid {'point' if count == 1 else 'points'} to {out}.")
