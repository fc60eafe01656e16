"""Whether a hypothesis file, as it stands now, is the one that was frozen.

A round is known by its number within its study. The file's name is only a hint, so a renamed file still
matches, and a copy under another name gets no seeds of its own.
"""

from collections.abc import Iterable

from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError
from heldout_prereg.record.diff import changed_fields
from heldout_prereg.record.history import Change, Registration
from heldout_prereg.record.pins import PinSet
from heldout_prereg.record.reader import Record
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.wording import abridged

_MAX_LISTED = 5


def registration_of(source: Source, record: Record) -> Registration:
    """The latest freeze of the file's round, provided that the file still says the same."""
    registration = record.latest(source.round.round)
    if registration is None:
        for other in record.registrations:
            if other.file == source.path.name and len(changed_fields(other.spec, source.round)) == 1:
                cause = f"this file was frozen as round {other.number}; only its number has changed"
                raise IntegrityError(source.locate(("round",), cause))
        raise InputError(
            f"{source.path}: round {source.round.round} is not frozen, so it has no held-out seeds yet; "
            "run `heldout freeze` first"
        )
    if changed := changed_fields(registration.spec, source.round):
        check_number_is_own(source, registration)
        where = f"{source.path}:{source.line_of(changed[0][0])}"
        listed = summary(change for _, change in changed)
        raise IntegrityError(f"{where}: differs from what was frozen: {listed}; {AMEND_ADVICE}")
    return registration


def check_number_is_own(source: Source, registration: Registration) -> None:
    """Refuse a second file with the number of a frozen round, such as a copy made for the next round."""
    frozen_file = source.folder / registration.file
    try:
        taken = (
            not frozen_file.samefile(source.path)
            and read_source(frozen_file).round.round == source.round.round
        )
    except (OSError, InputError):
        return  # the frozen file was renamed, or has become something else
    if taken:
        cause = f"this round is already frozen from {registration.file}; give this file a number of its own"
        raise source.error(("round",), cause)


def check_design_seeds(source: Source, record: Record) -> None:
    """Refuse design seeds that would give a look at held-out runs before they are on record."""
    design = set(source.round.seeds.design)
    for registration in filter(record.is_open, record.registrations):
        for seeds in registration.seeds.values():
            if shared := design.intersection(seeds):
                cause = f"seed {min(shared)} is held out for the unfinished round {registration.number}"
                raise source.error(("seeds", "design"), cause)


def frozen_pins(source: Source, registration: Registration) -> PinSet:
    return PinSet(source.folder, registration.pin_roots, {pin.path: pin.sha256 for pin in registration.pins})


def summary(changes: Iterable[Change]) -> str:
    return ", ".join(abridged(map(str, changes), _MAX_LISTED))
