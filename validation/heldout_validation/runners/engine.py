"""The `engine` runner: the built-in simulator, with many runs to a batch.

A batch costs a fixed time on top of its runs, and more for each controller in it. So all arms and scenarios
that can share steps go together, in batches as large as memory allows, unless workers would then idle.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

from heldout_engine import FlowTrace, Scenario, trace
from heldout_engine.state.batch import sharing_key
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners.base import Cell, RunGroup, RunnerSettings
from heldout_validation.runners.engine_scenarios import ScenarioRunner

BATCH_SCRIPT = Path(__file__).with_name("engine_batch.py")
# A batch is split if it is more than this many times a worker's fair share.
_UNEVEN = 1.25
# Runs share no batch with those that last over this many times as long.
_SHORTER = 8
_ROUNDING = 1e-9


@dataclass(frozen=True)
class _Cost:
    """What planning needs to know of one scenario and arm."""

    family: int  # equal for those that can share a batch
    order: tuple[int, int, int]  # by controller, then balancer: the engine serves equal neighbours at once
    memory: float  # of one run, as a share of a batch's
    work: float  # of one run
    batch_work: float  # of any batch that holds such a run


class EngineRunner(ScenarioRunner):
    def __init__(self, source: Source, settings: RunnerSettings, model_version: int | None = None) -> None:
        super().__init__(source, settings, model_version)
        numbers: dict[Hashable, int] = {}

        def number(value: Hashable) -> int:
            return numbers.setdefault(value, len(numbers))

        self._costs: dict[Cell, _Cost] = {}
        for cell, parameters in self.parameters.items():
            scenario = self.checked_scenario(source, cell, parameters)
            self._costs[cell] = _Cost(
                family=number(sharing_key(scenario)),
                order=(number(scenario.controller), number(scenario.balancer), number(cell)),
                memory=1 / scenario.batch_size,
                work=scenario.work,
                batch_work=scenario.batch_work,
            )

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        """The largest first, so that the workers finish together."""
        batches = [batch for company in self._companies(runs) for batch in self._fit_memory(company)]
        groups = [
            RunGroup(tuple(part), self._work(part) + max(self._cost(run).batch_work for run in part))
            for batch, pieces in zip(batches, self._pieces(batches, workers), strict=True)
            for part in self._split(batch, pieces)
        ]
        return sorted(groups, key=lambda group: -group.work)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        setup = {
            "file": str(BATCH_SCRIPT),
            "name": "simulate_batch",
            "pinned": self.pinned,
            "user_code": False,
        }
        cells = [
            (self.parameters[cell], [run.seed for run in own])
            for cell, own in groupby(runs, lambda run: (run.scenario, run.arm))
        ]
        arguments = {"cells": cells, "model_version": self.model}
        answers = processes.call(setup, {"call": {"arguments": arguments}})
        return [
            Result(run.run_id, "error", {}, answer) if isinstance(answer, str) else self.result(run, answer)
            for run, answer in zip(runs, answers, strict=True)
        ]

    def review(self, results: Iterable[tuple[Run, Result]]) -> list[str]:
        makespans: defaultdict[str, list[float | None]] = defaultdict(list)
        for run, result in results:
            makespans[run.scenario].append(result.metrics.get("makespan"))
        missed = (
            f"scenario {name!r}: {warning}"
            for (name, _), parameters in self.parameters.items()
            if "link_faults" in parameters
            for warning in self._scenario(parameters).missed_faults(makespans[name])
        )
        return list(dict.fromkeys(missed))

    def trace(self, run: Run) -> tuple[FlowTrace, Result]:
        """Repeat one run in this process, and follow its slowest flow."""
        traced = trace(self._scenario(self.parameters[run.scenario, run.arm]), run.seed)
        return traced, self.result(run, traced.outcome.metrics)

    def _scenario(self, parameters: Mapping[str, Any]) -> Scenario:
        return Scenario.from_parameters(parameters, self.folder, self.model)

    def _cost(self, run: Run) -> _Cost:
        return self._costs[run.scenario, run.arm]

    def _work(self, runs: Sequence[Run]) -> float:
        return sum(self._cost(run).work for run in runs)

    def _companies(self, runs: Sequence[Run]) -> list[list[Run]]:
        """The runs that can share steps and gain by it.

        A finished run's ports still cost something in every step, so runs that end long before the others
        are better off apart.
        """
        companies: list[list[Run]] = []
        longest: _Cost | None = None
        for run in sorted(runs, key=lambda run: (self._cost(run).family, -self._cost(run).batch_work)):
            cost = self._cost(run)
            if (
                not longest
                or cost.family != longest.family
                or _SHORTER * cost.batch_work < longest.batch_work
            ):
                companies.append([])
                longest = cost
            companies[-1].append(run)
        return [sorted(company, key=lambda run: self._cost(run).order) for company in companies]

    def _fit_memory(self, runs: Sequence[Run]) -> list[list[Run]]:
        """As few batches as memory allows, of about equal size."""
        total = sum(self._cost(run).memory for run in runs)
        enough = total / math.ceil(total - _ROUNDING) - _ROUNDING
        batches: list[list[Run]] = []
        filled = math.inf
        for run in runs:
            memory = self._cost(run).memory
            if filled >= enough or filled + memory > 1 + _ROUNDING:
                batches.append([])
                filled = 0
            batches[-1].append(run)
            filled += memory
        return batches

    def _pieces(self, batches: Sequence[Sequence[Run]], workers: int) -> list[int]:
        """Into how many to split each batch: more while a worker would have none, or one far too much."""
        work, pieces = [self._work(batch) for batch in batches], [1] * len(batches)
        most = _UNEVEN * sum(work) / workers
        largest = sorted((-amount, index) for index, amount in enumerate(work))
        count = len(batches)
        while largest and (count < workers or -largest[0][0] > most):
            _, index = heapq.heappop(largest)
            if pieces[index] < len(batches[index]):
                pieces[index] += 1
                count += 1
                heapq.heappush(largest, (-work[index] / pieces[index], index))
        return pieces

    def _split(self, runs: Sequence[Run], pieces: int) -> list[list[Run]]:
        """Neighbouring runs, in parts of about equal work. A run goes where its middle falls."""
        parts: defaultdict[int, list[Run]] = defaultdict(list)
        share, before = self._work(runs) / pieces, 0.0
        for run in runs:
            work = self._cost(run).work
            parts[int((before + work / 2) / share)].append(run)
            before += work
        return list(parts.values())
