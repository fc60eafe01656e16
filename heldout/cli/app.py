"""The commands, in the order in which `--help` lists them."""

from typing import Annotated

import typer

import heldout
from heldout.cli.commands.check import check
from heldout.cli.commands.demo import demo
from heldout.cli.commands.draw import draw
from heldout.cli.commands.exchange import import_results, plan
from heldout.cli.commands.explain import explain
from heldout.cli.commands.freeze import freeze
from heldout.cli.commands.init import init
from heldout.cli.commands.pilot import pilot
from heldout.cli.commands.replicate import replicate
from heldout.cli.commands.report import report
from heldout.cli.commands.run import run
from heldout.cli.commands.schema import schema
from heldout.cli.commands.sim import sim
from heldout.cli.commands.status import status
from heldout.cli.commands.verify import verify
from heldout.cli.output import say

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


app.command()(init)
app.command()(check)
app.command()(pilot)
app.command()(freeze)
app.command()(run)
app.command()(report)
app.command()(verify)
app.command()(status)
app.command()(draw)
app.command()(replicate)
app.command()(explain)
app.command()(plan)
app.command("import")(import_results)
app.command()(demo)
app.command()(sim)
app.command()(schema)
