"""The arguments that several commands share, and printing."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from bsmscout.wording import printable

Manifest = Annotated[str, typer.Argument(help="A TOML file, or a shipped name such as 3hdm/quickstart.")]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change the manifest, as in run.evaluations=1000. Repeatable."),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="Local workers. By default the job's cores, when that is faster.")
]
Quiet = Annotated[bool, typer.Option("--quiet", help="Print only warnings and errors.")]


def say(text: str, error: bool = False) -> None:
    print(printable(text), file=sys.stderr if error else sys.stdout, flush=True)


@contextmanager
def interruptible() -> Iterator[None]:
    for number in (signal.SIGINT, signal.SIGTERM):  # a shell starts background jobs with SIGINT ignored
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    except KeyboardInterrupt as stop:
        say(str(stop) or "Interrupted.", error=True)
        raise typer.Exit(130) from None


@contextmanager
def calculating() -> Iterator[None]:
    """Around a command that starts calculators, before it imports anything."""
    with interruptible():
        from bsmscout.workers.fork_server import ForkServer

        ForkServer.fork_ahead()
        yield
