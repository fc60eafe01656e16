"""The study's ledger: one line for each pilot, freeze, start, stop and seal."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.record.journal import Journal

FORMAT = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_ORIGIN = "0" * 64


def now() -> str:
    return datetime.now(UTC).strftime(TIME_FORMAT)


class _Entry(BaseModel):
    model_config = ConfigDict(frozen=True)

    event: str
    time: str = Field(default_factory=now, pattern=r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$")
    round: int
    hash: str = Field("", exclude=True)  # of the entry's own line


class Pilot(_Entry):
    event: Literal["pilot"] = "pilot"
    pilot: int
    seeds: tuple[int, ...]
    sha256: str  # of the pilot's file


class Freeze(_Entry):
    event: Literal["freeze"] = "freeze"
    attempt: int
    digest: str
    sha256: str  # of the registration's file


class LogCheckpoint(_Entry):
    """How far an attempt's result log reached when runs started or stopped, or when it was sealed."""

    event: Literal["start", "stop", "seal"]
    attempt: int
    lines: int
    head: str
    environment: dict[str, str] | None = None  # at a start
    verdicts: dict[str, Any] | None = None  # at the seal


Entry = Pilot | Freeze | LogCheckpoint
_E = TypeVar("_E", Pilot, Freeze, LogCheckpoint)
_ADAPTER: TypeAdapter[Entry] = TypeAdapter(Annotated[Entry, Field(discriminator="event")])


class Ledger:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.entries: list[Entry] = []
        self._journal = Journal(path, _ORIGIN)
        self._attempts: dict[int, int] = {}  # each round's latest
        self._sealed: set[tuple[int, int]] = set()
        previous = _ORIGIN
        for line in self._journal.read():
            where = f"{path}:{self._journal.lines}"
            if line.get("format") != FORMAT:
                raise InputError(f"{where}: this release reads records of format {FORMAT}; upgrade heldout")
            try:
                entry = _ADAPTER.validate_python(line | {"hash": self._journal.head})
            except ValidationError as error:
                raise IntegrityError(f"{where}: not a valid entry: {error.errors()[0]['msg']}") from None
            if line.get("prev") != previous or not self._may_follow(entry):
                raise IntegrityError(f"{where}: this {entry.event} cannot follow the lines before it")
            self._add(entry)
            previous = entry.hash

    def of_type(self, kind: type[_E], round: int | None = None) -> list[_E]:
        return [entry for entry in self.entries if isinstance(entry, kind) and round in (None, entry.round)]

    def marks(self, round: int, attempt: int) -> list[LogCheckpoint]:
        return [mark for mark in self.of_type(LogCheckpoint, round) if mark.attempt == attempt]

    def is_open(self, round: int, attempt: int) -> bool:
        """Whether results can still be added: it is its round's latest attempt, and not sealed."""
        return self._attempts.get(round) == attempt and (round, attempt) not in self._sealed

    def append(self, entry: Entry) -> None:
        if not self._may_follow(entry):
            raise ValueError(f"a {entry.event} of round {entry.round} is out of order")
        line = {
            "format": FORMAT,
            **entry.model_dump(mode="json", exclude_none=True),
            "prev": self._journal.head,
        }
        self._journal.append(line)
        self._journal.settle()
        self._add(entry.model_copy(update={"hash": self._journal.head}))

    def _may_follow(self, entry: Entry) -> bool:
        if isinstance(entry, Freeze):
            return entry.attempt == self._attempts.get(entry.round, 0) + 1
        return isinstance(entry, Pilot) or self.is_open(entry.round, entry.attempt)

    def _add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if isinstance(entry, Freeze):
            self._attempts[entry.round] = entry.attempt
        elif isinstance(entry, LogCheckpoint) and entry.event == "seal":
            self._sealed.add((entry.round, entry.attempt))
