"""Handing groups to workers, and recording each start before it happens and each result as it comes."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, Self

from heldout_prereg.plan.runs import Result, Run
from heldout_validation.runners.base import RunGroup, failed

# A group that outlives this many workers is probably what kills them.
MAX_LOST_WORKERS = 3


class Log(Protocol):
    def start(self, runs: Sequence[Run]) -> None: ...
    def finish(self, result: Result) -> None: ...


@dataclass(frozen=True)
class Progress:
    """`done` and `total` count runs. `fraction` weighs them by their work, so it predicts the time left."""

    done: int
    total: int
    fraction: float


class WorkerLost(Exception):
    """A worker is gone, through no known fault of the run."""


class Worker(Protocol):
    """Somewhere to carry out one group at a time. `abort` is called from another thread."""

    @property
    def lost(self) -> bool: ...
    def prepare(self) -> None: ...
    def perform(self, runs: Sequence[Run]) -> list[Result]: ...
    def abort(self) -> None: ...
    def close(self) -> None: ...


class Dispatcher:
    """A queue of groups, with a thread for each worker. Leaving the context ends whatever still runs.

    Those threads write the log, one at a time. Ctrl-C is raised in the main thread only, so it tears no line.
    """

    def __init__(
        self, groups: Sequence[RunGroup], log: Log, on_progress: Callable[[Progress], None] | None = None
    ) -> None:
        self._waiting = deque(groups)
        self._log = log
        self._on_progress = on_progress
        self._total_runs = sum(len(group.runs) for group in groups)
        self._total_work = sum(group.work for group in groups)
        self._done_runs, self._done_work = 0, 0.0
        self._losses: Counter[RunGroup] = Counter()
        self._workers: list[tuple[Worker, threading.Thread]] = []
        self._changed = threading.Condition()
        self._over = threading.Event()
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self._report_progress()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        for worker, _thread in self._workers:
            worker.abort()
        for _worker, thread in self._workers:
            thread.join()

    def add(self, worker: Worker) -> None:
        thread = threading.Thread(target=self._serve, args=(worker,), daemon=True)
        thread.start()
        self._workers.append((worker, thread))

    def wait(self, timeout_s: float | None = None) -> bool:
        """Whether every group is done. Raises what stopped a worker or the log."""
        over = self._over.wait(timeout_s)
        if self._error:
            raise self._error
        return over

    def _serve(self, worker: Worker) -> None:
        group = None
        try:
            worker.prepare()
            while group := self._take(worker):
                self._record(group, worker.perform(group.runs))
        except WorkerLost:
            if group:
                self._give_back(group)
        except BaseException as error:
            self._stop(error)
        finally:
            worker.close()

    def _take(self, worker: Worker) -> RunGroup | None:
        with self._changed:
            # An idle worker stays, since a lost worker's group may yet come back.
            self._changed.wait_for(lambda: self._waiting or self._over.is_set())
            if self._over.is_set() or worker.lost:
                return None
            group = self._waiting.popleft()
            try:
                self._log.start(group.runs)
            except Exception as error:
                self._stop(error)
                return None
            return group

    def _record(self, group: RunGroup, results: Sequence[Result]) -> None:
        with self._changed:
            if self._over.is_set():
                return  # The run did not fail: we killed it.
            try:
                for result in results:
                    self._log.finish(result)
                self._done_runs += len(group.runs)
                self._done_work += group.work
                self._report_progress()
            except Exception as error:
                # Under the lock, so that no other worker appends to a line that a full disk has cut short.
                self._stop(error)

    def _give_back(self, group: RunGroup) -> None:
        with self._changed:
            self._losses[group] += 1
            if self._losses[group] < MAX_LOST_WORKERS:
                self._waiting.appendleft(group)
                self._changed.notify_all()
            else:
                self._record(group, failed(group.runs, f"{MAX_LOST_WORKERS} workers died during this run"))

    def _report_progress(self) -> None:
        finished = self._done_runs == self._total_runs
        if self._on_progress:
            fraction = 1.0 if finished else self._done_work / self._total_work
            self._on_progress(Progress(self._done_runs, self._total_runs, fraction))
        if finished:
            self._stop()

    def _stop(self, error: BaseException | None = None) -> None:
        with self._changed:
            if not self._over.is_set():
                self._error = error
                self._over.set()
                self._changed.notify_all()
