"""What several steps of the API need: a runner that matches the freeze, and verdicts that match the seal."""

import math
import platform
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from heldout_prereg import git
from heldout_prereg.canonical import differences, digest_of
from heldout_prereg.errors import RESTORE_ADVICE, InputError, IntegrityError
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.record.schemas import SealedComparison
from heldout_prereg.record.views import Attempt, Stage
from heldout_prereg.spec.source import dotted
from heldout_prereg.study import FrozenRound, Study
from heldout_prereg.wording import count
from heldout_reports import JudgedAttempt
from heldout_validation.execution import Progress
from heldout_validation.judging import KNOWN_RULES, Comparison, JudgedRound, RunSchedule, judge, wanted_runs
from heldout_validation.preparation import Prepared

StrPath = str | PathLike[str]
OnProgress = Callable[[Progress], None] | None

# Another SciPy, or another processor, moves the last digits of a figure. It must not move a verdict.
_FIGURE_TOLERANCE = 1e-6


class JudgingStudy(Study):
    """A study that can tell a failure before its seal, as it must to choose among merged branches' tries."""

    def has_failed(self, attempt: Attempt) -> bool:
        verdicts = judge_attempt(attempt).verdicts
        return verdicts is not None and verdicts.verdict == "FAIL"


def environment(study: Path) -> dict[str, str]:
    """Recorded for readers, never hashed."""
    found = {name: version(name) for name in ("heldout", "numpy", "scipy")}
    found |= {"python": platform.python_version(), "platform": platform.platform()}
    with suppress(git.GitFailed):
        found |= {"git_commit": commit} if (commit := git.head(study)) else {}
    return found


def code_digest(ready: Prepared) -> str:
    """Stands for all that decides a result, but for the run's parameters and its seed."""
    runner, code = ready.runner, ready.code
    parts: dict[str, object] = {
        "runner": ready.source.round.runner,
        "pins": code.pins.hashes,
        "model_version": runner.model_version,
    }
    if code.is_copy:
        parts |= {"commits": code.commits, "environments": ready.environments}
    return digest_of(parts)


def check_working_files(frozen: FrozenRound) -> None:
    """Only a round that runs in place needs the author's folder to stay as it was."""
    if not frozen.registration.spec.runs_from_copy:
        frozen.pins.check()


def wanted(attempt: Attempt) -> list[Run]:
    """The runs without a final result that the next looks need: all of them, in a round without looks."""
    registration = attempt.registration
    if attempt.stage is Stage.AWAITING_DRAW:
        raise InputError(f"{name_of(attempt)} has no seeds yet; `heldout draw` draws them")
    return wanted_runs(registration.spec, attempt.plan, attempt.results, registration.rules_version)


def called_for(attempt: Attempt, results: Mapping[str, Result]) -> set[str]:
    """The ids of the runs that the looks ask for, as these results are shown to them one by one."""
    registration, shown = attempt.registration, dict[str, Result]()
    schedule = RunSchedule(registration.spec, attempt.plan, shown, registration.rules_version)
    runs = schedule.wanted()
    for run in runs:  # grows as looks are passed
        if (result := results.get(run.run_id)) and result.final:
            shown[run.run_id] = result
            runs += schedule.after(run.run_id)
    return {run.run_id for run in runs}


def name_of(attempt: Attempt) -> str:
    name = f"round {attempt.registration.number}, attempt {attempt.registration.attempt}"
    return f"the replication {attempt.id}" if attempt.is_replication else name


def check_looks(attempt: Attempt) -> None:
    """Replay each decision to stop or go on, and refuse a log that departs from one."""
    registration, name = attempt.registration, name_of(attempt)
    if registration.rules_version not in KNOWN_RULES:
        raise InputError(
            f"{name} was frozen under version {registration.rules_version} of the verdict rules, which this "
            "release does not have; upgrade heldout"
        )
    if registration.spec.seeds.looks and (
        extra := attempt.starts.keys() - called_for(attempt, attempt.results)
    ):
        raise IntegrityError(
            f"{name} holds {count(len(extra), 'run')} that its looks did not call for, such as {min(extra)}. "
            + RESTORE_ADVICE
        )
    if attempt.seal and (missing := wanted(attempt)):
        raise IntegrityError(
            f"{name} was sealed too soon: it still needed {count(len(missing), 'run')}. " + RESTORE_ADVICE
        )


def judge_attempt(attempt: Attempt) -> JudgedAttempt:
    """Verdicts are always worked out afresh, by the frozen rules, and must agree with those in the seal."""
    check_looks(attempt)
    if attempt.stage in (Stage.AWAITING_DRAW, Stage.READY):
        return JudgedAttempt(attempt, None)
    registration = attempt.registration
    verdicts = judge(registration.spec, attempt.plan, attempt.results, registration.rules_version)
    if attempt.seal:
        for path, sealed, found in differences(dict(attempt.seal.verdicts), sealed_form(verdicts)):
            if not _is_close(sealed, found):
                raise IntegrityError(
                    f"the seal of {name_of(attempt)} gives {dotted(path)} as {sealed}, but its results give "
                    f"{found}. {RESTORE_ADVICE}"
                )
    return JudgedAttempt(attempt, verdicts)


def judge_replications(study: Study, attempt: Attempt) -> list[JudgedAttempt]:
    return [judge_attempt(each) for each in study.replications(attempt.registration)]


def sealed_form(verdicts: JudgedRound) -> dict[str, Any]:
    """What a seal keeps of a round's verdicts, as JSON."""

    def sealed(comparison: Comparison) -> dict[str, Any]:
        return SealedComparison.model_validate(comparison, from_attributes=True).model_dump(mode="json")

    hypotheses: dict[str, Any] = {}
    for each in verdicts.hypotheses:
        scenarios = {row.scenario: sealed(row) for row in each.scenarios}
        hypotheses[each.id] = {"verdict": each.verdict, "reason": each.reason, "scenarios": scenarios}
        if each.across:
            hypotheses[each.id]["across"] = sealed(each.across)
    return {"verdict": verdicts.verdict, "hypotheses": hypotheses}


def _is_close(sealed: object, found: object) -> bool:
    if not isinstance(sealed, int | float) or not isinstance(found, float):
        return False
    return math.isclose(sealed, found, rel_tol=_FIGURE_TOLERANCE, abs_tol=_FIGURE_TOLERANCE**2)
