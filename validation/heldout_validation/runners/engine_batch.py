"""What a worker process does for the `engine` runner. It is loaded by path, so it needs the engine alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heldout_engine import EngineError, Scenario, simulate


def simulate_batch(
    cells: Sequence[tuple[dict[str, Any], list[int]]], model_version: int
) -> list[dict[str, float | None] | str]:
    """`cells` holds parameters and their seeds. Returns each run's metrics, or the cause of its failure."""
    try:
        scenarios = []
        for parameters, seeds in cells:
            scenarios += [Scenario.from_parameters(parameters, Path.cwd(), model_version)] * len(seeds)
        return [
            outcome.metrics for outcome in simulate(scenarios, [seed for _, seeds in cells for seed in seeds])
        ]
    except EngineError as error:
        if len(cells) == 1:
            return [str(error)] * len(cells[0][1])
    # A fault in one arm's code must not be put down to the arms that shared its batch.
    return [answer for cell in cells for answer in simulate_batch([cell], model_version)]
