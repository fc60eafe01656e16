"""`heldout pilot`."""

import heldout
from heldout.cli.options import Cluster, File, Jobs, Scheduler
from heldout.cli.output import show, warn
from heldout.cli.progress import progress


def pilot(file: File, jobs: Jobs = None, scheduler: Scheduler = None, cluster: Cluster = None) -> None:
    """Run the design seeds, and estimate the held-out seeds needed."""
    from heldout_reports import pilot_table

    source = heldout.load(file)
    warn(source.warnings)
    with progress() as on_progress:
        assessment = heldout.pilot(
            file, jobs=jobs, scheduler=scheduler, cluster=cluster, on_progress=on_progress
        )
    warn(assessment.cautions)
    show(pilot_table(source.round, assessment))
