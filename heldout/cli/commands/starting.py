"""Commands that start a study: `init`, `demo` and `schema`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

import heldout
from heldout.cli.commands.running import run
from heldout.cli.options import Jobs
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


def schema() -> None:
    """Print the hypothesis file's JSON Schema, for editors."""
    say(json.dumps(heldout.schema(), indent=2))
