"""Adds to a study's record. Files reach the disk before the ledger line that vouches for them."""

import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from filelock import FileLock, Timeout

from heldout_prereg.canonical import digest_of
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.plan.seeds import derive_seeds
from heldout_prereg.record.diff import frozen_content
from heldout_prereg.record.formats import FrozenContent, RegistrationFile, SealedVerdicts
from heldout_prereg.record.history import Registration
from heldout_prereg.record.ledger import FORMAT, Freeze, LogCheckpoint, Pilot, now
from heldout_prereg.record.pins import (
    MAX_COPIED_BYTES,
    RECORD_FOLDER,
    PinSet,
    PinWatch,
    hash_file,
    pinned_files,
)
from heldout_prereg.record.reader import PENDING, REGISTRATION, RESULTS, Record, copy_path
from heldout_prereg.record.results import ResultLog
from heldout_prereg.spec.source import Source

_LOCK = ".lock"


class RecordWriter(Record):
    """The record, in the hands of the one process that may add to it. Get one from `locked`."""

    def freeze(
        self,
        source: Source,
        pins: PinSet,
        *,
        model_version: int | None,
        rules_version: int,
        environment: Mapping[str, str],
        amend_reason: str | None,
    ) -> Registration:
        round = source.round
        attempt = len(self.attempts_of(round.round)) + 1
        folder = self.attempt_folder(round.round, attempt)
        frozen = frozen_content(round, pins.hashes, model_version, rules_version)
        digest, nonce, time = digest_of(frozen), secrets.token_hex(32), now()
        _clear(folder)
        self._mark_killed_runs()
        _write(folder / PENDING, b"")
        stored = RegistrationFile(
            format=FORMAT,
            attempt=attempt,
            time=time,
            file=source.path.name.encode(errors="replace").decode(),
            amend_reason=amend_reason,
            digest=digest,
            frozen=FrozenContent(**frozen),
            pin_roots=tuple(pins.named),
            only_hashed=tuple(_copy_pins(pins, folder)),
            environment=dict(environment),
            seed_source="local",
            nonce=nonce,
            seeds=derive_seeds(round, digest, nonce, self.seen_seeds),
        )
        sha256 = _write_json(folder / REGISTRATION, stored.model_dump())
        entry = Freeze(time=time, round=round.round, attempt=attempt, digest=digest, sha256=sha256)
        self.ledger.append(entry)
        (folder / PENDING).unlink()
        return self.load(entry)

    def add_pilot(self, round: int, seeds: tuple[int, ...], content: Mapping[str, object]) -> None:
        number = len(self.ledger.of_type(Pilot, round)) + 1
        sha256 = _write_json(self.pilot_path(round, number), {"format": FORMAT, **content})
        self.ledger.append(Pilot(round=round, pilot=number, seeds=seeds, sha256=sha256))
        self.seen_seeds.update(seeds)

    def seal(self, registration: Registration, log: ResultLog, verdicts: SealedVerdicts) -> None:
        self._mark_killed_runs()
        self.mark("seal", registration, log, verdicts=verdicts.model_dump(mode="json"))

    def mark(
        self, event: Literal["start", "stop", "seal"], registration: Registration, log: ResultLog, **more: Any
    ) -> None:
        log.journal.settle()
        where = {"round": registration.number, "attempt": registration.attempt}
        self.ledger.append(
            LogCheckpoint(event=event, lines=log.journal.lines, head=log.journal.head, **where, **more)
        )

    def _mark_killed_runs(self) -> None:
        """Write each stop that a kill left out. Until then, no hash in the ledger covers those results."""
        for registration in filter(self.is_open, self.registrations):
            marks = self.ledger.marks(registration.number, registration.attempt)
            if marks and marks[-1].event == "start":
                self.mark("stop", registration, self.log(registration))


@dataclass
class RunRecorder:
    """Adds results to an attempt, between a start and a stop in the ledger that expose any later cut.

    A result is kept only if the pinned files have been left alone since before it was started.
    """

    writer: RecordWriter
    registration: Registration
    log: ResultLog
    watch: PinWatch
    environment: Mapping[str, str]
    _begun: bool = False

    def start(self, runs: Sequence[Run]) -> None:
        if not self._begun:
            self.writer.mark("start", self.registration, self.log, environment=dict(self.environment))
            self._begun = True
        self.log.start(runs)

    def finish(self, result: Result) -> None:
        self.watch.check()
        self.log.finish(result)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if self._begun:
            # A full disk must not hide why the runs stopped.
            with suppress(OSError) if failure else nullcontext():
                self.writer.mark("stop", self.registration, self.log)


@contextmanager
def locked(study: Path) -> Iterator[RecordWriter]:
    """The lock is the operating system's, so it ends with its process, however that ends."""
    folder = study / RECORD_FOLDER
    folder.mkdir(exist_ok=True)
    lock = FileLock(folder / _LOCK)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"another heldout command is running in {study}; wait until it has ended") from None
    try:
        if not (folder / ".gitignore").exists():
            _write(folder / ".gitignore", f"{_LOCK}\n".encode())
        yield RecordWriter(study)
    finally:
        lock.release()


def _clear(folder: Path) -> None:
    """Remove what an interrupted freeze left, but never a result."""
    if (folder / RESULTS).exists():
        raise IntegrityError(f"{folder} holds results of a freeze that the ledger does not know")
    if folder.exists():
        shutil.rmtree(folder)


def _copy_pins(pins: PinSet, folder: Path) -> list[str]:
    """Returns the names of the files that are too large to copy."""
    only_hashed = []
    files = pinned_files(pins.folder, pins.named)
    for name, sha256 in pins.hashes.items():
        if files[name].stat().st_size > MAX_COPIED_BYTES:
            only_hashed.append(name)
        elif _write(copy_path(folder, name, sha256), files[name].read_bytes()) != sha256:
            raise InputError(f"{name} changed during the freeze; nothing was registered")
    return only_hashed


def _write_json(path: Path, content: object) -> str:
    return _write(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False).encode() + b"\n")


def _write(path: Path, content: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return hash_file(path)
