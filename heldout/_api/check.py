"""Reading a hypothesis file and checking it, before a freeze."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from heldout._api.rounds import JudgingStudy, StrPath, take_pins
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.wording import abridged
from heldout_reports import criterion_sentence
from heldout_validation.execution import probe_seeds
from heldout_validation.judging import TESTS, check_criteria, criteria_warnings
from heldout_validation.runners import make_runner, settings_schemas
from heldout_validation.runners.named_files import Trial


@dataclass(frozen=True)
class Checked:
    """What a freeze of the file would register.

    Attributes:
        round: The file's content.
        runs: The planned runs. Looks may leave some of them out.
        criteria: What each hypothesis needs in order to pass, as a sentence, by id.
        pinned: The files that a freeze would pin.
        warnings: What is allowed, but may not be meant.
    """

    round: Round
    runs: int
    criteria: Mapping[str, str]
    pinned: tuple[str, ...]
    warnings: tuple[str, ...]


def load(file: StrPath) -> Source:
    """Read and validate a hypothesis file. This runs none of the study's code; `check` does.

    Raises:
        InputError: With the line and the cause, also for a claim that has no sound method or could not pass.
    """
    source = read_source(file)
    check_criteria(source)
    return source


def check(file: StrPath) -> Checked:
    """Validate everything, the runner's parameters included, and try the runner on a few design seeds.

    Args:
        file: The hypothesis file. Nothing is recorded.

    Raises:
        InputError: For whatever `freeze` would refuse in the file or in the code that it names.
        IntegrityError: If the study's record is damaged.

    Example:
        >>> checked = heldout.check("round1.yaml")
        >>> print(checked.runs, checked.criteria["H1"], checked.warnings)
    """
    source = load(file)
    round, runner = source.round, make_runner(source)
    pins = take_pins(source, runner)
    study = JudgingStudy(source.folder)
    study.check_may_try(source)
    trial = Trial(pins)
    warnings = [*source.warnings, *criteria_warnings(round), *runner.warnings, *probe_seeds(runner, round)]
    warnings += trial.warnings(runner.files_now(), tidy=True)
    if changes := study.changes(source, pins.hashes):
        listed = ", ".join(abridged([str(change) for change in changes], 5))
        warnings.append(f"this differs from what was frozen, so `run` will refuse it: {listed}")
    return Checked(
        round=round,
        runs=len(round.arms) * sum(map(round.seed_count, round.scenarios)),
        criteria={hypothesis.id: criterion_sentence(round, hypothesis) for hypothesis in round.hypotheses},
        pinned=tuple(pins.hashes),
        warnings=tuple(warnings),
    )


def schema() -> dict[str, Any]:
    """The JSON Schema of the hypothesis file."""
    result = Round.model_json_schema()
    runner = result["properties"]["runner"]
    runner.pop("additionalProperties")
    runner["oneOf"] = list(settings_schemas().values())
    result["$defs"]["Criterion"]["properties"]["test"]["enum"] = list(TESTS)
    result["title"] = "heldout hypothesis file"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **result}
