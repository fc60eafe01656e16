"""Checking a record from end to end."""

import math
import random
from dataclasses import dataclass

from heldout._api.rounds import OnProgress, StrPath, judge_attempt, runner_for
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.plan.runs import MemoryLog, Result
from heldout_prereg.record.anchor import find_anchor
from heldout_prereg.record.history import Anchor, Attempt
from heldout_prereg.spec.source import read_source
from heldout_prereg.study import FrozenRound, Study
from heldout_validation.execution import execute
from heldout_validation.judging import Verdict

# Maths libraries differ in the last digit from machine to machine.
_RERUN_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Verification:
    """What `verify` found to be in order. Anything else is an IntegrityError."""

    round: int
    attempt: int
    digest: str
    ledger_lines: int
    copied_pins: int
    unchecked_pins: tuple[str, ...]  # too large to have a copy, and not needed for a finished round
    seeds: int
    runs: int
    finished_runs: int
    repeated_runs: int
    verdict: Verdict | None  # None before any run
    seal: str | None
    anchor: Anchor


def verify(
    file: StrPath, *, rerun: int = 0, jobs: int | None = None, on_progress: OnProgress = None
) -> Verification:
    """Recompute the whole study's chain, digests, pins, seeds and verdicts, and hold the file against them.

    `rerun` repeats that many runs of this round, picked at random, and compares their results.
    Nothing is written, and without `rerun` none of the study's code is run.
    """
    if rerun < 0:
        raise InputError(f"the number of runs to repeat cannot be negative: {rerun}")
    source = read_source(file)
    study = Study(source.folder)
    frozen = study.frozen_round(source)
    registration = frozen.registration
    study.pilots()
    for other in study.registrations:
        if other is not registration:
            judge_attempt(study.attempt(other))
    current = judge_attempt(attempt := frozen.attempt())
    if attempt.seal is None:
        frozen.pins.check()
    repeated = _repeat(frozen, attempt, rerun, jobs, on_progress) if rerun else 0
    only_hashed = tuple(pin.path for pin in registration.pins if not pin.copied)
    return Verification(
        round=registration.number,
        attempt=registration.attempt,
        digest=registration.digest,
        ledger_lines=len(study.record.ledger.entries),
        copied_pins=len(registration.pins) - len(only_hashed),
        unchecked_pins=only_hashed if attempt.seal and not rerun else (),
        seeds=sum(map(len, registration.seeds.values())),
        runs=len(attempt.plan),
        finished_runs=len(attempt.plan) - len(attempt.missing),
        repeated_runs=repeated,
        verdict=current.verdicts.verdict if current.verdicts else None,
        seal=attempt.seal.hash if attempt.seal else None,
        anchor=find_anchor(frozen.folder, attempt),
    )


def _repeat(
    frozen: FrozenRound, attempt: Attempt, count: int, jobs: int | None, on_progress: OnProgress
) -> int:
    source, (runner, _) = frozen.source, runner_for(frozen)
    if not runner.traits.witnessed:
        raise source.error(("runner",), "these runs were made elsewhere, so heldout cannot repeat them")
    missing = set(attempt.missing)
    finished = [run for run in attempt.plan if run not in missing]
    if not finished:
        raise InputError(f"{source.path}: no run has a result yet, so there is nothing to repeat")
    # At random, so that whoever wrote the record could not know which results would be tested.
    runs, log = random.SystemRandom().sample(finished, min(count, len(finished))), MemoryLog()
    execute(runner, runs, log, jobs=jobs, on_progress=on_progress)
    for run in runs:
        if differs := difference(attempt.results[run.run_id], log.results[run.run_id]):
            raise IntegrityError(
                f"run {run.run_id} (scenario {run.scenario}, arm {run.arm}, seed {run.seed}) {differs}"
            )
    return len(runs)


def difference(recorded: Result, repeated: Result) -> str | None:
    """How a repeat differs from the record, as the end of a sentence about the run."""
    if repeated.status != recorded.status:
        return f"is {recorded.status} in the record, but now gives: {repeated.error or repeated.status}"
    for name, was in recorded.metrics.items():
        now = repeated.metrics.get(name)
        if was != now and (
            was is None or now is None or not math.isclose(was, now, rel_tol=_RERUN_TOLERANCE)
        ):
            return f"has {name} = {was} in the record, but now gives {now}"
    return None
