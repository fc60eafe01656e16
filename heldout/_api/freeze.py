"""Registering a round."""

from collections.abc import Sequence
from dataclasses import dataclass

from heldout._api import trial_memory
from heldout._api.check import ignored_pins, load
from heldout._api.pilot import latest_pilot, result_facts
from heldout._api.report import refresh_reports
from heldout._api.rounds import JudgingStudy, StrPath, check_working_files, environment, judge_attempt
from heldout_prereg.code.surroundings import take_surroundings
from heldout_prereg.display import ShownAsFields
from heldout_prereg.errors import AMEND_ADVICE, InputError, IntegrityError
from heldout_prereg.notices import Fact, Notice, notices, warning_texts
from heldout_prereg.record.changes import changes_since, version_changes
from heldout_prereg.record.schemas import SeedSource
from heldout_prereg.record.views import Registration
from heldout_prereg.spec.source import read_source
from heldout_prereg.study import FrozenRound, Study
from heldout_prereg.wording import listing
from heldout_validation.judging import RULES_VERSION, assess_pilot, criteria_facts
from heldout_validation.preparation import Prepared, folder_differences, from_folder


@dataclass(frozen=True)
class Frozen(ShownAsFields):
    """A round's registration.

    Attributes:
        round: The round's number.
        attempt: 1, and one more for each earlier freeze of the round.
        digest: The hash of the claims, criteria, parameters and pinned files.
        is_new: False if the file had already been frozen as it stands.
        changes: What differs from the attempt that this one amends.
        warnings: The texts of the warnings among `notices`.
        seed_source: `local` if the freeze drew the seeds. With `challenge` or `beacon`, `draw` does.
        announcement: For a beacon, the line to publish before its round is due.
        due: When that is, in UTC.
        notices: What to look at before the first run.
    """

    round: int
    attempt: int
    digest: str
    is_new: bool
    changes: tuple[str, ...]
    warnings: tuple[str, ...]
    seed_source: SeedSource = "local"
    announcement: str | None = None
    due: str | None = None
    notices: tuple[Notice, ...] = ()


def freeze(file: StrPath, *, amend: str | None = None) -> Frozen:
    """Fix the claims, criteria and code, and draw the held-out seeds unless someone else is to.

    Args:
        file: The hypothesis file.
        amend: Why a frozen round has changed. It becomes a new attempt with new seeds, and every report of
            the round shows the reason and the earlier attempts.

    Raises:
        InputError: The file cannot be used, there is nothing to amend, or a beacon's timestamp failed.
        IntegrityError: A frozen round has changed and `amend` is not given, or the record is damaged.

    Example:
        >>> heldout.freeze("my-study/round1.yaml").attempt
        1
    """
    source = read_source(file)
    unlocked = JudgingStudy(source.folder)  # so that a refusal leaves not even a lock file
    is_frozen = unlocked.registration_for(source) is not None
    if amend is None and is_frozen:
        with JudgingStudy.locked(source.folder) as study:
            return _frozen_before(study.frozen_round(source))
    if amend is not None:
        amend = amend.strip().encode(errors="replace").decode()
        if not amend:
            raise InputError("an amendment needs a reason, which every report of the round will show")
        if not is_frozen:
            number = source.round.round
            raise InputError(f"{source.path}: round {number} is not frozen, so there is nothing to amend")
    with from_folder(load(file)) as ready, JudgingStudy.locked(source.folder) as study:
        return _register(study, ready, amend)


def _frozen_before(frozen: FrozenRound) -> Frozen:
    """Whoever freezes again after an edit must not be left to think that the edit is frozen."""
    check_working_files(frozen)
    frozen.attempt()
    registration = frozen.registration
    changed, new = folder_differences(frozen.source, registration)
    if changed:
        raise IntegrityError(
            f"{frozen.source.path} is frozen already, with another version of {listing(changed)}. `heldout "
            f"run` tests the frozen one. If that is not what you want, {AMEND_ADVICE}"
        )
    return _frozen(registration, [Fact("folder-differs", name) for name in new], is_new=False)


def _register(study: Study, ready: Prepared, amend: str | None) -> Frozen:
    source, runner, code = ready.source, ready.runner, ready.code
    spec = source.round
    if before := study.registration_for(source):
        if not amend:
            raise InputError(f"{source.path}: another command has just frozen round {spec.round}")
        judge_attempt(study.attempt(before))  # an amendment must not bury a damaged attempt
        newer = version_changes(before, runner.model_version, RULES_VERSION)
        changes = changes_since(before, spec, code.pins.hashes, code.commits, code.executable)
        if not (changes or newer or before.environments not in ({}, ready.environments)):
            cause = "nothing has changed since the freeze, so there is nothing to amend"
            raise InputError(f"{source.path}: {cause}")
    study.check_may_try(source)
    # The round's own results will show again what the criteria and the pilot give cause to doubt.
    passing = [*criteria_facts(spec), *ignored_pins(ready)]
    if pilot := latest_pilot(study, ready):
        passing += [*assess_pilot(spec, *pilot).facts, *result_facts(ready, *pilot)]
    registration = study.writer.freeze(
        source,
        code.pins,
        None if code.is_copy else take_surroundings(code.pins),
        model_version=runner.model_version,
        rules_version=RULES_VERSION,
        environment=environment(source.folder),
        amends=before,
        amend_reason=amend,
        commits=code.commits,
        environments=ready.environments,
        facts=[*source.facts, *runner.facts, *trial_memory.recall(ready)],
    )
    frozen = FrozenRound(study, source, registration)
    facts = [*frozen.attempt().facts, *passing, *frozen.facts(), *refresh_reports(frozen)]
    return _frozen(registration, facts, is_new=True)


def _frozen(registration: Registration, facts: Sequence[Fact], *, is_new: bool) -> Frozen:
    beacon, found = registration.beacon, notices(facts)
    return Frozen(
        round=registration.number,
        attempt=registration.attempt,
        digest=registration.digest,
        is_new=is_new,
        changes=tuple(map(str, registration.changes)),
        warnings=warning_texts(found),
        seed_source=registration.seed_source,
        announcement=beacon.line(registration.digest) if beacon else None,
        due=beacon.due if beacon else None,
        notices=found,
    )
