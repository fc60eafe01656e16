"""What a worker process does for the `engine` runner. It is loaded by path, so it needs the engine alone."""

from pathlib import Path
from typing import Any

from heldout_engine import METRICS, Scenario, simulate


def simulate_batch(parameters: dict[str, Any], seeds: list[int]) -> list[dict[str, Any]]:
    outcomes = simulate(Scenario.from_parameters(parameters, Path.cwd()), seeds)
    return [
        {name: getattr(outcome, name) for name in ("flows", "finished", *METRICS)} for outcome in outcomes
    ]
