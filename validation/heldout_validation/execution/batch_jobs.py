"""Getting Dask workers from a batch system such as Slurm, for as long as there are runs to make.

dask-jobqueue starts the scheduler, and writes, submits and cancels a job. Which jobs there should be is
decided here: the library's own scaling hides a refusal in a log, and misses jobs that end in the queue.
"""

import contextlib
import itertools
import logging
import math
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout_prereg.errors import InputError
from heldout_prereg.wording import count
from heldout_validation.execution.cluster import Cluster, awake, close_in_time, quiet_dask
from heldout_validation.execution.cluster_file import ClusterFile, read_cluster_file

# How long a job may be without workers before it is given up. Dask restarts a killed worker in less.
RESTART_S = 10.0
# Batch systems are shared, and do not like to be asked often.
QUEUE_POLL_S = 10.0
RESUBMIT_S = 60.0
# After this many jobs in a row have ended before their workers connected, more would do the same.
MAX_FALSE_STARTS = 3
LOG_TAIL_LINES = 12
# Dask has no way to do without its status pages, only one to choose their address.
LOOPBACK = "127.0.0.1:0"
_LIST_OWN_JOBS = {"slurm": ["squeue", "--noheader", "--all", "--format=%A", f"--user={os.getuid()}"]}

logger = logging.getLogger("heldout")


@contextlib.contextmanager
def submitted(path: Path, study: Path) -> Iterator[Cluster]:
    """A scheduler in this process, with the jobs that the cluster file at `path` describes."""
    file = read_cluster_file(path)
    from distributed import Client

    with contextlib.ExitStack() as stack:
        stack.enter_context(quiet_dask())
        private = stack.enter_context(_private_folder(file, study))
        cluster = _start_scheduler(file, private)
        stack.callback(close_in_time, cluster.close)
        client = Client(cluster, set_as_default=False)  # type: ignore[no-untyped-call]
        stack.callback(close_in_time, client.close)
        jobs = BatchJobs(file, cluster, client)
        stack.callback(jobs.cancel_all)
        yield jobs


@dataclass
class _Job:
    handle: Any  # dask-jobqueue's Job
    seen_at: float | None = None  # when it last had a worker


class BatchJobs:
    """Keeps up to `max_jobs` jobs queued or running, and replaces those that end."""

    def __init__(self, file: ClusterFile, cluster: Any, client: Any) -> None:
        self.client = client
        self._file = file
        self._cluster = cluster
        self._options = _job_options(cluster)
        self._cores: int = self._new_job("example").worker_cores
        self._names = (f"job{number}" for number in itertools.count(1))
        self._jobs: list[_Job] = []
        self._false_starts = 0
        self._last_false_start = ""
        self._submit_at = 0.0
        self._poll_at = time.monotonic() + QUEUE_POLL_S

    def provide(self, wanted: int, present: int) -> int:
        self._drop_ended()
        if self._false_starts >= MAX_FALSE_STARTS:
            if not self._jobs:
                raise InputError(
                    f"{self._file.path}: {count(self._false_starts, 'job')} ended before a worker connected. "
                    "The nodes must see this Python and the study at the same paths, and reach this machine "
                    f"(see `interface`).{self._log_tail(self._last_false_start)}"
                )
        elif time.monotonic() >= self._submit_at:
            self._submit(min(self._file.max_jobs, math.ceil(wanted / self._cores)) - len(self._jobs))
        return max(present, len(self._jobs) * self._cores)

    def cancel_all(self) -> None:
        jobs, self._jobs = self._jobs, []
        self._cancel(jobs)

    def _submit(self, number: int) -> None:
        job_ids = []
        for _ in range(number):
            # Listed first, so that a Ctrl-C during the submission still finds the job to cancel.
            self._jobs.append(job := _Job(self._new_job(next(self._names))))
            try:
                awake(lambda: self._cluster.sync(_start, self._jobs[-1].handle))
            except (RuntimeError, OSError, ValueError) as error:
                self._jobs.pop()
                self._refused(job, error)
                break
            job_ids.append(job.handle.job_id)
        if job_ids:
            logger.warning(
                "Submitted %s to %s: %s", count(len(job_ids), "job"), self._file.kind, ", ".join(job_ids)
            )

    def _refused(self, job: _Job, error: Exception) -> None:
        command = job.handle.submit_command.split()[0]
        if isinstance(error, OSError):
            cause = f"cannot start {command}: {error.strerror}; is this a machine that submits jobs?"
        else:
            said = str(error).rpartition("stderr:\n")[2].strip()
            cause = f"{command} refused the job: {said or error}"
        if not self._jobs:
            raise InputError(f"{self._file.path}: {cause}") from None
        # A limit on one user's jobs, most likely. It is no reason to give up those that were accepted.
        if not self._submit_at:
            logger.warning("Going on with %s, since %s", count(len(self._jobs), "job"), cause)
        self._submit_at = time.monotonic() + RESUBMIT_S

    def _drop_ended(self) -> None:
        now, queued = time.monotonic(), None
        # The workers of job1 are called job1, or job1-0, job1-1 and so on.
        working = {
            str(each.name).partition("-")[0] for each in list(self._cluster.scheduler.workers.values())
        }
        if now >= self._poll_at and any(job.handle.name not in working for job in self._jobs):
            self._poll_at, queued = now + QUEUE_POLL_S, self._queued()
        for job in list(self._jobs):
            if job.handle.name in working:
                if job.seen_at is None:
                    self._false_starts = 0
                job.seen_at = now
            elif (queued is not None and job.handle.job_id not in queued) or (
                job.seen_at is not None and now - job.seen_at > RESTART_S
            ):
                if job.seen_at is None:
                    self._false_starts += 1
                    self._last_false_start = job.handle.job_id
                logger.warning("Job %s has ended; its runs go to other jobs.", job.handle.job_id)
                self._cancel([job])  # Its workers may have gone without it.
                self._jobs.remove(job)
                self._submit_at = min(self._submit_at, now)

    def _queued(self) -> set[str] | None:
        """The ids of the user's jobs that wait or run, or None if that cannot be known."""
        if argv := _LIST_OWN_JOBS.get(self._file.kind):
            # Variables such as SQUEUE_STATES would hide some jobs.
            plain = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
            with contextlib.suppress(OSError, subprocess.SubprocessError):
                listed = awake(
                    lambda: subprocess.run(argv, env=plain, capture_output=True, timeout=30, check=True)
                )
                return set(listed.stdout.decode().split())
        return None

    def _new_job(self, name: str) -> Any:
        scheduler = self._cluster.scheduler
        return self._cluster.job_cls(
            scheduler.contact_address or scheduler.address, name=name, **self._options
        )

    def _cancel(self, jobs: list[_Job]) -> None:
        async def cancel_each() -> None:
            for job in jobs:
                async with job.handle.lock:  # A submission that is under way holds it.
                    await job.handle.close()

        self._cluster.sync(cancel_each)

    def _log_tail(self, job_id: str) -> str:
        folder = Path(self._options.get("log_directory") or ".")
        logs = [path.read_text("utf-8", "replace") for path in sorted(folder.glob(f"*-{job_id}.*"))]
        lines = "".join(logs).strip().splitlines()[-LOG_TAIL_LINES:]
        return "\n".join([f" Job {job_id} printed:", *lines]) if lines else ""


async def _start(handle: Any) -> None:
    await handle


@contextlib.contextmanager
def _private_folder(file: ClusterFile, study: Path) -> Iterator[Path]:
    """For the jobs' key and logs. The study is the one place that every node is known to see."""
    parent = Path(os.path.expandvars(str(file.options.get("shared_temp_directory") or study))).expanduser()
    with tempfile.TemporaryDirectory(prefix=".heldout-jobs-", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name).absolute()
        (folder / ".gitignore").write_text("*\n")
        yield folder


def _start_scheduler(file: ClusterFile, private: Path) -> Any:
    import dask

    def configured(option: str) -> Any:
        """From the file, else from Dask's own configuration, where a site may have put it."""
        section = file.options.get("config_name") or file.cluster_type.job_cls.config_name
        return file.options.get(option) or dask.config.get(f"jobqueue.{section}.{option}", None)

    wants_dashboard = "dashboard_address" in file.options.get("scheduler_options", {})
    scheduler_options = dict(configured("scheduler_options") or {})
    for safe_by_default in ("security", "protocol"):
        scheduler_options.pop(safe_by_default, None)
    if not wants_dashboard:
        scheduler_options |= {"dashboard": False, "dashboard_address": LOOPBACK}
    options = file.options | {
        "security": _new_key(private),
        "protocol": "tls://",
        "silence_logs": False,
        "scheduler_options": scheduler_options,
        "worker_extra_args": [
            *(configured("worker_extra_args") or []),
            *("--no-dashboard", "--dashboard-address", LOOPBACK),
        ],
        # Without -P, a study's queue.py would stand in for Python's own.
        "python": configured("python") or f"{shlex.quote(sys.executable)} -P",
    }
    # The library writes this path into the job's header as it is.
    if not configured("log_directory") and shlex.quote(str(private)) == str(private):
        options["log_directory"] = str(private)
    try:
        # Loopback too is shared with whoever else is logged in.
        with dask.config.set({} if wants_dashboard else {"distributed.scheduler.http.routes": []}):
            return file.cluster_type(**options)
    except (ValueError, TypeError, RuntimeError, OSError) as error:
        raise InputError(f"{file.path}: dask-jobqueue says: {error}") from None


def _new_key(private: Path) -> Any:
    """One key for this call alone, which both ends of every connection must show."""
    from distributed import Security

    made = Security.temporary()  # type: ignore[no-untyped-call]
    paths = {"tls_ca_file": str(private / "cert.pem")}
    for part, text in {"cert": made.tls_worker_cert, "key": made.tls_worker_key}.items():
        (path := private / f"{part}.pem").write_text(text)
        paths |= {f"tls_{role}_{part}": str(path) for role in ("scheduler", "worker", "client")}
    return Security(require_encryption=True, **paths)  # type: ignore[no-untyped-call]


def _job_options(cluster: Any) -> dict[str, Any]:
    """The library's options for a job, with the key's paths quoted: it pastes them into a shell script."""
    from distributed import Security

    options = cluster.new_spec["options"]
    paths = {
        key: getattr(options["security"], key) for key in ("tls_ca_file", "tls_worker_cert", "tls_worker_key")
    }
    quoted = Security(**{key: shlex.quote(path) for key, path in paths.items()})  # type: ignore[no-untyped-call]
    return {**options, "security": quoted}
