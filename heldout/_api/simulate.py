"""`simulate`: one scenario on the engine, outside any study."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import heldout_engine
from heldout_engine import EngineError, Scenario
from heldout_prereg.errors import InputError
from heldout_validation.cores import usable_cores


@dataclass(frozen=True)
class SimulatedRun:
    """What one seed gave.

    Attributes:
        seed: The run's seed.
        metrics: What `heldout sim --json` prints for it.
    """

    seed: int
    metrics: dict[str, Any]


def simulate(
    parameters: Mapping[str, Any], seeds: Iterable[int] = (1,), *, jobs: int | None = 1
) -> list[SimulatedRun]:
    """Simulate one scenario on the engine, and return one run per seed, in the order of `seeds`.

    Args:
        parameters: The keys of a study's scenario and arm.
        seeds: Whole numbers from 0.
        jobs: The number of processes that share the seeds. None is one per core.

    Raises:
        InputError: A parameter, or a file that one names, cannot be used.
    """
    seeds = list(seeds)
    workers = min(jobs or usable_cores(), len(seeds))
    try:
        if workers <= 1:
            return _simulate_here(parameters, seeds)
        from concurrent.futures import ProcessPoolExecutor

        Scenario.from_parameters(parameters)  # refuse before any process starts
        shares = [seeds[first::workers] for first in range(workers)]
        with ProcessPoolExecutor(workers) as pool:
            runs = {
                run.seed: run for part in pool.map(_simulate_here, repeat(parameters), shares) for run in part
            }
        return [runs[seed] for seed in seeds]
    except EngineError as error:
        raise InputError(str(error)) from error


def _simulate_here(parameters: Mapping[str, Any], seeds: Sequence[int]) -> list[SimulatedRun]:
    outcomes = heldout_engine.simulate(Scenario.from_parameters(parameters), seeds)
    return [SimulatedRun(outcome.seed, outcome.metrics) for outcome in outcomes]
