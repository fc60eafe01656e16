"""The ledger of one attempt or replication, in that one's own folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest
from pathlib import Path

from heldout_prereg.record.layout import LEDGER
from heldout_prereg.record.logs.events import (
    ENTRIES,
    DrawLine,
    Entry,
    LogCheckpoint,
    out_of_order,
    read_entry,
)
from heldout_prereg.record.schemas import FORMAT
from heldout_prereg.record.storage.appender import Appender
from heldout_prereg.record.storage.damage import damaged
from heldout_prereg.record.storage.journal import Journal

Rank = tuple[int, int, str, str]

_RUNNING = ("start", "progress")
# The events that may stand directly before each. A start after a start or a progress shows a kill.
_MAY_FOLLOW = {
    "freeze": (None,),
    "replicate": (None,),
    "draw": ("freeze",),
    "start": ("freeze", "draw", "replicate", "stop", *_RUNNING),
    "progress": _RUNNING,
    "stop": ("stop", *_RUNNING),  # a second one adds facts
    "seal": ("stop", *_RUNNING),
}


@dataclass
class LedgerBranch:
    """What one copy of the study did, from the freeze or the start of a replication on."""

    entries: list[Entry]

    @property
    def draw(self) -> DrawLine | None:
        return next((entry for entry in self.entries[:2] if isinstance(entry, DrawLine)), None)

    @property
    def checkpoints(self) -> list[LogCheckpoint]:
        return [entry for entry in self.entries if isinstance(entry, LogCheckpoint)]

    @property
    def starts(self) -> list[LogCheckpoint]:
        return [entry for entry in self.checkpoints if entry.event == "start"]

    @property
    def seal(self) -> LogCheckpoint | None:
        last = self.entries[-1]
        return last if isinstance(last, LogCheckpoint) and last.event == "seal" else None

    @property
    def is_running(self) -> bool:
        """Whether runs are under way, or were when they were killed."""
        return self.entries[-1].event in _RUNNING

    def kills(self) -> Iterator[str]:
        """The time of each start that has no stop."""
        marks = [entry for entry in self.checkpoints if entry.event in ("start", "stop")]
        for mark, following in zip_longest(marks, marks[1:]):
            if mark.event == "start" and not (following and following.event == "stop"):
                yield mark.time

    def rank(self, has_failed: bool = False) -> Rank:
        """Of two tries at the same claims the lower counts, so that a second try can never undo a failure.

        A ledger does not show a failure before the seal, so the caller says whether there is one.
        """
        last = self.entries[-1]
        if self.seal:
            return 2 if (self.seal.verdicts or {}).get("verdict") == "PASS" else 0, 0, last.time, last.hash
        if isinstance(last, LogCheckpoint):
            return 1 if has_failed else 3, -last.lines, last.time, last.hash
        return 4, -len(self.entries), last.time, last.hash


class Ledger:
    """`branches` has one member, unless git has merged two that both went on. Then the first one counts.

    `earlier` are an attempt's lines in the study's ledger, if it was frozen in format 1.
    """

    def __init__(self, record: Path, id: str, origin: str, earlier: Sequence[Entry] = ()) -> None:
        self.id = id
        self.folder = record / id
        self.journal = Journal(self.folder / LEDGER, origin)
        self._earlier = list(earlier)
        if not earlier and not self.journal.lines:
            raise damaged(self.journal.path, " is missing from the record, or has no line")
        self.branches = sorted(map(self._branch, self.journal.heads or [origin]), key=LedgerBranch.rank)
        self.entries = {entry.hash: entry for branch in self.branches for entry in branch.entries}
        self.first = self.branches[0].entries[0]
        if any(branch.entries[0] != self.first for branch in self.branches):
            raise damaged(self.journal.path, " has more than one beginning")

    @property
    def branch(self) -> LedgerBranch:
        return self.branches[0]

    @cached_property
    def appender(self) -> Appender:
        return Appender(self.journal, self.branch.entries[-1].hash)

    def is_among(self, hashes: frozenset[str]) -> bool:
        return not self.entries.keys().isdisjoint(hashes)

    @property
    def heads(self) -> tuple[str, ...]:
        """The last lines in the ledger's own file."""
        lasts = (branch.entries[-1] for branch in self.branches)
        return tuple(sorted(entry.hash for entry in lasts if entry.format > 1))

    def append(self, entry: Entry) -> str:
        """Add a line to the branch that counts, on the disk itself, and return its hash."""
        last = self.branch.entries[-1]
        if last.event not in _MAY_FOLLOW[entry.event]:
            raise ValueError(f"a {entry.event} cannot follow a {last.event}")
        self.appender.append(entry.members(last.hash))
        entry = entry.model_copy(update={"hash": self.appender.head})
        self.branch.entries.append(entry)
        self.entries[entry.hash] = entry
        self.appender.settle()
        return entry.hash

    def has_grown(self) -> bool:
        """Whether another process has added lines since this was read."""
        return not Journal(self.journal.path, self.journal.origin).lines.keys() <= self.entries.keys()

    def _branch(self, head: str) -> LedgerBranch:
        entries = list(self._earlier)
        for line in self.journal.branch(head):
            entry = read_entry(self.journal.path, line, ENTRIES, range(2, FORMAT + 1))
            if (entries[-1].event if entries else None) not in _MAY_FOLLOW.get(entry.event, ()):
                raise out_of_order(self.journal.path, line, entry)
            entries.append(entry)
        return LedgerBranch(entries)
