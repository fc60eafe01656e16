"""A place for one run at a time, whose processes outlive neither a timeout nor their parent."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import psutil

from heldout_prereg.errors import InputError
from heldout_validation.processes import guard
from heldout_validation.processes.environment import Variables, own_variables, run_environment
from heldout_validation.processes.output import Capture, follow

ERROR_TAIL_CHARACTERS = 2000
# A batch system ends a job by signalling all of its processes, one after another.
SIGNAL_SPREAD_S = 0.05
HOST_SCRIPT = Path(__file__).with_name("host.py")
METER_SCRIPT = Path(__file__).with_name("meter.py")


class RunFailed(Exception):
    """A run gave no answer: it crashed, timed out or printed no metrics. It may be tried again."""


class RunTimedOut(RunFailed):
    """A run was ended because its time was up."""


class ProcessGroup:
    """One process group under a guard (see guard.py), started when first needed and anew after a failure.

    `command`, `stdout` and `stderr` describe the latest run. Only `abort` may be called from another thread.
    """

    def __init__(self, folder: Path, variables: Variables | None = None) -> None:
        self.folder = folder
        self._variables = variables or own_variables()
        self.command = ""
        self.stdout, self.stderr = Capture(), Capture()
        self._lock = threading.RLock()
        self._aborted = self._signalled = False
        self._guard: subprocess.Popen[bytes] | None = None
        self._scratch = ""
        self._child = 0
        self._host: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.reset()

    def run(
        self,
        argv: Sequence[str],
        *,
        timeout_s: float | None,
        cwd: Path | None = None,
        scan: Callable[[str], None] | None = None,
    ) -> None:
        """Run a program to its end. `scan` sees all of its standard output."""
        self.command = shlex.join(argv)
        self.stdout, self.stderr = Capture(scan), Capture()
        with self._start(argv, cwd or self.folder) as process:
            try:
                self._follow(process, timeout_s)
            except BaseException:
                self.reset()
                raise
        self._watch(0)
        if process.returncode:
            self._notice_signal(SIGNAL_SPREAD_S)
            raise self.failure(_describe_exit(process.returncode))
        self.stdout.finish()

    def run_metered(
        self, argv: Sequence[str], *, timeout_s: float | None, scan: Callable[[str], None] | None = None
    ) -> dict[str, float]:
        """As `run`, and returns what meter.py has measured."""
        program = argv[0] if os.sep in argv[0] else shutil.which(argv[0]) or argv[0]
        with self.scratch() as folder:
            meter = [sys.executable, "-I", "-S", str(METER_SCRIPT), str(folder / "cost"), program]
            try:
                self.run([*meter, *argv], timeout_s=timeout_s, scan=scan)
            finally:
                self.command = shlex.join(argv)
            lines = (folder / "cost").read_text().splitlines()
        cost = {name: float(value) for name, value in map(str.split, lines)}
        if cost["exit_code"]:
            raise self.failure(_describe_exit(int(cost["exit_code"])))
        return cost

    def left_running(self) -> list[float]:
        """For each process that runs have started and that is still there, its CPU time so far in seconds."""
        seconds = []
        for process in guard.members(self._guard.pid, self._child) if self._guard else []:
            with contextlib.suppress(psutil.Error):
                if self._host is None or process.pid != self._host.pid:
                    seconds.append(sum(process.cpu_times()[:4]))  # with the children that it has waited for
        return seconds

    def was_signalled(self) -> bool:
        """Whether something else has ended the guard, and so likely the runs, since this was last asked."""
        self._notice_signal(0)
        signalled, self._signalled = self._signalled, False
        return signalled

    def call(
        self,
        setup: Mapping[str, Any],
        request: Mapping[str, Any],
        timeout_s: float | None = None,
        load_timeout_s: float | None = None,
    ) -> Any:
        """Ask the group's Python process (see host.py), which is started and given `setup` if need be."""
        self.stdout, self.stderr = Capture(), Capture()
        try:
            if self._host is None or self._host.poll() is not None:
                self._start_host()
                self._value(self._ask({"load": setup}, load_timeout_s))
            answer = self._ask(request, timeout_s)
        except BaseException:
            self.reset()
            raise
        return self._value(answer)

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty folder for one run."""
        self._group()
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            yield Path(name)

    def failure(self, cause: str, kind: type[RunFailed] = RunFailed) -> RunFailed:
        """The cause with the tail of standard error, free of this machine's path to the study."""
        tail = self.stderr.text.replace(f"{self.folder}{os.sep}", "").strip()[-ERROR_TAIL_CHARACTERS:]
        return kind(f"{cause}\n{tail}" if tail else cause)

    def abort(self) -> None:
        """Kill what is running, and start nothing more."""
        with self._lock:
            self._aborted = True
            self._kill()

    def reset(self) -> None:
        """End every process of the group."""
        with self._lock:
            self._notice_signal(0)
            self._kill()
            self._guard = self._host = None
            self._child = 0
            self._resources.close()

    def _notice_signal(self, within_s: float) -> None:
        if self._guard is not None:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._guard.wait(within_s)
                self._signalled = True

    def _watch(self, child: int) -> None:
        with self._lock, contextlib.suppress(BrokenPipeError):
            self._child = child
            if self._guard and self._guard.stdin:
                os.write(self._guard.stdin.fileno(), b"%d\n" % child)

    def _kill(self) -> None:
        if self._guard is not None:
            guard.end_group(self._guard.pid, self._child, self._scratch)

    def _group(self) -> int:
        with self._lock:
            if self._aborted:
                raise RunFailed("interrupted")
            if self._guard is None or self._guard.poll() is not None:
                self.reset()
                self._scratch = tempfile.mkdtemp(prefix="heldout-")
                argv = [sys.executable, "-P", guard.__file__, self._scratch]
                self._guard = self._resources.enter_context(
                    subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
                )
            return self._guard.pid

    def _start(self, argv: Sequence[str], cwd: Path, pass_fds: Sequence[int] = ()) -> subprocess.Popen[bytes]:
        with self._lock:
            group = self._group()
            try:
                process = subprocess.Popen(
                    argv,
                    cwd=cwd,
                    env=run_environment(self._variables, cwd),
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    pass_fds=pass_fds,
                    process_group=group,
                )
            except OSError as error:
                raise RunFailed(f"could not start {Path(argv[0]).name}: {error.strerror}") from error
            self._watch(process.pid)
            return process

    def _start_host(self) -> None:
        self.reset()
        self._group()
        their_requests, self._requests = os.pipe()
        self._answers, their_answers = os.pipe()
        self._resources.callback(os.close, self._requests)
        self._resources.callback(os.close, self._answers)
        theirs = (their_requests, their_answers)
        try:
            argv = [sys.executable, "-P", str(HOST_SCRIPT), *map(str, theirs)]
            self._host = self._resources.enter_context(self._start(argv, self.folder, theirs))
        finally:
            os.close(their_requests)
            os.close(their_answers)

    def _ask(self, request: Mapping[str, Any], timeout_s: float | None) -> Any:
        assert self._host is not None
        # If the process has died, following it tells how.
        with contextlib.suppress(BrokenPipeError), open(self._requests, "wb", closefd=False) as pipe:
            pipe.write(json.dumps(request).encode() + b"\n")
        line = self._follow(self._host, timeout_s, self._answers)
        if line is None:
            self._notice_signal(SIGNAL_SPREAD_S)
            raise self.failure(f"the worker process died: {_describe_exit(self._host.returncode)}")
        answer = json.loads(line)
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
