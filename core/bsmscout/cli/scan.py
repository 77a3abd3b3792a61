"""`bsmscout run` and `bsmscout resume`."""

from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import Manifest, Quiet, Sets, Workers, calculating, say
from bsmscout.closing import closing_summary


def run(
    manifest: Manifest,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A new folder. By default, one under ./scans.")
    ] = None,
    settings: Sets = None,
    workers: Workers = None,
    quiet: Quiet = False,
) -> None:
    """Scan. Never overwrites a scan."""
    with calculating():
        from bsmscout import scanning

        result = scanning.run(manifest, out, set=settings or (), workers=workers, quiet=quiet)
    if not quiet:
        say(closing_summary(result.folder, result.summary))


def resume(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The scan's folder.")],
    settings: Sets = None,
    workers: Workers = None,
    quiet: Quiet = False,
    saved_inputs: Annotated[
        bool, typer.Option("--saved-inputs", help="Use the scan's own copies of files that you have edited since.")
    ] = False,
    accept: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="A file, program or package whose change alters no result. Repeatable."),
    ] = None,
    retry_failed: Annotated[
        bool, typer.Option("--retry-failed", help="First evaluate the failed points again.")
    ] = False,
) -> None:
    """Continue a stopped scan, or extend a finished one with --set run.evaluations=N."""
    with calculating():
        from bsmscout import scanning

        result = scanning.resume(
            folder,
            set=settings or (),
            workers=workers,
            quiet=quiet,
            saved_inputs=saved_inputs,
            accept=accept or (),
            retry_failed=retry_failed,
        )
    if not quiet:
        say(closing_summary(result.folder, result.summary))
