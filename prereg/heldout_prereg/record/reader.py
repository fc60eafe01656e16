"""Reads a study's record. Whatever it hands out has been checked against the ledger."""

import json
import posixpath
from collections.abc import Iterator, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from heldout_prereg.canonical import digest_of
from heldout_prereg.errors import IntegrityError
from heldout_prereg.plan.seeds import derive_seeds, make_plan
from heldout_prereg.record.diff import changes_since
from heldout_prereg.record.formats import RegistrationFile
from heldout_prereg.record.history import Attempt, Pin, Registration, Seal
from heldout_prereg.record.ledger import Freeze, Ledger, Pilot
from heldout_prereg.record.pins import RECORD_FOLDER, hash_file
from heldout_prereg.record.results import ResultLog
from heldout_prereg.spec.schema import Round

REGISTRATION = "registration.json"
RESULTS = "results.jsonl"
PENDING = "pending"  # marks an attempt's folder until its freeze is in the ledger


class Record:
    """Opening it checks the ledger and every registration. Results are checked as they are read."""

    def __init__(self, study: Path) -> None:
        self.study = study
        self.folder = study / RECORD_FOLDER
        # Listed before the ledger is read, so that a freeze under way is not taken for a removed one.
        written = [path.parent for path in self.folder.glob(f"round*/attempt*/{REGISTRATION}")]
        settled = {folder for folder in written if not (folder / PENDING).exists()}
        self.ledger = Ledger(self.folder / "ledger.jsonl")
        self.registrations: list[Registration] = []  # in the order of freezing
        self.seen_seeds: set[int] = set()
        for entry in self.ledger.entries:
            if isinstance(entry, Pilot):
                self.seen_seeds.update(entry.seeds)
            elif isinstance(entry, Freeze):
                self.load(entry)
        for folder in sorted(settled - set(map(self.folder_of, self.registrations))):
            raise IntegrityError(f"{self.ledger.path} has no line for the freeze in {folder}")

    def attempt_folder(self, round: int, attempt: int) -> Path:
        return self.folder / f"round{round}" / f"attempt{attempt}"

    def folder_of(self, registration: Registration) -> Path:
        return self.attempt_folder(registration.number, registration.attempt)

    def pilot_path(self, round: int, pilot: int) -> Path:
        return self.folder / f"round{round}" / f"pilot{pilot}.json"

    def attempts_of(self, round: int) -> list[Registration]:
        return [each for each in self.registrations if each.number == round]

    def latest(self, round: int) -> Registration | None:
        return next(reversed(self.attempts_of(round)), None)

    def is_open(self, registration: Registration) -> bool:
        return self.ledger.is_open(registration.number, registration.attempt)

    def load(self, freeze: Freeze) -> Registration:
        """Check and take in the registration of the ledger's next freeze."""
        path = self.attempt_folder(freeze.round, freeze.attempt) / REGISTRATION
        with _stored(path, freeze.sha256) as stored:
            registration = _registration(stored, freeze, self.seen_seeds)
        if before := self.latest(freeze.round):
            pins = {pin.path: pin.sha256 for pin in registration.pins}
            versions = registration.model_version, registration.rules_version
            registration = replace(
                registration, changes=changes_since(before, registration.spec, pins, *versions)
            )
        self.registrations.append(registration)
        self.seen_seeds.update(registration.spec.seeds.design, *registration.seeds.values())
        return registration

    def pilot(self, entry: Pilot) -> dict[str, Any]:
        with _stored(self.pilot_path(entry.round, entry.pilot), entry.sha256) as stored:
            return stored

    def attempt(self, registration: Registration) -> Attempt:
        return self.view(registration, self.log(registration))

    def view(self, registration: Registration, log: ResultLog) -> Attempt:
        marks = self.ledger.marks(registration.number, registration.attempt)
        last = marks[-1] if marks else None
        seal = Seal(last.hash, last.time, last.verdicts or {}) if last and last.event == "seal" else None
        started = marks[0].time if marks else None
        return Attempt(registration, log.plan, dict(log.results), dict(log.starts), seal, started)

    def log(self, registration: Registration) -> ResultLog:
        """The attempt's results, once they and its pinned copies agree with the ledger."""
        number, folder = registration.number, self.folder_of(registration)
        for pin in registration.pins:
            if pin.copied:
                _check_file(copy_path(folder, pin.path, pin.sha256), pin.sha256)
        freeze = self.ledger.of_type(Freeze, number)[registration.attempt - 1]
        plan = make_plan(registration.spec, registration.nonce, registration.seeds)
        log = ResultLog(folder / RESULTS, freeze.hash, plan)
        self._replay(log, registration)
        return log

    def _replay(self, log: ResultLog, registration: Registration) -> None:
        attempt = registration.number, registration.attempt
        journal, marks = log.journal, self.ledger.marks(*attempt)
        marked, heads = {mark.lines for mark in marks}, {0: journal.head}
        for _ in log.replay():
            if journal.lines in marked:
                heads[journal.lines] = journal.head
        for mark in marks:
            if heads.get(mark.lines) != mark.head:
                how = "lines are missing" if journal.lines < mark.lines else "the results were rewritten"
                raise IntegrityError(
                    f"{journal.path}: {how}: it differs from the {mark.lines} lines that the ledger noted at "
                    f"{mark.time}"
                )
        # Lines lie past the last mark only after a start. Readers take no lock, so that start may have come
        # since the ledger was read.
        last = marks[-1] if marks else None
        unmarked = (not last or last.event != "start") and journal.lines > (last.lines if last else 0)
        if unmarked and Ledger(self.ledger.path).marks(*attempt) == marks:
            raise IntegrityError(
                f"{journal.path}:{journal.lines}: the ledger knows of no run that wrote this line"
            )
        if last and last.event == "seal" and (journal.torn or not log.plan.is_finished(log.results)):
            raise IntegrityError(f"{journal.path}: it does not end as a sealed result log must")

    def rounds_before(self, registration: Registration) -> list[Registration]:
        """Every attempt of the rounds that this one's report must own up to.

        A round's number is the author's choice, so rounds frozen before this one ended count too.
        """
        number, earlier = registration.number, set()
        for entry in self.ledger.entries:
            if isinstance(entry, Freeze):
                earlier.add(entry.round)
            elif entry.event == "seal" and (entry.round, entry.attempt) == (number, registration.attempt):
                break
        earlier.discard(number)
        return [each for each in self.registrations if each.number in earlier or each.number < number]


def copy_path(attempt_folder: Path, name: str, sha256: str) -> Path:
    """Only the last part of a pinned file's name is used, so that no `..` can lead out of the record."""
    return attempt_folder / "pinned" / sha256[:16] / posixpath.basename(name.replace("\\", "/"))


def _check_file(path: Path, sha256: str) -> None:
    if not path.is_file():
        raise IntegrityError(f"{path} is missing from the record")
    if hash_file(path) != sha256:
        raise IntegrityError(f"{path} was edited: its hash is not the one on record")


@contextmanager
def _stored(path: Path, sha256: str) -> Iterator[dict[str, Any]]:
    """A JSON file of the record. Whatever is wrong with its content is reported against it."""
    _check_file(path, sha256)
    try:
        yield json.loads(path.read_bytes())
    except IntegrityError as error:
        raise IntegrityError(f"{path}: {error}") from None
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise IntegrityError(f"{path}: not valid: {str(error).splitlines()[0]}") from None


def _registration(content: dict[str, Any], freeze: Freeze, seen: Set[int]) -> Registration:
    stored = RegistrationFile.model_validate(content)
    if not digest_of(content["frozen"]) == stored.digest == freeze.digest:
        raise IntegrityError("the digest is not that of what was frozen")
    spec = Round.model_validate(stored.frozen.hypothesis)
    if (spec.round, stored.attempt, stored.time) != (freeze.round, freeze.attempt, freeze.time):
        raise IntegrityError("it is not the freeze that the ledger names")
    seeds = derive_seeds(spec, stored.digest, stored.nonce, seen)
    if stored.seeds != seeds:
        raise IntegrityError("the seeds do not follow from the digest and the nonce")
    only_hashed = set(stored.only_hashed)
    return Registration(
        spec=spec,
        attempt=stored.attempt,
        digest=stored.digest,
        nonce=stored.nonce,
        time=stored.time,
        file=stored.file,
        seeds=seeds,
        pins=tuple(Pin(name, sha256, name not in only_hashed) for name, sha256 in stored.frozen.pins.items()),
        model_version=stored.frozen.model_version,
        rules_version=stored.frozen.rules_version,
        environment=stored.environment,
        amend_reason=stored.amend_reason,
        seed_source=stored.seed_source,
        pin_roots=stored.pin_roots,
    )
