"""Registering a round."""

from dataclasses import dataclass

from heldout._api.check import load
from heldout._api.pilot import latest_pilot
from heldout._api.rounds import StrPath, environment, take_pins
from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError
from heldout_prereg.record.anchor import ignored_files
from heldout_prereg.record.diff import changes_since
from heldout_prereg.record.history import Registration
from heldout_prereg.record.matching import (
    check_design_seeds,
    check_number_is_own,
    frozen_pins,
    registration_of,
    summary,
)
from heldout_prereg.record.reader import Record
from heldout_prereg.record.writer import locked
from heldout_prereg.wording import abridged
from heldout_validation.judging import RULES_VERSION, assess_pilot
from heldout_validation.runners import make_runner


@dataclass(frozen=True)
class Frozen:
    """A round's registration. `is_new` is false if the file had already been frozen as it stands."""

    round: int
    attempt: int
    digest: str
    is_new: bool
    changes: tuple[str, ...]  # against the attempt before
    warnings: tuple[str, ...]


def freeze(file: StrPath, *, amend: str | None = None) -> Frozen:
    """Fix the claims, criteria and code, and draw the held-out seeds.

    A frozen round that has changed needs the reason in `amend`, and becomes a new attempt with new seeds.
    """
    source = load(file)
    round, unlocked = source.round, Record(source.folder)
    before = unlocked.latest(round.round)
    if amend is not None:
        amend = amend.strip().encode(errors="replace").decode()
        if not amend:
            raise InputError("an amendment needs a reason, which every report of the round will show")
        if before is None:
            raise InputError(
                f"{source.path}: round {round.round} is not frozen, so there is nothing to amend"
            )
    elif before:
        # Ahead of the runner, which would call a missing or broken pinned file bad input.
        frozen_pins(source, registration_of(source, unlocked)).check()
    runner = make_runner(source)
    pins = take_pins(source, runner)
    with locked(source.folder) as record:
        if before := record.latest(round.round):
            changes = changes_since(before, round, pins.hashes, runner.model_version, RULES_VERSION)
            record.log(before)  # an amendment must not bury a damaged attempt
            if not changes and amend:
                raise InputError(
                    f"{source.path}: nothing has changed since the freeze, so there is nothing to amend"
                )
            if not changes:
                return _frozen(before, is_new=False, warnings=())
            check_number_is_own(source, before)
            if not amend:
                raise IntegrityError(
                    f"{source.path}: differs from what was frozen: {summary(changes)}; {AMEND_ADVICE}"
                )
        check_design_seeds(source, record)
        warnings = (*source.warnings, *runner.warnings)
        if pilot := latest_pilot(record, round, runner, pins):
            warnings += tuple(assess_pilot(round, *pilot).warnings)
        registration = record.freeze(
            source,
            pins,
            model_version=runner.model_version,
            rules_version=RULES_VERSION,
            environment=environment(source.folder),
            amend_reason=amend,
        )
    return _frozen(registration, is_new=True, warnings=(*warnings, *_git_warnings(record, registration)))


def _git_warnings(record: Record, registration: Registration) -> list[str]:
    """A rule such as `*.so` or `*.jsonl` also hits the record, which then looks tampered with in a clone."""
    needed = (record.ledger.path, record.folder_of(registration))
    ignored = [
        name
        for name in ignored_files(record.folder)
        if any(map((record.folder / name).is_relative_to, needed))
    ]
    if not ignored:
        return []
    return [
        f"git ignores record/{' '.join(abridged(ignored, 1))}, so a clone would fail `heldout verify`; "
        "exempt the record in .gitignore, unless a pinned file is secret"
    ]


def _frozen(registration: Registration, *, is_new: bool, warnings: tuple[str, ...]) -> Frozen:
    changes = tuple(map(str, registration.changes))
    return Frozen(registration.number, registration.attempt, registration.digest, is_new, changes, warnings)
