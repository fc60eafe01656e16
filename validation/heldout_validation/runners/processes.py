"""Child processes that say no more than a bounded amount and outlive neither a timeout nor their parent."""

from __future__ import annotations

import contextlib
import os
import selectors
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from heldout_validation.runners import guard

KEPT_BYTES = 1 << 20
ERROR_TAIL_CHARACTERS = 2000
# How often a silent child is looked at. Its exit shows at once, unless a child of its own holds the pipes.
POLL_S = 0.25


class RunFailed(Exception):
    """A run gave no answer. It may be tried again."""


class Capture:
    """The end of an output stream.

    `scan` sees the whole stream, however long, in overlapping blocks that are cut at line ends.
    """

    def __init__(self, scan: Callable[[str], None] | None = None) -> None:
        self._bytes = bytearray()
        self._scan = scan

    @property
    def text(self) -> str:
        return _decode(self._bytes)

    def add(self, data: bytes) -> None:
        self._bytes += data
        if len(self._bytes) > 2 * KEPT_BYTES:
            if self._scan:
                self._scan(_decode(self._bytes[: self._bytes.rfind(b"\n") + 1]))
            cut = len(self._bytes) - KEPT_BYTES
            del self._bytes[: self._bytes.rfind(b"\n", 0, cut) + 1 or cut]

    def finish(self) -> None:
        if self._scan:
            self._scan(self.text)


def _decode(data: bytearray) -> str:
    return data.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")


class Child:
    """A started process, and the reading of its output."""

    def __init__(self, process: subprocess.Popen[bytes], answers: int | None) -> None:
        assert process.stdout and process.stderr
        self.process = process
        self._stdout, self._stderr = process.stdout.fileno(), process.stderr.fileno()
        self._answers = answers
        self._open = selectors.PollSelector()
        for pipe in (self._stdout, self._stderr, answers):
            if pipe is not None:
                self._open.register(pipe, selectors.EVENT_READ)

    def follow(self, stdout: Capture, stderr: Capture, timeout_s: float | None) -> bytes | None:
        """Read output up to the next line on the pipe for answers, and return that line; None at the exit."""
        deadline = time.monotonic() + (timeout_s or float("inf"))
        answer = bytearray()
        sinks = {self._stdout: stdout.add, self._stderr: stderr.add, self._answers: answer.extend}
        exited = False
        while self._open.get_map() and not exited:
            if time.monotonic() > deadline:
                raise TimeoutError
            for key, _ in self._open.select(POLL_S):
                if data := os.read(key.fd, KEPT_BYTES):
                    sinks[key.fd](data)
                else:
                    self._open.unregister(key.fd)
            if answer.endswith(b"\n"):
                return bytes(answer)
            if self.process.poll() is not None:
                # What it wrote is in the pipes by now. Whatever it left running must not keep us here.
                deadline = min(deadline, time.monotonic() + POLL_S)
                exited = time.monotonic() > deadline
        while self.process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError
        return None
