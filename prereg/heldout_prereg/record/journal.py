"""An append-only file of JSON lines, in which each line vouches for itself and for all lines before it.

The ledger and the result logs are journals. docs/record.md specifies the format.
"""

import json
import os
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from heldout_prereg.canonical import sha256
from heldout_prereg.errors import IntegrityError

_SUFFIX_LENGTH = len(b',"check":""}') + 64
_SYNC_INTERVAL_S = 1.0


def _signed(previous: str, members: bytes) -> bytes:
    return b'%s,"check":"%s"}' % (members, sha256(previous.encode() + members).encode())


class Journal:
    """`head` is the SHA-256 of the last line so far. Read to the end before appending."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path = path
        self.head = origin
        self.lines = 0
        self.torn = False  # the file ends in part of a line, as a crash or a full disk leaves it
        self._size = 0
        self._line_is_open = False
        self._descriptor: int | None = None
        self._synced_at = 0.0

    def read(self) -> Iterator[dict[str, Any]]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for raw in file:
                line = raw.rstrip(b"\r\n")
                entry = _parsed(line)
                if entry is None and not raw.endswith(b"\n"):
                    self.torn = True
                    return
                if entry is None or line != _signed(self.head, line[:-_SUFFIX_LENGTH]):
                    raise IntegrityError(
                        f"{self.path}:{self.lines + 1}: the hash chain breaks here: this line was edited or "
                        "moved, or the line before it was removed"
                    )
                self._advance(line, raw)
                yield entry

    def append(self, entry: Mapping[str, object]) -> None:
        """Hand one line to the operating system, so that it outlives this process."""
        members = json.dumps(entry, separators=(",", ":"), allow_nan=False).encode()[:-1]
        line = _signed(self.head, members)
        raw = b"\n" * self._line_is_open + line + b"\n"
        try:
            self._write(raw)
            self._advance(line, raw)
        except BaseException as error:
            # Part of the line may be on disk. Opening the file anew cuts it off.
            self._release()
            if isinstance(error, OSError):
                error.filename = str(self.path)
            raise
        if time.monotonic() - self._synced_at >= _SYNC_INTERVAL_S:
            self._sync()

    def settle(self) -> None:
        """Leave exactly `lines` lines on the disk itself, and close the file until the next `append`."""
        try:
            if self.path.exists():
                self._write(b"")
                self._sync()
        finally:
            self._release()

    def _write(self, raw: bytes) -> None:
        if self._descriptor is None:
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(self.path, flags, 0o666)
            os.ftruncate(self._descriptor, self._size)
            self.torn = False
        while raw:
            raw = raw[os.write(self._descriptor, raw) :]

    def _advance(self, line: bytes, raw: bytes) -> None:
        # One statement without calls between its stores, so that Ctrl-C cannot leave them half done.
        state = sha256(line), self.lines + 1, self._size + len(raw), not raw.endswith(b"\n")
        self.head, self.lines, self._size, self._line_is_open = state

    def _sync(self) -> None:
        if self._descriptor is not None:
            os.fsync(self._descriptor)
        self._synced_at = time.monotonic()

    def _release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def _parsed(line: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
