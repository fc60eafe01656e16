"""The commands, in the order in which `--help` lists them."""

from typing import Annotated

import typer

import heldout
from heldout.cli import after, before, runs
from heldout.cli.explain import explain
from heldout.cli.output import say
from heldout.cli.sim import sim

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done, 1 a hypothesis failed, 2 bad input, 3 incomplete, 4 differs from what was "
    "frozen, 5 a fault in heldout.",
)


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"heldout {heldout.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Preregister a claim, test it on seeds that nobody could know, and publish the verdict."""


app.command()(before.init)
app.command()(before.check)
app.command()(before.pilot)
app.command()(before.freeze)
app.command()(runs.run)
app.command()(after.report)
app.command()(after.verify)
app.command()(after.status)
app.command()(explain)
app.command()(runs.plan)
app.command("import")(runs.import_results)
app.command()(runs.demo)
app.command()(sim)
app.command()(before.schema)
