"""Every round of a study at a glance."""

from dataclasses import dataclass
from pathlib import Path

from rich.console import RenderableType

from heldout._api.rounds import StrPath, judge_attempt
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.files import MAX_FILE_BYTES
from heldout_prereg.record.diff import changed_fields
from heldout_prereg.record.history import Attempt, Registration
from heldout_prereg.record.matching import frozen_pins
from heldout_prereg.record.reader import Record
from heldout_prereg.spec.source import Source, read_source
from heldout_reports import RoundStatus, status_table


@dataclass(frozen=True)
class StudyStatus:
    """Rich prints it as the status table. `warnings` name hypothesis files that could not be read."""

    rounds: tuple[RoundStatus, ...]
    warnings: tuple[str, ...]

    def __rich__(self) -> RenderableType:
        return status_table(self.rounds)


def status(folder: StrPath = ".") -> StudyStatus:
    """The rounds in the record, whether or not their files are still there, and the files not yet frozen."""
    study = Path(folder)
    if not study.is_dir():
        raise InputError(f"{study}: not a folder; name the study's folder, which holds its hypothesis files")
    record = Record(study)
    sources, warnings = _hypothesis_files(study, {each.file for each in record.registrations})
    rows = []
    for number, registration in {each.number: each for each in record.registrations}.items():
        source = _file_of(registration, sources)
        sources = [other for other in sources if other is not source]
        latest = judge_attempt(record.attempt(registration))
        state = _progress(latest.attempt) + _drift(source, registration, record)
        rows.append(
            RoundStatus(number, registration.spec.title, source.path.name if source else None, state, latest)
        )
    for source in sources:
        state = "its number is taken" if record.latest(source.round.round) else "not frozen"
        rows.append(RoundStatus(source.round.round, source.round.title, source.path.name, state))
    if not rows and not warnings:
        raise InputError(f"{study}: no hypothesis file and no record here; `heldout init DIR` starts a study")
    return StudyStatus(tuple(sorted(rows, key=lambda row: row.number)), tuple(warnings))


def _file_of(registration: Registration, sources: list[Source]) -> Source | None:
    """Of the files with the round's number, the one with the frozen name, or else the frozen content."""
    own = [source for source in sources if source.round.round == registration.number]
    own.sort(key=lambda source: (source.path.name != registration.file, source.round != registration.spec))
    return own[0] if own else None


def _hypothesis_files(study: Path, frozen_names: set[str]) -> tuple[list[Source], list[str]]:
    sources, warnings = [], []
    for path in sorted(study.iterdir()):
        if path.is_file() and (path.name in frozen_names or _seems_a_hypothesis_file(path)):
            try:
                sources.append(read_source(path))
            except InputError as error:
                warnings.append(str(error))
    return sources, warnings


def _seems_a_hypothesis_file(path: Path) -> bool:
    """A study may hold other YAML, such as the settings of its simulator."""
    if path.suffix.lower() not in (".yaml", ".yml") or path.name.startswith("."):
        return False
    with path.open("rb") as file:
        return b"hypotheses" in file.read(MAX_FILE_BYTES)


def _progress(attempt: Attempt) -> str:
    if attempt.seal:
        return "sealed"
    planned = len(attempt.plan)
    return f"{planned - len(attempt.missing):,} of {planned:,} runs" if attempt.starts else "frozen"


def _drift(source: Source | None, registration: Registration, record: Record) -> str:
    if source is None:
        return ", no readable file"
    if changed_fields(registration.spec, source.round):
        return ", file changed since"
    if record.is_open(registration):
        try:
            frozen_pins(source, registration).check()
        except IntegrityError:
            return ", pinned file changed since"
    return ""
