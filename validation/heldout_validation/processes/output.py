"""Reading what a child process prints, in bounded memory and time."""

import math
import os
import selectors
import subprocess
import time
from collections.abc import Callable

KEPT_BYTES = 1 << 20
# How often a silent child is looked at, and how long its pipes may stay open after it has exited.
POLL_S = 0.25


class Capture:
    """The end of an output stream. `scan` sees all of it, in overlapping blocks of whole lines."""

    def __init__(self, scan: Callable[[str], None] | None = None) -> None:
        self._kept = bytearray()
        self._scan = scan

    @property
    def text(self) -> str:
        return _decode(self._kept)

    def add(self, data: bytes) -> None:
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
    with selectors.PollSelector() as pipes:
        pipes.register(process.stdout, selectors.EVENT_READ, stdout.add)
        pipes.register(process.stderr, selectors.EVENT_READ, stderr.add)
        if answers is not None:
            pipes.register(answers, selectors.EVENT_READ, answer.extend)
        # Something that the process left running may hold its pipes open for ever.
        while pipes.get_map() and (now := time.monotonic()) < exited_at + POLL_S:
            if process.poll() is not None:
                exited_at = min(exited_at, now)
            elif now > deadline:
                raise subprocess.TimeoutExpired(process.args, timeout_s or 0)
            for pipe, _ in pipes.select(min(POLL_S, timeout_s or POLL_S)):
                if data := os.read(pipe.fd, KEPT_BYTES):
                    pipe.data(data)
                else:
                    pipes.unregister(pipe.fd)
            if answer.endswith(b"\n"):
                return bytes(answer)
    process.wait(None if timeout_s is None else deadline - time.monotonic())
    return None
