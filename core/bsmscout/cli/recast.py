"""`bsmscout recast` and `bsmscout merge`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Quiet, Sets, Workers, calculating, interruptible, say
from bsmscout.closing import closing_summary

Scans = Annotated[list[Path], typer.Argument(metavar="SCAN...", help="Scan folders. They are not changed.")]
Out = Annotated[Path, typer.Option(metavar="DIR", help="A new folder.")]


def recast(
    scans: Scans,
    out: Out,
    manifest: Annotated[str | None, typer.Option(metavar="FILE", help="By default, that of the first scan.")] = None,
    settings: Sets = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Judge stored points under other bounds, likelihood terms or calculators, into a new scan."""
    with calculating():
        from bsmscout import recasting

        result = recasting.recast(scans, out, manifest=manifest, set=settings or (), workers=workers, quiet=quiet)
    if not quiet:
        say(closing_summary(result.folder, result.summary))


def merge(scans: Scans, out: Out, quiet: Quiet = False) -> None:
    """Join scans of the same physics into one."""
    with interruptible():
        from bsmscout import recasting

        result = recasting.merge(scans, out, quiet=quiet)
    if not quiet:
        say(closing_summary(result.folder, result.summary))
