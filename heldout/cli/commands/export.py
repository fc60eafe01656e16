"""`heldout export`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

import heldout
from heldout.cli.options import File
from heldout.cli.output import say


def export(
    file: File,
    table: Annotated[
        Literal["runs", "pairs", "results"], typer.Option(help="What a row stands for.")
    ] = "runs",
    output: Annotated[Path | None, typer.Option(metavar="F", help="Write here. Default: print it.")] = None,
    phrase: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Export the replication with this phrase.")
    ] = None,
) -> None:
    """Write the runs, pairs or results as tidy CSV."""

    from heldout_reports import csv_text

    rows = heldout.export(file, table, output=output, phrase=phrase)
    if output is None:
        # As bytes, since a table that other programs read must not depend on the locale.
        sys.stdout.buffer.write(csv_text(rows).encode())
    else:
        say(f"Wrote {output}")
