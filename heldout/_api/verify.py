"""Checking a record from end to end."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from heldout._api.report import inputs_of, stale_reports
from heldout._api.rerun import obstacle_to_rerun, repeat
from heldout._api.rounds import JudgingStudy, OnProgress, StrPath, check_working_files, judge_attempt
from heldout._api.status import study_in
from heldout_prereg.code.pins import stored
from heldout_prereg.display import ShownAsFields
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.files import hash_bytes
from heldout_prereg.notices import Fact, Notice, notices, warning_texts
from heldout_prereg.plan.pools import check_listing
from heldout_prereg.record.views import Anchor, Attempt, Draw, Stage
from heldout_prereg.spec.source import read_source
from heldout_prereg.study import FrozenRound, Study
from heldout_reports import ReportInput, notices_of
from heldout_validation.execution import RunOptions, Slots
from heldout_validation.judging import Verdict


@dataclass(frozen=True)
class Verification(ShownAsFields):
    """What `verify` found to be in order. Anything else is an IntegrityError.

    Attributes:
        round: The round's number.
        attempt: The current attempt's number.
        digest: The hash of what was frozen.
        ledger_lines: The lines in all ledgers of the study.
        copied_pins: The pinned files whose copies were checked.
        unchecked_pins: Those too large to have a copy, which a sealed round does not need.
        seeds: The held-out seeds, over all scenarios. 0 until they are drawn.
        runs: The planned runs.
        finished_runs: Those with a final result. Looks may seal a round with fewer than planned.
        repeated_runs: Those that were made again, and gave the same result but for `uncompared`.
        verdict: The round's verdict. None before any run.
        seal: The seal's hash. None while the round is unfinished.
        anchor: What git's history shows.
        draw: Where the seeds came from, unless the freeze drew them.
        replications: Each one's draw and verdict, oldest first.
        warnings: The texts of the warnings among `notices` and `remarks`.
        notices: The round's doubts and notes: the same that its reports, `run` and `status` show.
        remarks: What this call could not check, and the warnings of each replication.
        uncompared: The judged metrics that are not repeatable, and so were not held against a repeat.
        kept_files: The runs' kept files that are here, and have the hashes on record.
    """

    round: int
    attempt: int
    digest: str
    ledger_lines: int
    copied_pins: int
    unchecked_pins: tuple[str, ...]
    seeds: int
    runs: int
    finished_runs: int
    repeated_runs: int
    verdict: Verdict | None
    seal: str | None
    anchor: Anchor
    draw: Draw | None = None
    replications: tuple[tuple[Draw, Verdict | None], ...] = ()
    warnings: tuple[str, ...] = ()
    notices: tuple[Notice, ...] = ()
    remarks: tuple[Notice, ...] = ()
    uncompared: tuple[str, ...] = ()
    kept_files: int = 0


def verify(
    file: StrPath,
    *,
    rerun: int = 0,
    reports: bool = False,
    jobs: int | None = None,
    slots: Slots | None = None,
    on_progress: OnProgress = None,
) -> Verification:
    """Recompute the whole study's chains, digests, pins, seeds and verdicts, and hold the file against them.

    The record is only read, and without `rerun` none of the study's code is run.

    Args:
        file: The hypothesis file. `verify_study` takes a folder.
        rerun: How many runs of this round to repeat, picked at random, and compare with the record.
        reports: Whether the round's report files must also say what the record says.
        jobs, slots, on_progress: As for `run`.

    Raises:
        InputError: The round is not frozen, or its runs cannot be repeated.
        IntegrityError: Something differs from what was frozen or recorded.
        RerunError: A repeated run crashed, and no other one differed.

    Example:
        >>> heldout.verify("my-study/round1.yaml", rerun=2).repeated_runs
        2
    """
    _check_count(rerun)
    source = read_source(file)
    options = RunOptions(jobs, slots=slots, keep_going=True, on_progress=on_progress)
    study = JudgingStudy(source.folder)
    frozen = study.frozen_round(source)
    (shown,) = _checked_inputs(study, [frozen], reports=reports)
    return _verified(frozen, shown, rerun, options, [])


def verify_study(
    folder: StrPath = ".",
    *,
    rerun: int = 0,
    reports: bool = False,
    jobs: int | None = None,
    slots: Slots | None = None,
    on_progress: OnProgress = None,
) -> tuple[Verification, ...]:
    """Do as `verify` does for every frozen round of a study. Files that are not frozen yet are left alone.

    Args:
        folder: The study's folder.
        rerun: How many runs to repeat of each round. A round that cannot be rerun here gets a warning.
        reports, jobs, slots, on_progress: As for `verify`.

    Raises:
        InputError: No round is frozen, or the file of a frozen one cannot be read.
        IntegrityError, RerunError: As for `verify`.

    Example:
        >>> [(found.round, found.verdict) for found in heldout.verify_study("my-study", reports=True)]
        [(1, 'FAIL'), (2, 'PASS')]
    """
    _check_count(rerun)
    study, options = study_in(folder), RunOptions(jobs, slots=slots, keep_going=True, on_progress=on_progress)
    if not study.registrations:
        lost = "".join(f" {warning}" for warning in warning_texts(notices(study.facts())))
        raise InputError(f"{folder}: no round is frozen here, so there is nothing to verify.{lost}")
    _check_files(study)
    found, rounds = [], study.frozen_rounds()
    for frozen, shown in zip(rounds, _checked_inputs(study, rounds, reports=reports), strict=True):
        obstacle = obstacle_to_rerun(frozen, shown.current.attempt) if rerun else None
        remarks = [Fact("nothing-repeated", obstacle)] if obstacle else []
        if frozen.matching_source is None:
            remarks.append(Fact("file-missing", frozen.file_name))
        found.append(_verified(frozen, shown, 0 if obstacle else rerun, options, remarks))
    return tuple(found)


def _check_count(rerun: int) -> None:
    if rerun < 0:
        raise InputError(f"the number of runs to repeat cannot be negative: {rerun}")


def _checked_inputs(study: Study, rounds: Sequence[FrozenRound], *, reports: bool) -> list[ReportInput]:
    """What the reports of `rounds` are made from, once every pilot and attempt of the study is checked."""
    study.pilots()
    inputs = inputs_of(rounds)
    judged = {each.current.attempt.seal.hash for each in inputs if each.current.attempt.seal}
    for attempt in study.everything_run():
        if not (attempt.seal and attempt.seal.hash in judged):
            judge_attempt(attempt)
    stale = [each for pair in zip(rounds, inputs, strict=True) if reports for each in stale_reports(*pair)]
    if stale:
        raise IntegrityError(f"{'; '.join(stale)}. `heldout report FILE --format F` writes a report again")
    return inputs


def _check_files(study: Study) -> None:
    """Refuse a file that was frozen and has been edited since."""
    sources, faults = study.hypothesis_files()
    for registration in study.unamended():
        if registration.file in faults:
            raise faults[registration.file]
    for source in sources:
        with suppress(InputError):  # not frozen yet, or a draft that still has another file's number
            study.frozen_round(source)


def _check_outputs(study: Path, attempt: Attempt) -> int:
    """Returns how many of the kept files are here. They are not in git, so a clone has none."""
    found = 0
    for result in attempt.results.values():
        for name, sha256 in result.outputs.items():
            if (study / name).is_file():
                if hash_bytes(study / name) != sha256:
                    cause = f"{study / name} is not the file that run {result.run_id} left"
                    raise IntegrityError(f"{cause}; put that back, or move this one away")
                found += 1
    return found


def _check_pools(frozen: FrozenRound) -> None:
    """Wherever a pool is at hand, so that a listing which leaves items out is caught."""
    registration, study = frozen.registration, frozen.study
    pins = {pin.path: pin for pin in registration.pins}
    for scenario, pool in registration.spec.pools.items():
        if pin := pins.get(stored(pool.path)):  # a glob has none
            path = study.record.copies.path(registration, pin) if pin.copied else study.folder / pin.path
            check_listing(pool, registration.spec.listings[scenario], path, pin.sha256)


def _verified(
    frozen: FrozenRound, shown: ReportInput, rerun: int, options: RunOptions, remarks: Sequence[Fact]
) -> Verification:
    current, replications = shown.current, shown.replications
    attempt, registration = current.attempt, current.attempt.registration
    if attempt.stage is not Stage.SEALED:
        check_working_files(frozen)
    _check_pools(frozen)
    kept = sum(_check_outputs(frozen.study.folder, each.attempt) for each in (current, *replications))
    repeated, uncompared = repeat(frozen, attempt, rerun, options) if rerun else (0, [])
    only_hashed = tuple(pin.path for pin in registration.pins if not pin.copied)
    were_hashed = rerun or not (attempt.stage is Stage.SEALED or registration.spec.runs_from_copy)
    found, said = notices_of(shown), notices([*remarks, *(Fact("not-compared", name) for name in uncompared)])
    drawn = [(each.attempt.draw, each) for each in replications if each.attempt.draw]
    for draw, each in drawn:
        doubts = (one for one in notices_of(shown, each) if one.level == "warning" and one not in found)
        said += tuple(replace(one, text=f"Replication by {draw.by}: {one.text}") for one in doubts)
    return Verification(
        round=registration.number,
        attempt=registration.attempt,
        digest=registration.digest,
        ledger_lines=frozen.study.record.line_count,
        copied_pins=len(registration.pins) - len(only_hashed),
        unchecked_pins=() if were_hashed else only_hashed,
        seeds=sum(map(len, registration.seeds.values())),
        runs=len(attempt.plan),
        finished_runs=len(attempt.plan) - len(attempt.missing),
        repeated_runs=repeated,
        verdict=current.verdict,
        seal=attempt.seal.hash if attempt.seal else None,
        anchor=shown.anchor,
        draw=attempt.draw,
        replications=tuple((draw, each.verdict) for draw, each in drawn),
        warnings=warning_texts([*found, *said]),
        notices=found,
        remarks=said,
        uncompared=tuple(uncompared),
        kept_files=kept,
    )
