"""`bsmscout list`."""

from typing import Annotated

import typer

from bsmscout.cli.terminal import say


def list_plugins(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A plugin, a shipped manifest, or a table such as run.")
    ] = None,
) -> None:
    """List the plugins and shipped manifests, or the options of one."""
    from bsmscout import catalogue
    from bsmscout.display import displaying
    from bsmscout.registry import Registry

    with displaying(True):
        registry = Registry()
    say(catalogue.overview(registry) if name is None else catalogue.entry(registry, name))
