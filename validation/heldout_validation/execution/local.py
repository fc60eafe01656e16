"""Carrying out runs on this machine's cores."""

import resource
from collections.abc import Callable, Sequence

from heldout_prereg.plan.runs import Run
from heldout_validation.cores import usable_cores
from heldout_validation.execution.dispatch import Dispatcher, Log, Progress
from heldout_validation.execution.worker import LocalWorker
from heldout_validation.runners import Runner

FILES_PER_WORKER = 16


def execute_locally(
    runner: Runner,
    runs: Sequence[Run],
    log: Log,
    *,
    jobs: int | None,
    on_progress: Callable[[Progress], None] | None = None,
    timeout_s: float | None = None,
) -> None:
    """Runs that have not finished after `timeout_s` are ended and left without a result."""
    jobs = jobs or usable_cores()
    groups = runner.groups(runs, jobs)
    workers = min(jobs, len(groups))
    _allow_open_files(FILES_PER_WORKER * workers)
    with Dispatcher(groups, log, on_progress) as dispatcher:
        for _ in range(workers):
            dispatcher.add(LocalWorker(runner))
        dispatcher.wait(timeout_s)


def _allow_open_files(count: int) -> None:
    """The usual soft limit is too low for the pipes of a machine with hundreds of cores."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 < soft < count:
        resource.setrlimit(resource.RLIMIT_NOFILE, (count if hard < 0 else min(count, hard), hard))
