"""Carrying out runs, on this machine's cores or on a Dask cluster."""

from collections.abc import Callable, Sequence

from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Run
from heldout_prereg.record.pins import PinSet
from heldout_validation.execution.cluster import execute_on_cluster
from heldout_validation.execution.dispatch import Log, Progress
from heldout_validation.execution.local import execute_locally
from heldout_validation.execution.probes import probe_seeds
from heldout_validation.runners import Runner

__all__ = ["Log", "Progress", "execute", "probe_seeds"]


def execute(
    runner: Runner,
    runs: Sequence[Run],
    log: Log,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    pins: PinSet | None = None,
    on_progress: Callable[[Progress], None] | None = None,
) -> None:
    """Carry out `runs`, at most `jobs` at a time, telling `log` of each start and each result.

    A run that fails is a result like any other. `log` and `on_progress` are called from other threads, one at
    a time. Dask workers hold their own view of the study against `pins`; on this machine the record's log
    does that. Whatever is raised, no process is left running.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"the number of jobs must be at least 1, not {jobs}")
    if scheduler is None or not runs or not runner.traits.witnessed:
        execute_locally(runner, runs, log, jobs=jobs, on_progress=on_progress)
    else:
        execute_on_cluster(
            runner, runs, log, address=scheduler, jobs=jobs, pins=pins, on_progress=on_progress
        )
