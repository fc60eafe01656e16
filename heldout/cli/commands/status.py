"""`heldout status`."""

from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.output import show, warn


def status(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="The study's folder.")] = Path(),
) -> None:
    """List every round of a study, with its state and verdicts."""
    found = heldout.status(folder)
    warn(found.warnings)
    show(found)
