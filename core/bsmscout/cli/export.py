"""`bsmscout export`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Quiet, Workers, interruptible, say
from bsmscout.errors import InputError


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A scan folder.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="A .csv or .parquet file, or NAME.slha: a folder with a file per point."),
    ],
    where: Annotated[
        list[str] | None, typer.Option(metavar="EXPR", help='Only where this holds: "mC1 < 150". Repeatable.')
    ] = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B,...", help="Only these columns of a table. Repeatable.")
    ] = None,
    file: Annotated[list[str] | None, typer.Option(metavar="CALCULATOR/FILE", help="The SLHA file to export.")] = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Write the valid points as CSV, as Parquet, or as one SLHA file each."""
    if file and len(file) > 1:
        raise InputError("--file is given more than once. Export each into a folder of its own")
    with interruptible():
        from bsmscout import export as exporting
        from bsmscout.result import Result
        from bsmscout.tables import SUFFIXES

        names = " ".join(columns or ()).replace(",", " ").split()
        condition = " and ".join(f"({each})" for each in where) if where and len(where) > 1 else "".join(where or ())
        spectrum = file[0] if file else None
        count = exporting.export(folder, out, where=condition, columns=names, file=spectrum, workers=workers)
    if not quiet:
        say(f"Wrote {count:,} valid {'point' if count == 1 else 'points'} to {out}.")
        if (weight := Result(folder).weight_column) and out.suffix.lower() in SUFFIXES:
            say(f"They are a uniform sample only when weighted by the column '{weight}'.")
