"""The `engine` runner: the built-in simulator, many seeds to a batch."""

import heapq
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from heldout_engine import METRICS, MODEL_VERSION, EngineError, Scenario
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners.base import Cell, RunGroup, Runner, RunnerSettings, check_metric_names
from heldout_validation.runners.metrics import from_mapping

BATCH_SCRIPT = Path(__file__).with_name("engine_batch.py")


class EngineRunner(Runner):
    settings_type = RunnerSettings

    def __init__(self, source: Source, settings: RunnerSettings) -> None:
        super().__init__(source, settings)
        check_metric_names(source, METRICS)
        self.model_version = MODEL_VERSION
        self._batch_size: dict[Cell, int] = {}
        self._work: dict[Cell, float] = {}
        self._batch_work: dict[Cell, float] = {}
        for cell, parameters in self.parameters.items():
            scenario = checked_scenario(source, cell, parameters)
            self._batch_size[cell], self._work[cell] = scenario.batch_size, scenario.work
            self._batch_work[cell] = scenario.batch_work
            self._pin(scenario.files)

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        """As large as memory allows, and the largest first, so that the workers finish together."""
        groups: defaultdict[Cell, list[Run]] = defaultdict(list)
        for run in runs:
            groups[run.scenario, run.arm].append(run)
        pieces = {cell: math.ceil(len(group) / self._batch_size[cell]) for cell, group in groups.items()}
        # A smaller batch costs more per seed, so split further only where workers would otherwise idle:
        # while there are too few batches, or one alone is well over a worker's share.
        work = {cell: len(group) * self._work[cell] for cell, group in groups.items()}
        share = sum(work.values()) / workers
        largest = [(-work[cell] / count, cell) for cell, count in pieces.items()]
        heapq.heapify(largest)
        total = sum(pieces.values())
        while largest and (total < workers or -largest[0][0] > 1.25 * share):
            _, cell = heapq.heappop(largest)
            if pieces[cell] < len(groups[cell]):
                pieces[cell] += 1
                total += 1
                heapq.heappush(largest, (-work[cell] / pieces[cell], cell))
        parts = [
            (cell, groups[cell][first::count]) for cell, count in pieces.items() for first in range(count)
        ]
        batches = [
            RunGroup(tuple(part), len(part) * self._work[cell] + self._batch_work[cell])
            for cell, part in parts
        ]
        return sorted(batches, key=lambda batch: -batch.work)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        setup = {
            "file": str(BATCH_SCRIPT),
            "name": "simulate_batch",
            "pinned": self.files,
            "user_code": False,
        }
        arguments = {
            "parameters": self.parameters[runs[0].scenario, runs[0].arm],
            "seeds": [r.seed for r in runs],
        }
        outcomes = processes.call(setup, {"call": {"arguments": arguments, "keep": None}})
        return [
            flow_result(run, outcome, outcome["finished"], outcome["flows"])
            for run, outcome in zip(runs, outcomes, strict=True)
        ]


def checked_scenario(source: Source, cell: Cell, parameters: Mapping[str, Any]) -> Scenario:
    try:
        return Scenario.from_parameters(parameters, source.folder)
    except EngineError as error:
        raise source.parameter_error(*cell, error.key, str(error)) from None


def flow_result(run: Run, figures: Mapping[str, Any], finished: int, flows: int) -> Result:
    metrics = from_mapping(dict.fromkeys(METRICS) | dict(figures), METRICS)
    if finished < flows:
        return Result(
            run.run_id, "unfinished", metrics, f"{flows - finished} of {flows} flows did not finish"
        )
    return Result(run.run_id, "ok", metrics)
