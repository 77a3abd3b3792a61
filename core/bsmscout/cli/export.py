"""`bsmscout export`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.selecting import Where, all_of, split_columns
from bsmscout.cli.terminal import Quiet, Sets, Workers, interruptible, say
from bsmscout.errors import InputError
from bsmscout.wording import counted


def export(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="A scan folder, or several of one physics.")],
    out: Annotated[
        Path,
        typer.Option(metavar="FILE", help="A .csv, .parquet or .tex table, .txt for GetDist, or a folder NAME.slha."),
    ],
    where: Where = None,
    columns: Annotated[
        list[str] | None, typer.Option(metavar="A,B,...", help="Only these columns or expressions. Repeatable.")
    ] = None,
    pick: Annotated[int | None, typer.Option(metavar="N", help="Only N benchmark points, well apart.")] = None,
    outline: Annotated[str | None, typer.Option(metavar="X,Y", help="The outline of this plane, not points.")] = None,
    file: Annotated[list[str] | None, typer.Option(metavar="CALCULATOR/FILE", help="The SLHA file to export.")] = None,
    settings: Sets = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Write the valid points as a table, as a chain for GetDist, or as one SLHA file each."""
    if file and len(file) > 1:
        raise InputError("--file is given more than once. Export each into a folder of its own")
    plane = (split_columns(outline) or [outline]) if outline is not None else None
    names = [name for text in columns or () for name in split_columns(text)]
    with interruptible():
        from bsmscout import export as exporting
        from bsmscout.reader import Scan
        from bsmscout.tables import SUFFIXES

        scan = Scan(folders)
        count = exporting.export(
            scan,
            out,
            where=all_of(where),
            columns=names,
            file=file[0] if file else None,
            pick=pick,
            outline=plane,
            set=settings or (),
            workers=workers,
        )
    if not quiet:
        say(f"Wrote {counted(count, 'corner' if plane else 'valid point')} to {out}.")
        if scan.weight_column and out.suffix.lower() in SUFFIXES and not (pick or plane):
            say(f"They are a fair sample only when weighted by the column '{scan.weight_column}'.")
