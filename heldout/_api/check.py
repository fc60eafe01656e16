"""Reading a hypothesis file and checking it, before a freeze."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from heldout._api.rounds import StrPath, take_pins
from heldout_prereg.spec.schema import Round
from heldout_prereg.spec.source import Source, read_source
from heldout_prereg.study import Study
from heldout_prereg.wording import abridged
from heldout_reports import criterion_sentence
from heldout_validation.execution import probe_seeds
from heldout_validation.judging import TESTS, check_criteria
from heldout_validation.runners import make_runner, settings_schemas


@dataclass(frozen=True)
class Checked:
    """What a freeze of the file would register."""

    round: Round
    runs: int
    criteria: Mapping[str, str]  # a sentence for each hypothesis, by id
    pinned: tuple[str, ...]
    warnings: tuple[str, ...]


def load(file: StrPath) -> Source:
    """Read and validate a hypothesis file. This runs none of the study's code; `check` does."""
    source = read_source(file)
    check_criteria(source)
    return source


def check(file: StrPath) -> Checked:
    """Validate everything, the runner's parameters included, and try the runner on a few design seeds."""
    source = load(file)
    round, runner = source.round, make_runner(source)
    pins = take_pins(source, runner)
    study = Study(source.folder)
    study.check_may_try(source)
    warnings = [*source.warnings, *runner.warnings, *probe_seeds(runner, round)]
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
