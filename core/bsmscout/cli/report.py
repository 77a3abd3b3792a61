"""`bsmscout report`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import interruptible, say


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="A scan folder, or several to compare.")],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default DIR/report.html, or comparison.html for several.")
    ] = None,
    colour: Annotated[
        str | None, typer.Option("--colour", "--color", metavar="COLUMN", help="Colour the planes by this column.")
    ] = None,
    plane: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Show this plane, not the manifest's. May be repeated.")
    ] = None,
    table: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Take the colour from this output of `eval`; one for each scan."),
    ] = None,
) -> None:
    """Write one HTML page about the scans, and its figures as PDF files."""
    with interruptible():
        from bsmscout.report import write

        planes = [pair.replace(",", " ").split() for pair in plane or ()]
        page = write(folders, out, colour=colour, planes=planes, tables=table or ())
    say(f"Wrote {page}, and its figures as PDF files in {page.with_name(page.stem)}-figures.")
