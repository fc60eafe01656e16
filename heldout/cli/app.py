"""The commands, in the groups and the order in which `--help` lists them."""

from collections.abc import Callable
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

import heldout
from heldout.cli.commands.check import check
from heldout.cli.commands.exchange import import_results, plan
from heldout.cli.commands.reading import explain, export, report, status
from heldout.cli.commands.registering import draw, freeze
from heldout.cli.commands.running import pilot, replicate, run
from heldout.cli.commands.sim import sim
from heldout.cli.commands.starting import demo, init, schema
from heldout.cli.commands.verify import verify
from heldout.cli.output import say

_GROUPS: dict[str, dict[str, Callable[..., object]]] = {
    "Everyday commands": {"init": init, "check": check, "pilot": pilot, "freeze": freeze, "run": run},
    "Reading the results": {"status": status, "report": report, "export": export, "explain": explain},
    "Checking a study, and seeds chosen by others": {"verify": verify, "replicate": replicate, "draw": draw},
    "Runs made elsewhere": {"plan": plan, "import": import_results},
    "Other commands": {"demo": demo, "sim": sim, "schema": schema},
}


class _GroupedHelp(TyperGroup):
    """Typer groups commands only when Rich writes the help, and Rich exits with 1 on a broken pipe."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, names in _GROUPS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(name.ljust(width), self.commands[name].get_short_help_str(200)) for name in names]
                )


app = typer.Typer(
    cls=_GroupedHelp,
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


for _group in _GROUPS.values():
    for _name, _command in _group.items():
        app.command(_name)(_command)
