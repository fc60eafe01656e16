"""What several steps of the API need: a runner that matches the freeze, and verdicts that match the seal."""

import math
import platform
from collections.abc import Callable
from importlib.metadata import version
from os import PathLike
from pathlib import Path

from heldout_prereg.canonical import differences
from heldout_prereg.errors import InputError, IntegrityError
from heldout_prereg.record.anchor import head_commit
from heldout_prereg.record.formats import SealedHypothesis, SealedScenario, SealedVerdicts
from heldout_prereg.record.history import Attempt, Registration
from heldout_prereg.record.matching import frozen_pins
from heldout_prereg.record.pins import PinSet, PinWatch
from heldout_prereg.spec.source import Source, dotted
from heldout_prereg.study import FrozenRound
from heldout_reports import JudgedAttempt
from heldout_validation.execution import Progress
from heldout_validation.judging import RULES_VERSION, JudgedRound, judge
from heldout_validation.runners import Runner, make_runner

StrPath = str | PathLike[str]
OnProgress = Callable[[Progress], None] | None

# Another SciPy, or another processor, moves the last digits of a figure. It must not move a verdict.
_FIGURE_TOLERANCE = 1e-6


def environment(study: Path) -> dict[str, str]:
    """Recorded for readers, never hashed."""
    found = {name: version(name) for name in ("heldout", "numpy", "scipy")}
    found |= {"python": platform.python_version(), "platform": platform.platform()}
    return found | ({"git_commit": commit} if (commit := head_commit(study)) else {})


def take_pins(source: Source, runner: Runner) -> PinSet:
    try:
        return PinSet.take(source.folder, runner.files)
    except InputError as error:
        raise source.error(("runner", "files"), str(error)) from None


def runner_for(frozen: FrozenRound) -> tuple[Runner, PinWatch]:
    """The runner, if it would run exactly what was frozen, with a watch on its pins."""
    return frozen_runner(frozen.source, frozen.registration)


def frozen_runner(source: Source, registration: Registration) -> tuple[Runner, PinWatch]:
    pins = frozen_pins(source, registration)
    watch = PinWatch(pins)  # first, since making a runner may already load pinned code
    runner = make_runner(source)
    if set(runner.files) != set(pins.named):
        PinSet(source.folder, runner.files, pins.hashes).check()
    if runner.model_version != registration.model_version:
        raise IntegrityError(
            f"{source.path}: this round was frozen with version {registration.model_version} of the engine's "
            f"model, and this release has version {runner.model_version}; running it needs heldout "
            f"{registration.environment.get('heldout')}, but `report` and `verify` work with any release"
        )
    return runner, watch


def judge_attempt(attempt: Attempt) -> JudgedAttempt:
    """Verdicts are always worked out afresh from the results, and must agree with those in the seal."""
    registration = attempt.registration
    name = f"round {registration.number}, attempt {registration.attempt}"
    if registration.rules_version != RULES_VERSION:
        raise InputError(
            f"{name} was frozen under version {registration.rules_version} of the verdict rules, which this "
            "release does not have; upgrade heldout"
        )
    if not attempt.starts:
        return JudgedAttempt(attempt, None)
    verdicts = judge(registration.spec, attempt.plan, attempt.results)
    if attempt.seal:
        for path, sealed, found in differences(
            dict(attempt.seal.verdicts), sealed_form(verdicts).model_dump(mode="json")
        ):
            if not _is_close(sealed, found):
                raise IntegrityError(
                    f"the seal of {name} gives {dotted(path)} as {sealed}, but its results give {found}"
                )
    return JudgedAttempt(attempt, verdicts)


def sealed_form(verdicts: JudgedRound) -> SealedVerdicts:
    return SealedVerdicts(
        verdict=verdicts.verdict,
        hypotheses={
            hypothesis.id: SealedHypothesis(
                verdict=hypothesis.verdict,
                reason=hypothesis.reason,
                scenarios={
                    each.scenario: SealedScenario.model_validate(each, from_attributes=True)
                    for each in hypothesis.scenarios
                },
            )
            for hypothesis in verdicts.hypotheses
        },
    )


def _is_close(sealed: object, found: object) -> bool:
    if not isinstance(sealed, int | float) or not isinstance(found, float):
        return False
    return math.isclose(sealed, found, rel_tol=_FIGURE_TOLERANCE, abs_tol=_FIGURE_TOLERANCE**2)
