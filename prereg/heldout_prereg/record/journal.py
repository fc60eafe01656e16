"""Append-only files of JSON lines, in which each line vouches for itself and for the line that it follows.

Ledgers and result logs are journals; docs/record.md specifies the format. In one copy of a study a journal
is a plain chain. If two git branches both add to it, their merge keeps the lines of both, and the chain
forks: the lines A, B, C, D hold the two courses A-B-C and A-D if D follows A.
"""

import json
import os
import time
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout_prereg.canonical import sha256
from heldout_prereg.errors import IntegrityError
from heldout_prereg.record.disk import sync

# Finding the line that another follows takes a pass over the file, so a shuffled file must be given up on.
MAX_JUMPS = 200
_SUFFIX_LENGTH = len(b',"check":""}') + 64
_SYNC_INTERVAL_S = 1.0


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    hash: str
    previous: str  # the hash of the line that it follows
    text: bytes

    def entry(self) -> dict[str, Any]:
        """Raises ValueError if the line is no JSON object."""
        if (entry := _parsed(self.text)) is None:
            raise ValueError("it is not a JSON object")
        return entry


class Journal:
    """A journal as it was when it was read, with every line's check found right."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path = path
        self.origin = origin  # what the first line follows
        content = path.read_bytes() if path.exists() else b""
        *texts, rest = content.split(b"\n")
        self.torn = bool(rest) and _parsed(rest) is None  # as a crash or a full disk leaves it
        self.size = len(content) - len(rest) * self.torn
        self.lacks_line_end = bool(rest) and not self.torn
        self.lines: dict[str, Line] = {}  # by hash
        self.followers: defaultdict[str, list[Line]] = defaultdict(list)
        self._link([text.rstrip(b"\r") for text in texts + [rest] * self.lacks_line_end])

    @property
    def heads(self) -> list[str]:
        """The hash of each course's last line."""
        return [line_hash for line_hash in self.lines if not self.followers.get(line_hash)]

    def course(self, head: str) -> list[Line]:
        """The lines that lead to `head`, first line first."""
        lines = []
        while head != self.origin:
            lines.append(self.lines[head])
            head = lines[-1].previous
        return lines[::-1]

    def _link(self, texts: list[bytes]) -> None:
        hashes = [self.origin, *map(sha256, texts)]
        jumps: list[int] = []
        for number, text in enumerate(texts, 1):
            previous: str | None = hashes[number - 1]
            if not _follows(text, hashes[number - 1]):
                jumps.append(number)
                previous = next((each for each in hashes if _follows(text, each)), None)
            if previous is None or len(jumps) > MAX_JUMPS:
                raise self._broken(number if previous is None else jumps[0])
            if hashes[number] not in self.lines:  # branches that merge each other can repeat a line
                self.lines[hashes[number]] = line = Line(number, hashes[number], previous, text)
                self.followers[previous].append(line)
        if jumps and len(self.heads) == 1:  # no merge explains the order
            raise self._broken(jumps[0])

    def _broken(self, number: int) -> IntegrityError:
        return IntegrityError(
            f"{self.path}:{number}: the hash chain breaks here: this line was edited or moved, or the line "
            "before it was removed"
        )


class Appender:
    """Adds lines to the course of a journal that ends in `head`. `length` counts the lines of that course."""

    def __init__(self, journal: Journal, head: str) -> None:
        self.path = journal.path
        self.head = head
        self.length = len(journal.course(head))
        self._size = journal.size
        self._lacks_line_end = journal.lacks_line_end
        self._descriptor: int | None = None
        self._synced_at = 0.0

    def append(self, entry: Mapping[str, object]) -> None:
        """Hand one line to the operating system, so that it outlives this process."""
        line = signed_line(self.head, entry)
        raw = b"\n" * self._lacks_line_end + line + b"\n"
        try:
            self._write(raw)
            # One statement without calls between its stores, so that Ctrl-C cannot leave them half done.
            state = sha256(line), self.length + 1, self._size + len(raw), False
            self.head, self.length, self._size, self._lacks_line_end = state
        except BaseException as error:
            # Part of the line may be on disk. Opening the file anew cuts it off.
            self._release()
            if isinstance(error, OSError):
                error.filename = str(self.path)
            raise
        if time.monotonic() - self._synced_at >= _SYNC_INTERVAL_S:
            self._sync()

    def settle(self) -> None:
        """Leave the file, with whole lines only, on the disk itself, and close it until the next `append`."""
        try:
            self._write(b"")
            self._sync()
        finally:
            self._release()

    def _write(self, raw: bytes) -> None:
        if self._descriptor is None:
            is_new = not self.path.exists()
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
            os.ftruncate(self._descriptor, self._size)
            if is_new:
                sync(self.path.parent)
        while raw:
            raw = raw[os.write(self._descriptor, raw) :]

    def _sync(self) -> None:
        if self._descriptor is not None:
            os.fsync(self._descriptor)
        self._synced_at = time.monotonic()

    def _release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            os.close(descriptor)


def signed_line(previous: str, entry: Mapping[str, object]) -> bytes:
    return _signed(previous, json.dumps(entry, separators=(",", ":"), allow_nan=False).encode()[:-1])


def _signed(previous: str, members: bytes) -> bytes:
    return b'%s,"check":"%s"}' % (members, sha256(previous.encode() + members).encode())


def _follows(text: bytes, previous: str) -> bool:
    return text == _signed(previous, text[:-_SUFFIX_LENGTH])


def _parsed(text: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
