"""A study and its frozen rounds. Commands reach the record through these, which hold only checked state."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from heldout_prereg.plan.runs import Result, Run, result_entry
from heldout_prereg.record import ledger, matching
from heldout_prereg.record.anchor import LostFreeze, lost_freezes
from heldout_prereg.record.diff import changes_since, resolved_parameters
from heldout_prereg.record.formats import PilotFile
from heldout_prereg.record.history import Attempt, Change, Pilot, Registration
from heldout_prereg.record.pins import PinSet
from heldout_prereg.record.reader import Record
from heldout_prereg.record.writer import RecordWriter, locked
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source


class Study:
    """A folder of hypothesis files, with their record. Opening it checks every registration."""

    def __init__(self, folder: Path, record: Record | None = None) -> None:
        self.folder = folder
        self.record = record or Record(folder)

    @classmethod
    @contextmanager
    def locked(cls, folder: Path) -> Iterator["Study"]:
        """The study, in the hands of the one process that may add to it."""
        with locked(folder) as writer:
            yield cls(folder, writer)

    @property
    def writer(self) -> RecordWriter:
        if not isinstance(self.record, RecordWriter):
            raise TypeError("only a locked study can be written to")
        return self.record

    @property
    def registrations(self) -> Sequence[Registration]:
        return self.record.registrations

    def attempt(self, registration: Registration) -> Attempt:
        return self.record.attempt(registration)

    def registration_for(self, source: Source) -> Registration | None:
        """The freeze that the file is held against, whether or not the two still agree."""
        return self.record.latest(source.round.round)

    def frozen_round(self, source: Source) -> "FrozenRound":
        """The file's round, provided that it is frozen and that the file still says the same."""
        return FrozenRound(self, source, matching.registration_of(source, self.record))

    def changes(self, source: Source, pins: Mapping[str, str]) -> tuple[Change, ...]:
        """How the file and the hashes of its pinned files differ from their freeze, if there is one."""
        if (old := self.registration_for(source)) is None:
            return ()
        return changes_since(old, source.round, pins, old.model_version, old.rules_version)

    def check_design_seeds(self, source: Source) -> None:
        matching.check_design_seeds(source, self.record)

    def check_may_try(self, source: Source) -> None:
        """Refuse a file that would peek at held-out seeds, or that has another file's number."""
        self.check_design_seeds(source)
        if (frozen := self.registration_for(source)) and frozen.spec != source.round:
            matching.check_number_is_own(source, frozen)

    def pilots(self, number: int | None = None) -> list[Pilot]:
        """The pilots of one round, or of all, oldest first."""
        entries = self.record.ledger.of_type(ledger.Pilot, number)
        return [_pilot(PilotFile.model_validate(self.record.pilot(entry))) for entry in entries]

    def add_pilot(self, spec: Round, code: str, runs: Sequence[Run], results: Mapping[str, Result]) -> None:
        content = {
            "code": code,
            "parameters": resolved_parameters(spec),
            "results": [result_entry(run, results[run.run_id]) for run in runs],
        }
        self.writer.add_pilot(spec.round, spec.seeds.design, content)


@dataclass(frozen=True)
class FrozenRound:
    """A hypothesis file together with the freeze that it matches."""

    study: Study
    source: Source
    registration: Registration

    @property
    def folder(self) -> Path:
        """The attempt's folder in the record."""
        return self.study.record.folder_of(self.registration)

    @property
    def pins(self) -> PinSet:
        return matching.frozen_pins(self.source, self.registration)

    def attempt(self) -> Attempt:
        return self.study.attempt(self.registration)

    def other_attempts(self) -> list[Attempt]:
        """The round's other freezes, oldest first."""
        attempts = self.study.record.attempts_of(self.registration.number)
        return [self.study.attempt(each) for each in attempts if each is not self.registration]

    def earlier_rounds(self) -> list[Attempt]:
        """Every attempt of the rounds that this one's report must own up to."""
        return [self.study.attempt(each) for each in self.study.record.rounds_before(self.registration)]

    def other_copies(self) -> list[Attempt]:
        return []  # format 1 has none

    def replications(self) -> list[Attempt]:
        return []  # format 1 has none

    def lost_freezes(self) -> tuple[LostFreeze, ...]:
        return lost_freezes(self.study.folder)

    @property
    def file_name(self) -> str:
        return self.source.path.name

    def pilots(self) -> list[Pilot]:
        return self.study.pilots(self.registration.number)


def _pilot(stored: PilotFile) -> Pilot:
    runs = tuple(Run(row.run_id, row.scenario, row.arm, row.seed) for row in stored.results)
    results = {row.run_id: Result(row.run_id, row.status, row.metrics, row.error) for row in stored.results}
    return Pilot(stored.code, stored.parameters, runs, results)
