"""`heldout report`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import heldout
from heldout.cli.options import File
from heldout.cli.output import complain, say


def report(
    file: File,
    format: Annotated[
        Literal["md", "html", "json", "tex", "junit"], typer.Option(help="The report's form.")
    ] = "md",
    template: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A folder of template overrides.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="F", help="Write here. Default: REPORT<round> beside the file.")
    ] = None,
) -> None:
    """Write the report from the record: for readers, programs, a paper or CI."""
    path = heldout.report(file, format, template=template, output=output)
    say(f"Wrote {path}")
    if not path.parent.resolve().is_relative_to(file.parent.resolve()):
        complain("It lies outside the study, so heldout will not update it when the record grows.")
