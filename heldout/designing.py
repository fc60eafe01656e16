"""The steps before a freeze: reading a hypothesis file, checking it, and trying it on design seeds."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from heldout.study import OnProgress, StrPath, take_pins
from heldout_prereg.canonical import canonical, digest_of
from heldout_prereg.errors import InputError
from heldout_prereg.frozen import changes_since, resolved_parameters
from heldout_prereg.ledger import Pilot
from heldout_prereg.matching import check_design_seeds, check_number_is_own, summary
from heldout_prereg.pins import PinSet
from heldout_prereg.record import Record
from heldout_prereg.runs import MemoryLog, Result, Run, result_entry
from heldout_prereg.schema import Round
from heldout_prereg.seeds import design_plan
from heldout_prereg.source import Source, read_source
from heldout_prereg.writer import locked
from heldout_reports import criterion_sentence
from heldout_validation.execution import execute, probe_seeds
from heldout_validation.judging import RULES_VERSION, PilotAssessment, assess_pilot, check_criteria
from heldout_validation.runners import Runner, make_runner, settings_schemas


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
    record = Record(source.folder)
    _check_against_record(source, record)
    warnings = [*source.warnings, *runner.warnings, *probe_seeds(runner, round)]
    frozen = record.latest(round.round)
    if frozen and (changes := changes_since(frozen, round, pins.hashes, runner.model_version, RULES_VERSION)):
        warnings.append(f"this differs from what was frozen, so `run` will refuse it: {summary(changes)}")
    return Checked(
        round=round,
        runs=len(round.arms) * sum(map(round.seed_count, round.scenarios)),
        criteria={hypothesis.id: criterion_sentence(round, hypothesis) for hypothesis in round.hypotheses},
        pinned=tuple(pins.hashes),
        warnings=tuple(warnings),
    )


def pilot(
    file: StrPath, *, jobs: int | None = None, scheduler: str | None = None, on_progress: OnProgress = None
) -> PilotAssessment:
    """Run the design seeds, note that in the ledger, and say how many held-out seeds are needed."""
    source = load(file)
    round, runner = source.round, make_runner(source)
    if not runner.witnessed:
        raise source.error(("runner",), "a pilot needs a runner that heldout can start itself")
    if not round.seeds.design:
        raise source.error(("seeds",), "a pilot needs design seeds, as in `design: 1-3`")
    pins, runs, log = take_pins(source, runner), design_plan(round), MemoryLog()
    with locked(source.folder) as record:
        _check_against_record(source, record)
        execute(runner, runs, log, jobs=jobs, scheduler=scheduler, pins=pins, on_progress=on_progress)
        if len(log.results) < len(runs):
            raise InputError(
                "the pilot lost its workers before it ended, so it was not recorded; run it again"
            )
        content = {
            "code": _code_digest(round, runner, pins),
            "parameters": resolved_parameters(round),
            "results": [result_entry(run, log.results[run.run_id]) for run in runs],
        }
        record.add_pilot(round.round, round.seeds.design, content)
    return assess_pilot(round, runs, log.results)


def latest_pilot(
    record: Record, round: Round, runner: Runner, pins: PinSet
) -> tuple[list[Run], dict[str, Result]] | None:
    """The runs and results of the round's latest pilot that had today's code and parameters."""
    for entry in reversed(record.ledger.of_type(Pilot, round.round)):
        stored = record.pilot(entry)
        tried = {s: {a: stored["parameters"].get(s, {}).get(a) for a in round.arms} for s in round.scenarios}
        same_parameters = canonical(tried) == canonical(resolved_parameters(round))
        if same_parameters and stored["code"] == _code_digest(round, runner, pins):
            rows = stored["results"]
            runs = [Run(row["run_id"], row["scenario"], row["arm"], row["seed"]) for row in rows]
            results = {row["run_id"]: Result(row["run_id"], row["status"], row["metrics"]) for row in rows}
            return runs, results
    return None


def schema() -> dict[str, Any]:
    """The JSON Schema of the hypothesis file."""
    result = Round.model_json_schema()
    runner = result["properties"]["runner"]
    runner.pop("additionalProperties")
    runner["oneOf"] = list(settings_schemas().values())
    result["title"] = "heldout hypothesis file"
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **result}


def _check_against_record(source: Source, record: Record) -> None:
    check_design_seeds(source, record)
    if (frozen := record.latest(source.round.round)) and frozen.round != source.round:
        check_number_is_own(source, frozen)


def _code_digest(round: Round, runner: Runner, pins: PinSet) -> str:
    return digest_of({"runner": round.runner, "pins": pins.hashes, "model_version": runner.model_version})
