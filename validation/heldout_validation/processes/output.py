"""Reading what a child process prints, in bounded memory and time."""

import math
import os
import subprocess
import time
from collections.abc import Callable
from typing import IO

from heldout_prereg import system

KEPT_BYTES = 1 << 20
# How often a silent child is looked at, and how long its pipes may stay open after it has exited.
POLL_S = 0.25
_PIPE_BYTES = 1 << 16  # what a pipe holds


class Capture:
    """The end of an output stream. `scan` sees all of it, in overlapping blocks of whole lines.

    `log` is given all of it as it is.
    """

    def __init__(self, scan: Callable[[str], None] | None = None, log: IO[bytes] | None = None) -> None:
        self._kept = bytearray()
        self._log = log
        self._scan = scan

    @property
    def text(self) -> str:
        return _decode(self._kept)

    def add(self, data: bytes) -> None:
        if self._log:
            self._log.write(data)
        self._kept += data
        if len(self._kept) > 3 * KEPT_BYTES:
            if self._scan:
                self._scan(_decode(self._kept[: self._kept.rfind(b"\n") + 1]))
            cut = len(self._kept) - KEPT_BYTES
            line_start = self._kept.rfind(b"\n", cut - KEPT_BYTES, cut) + 1
            del self._kept[: line_start or cut]

    def finish(self) -> None:
        if self._scan:
            self._scan(self.text)


def _decode(data: bytearray) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def follow(
    process: subprocess.Popen[bytes],
    stdout: Capture,
    stderr: Capture,
    timeout_s: float | None,
    answers: int | None = None,
) -> bytes | None:
    """Capture output until a line arrives on the pipe `answers` and return it, or until the process exits.

    Raises `subprocess.TimeoutExpired` if neither happens in time.
    """
    assert process.stdout and process.stderr
    deadline = time.monotonic() + (timeout_s or math.inf)
    answer = bytearray()
    exited_at = math.inf
    # The answer first: once it is there, so is all that was printed before it.
    pipes: dict[int, Callable[[bytes], None]] = {} if answers is None else {answers: answer.extend}
    pipes |= {process.stdout.fileno(): stdout.add, process.stderr.fileno(): stderr.add}
    # Something that the process left running may hold its pipes open for ever.
    while pipes and time.monotonic() < exited_at + POLL_S:
        for pipe in system.readable(pipes, min(POLL_S, timeout_s or POLL_S)):
            if data := os.read(pipe, _PIPE_BYTES):
                pipes[pipe](data)
            else:
                del pipes[pipe]
        if answer.endswith(b"\n"):
            return bytes(answer)
        if process.poll() is not None:
            exited_at = min(exited_at, time.monotonic())
        elif time.monotonic() > deadline:
            raise subprocess.TimeoutExpired(process.args, timeout_s or 0)
    process.wait(None if timeout_s is None else deadline - time.monotonic())
    return None
