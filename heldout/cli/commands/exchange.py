"""`heldout plan` and `heldout import`, for runs made elsewhere."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.codes import ExitCode
from heldout.cli.commands.run import present
from heldout.cli.options import File


def plan(file: File) -> None:
    """Print the frozen plan as CSV, for runs made elsewhere."""
    # As bytes, since a table that other programs read must not depend on the locale.
    sys.stdout.buffer.write(heldout.plan(file).encode())


def import_results(
    file: File,
    results: Annotated[Path, typer.Argument(metavar="RESULTS.csv", help="run_id, and a column per metric.")],
) -> ExitCode:
    """Take results of runs made elsewhere, judge, and write the report."""
    return present(heldout.import_results(file, results))
