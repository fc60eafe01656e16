"""Carrying out runs on a Dask cluster whose workers see the study folder at the same path.

Left to itself, Dask would repeat a dead worker's task elsewhere, a start that the record never saw. So each
Dask thread is given a `LocalWorker` as scattered data, which Dask cannot recompute, and its tasks are tied to
that process. When it dies they are cancelled, and the dispatcher starts the group again, on the record.
"""

import contextlib
import functools
import logging
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from heldout_prereg.errors import HeldoutError, InputError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.pins import PinSet
from heldout_validation.execution.dispatch import Dispatcher, Log, Progress, WorkerLost
from heldout_validation.execution.worker import LocalWorker
from heldout_validation.runners import Runner

CONNECT_TIMEOUT_S = 10
POLL_S = 0.5

T = TypeVar("T")
logger = logging.getLogger("heldout")


def execute_on_cluster(
    runner: Runner,
    runs: Sequence[Run],
    log: Log,
    *,
    address: str,
    jobs: int | None,
    pins: PinSet | None,
    on_progress: Callable[[Progress], None] | None,
) -> None:
    """Workers may come and go. If the scheduler goes, the remaining runs are left without a result."""
    with _connect(address) as client:
        threads: dict[str, int] = client.nthreads()
        groups = runner.groups(runs, jobs or max(1, sum(threads.values())))
        limit = min(jobs or len(groups), len(groups))
        workers: list[RemoteWorker] = []
        waiting = False
        with Dispatcher(groups, log, on_progress) as dispatcher:
            while True:
                for worker in workers:
                    worker.lost |= worker.address not in threads
                workers = [worker for worker in workers if not worker.lost]
                for host in _free_threads(threads, workers)[: limit - len(workers)]:
                    workers.append(RemoteWorker(client, host, LocalWorker(runner, pins)))
                    dispatcher.add(workers[-1])
                if not threads and not waiting:
                    logger.warning("The scheduler at %s has no workers; waiting for one.", address)
                waiting = not threads
                if dispatcher.wait(POLL_S):
                    return
                try:
                    threads = client.nthreads()
                except Exception:  # Which error it is depends on how far the client has shut itself down.
                    logger.warning("Lost the scheduler at %s; run again to go on.", address)
                    return


class RemoteWorker:
    """The client's handle on a `LocalWorker` that lives in one Dask worker."""

    def __init__(self, client: Any, address: str, worker: LocalWorker) -> None:
        self.address = address
        self.lost = False
        self._client = client
        self._worker = worker
        self._held: Any = None
        self._aborted = threading.Event()

    def prepare(self) -> None:
        try:
            (self._held,) = self._client.scatter(
                [self._worker], workers=[self.address], hash=False, timeout=POLL_S
            )
            self._call(LocalWorker.prepare)
        except (OSError, KeyError, WorkerLost) as error:
            self.lost = True
            raise WorkerLost from error
        except HeldoutError:
            raise
        except Exception as error:
            cause = str(error).partition("\n")[0]
            raise InputError(
                f"the worker {self.address} and its scheduler need this heldout installed; Dask says: {cause}"
            ) from error

    def perform(self, runs: Sequence[Run]) -> list[Result]:
        return self._call(functools.partial(LocalWorker.perform, runs=runs))

    def abort(self) -> None:
        self._aborted.set()

    def close(self) -> None:
        if self._held is not None and not self.lost:
            # Not a task: the worker's threads may all be busy with the very runs that are to be ended.
            with contextlib.suppress(Exception):
                self._client.run(_abort, self._held.key, workers=[self.address])

    def _call(self, function: Callable[[LocalWorker], T]) -> T:
        from distributed import CancelledError, KilledWorker

        try:
            future = self._client.submit(function, self._held, workers=[self.address], pure=False)
            while not (self.lost or self._aborted.is_set()):
                with contextlib.suppress(TimeoutError):
                    answer: T = future.result(timeout=POLL_S)
                    return answer
            future.cancel()
        except HeldoutError as refusal:
            raise type(refusal)(f"on the worker {self.address}: {refusal}") from None
        except (CancelledError, KilledWorker):
            self.lost = True
        except Exception:
            if self._client.status == "running":
                raise
        raise WorkerLost


def _abort(key: str, dask_worker: Any) -> None:
    dask_worker.data[key].abort()


def _free_threads(threads: dict[str, int], workers: Sequence[RemoteWorker]) -> list[str]:
    """A worker's address for each of its threads that has no worker, every worker's first thread first."""
    taken = Counter(worker.address for worker in workers)
    free = [(rank, host) for host, count in threads.items() for rank in range(taken[host], count)]
    return [host for _, host in sorted(free)]


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'heldout[cluster]'") from None
    if not address.strip():
        raise InputError("--scheduler needs an address, such as tcp://127.0.0.1:8786")
    try:
        return Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None
