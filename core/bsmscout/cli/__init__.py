"""The command line. Each command imports what it needs when it runs, so that `--help` answers at once."""

import gc
import os
import sys
from typing import Annotated

import typer

from bsmscout.cli.check import check
from bsmscout.cli.evaluate import evaluate
from bsmscout.cli.export import export
from bsmscout.cli.list import list_plugins
from bsmscout.cli.new import new
from bsmscout.cli.recast import merge, recast
from bsmscout.cli.report import report
from bsmscout.cli.scan import resume, run
from bsmscout.cli.schema import schema
from bsmscout.cli.terminal import say
from bsmscout.errors import BsmscoutError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(run)
app.command()(resume)
app.command()(check)
app.command("eval")(evaluate)
app.command()(recast)
app.command()(merge)
app.command()(report)
app.command()(export)
app.command("list")(list_plugins)
app.command()(schema)
app.add_typer(new, name="new")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        say(f"bsmscout {version('bsmscout')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Find and map the allowed regions of models beyond the Standard Model.

    To see it work: bsmscout run 3hdm/quickstart
    """


def main() -> None:
    # The driver's matrices are small: threads in BLAS would only spin, and take the workers' cores.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")  # looking for them reads every installed package
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    try:
        app(prog_name="bsmscout")
    except (BsmscoutError, OSError) as error:
        say(f"Error: {error}", error=True)
        sys.exit(getattr(error, "exit_status", 1))
    except MemoryError as error:
        say(f"Error: there is not enough memory ({error}). A lower run.batch or run.runs needs less.", error=True)
        sys.exit(1)
    finally:
        gc.freeze()  # spares the interpreter a last walk through all of them
