"""`heldout demo`."""

from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.commands.run import run
from heldout.cli.options import Jobs
from heldout.cli.output import say


def demo(
    folder: Annotated[
        Path | None, typer.Argument(metavar="[DIR]", help="A new folder. Default: heldout-demo.")
    ] = None,
    jobs: Jobs = None,
) -> None:
    """Freeze, run and report a reconstructed congestion-control study."""
    file = heldout.init_demo(folder)
    say(f"Wrote {file}, a reconstruction of a published study's third round.")
    say(f"Froze it with the digest {heldout.freeze(file).digest}.\n")
    run(file, jobs)
