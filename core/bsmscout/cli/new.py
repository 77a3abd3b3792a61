"""`bsmscout new`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from bsmscout.cli.terminal import say
from bsmscout.wording import command

new = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Write a manifest or a plugin package to start from."
)


@new.command()
def manifest(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Such as scan.toml.")],
    card: Annotated[
        Path | None, typer.Option("--from", metavar="CARD", help="A LesHouches.in, for a scan of SPheno.")
    ] = None,
) -> None:
    """Write a commented scan that runs as it is: of a small Python function, or of SPheno from its input card."""
    from bsmscout import kit

    written = kit.new_manifest(file, card)
    say(f"Wrote {' and '.join(map(str, written))}. Next:\n  {command('run', written[0])}")


@new.command()
def plugin(
    name: Annotated[Path, typer.Argument(metavar="NAME", help="Its name and folder, such as my-model.")],
) -> None:
    """Write an installable package with a working calculator, a manifest and tests."""
    from bsmscout import kit

    short, folder = kit.new_plugin(name), shlex.quote(str(name))
    steps = [f"cd {folder}", 'pip install -e ".[test]"', "pytest", command("run", f"{short}/scan")]
    say("\n  ".join([f"Wrote the package {name}. Next:", *steps]))
