"""Append-only files of JSON lines, in which each line vouches for itself and for the line that it follows.

Ledgers and result logs are journals; docs/record.md specifies the format. In one copy of a study a journal
is a plain chain. If two git branches both add to it, their merge keeps the lines of both, and the chain
forks: the lines A, B, C, D hold the two branches A-B-C and A-D if D follows A.
"""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heldout_prereg.canonical import sha256
from heldout_prereg.record.layout import spare_path
from heldout_prereg.record.storage.damage import damaged

# Finding the line that another follows takes a pass over the file, so a shuffled file must be given up on.
MAX_JUMPS = 200
_SUFFIX_LENGTH = len(b',"check":""}') + 64
_BROKEN = "the hash chain breaks here: this line was edited or moved, or the line before it was removed"


@dataclass(frozen=True, slots=True)
class Line:
    number: int
    hash: str
    previous: str  # the hash of the line that it follows
    text: bytes

    def entry(self) -> dict[str, Any]:
        """Raises ValueError if the line is no JSON object."""
        if (entry := json_object(self.text)) is None:
            raise ValueError("it is not a JSON object")
        return entry


@dataclass(frozen=True)
class Ending:
    """How a file ends, by which a writer knows it again."""

    size: int  # up to the end of its last whole line
    last: bytes  # the bytes just before that, which hold the line's check
    torn: bytes = b""  # what follows, as a crash or a full disk leaves it


class Journal:
    """A journal as it was when it was read, with any lines that were set aside, and every check right."""

    def __init__(self, path: Path, origin: str) -> None:
        self.path = path
        self.origin = origin  # what the first line follows
        set_aside = read_lines(spare_path(path))[0]  # first, since a writer may be putting them back
        texts, self.ending = read_lines(path)
        self.lines: dict[str, Line] = {}  # by hash
        self.followers: defaultdict[str, list[Line]] = defaultdict(list)
        self._link(united(texts, set_aside))

    @property
    def heads(self) -> list[str]:
        """The hash of each branch's last line."""
        return [line_hash for line_hash in self.lines if not self.followers.get(line_hash)]

    def branch(self, head: str) -> list[Line]:
        """The lines that lead to `head`, first line first."""
        lines = []
        while head != self.origin:
            lines.append(self.lines[head])
            head = lines[-1].previous
        return lines[::-1]

    def _link(self, texts: list[bytes]) -> None:
        hashes, above = [sha256(text) for text in texts], self.origin
        jumps: list[int] = []
        repeats: dict[str, int] = {}
        for number, (line_hash, text) in enumerate(zip(hashes, texts, strict=True), 1):
            if line_hash in self.lines:  # as when both sides of a merge begin with the same new lines
                repeats[line_hash] = number
                continue
            previous: str | None = above
            if not _follows(text, above):
                jumps.append(number)
                previous = next((each for each in (self.origin, *hashes) if _follows(text, each)), None)
            if previous is None or len(jumps) > MAX_JUMPS:
                raise damaged(self.path, f":{number if previous is None else jumps[0]}: {_BROKEN}")
            self.lines[line_hash] = line = Line(number, line_hash, previous, text)
            self.followers[previous].append(line)
            above = line_hash
        # Without a fork, no merge puts lines out of order, or repeats the last.
        if len(heads := self.heads) == 1 and (jumps or heads[0] in repeats):
            raise damaged(self.path, f":{jumps[0] if jumps else repeats[heads[0]]}: {_BROKEN}")


def read_lines(path: Path) -> tuple[list[bytes], Ending]:
    """The whole lines, without their line ends. A missing file has none."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        content = b""
    *texts, torn = content.split(b"\n")
    if json_object(torn) is not None:
        texts, torn = [*texts, torn], b""
    size = len(content) - len(torn)
    ending = Ending(size, content[max(0, size - _SUFFIX_LENGTH) : size], torn)
    return [text.rstrip(b"\r") for text in texts], ending


def united(texts: list[bytes], more: Iterable[bytes]) -> list[bytes]:
    known = set(texts)
    return texts + [text for text in more if text not in known]


_as_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False).encode


def signed_line(previous: str, entry: Mapping[str, object]) -> bytes:
    return _signed(previous, _as_json(entry).encode()[:-1])


def _signed(previous: str, members: bytes) -> bytes:
    return b'%s,"check":"%s"}' % (members, sha256(previous.encode() + members).encode())


def _follows(text: bytes, previous: str) -> bool:
    return text == _signed(previous, text[:-_SUFFIX_LENGTH])


def json_object(text: bytes) -> dict[str, Any] | None:
    try:
        entry = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return entry if isinstance(entry, dict) else None
