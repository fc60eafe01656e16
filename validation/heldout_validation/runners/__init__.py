"""The ways in which a run gets its metrics, behind one interface."""

from dataclasses import replace
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from heldout_prereg.code.copies import Code
from heldout_prereg.code.pins import stored
from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source, first_fault
from heldout_validation.runners.base import Runner
from heldout_validation.runners.leaks import leaks
from heldout_validation.runners.outputs import OUTPUTS_FOLDER
from heldout_validation.runners.preliminaries import build
from heldout_validation.runners.program import ProgramRunner
from heldout_validation.runners.settings import ProgramSettings, RunnerSettings, arm_commits, check_settings
from heldout_validation.runners.traits import TRAITS

__all__ = [
    "OUTPUTS_FOLDER",
    "ProgramSettings",
    "Runner",
    "arm_commits",
    "build",
    "files_named",
    "make_runner",
    "runner_settings",
    "settings_schemas",
]


def runner_settings(source: Source) -> RunnerSettings:
    """The validated keys of the file's `runner:` mapping."""
    kind = str(source.round.runner.get("kind"))
    if kind not in TRAITS:
        raise source.error(("runner", "kind"), f"unknown runner {kind!r}; {suggestion(kind, TRAITS)}")
    settings_type = _runner_type(kind).settings_type
    try:
        settings = settings_type.model_validate(source.round.runner)
    except ValidationError as error:
        where, cause = first_fault(error, settings_type)
        raise source.error(("runner", *where), cause) from None
    check_settings(source, settings)
    for name in source.round.all_metrics:
        if source.round.metric(name).measure and not TRAITS[kind].own_program:
            cause = f"heldout measures only the runs of the command and python runners, not of {kind}"
            raise source.error(("metrics", name, "measure"), cause)
    return settings


def files_named(source: Source) -> tuple[str, ...]:
    """`files`, and what the runner names in the author's folder.

    Nothing is built or started. Only the engine's parameters can load code, which shows what they import.
    """
    settings = runner_settings(source)
    return _runner_type(settings.kind)(source, settings, None, None).files


def make_runner(
    source: Source,
    *,
    code: Code | None = None,
    model_version: int | None = None,
    keep_outputs: bool = False,
) -> Runner:
    """The file's runner, once its settings, every run's parameters and the metric names are found valid.

    Args:
        code: What the runs see. By default the study folder itself.
        model_version: For a frozen round, the version of the engine's model that it was frozen with.
        keep_outputs: Whether `keep` takes effect.
    """
    settings = runner_settings(source)
    seen = replace(source, folder=code.folder) if code and code.is_copy else source
    runner = _runner_type(settings.kind)(seen, settings, model_version, code)
    if code and not code.is_copy:
        # A file that a glob has matched only since the freeze is not pinned.
        runner.pinned = tuple(n for n in runner.pinned if stored(n) in code.pins.hashes or n in runner.files)
    runner.keeps_outputs = keep_outputs
    if isinstance(runner, ProgramRunner) and runner.copy:
        runner.facts += leaks(runner, runner.copy)
    runner.try_out(source)
    return runner


def settings_schemas() -> dict[str, dict[str, Any]]:
    """The JSON Schema of the `runner:` mapping, by kind."""
    schemas = {kind: _runner_type(kind).settings_type.model_json_schema() for kind in TRAITS}
    for kind, schema in schemas.items():
        schema["properties"]["kind"] = {"const": kind}
    return schemas


def _runner_type(kind: str) -> type[Runner]:
    """Kind `name` is the class `NameRunner` in `name.py`, loaded only now, since some load the engine."""
    runner_type: type[Runner] = getattr(import_module(f"{__name__}.{kind}"), f"{kind.title()}Runner")
    return runner_type
