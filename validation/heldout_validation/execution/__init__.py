"""Carrying out runs, on this machine's cores or on a Dask cluster."""

from collections.abc import Sequence
from pathlib import Path

from heldout_prereg.code.copies import CodeWatch
from heldout_prereg.errors import InputError
from heldout_prereg.plan.runs import Run
from heldout_validation.execution.batch_jobs import submitted
from heldout_validation.execution.cluster import connected, serve_on_cluster
from heldout_validation.execution.dispatch import Dispatcher, Log, More, Progress
from heldout_validation.execution.local import serve_locally
from heldout_validation.execution.options import RunOptions, Slots
from heldout_validation.execution.probes import DEFAULT_WAIT_S, probe
from heldout_validation.execution.timings import back_to_back
from heldout_validation.execution.worker import NodeWorker
from heldout_validation.processes.environment import own_variables
from heldout_validation.runners import Runner
from heldout_validation.runners.external import NOT_RUN_HERE

__all__ = ["DEFAULT_WAIT_S", "Log", "Progress", "RunOptions", "Slots", "execute", "probe"]


def execute(
    runner: Runner,
    runs: Sequence[Run],
    log: Log,
    options: RunOptions | None = None,
    *,
    more: More | None = None,
    watch: CodeWatch | None = None,
) -> str | None:
    """Carry out `runs`, telling `log` of each start and each result.

    A run that fails is a result like any other. `log` and `more` are called from other threads, one at a
    time. Whatever is raised, no process is left running and no batch job is left queued.

    Args:
        options: Without any, every run is made, on this machine.
        more: Is given each run's id once its result is in `log`, and returns the runs wanted because of it.
            No run is made twice, and none on speculation.
        watch: Must vouch for a result on this machine before it is logged.

    Returns:
        None if every run has a result. Otherwise why not, for the user: the first runs failed alike, or
        the scheduler was lost.
    """
    options = options or RunOptions(keep_going=True)
    if not runner.traits.witnessed:
        raise InputError(NOT_RUN_HERE)
    dispatcher = Dispatcher(
        runs,
        back_to_back if runner.timed else runner.groups,
        log,
        more=more,
        watch=watch,
        on_progress=options.on_progress,
        keep_going=options.keep_going,
    )
    if runs and options.cluster is not None:
        workers = submitted(Path(options.cluster), runner.study)
    elif runs and options.scheduler is not None:
        workers = connected(options.scheduler)
    else:
        serve_locally(dispatcher, runner, options.local_workers(runner))
        return dispatcher.why_stopped
    node_worker = NodeWorker(runner, own_variables(), runner.environments())
    with workers as dask, dispatcher:
        serve_on_cluster(dispatcher, dask, node_worker, options.at_once(timed=runner.timed))
    return dispatcher.why_stopped
