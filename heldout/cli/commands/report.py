"""`heldout report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import heldout
from heldout.cli.options import File
from heldout.cli.output import say


def report(
    file: File,
    format: Annotated[Literal["md", "html", "json"], typer.Option(help="The report's form.")] = "md",
    template: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of template overrides.")
    ] = None,
) -> None:
    """Write REPORT<round>.md, .html or .json from the record."""
    say(f"Wrote {heldout.report(file, format, template=template)}")
