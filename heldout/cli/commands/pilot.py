"""`heldout pilot`."""

from typing import Annotated

import typer

import heldout
from heldout.cli.options import Cluster, File, Jobs, KeepGoing, Scheduler, Slots
from heldout.cli.output import show, tell
from heldout.cli.progress import progress


def pilot(
    file: File,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    cluster: Cluster = None,
    slots: Slots = None,
    keep_going: KeepGoing = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no result of an earlier pilot.")] = False,
) -> None:
    """Run the design seeds, and estimate the held-out seeds needed."""
    with progress() as on_progress:
        found = heldout.pilot(
            file,
            jobs=jobs,
            scheduler=scheduler,
            cluster=cluster,
            slots=slots,
            keep_going=keep_going,
            fresh=fresh,
            on_progress=on_progress,
        )
    show(found)
    tell(notice for notice in found.notices if notice.code != "too-few-seeds")  # which the table says
