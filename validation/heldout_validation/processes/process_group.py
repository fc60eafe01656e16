"""A place for one run at a time, whose processes outlive neither a timeout nor their parent."""

import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self

from heldout_prereg import system
from heldout_prereg.code.copies import Code
from heldout_prereg.errors import InputError
from heldout_validation.processes.environment import Variables, own_variables, run_environment
from heldout_validation.processes.output import Capture, follow
from heldout_validation.processes.run_folder import RunFolder

ERROR_TAIL_CHARACTERS = 2000
# A batch system ends a job by signalling all of its processes, one after another.
SIGNAL_SPREAD_S = 0.05
HOST_SCRIPT = Path(__file__).with_name("host.py")


class RunFailed(Exception):
    """A run gave no answer: it crashed, timed out or printed no metrics. It may be tried again."""


class RunTimedOut(RunFailed):
    """A run was ended because its time was up."""


class LoadTimedOut(RunFailed):
    """The file of a Python function took too long to import."""


class ProcessGroup:
    """One tree of processes, started when first needed and anew after a failure.

    Only `abort` may be called from another thread.

    Attributes:
        command: What the latest run called. `stdout` and `stderr` hold the end of what it printed.
        warm: What has been warmed up since the processes were last started anew.
    """

    def __init__(self, folder: Path, variables: Variables | None = None) -> None:
        self.folder = self._cwd = folder
        self._variables = {**own_variables(), **(variables or {})}
        self.command = ""
        self.stdout, self.stderr = Capture(), Capture()
        self.warm: set[Hashable] = set()
        self.aborted, self._signalled = threading.Event(), False
        self._logs: Sequence[IO[bytes] | None] = (None, None)
        self._lock = threading.RLock()
        self._tree: system.ProcessTree | None = None
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._run_folder: RunFolder | None = None
        self._host: subprocess.Popen[bytes] | None = None
        self._hosted: object = None  # what the host was started for
        self._host_pid = 0  # by its own word, since a launcher may stand in between
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout_s: float | None,
        cwd: Path | None = None,
        variables: Variables | None = None,
        scan: Callable[[str], None] | None = None,
        alone: bool = False,
        measured: bool = False,
    ) -> dict[str, float]:
        """Run a program to its end. Returns its cost if it is `measured`.

        Args:
            scan: Sees all of its standard output.
            alone: What it leaves running is ended with it.
        """
        self.command, cwd = shlex.join(argv), cwd or self.folder
        environment = run_environment({**self._variables, **(variables or {})}, cwd)
        self._capture(cwd, scan)

        def run_to_end(argv: Sequence[str]) -> None:
            with self._start(argv, cwd, environment, alone=alone) as process:
                try:
                    self._follow(process, timeout_s)
                except BaseException:
                    self.reset()
                    raise
            has_left_some = measured and self.has_left_processes()
            with self._lock:
                if self._tree:
                    self._tree.release(process, alone=alone)
            if process.returncode:
                self._notice_signal(SIGNAL_SPREAD_S)
                raise self.failure(_describe_exit(process.returncode))
            if has_left_some:
                self.reset()  # They would slow the next run.
                raise self.failure(
                    "the program left processes running, so it cannot be measured; let it wait for them"
                )

        cost = {}
        if measured:  # A search of the PATH would add milliseconds.
            program = system.find_program(argv[0], cwd, environment.get("PATH")) or argv[0]
            cost = self._living_tree().measure([program, *argv[1:]], run_to_end)
            if cost["exit_code"]:
                raise self.failure(_describe_exit(int(cost["exit_code"])))
        else:
            run_to_end(argv)
        self.stdout.finish()
        return cost

    def call(
        self,
        setup: Mapping[str, Any],
        request: Mapping[str, Any],
        timeout_s: float | None = None,
        load_timeout_s: float | None = None,
        *,
        cwd: Path | None = None,
        variables: Variables | None = None,
    ) -> Any:
        """Ask the group's Python process (see host.py), which is started and given `setup` if need be."""
        cwd = cwd or self.folder
        self._capture(cwd)
        wanted = (setup["file"], cwd, variables)
        try:
            if self._host is None or self._hosted != wanted or self._host.poll() is not None:
                if self._host:
                    self.reset()
                # What an import makes is for the runs of that process, and for no others.
                own = self._run_folder if self._run_folder and self._run_folder.path == cwd else None
                if own and not own.forget():
                    raise RunFailed("what an earlier process made in the run's folder could not be removed")
                self._start_host(cwd, variables)
                try:
                    self._host_pid = self._value(self._ask({"load": setup}, load_timeout_s))
                except RunTimedOut as failure:
                    raise LoadTimedOut(f"the import {failure}") from None
                self._hosted = wanted
                if own:
                    own.accept()
            answer = self._ask(request, timeout_s)
        except BaseException:
            self.reset()
            raise
        return self._value(answer)

    def has_left_processes(self) -> bool:
        """Whether any is still there but the Python process."""
        known = {self._host.pid, self._host_pid} if self._host and self._host.poll() is None else set()
        return self._living_tree().has_others(known)

    def others_cpu_s(self) -> float | None:
        """The CPU time of what the Python process has started and does not count as its own."""
        return self._living_tree().others_cpu_s(self._host_pid)

    def was_signalled(self) -> bool:
        """Whether something else has ended the tree, and so likely the runs, since this was last asked."""
        self._notice_signal(0)
        signalled, self._signalled = self._signalled, False
        return signalled

    def run_folder(self, code: Code) -> RunFolder:
        """This group's own view of a private copy."""
        if self._run_folder is None or self._run_folder.is_spoilt:
            self.reset()
            if self._run_folder:
                self._run_folder.cleanup()
            self._run_folder = RunFolder(code)
        return self._run_folder

    @contextlib.contextmanager
    def scratch(self, within: Path | None = None) -> Iterator[Path]:
        """An empty folder for one run."""
        with tempfile.TemporaryDirectory(
            dir=within or self._own_scratch(), ignore_cleanup_errors=True
        ) as name:
            yield Path(name)

    @contextlib.contextmanager
    def logged(self, stdout: Path, stderr: Path) -> Iterator[None]:
        """Meanwhile, all that is printed also goes to these files."""
        with stdout.open("wb") as first, stderr.open("wb") as second:
            self._logs = (first, second)
            try:
                yield
            finally:
                self._logs = (None, None)

    def failure(self, cause: str, kind: type[RunFailed] = RunFailed) -> RunFailed:
        """The cause with the tail of standard error, free of this machine's path to the run's folder."""
        tail = self.stderr.text.replace(f"{self._cwd}{os.sep}", "").strip()[-ERROR_TAIL_CHARACTERS:]
        return kind(f"{cause}\n{tail}" if tail else cause)

    def abort(self) -> None:
        """Kill what is running, and start nothing more."""
        with self._lock:
            self.aborted.set()
            if self._tree:
                self._tree.kill()

    def reset(self) -> None:
        """End every process of the group."""
        with self._lock:
            self._notice_signal(0)
            if self._tree:
                self._tree.close()
            self._tree = self._host = None
            self.warm.clear()
            self._resources.close()

    def close(self) -> None:
        """As `reset`, and remove the group's folders."""
        with self._lock:
            self.reset()
            if self._scratch:
                self._scratch.cleanup()
            if self._run_folder:
                self._run_folder.cleanup()
            self._scratch = self._run_folder = None

    def _capture(self, cwd: Path, scan: Callable[[str], None] | None = None) -> None:
        self._cwd = cwd
        self.stdout, self.stderr = Capture(scan, self._logs[0]), Capture(None, self._logs[1])

    def _notice_signal(self, within_s: float) -> None:
        if self._tree and self._tree.was_ended(within_s):
            self._signalled = True

    def _own_scratch(self) -> str:
        self._scratch = self._scratch or tempfile.TemporaryDirectory(
            "", "heldout-", ignore_cleanup_errors=True
        )
        return self._scratch.name

    def _living_tree(self) -> system.ProcessTree:
        with self._lock:
            if self.aborted.is_set():
                raise RunFailed("interrupted")
            if self._tree is None or self._tree.was_ended():
                self.reset()
                self._tree = system.ProcessTree(self._own_scratch())
            return self._tree

    def _start(
        self,
        argv: Sequence[str],
        cwd: Path,
        environment: Mapping[str, str],
        pipes: Sequence[int] = (),
        *,
        alone: bool = False,
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            try:
                return self._living_tree().start(argv, cwd, environment, pipes, alone=alone)
            except (OSError, ValueError) as error:  # such as an argument that is too long, or holds a NUL
                cause = getattr(error, "strerror", error)
                raise RunFailed(f"could not start {Path(argv[0]).name}: {cause}") from error

    def _start_host(self, cwd: Path, variables: Variables | None) -> None:
        self._living_tree()
        their_requests, self._requests = os.pipe()
        self._answers, their_answers = os.pipe()
        self._resources.callback(os.close, self._requests)
        self._resources.callback(os.close, self._answers)
        try:
            argv = [sys.executable, "-P", str(HOST_SCRIPT), str(system.INSIDE_SCRIPT)]
            environment = run_environment({**self._variables, **(variables or {})}, cwd)
            host = self._start(argv, cwd, environment, (their_requests, their_answers))
            self._host = self._resources.enter_context(host)
        finally:
            os.close(their_requests)
            os.close(their_answers)

    def _ask(self, request: Mapping[str, Any], timeout_s: float | None) -> Any:
        assert self._host is not None
        unsent = memoryview(json.dumps(request).encode() + b"\n")
        with contextlib.suppress(OSError):  # If the process has died, following it tells how.
            while unsent:
                unsent = unsent[os.write(self._requests, unsent) :]
        line = self._follow(self._host, timeout_s, self._answers)
        if line is None:
            self._notice_signal(SIGNAL_SPREAD_S)
            raise self.failure(f"the worker process died: {_describe_exit(self._host.returncode)}")
        answer = json.loads(line.decode())
        if "refused" in answer:
            raise InputError(answer["refused"])
        return answer

    def _value(self, answer: Mapping[str, Any]) -> Any:
        if "raised" in answer:
            raise self.failure(answer["raised"])
        return answer["value"]

    def _follow(
        self, process: subprocess.Popen[bytes], timeout_s: float | None, answers: int | None = None
    ) -> bytes | None:
        try:
            return follow(process, self.stdout, self.stderr, timeout_s, answers)
        except subprocess.TimeoutExpired:
            raise self.failure(f"timed out after {timeout_s:g} s", RunTimedOut) from None


def _describe_exit(code: int) -> str:
    return f"exit code {code}" if code >= 0 else f"killed by signal {-code} ({signal.strsignal(-code)})"
