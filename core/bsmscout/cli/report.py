"""`bsmscout report`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.selecting import Where, all_of, split_columns
from bsmscout.cli.terminal import interruptible, say


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="A scan folder, or several to compare.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default DIR/report.html, or comparison.html for several.")
    ] = None,
    plane: Annotated[
        list[str] | None,
        typer.Option(metavar="X,Y", help="Show this plane of columns or expressions, not the manifest's. Repeatable."),
    ] = None,
    where: Where = None,
    kind: Annotated[
        str | None,
        typer.Option("--kind", metavar="KIND", help="Draw planes as points, outline, exclusion or contours."),
    ] = None,
    colour: Annotated[
        str | None,
        typer.Option("--colour", "--color", metavar="COLUMN", help='Colour by this, or by "min(COLUMN)", max or mean.'),
    ] = None,
    table: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Take the colour from this output of `eval`; one for each scan."),
    ] = None,
) -> None:
    """Write one HTML page about the scans, and its figures as PDF files."""
    planes = [split_columns(text) for text in plane or ()]
    with interruptible():
        from bsmscout.report import write

        page = write(folders, out, colour=colour, planes=planes, tables=table or (), where=all_of(where), kind=kind)
    say(f"Wrote {page}, and its figures as PDF files in {page.with_name(page.stem)}-figures.")
