"""Carrying out runs on this machine's cores."""

import os
from collections.abc import Callable, Sequence

from heldout_prereg.runs import Run
from heldout_validation.execution.dispatch import Dispatcher, Log, Progress
from heldout_validation.execution.lane import LocalLane
from heldout_validation.runners import Runner


def usable_cores() -> int:
    """The cores that this process may use, which under Slurm or taskset are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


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
    workers = jobs or usable_cores()
    batches = runner.batches(runs, workers)
    with Dispatcher(batches, log, on_progress) as dispatcher:
        for _ in range(min(workers, len(batches))):
            dispatcher.add(LocalLane(runner))
        dispatcher.wait(timeout_s)
