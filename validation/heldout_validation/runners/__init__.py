"""The ways in which a run gets its metrics, behind one interface."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from heldout_prereg.spec.checks import suggestion
from heldout_prereg.spec.source import Source, first_fault
from heldout_validation.runners.base import Runner, Transcript
from heldout_validation.runners.command import CommandRunner
from heldout_validation.runners.engine import EngineRunner
from heldout_validation.runners.external import ExternalRunner
from heldout_validation.runners.htsim import HtsimRunner
from heldout_validation.runners.python import PythonRunner

__all__ = ["KINDS", "Runner", "Transcript", "make_runner", "settings_schemas"]

_RUNNERS: Mapping[str, type[Runner]] = {
    "engine": EngineRunner,
    "command": CommandRunner,
    "python": PythonRunner,
    "htsim": HtsimRunner,
    "external": ExternalRunner,
}
KINDS = tuple(_RUNNERS)


def make_runner(source: Source) -> Runner:
    """The file's runner, once its settings, every run's parameters and the metric names are found valid."""
    kind = str(source.round.runner.get("kind"))
    if kind not in _RUNNERS:
        raise source.error(("runner", "kind"), f"unknown runner {kind!r}; {suggestion(kind, KINDS)}")
    runner_type = _RUNNERS[kind]
    try:
        settings = runner_type.settings_type.model_validate(source.round.runner)
    except ValidationError as error:
        where, cause = first_fault(error, runner_type.settings_type)
        raise source.error(("runner", *where), cause) from None
    return runner_type(source, settings)


def settings_schemas() -> dict[str, dict[str, Any]]:
    """The JSON Schema of the `runner:` mapping, by kind."""
    schemas = {kind: runner.settings_type.model_json_schema() for kind, runner in _RUNNERS.items()}
    for kind, schema in schemas.items():
        schema["properties"]["kind"] = {"const": kind}
    return schemas
