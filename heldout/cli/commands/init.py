"""`heldout init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.output import say


def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder, made if need be.")],
    runner: Annotated[
        str, typer.Option(metavar="KIND", help="engine, command, python, htsim or external.")
    ] = "engine",
) -> None:
    """Write a small, commented study that runs as it is."""
    file = heldout.init(folder, runner=runner)
    say(f"Wrote {file}. Its first lines say what comes next, beginning with:")
    say(f"  heldout check {shlex.quote(str(file))}")
