"""Handing groups of runs to workers, and recording each start before it happens and each result after."""

import re
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from heldout_prereg.code.copies import CodeWatch
from heldout_prereg.plan.runs import Result, Run
from heldout_validation.execution.backlog import Backlog, Grouping
from heldout_validation.runners.base import RunGroup, failed

# A run that outlives this many workers is probably what kills them.
MAX_LOST_WORKERS = 3
# If this many fail alike before any run answers, the rest would most likely be wasted.
FIRST_FAILURES = 3
# What differs from run to run in one and the same failure: words with a number or a path in them.
_PARTICULARS = re.compile(r"(?<!\S)(?<!exit code )\S*[\d/\\]\S*")
# The system may hand a signal to any thread, but Python acts on it in the main thread alone, and only
# when that one wakes. So the main thread must never sleep for longer than this.
WAKE_S = 0.05

More = Callable[[str], Iterable[Run]]
"""Given the id of a run whose result has just been logged, the runs that are wanted because of it."""


class Log(Protocol):
    def start(self, runs: Sequence[Run]) -> None: ...
    def finish(self, result: Result) -> None: ...


@dataclass(frozen=True)
class Progress:
    """How far a call has got with its runs. `on_progress` gets one at the start and as results arrive.

    Attributes:
        done: The runs that have answered or failed.
        total: The runs that are known to be wanted.
        fraction: The share of their work that is done, from 0 to 1. It predicts the time left.
        may_grow: Planned looks may yet ask for more runs, which raises `total` and lowers `fraction`.
        elapsed_s: The seconds since the first run started, which leaves out a wait for workers.
    """

    done: int
    total: int
    fraction: float
    may_grow: bool = False
    elapsed_s: float = field(default=0.0, compare=False)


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
    """Serves each worker from a thread of its own. Leaving the context ends whatever still runs.

    The main thread never writes the log, so Ctrl-C, which is raised there, tears no line.

    A result is held back until `watch` has vouched for it. With few pinned files that is at once; with
    thousands, one check serves all the results of the last moment.

    Attributes:
        why_stopped: For the user, if the runs were given up although nothing was raised.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        grouping: Grouping,
        log: Log,
        *,
        more: More | None = None,
        watch: CodeWatch | None = None,
        on_progress: Callable[[Progress], None] | None = None,
        keep_going: bool = True,
    ) -> None:
        self.why_stopped: str | None = None
        self._first: list[Result] | None = None if keep_going else []
        self._backlog = Backlog(grouping)
        self._backlog.add(runs)
        self._log = log
        self._more = more
        self._watch = watch
        self._on_progress = on_progress
        self._expected = self._grouped_for = self._busy = 0
        self._began: float | None = None
        self._held: list[tuple[RunGroup, Sequence[Result]]] = []
        self._losses: Counter[str] = Counter()
        self._workers: list[Worker] = []
        self._threads: list[threading.Thread] = []
        self._changed = threading.Condition()
        self._over = threading.Event()
        self._error: BaseException | None = None

    def __enter__(self) -> Self:
        self._report_progress()
        self._start_thread(self._release_in_time)
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        for worker in self._workers:
            worker.abort()
        for thread in self._threads:
            thread.join()

    @property
    def unfinished(self) -> int:
        """How many runs wait or are under way."""
        return self._backlog.total - self._backlog.done

    def expect(self, workers: int) -> None:
        """Say how many workers there are, or will be. If that is more than before, what waits is cut anew."""
        self._expected = workers

    def add(self, worker: Worker) -> None:
        self._workers.append(worker)
        self._start_thread(lambda: self._serve(worker))

    def give_up(self, why: str) -> None:
        with self._changed:
            if not self._over.is_set():
                self.why_stopped = why
                self._stop()

    def wait(self, timeout_s: float) -> bool:
        """Whether every run is done or given up. Raises what stopped a worker or the log."""
        while not self._over.wait(min(WAKE_S, timeout_s)) and (timeout_s := timeout_s - WAKE_S) > 0:
            pass
        over = self._over.is_set()
        if self._error:
            raise self._error
        return over

    def _start_thread(self, task: Callable[[], None]) -> None:
        thread = threading.Thread(target=task, daemon=True)
        thread.start()
        self._threads.append(thread)

    def _serve(self, worker: Worker) -> None:
        try:
            worker.prepare()
            while group := self._take(worker):
                try:
                    results = worker.perform(group.runs)
                except WorkerLost:
                    self._give_back(group)
                    raise
                self._hold(group, results)
        except WorkerLost:
            pass
        except BaseException as error:
            self._stop(error)
        finally:
            worker.close()

    def _take(self, worker: Worker) -> RunGroup | None:
        with self._changed:
            # An idle worker stays, since a look may ask for more, or a lost worker's group come back.
            self._changed.wait_for(lambda: self._backlog or self._over.is_set())
            if self._over.is_set() or worker.lost:
                return None
            if (expected := self._expected) > self._grouped_for:
                self._backlog.regroup(expected)
            self._grouped_for = expected
            group = self._backlog.take(idle_workers=max(1, expected - self._busy))
            self._busy += 1
            self._began = self._began or time.monotonic()
            try:
                self._log.start(group.runs)
            except Exception as error:
                self._stop(error)
                return None
            return group

    def _hold(self, group: RunGroup, results: Sequence[Result]) -> None:
        with self._changed:
            if self._over.is_set():
                return  # The run did not fail: we killed it.
            self._busy -= 1
            self._held.append((group, results))
            # The first results may show that no further run should start.
            if not self._watch or self._watch.due or not self._backlog or self._first is not None:
                self._release()

    def _release_in_time(self) -> None:
        """Held results wait neither for a long run to end, nor beyond a Ctrl-C."""
        over = False
        while self._watch and not over:
            over = self._over.wait(WAKE_S)
            with self._changed:
                if self._held and (over or self._watch.due):
                    self._release()

    def _release(self) -> None:
        held, self._held = self._held, []
        try:
            if self._watch:
                self._watch.check()
            for group, results in held:
                for result in results:
                    self._log.finish(result)
                    if self._more:
                        self._backlog.add(self._more(result.run_id))
                self._backlog.finish(group)
            self._report_progress()
            self._check_first(held)
            if self._more and self._backlog:
                self._changed.notify_all()
        except BaseException as error:
            # Under the lock, so that no other thread appends to a line that a full disk has cut short.
            self._stop(error)

    def _check_first(self, held: Iterable[tuple[RunGroup, Sequence[Result]]]) -> None:
        if self._first is not None:
            self._first += (result for _, results in held for result in results)
            if len(self._first) >= FIRST_FAILURES:
                first, self._first = self._first, None
                if not any(each.final for each in first) and len(set(map(_kind_of_failure, first))) == 1:
                    self.give_up(
                        f"the first {len(first):,} runs to end all failed in the same way, so the others "
                        f"were not made; `--keep-going` makes them all the same. The error: {first[0].error}"
                    )

    def _give_back(self, group: RunGroup) -> None:
        with self._changed:
            run_ids = [run.run_id for run in group.runs]
            self._losses.update(run_ids)
            if min(self._losses[run_id] for run_id in run_ids) >= MAX_LOST_WORKERS:
                self._hold(group, failed(group.runs, f"{MAX_LOST_WORKERS} workers died during this run"))
            else:
                self._busy -= 1
                self._backlog.give_back(group)
                self._changed.notify_all()

    def _report_progress(self) -> None:
        backlog, finished = self._backlog, not self.unfinished
        if self._on_progress:
            may_grow = self._more is not None and not finished
            elapsed_s = time.monotonic() - self._began if self._began else 0.0
            self._on_progress(Progress(backlog.done, backlog.total, backlog.fraction, may_grow, elapsed_s))
        if finished:
            self._stop()

    def _stop(self, error: BaseException | None = None) -> None:
        with self._changed:
            if isinstance(error, OSError):
                self._held = []  # The log cannot be written.
            if not self._over.is_set():
                self._error = error
                self._over.set()
                self._changed.notify_all()


def _kind_of_failure(result: Result) -> tuple[str, ...]:
    """An error begins with what heldout saw, and ends with the program's last words."""
    lines = (result.error or "").splitlines()
    return tuple(_PARTICULARS.sub("", line[:1000]) for line in (*lines[:1], *lines[-1:]))
