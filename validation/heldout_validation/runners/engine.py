"""The `engine` runner: the built-in simulator, with many runs to a batch."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from heldout_engine import EngineError, Files, FlowTrace, Scenario, trace
from heldout_engine.base.errors import Doubt
from heldout_prereg.notices import Fact
from heldout_prereg.plan.runs import Case, Result, Run
from heldout_prereg.spec.source import Source
from heldout_validation.processes.process_group import ProcessGroup
from heldout_validation.runners.base import RunGroup
from heldout_validation.runners.engine_planning import Cost, Costed, plan_batches
from heldout_validation.runners.engine_scenarios import ScenarioRunner

BATCH_SCRIPT = Path(__file__).with_name("engine_batch.py")
_PARTS = ("controller", "balancer")


class EngineRunner(ScenarioRunner):
    def _set_up(self, source: Source) -> None:
        super()._set_up(source)
        self._usual: dict[tuple[str, str], Costed] = {}  # the first trial of each scenario and arm
        for run in self.trials:
            trial = Costed(run, Cost.of(self.checked_scenario(source, run, self.parameters_of(run))))
            self._note_unshared(trial, self._usual.setdefault((run.scenario, run.arm), trial))

    def groups(self, runs: Sequence[Run], workers: int) -> list[RunGroup]:
        return plan_batches(list(self._costed(runs)), workers)

    def perform(self, runs: Sequence[Run], processes: ProcessGroup) -> list[Result]:
        setup = {
            "file": str(BATCH_SCRIPT),
            "name": "simulate_batch",
            "pinned": self.pinned,
            "study": str(self.study),
            "named": None,
        }
        alike = [list(own) for _, own in groupby(runs, _parameters_key)]
        cells = [(self.parameters_of(own[0]), [run.seed for run in own]) for own in alike]
        arguments = {"cells": cells, "model_version": self.model}
        answers = processes.call(setup, {"call": {"arguments": arguments}})
        return [self._answered(run, answer) for run, answer in zip(runs, answers, strict=True)]

    def review(self, results: Iterable[tuple[Run, Result]]) -> list[Fact]:
        makespans: defaultdict[tuple[str, int | None], list[float | None]] = defaultdict(list)
        runs = {}
        for run, result in results:
            makespans[_case_key(run)].append(result.metrics.get("makespan"))
            if result.final:
                runs[_parameters_key(run)] = run
        facts = (
            Fact(code, run.scenario, dict(figures))
            for run in runs.values()
            if "link_faults" in self.parameters_of(run)
            for code, figures in self._scenario(run).doubts_after(makespans[_case_key(run)])
        )
        return list({repr(fact): fact for fact in facts}.values())

    def trace(self, run: Run) -> tuple[FlowTrace, Result]:
        """Repeat one run in this process, and follow its slowest flow."""
        traced = trace(self._scenario(run), run.seed)
        return traced, self.result(run, traced.outcome.metrics)

    def _scenario(self, run: Run, files: Files | None = None) -> Scenario:
        return Scenario.from_parameters(self.parameters_of(run), files or self.folder, self.model)

    def _costed(self, runs: Sequence[Run]) -> Iterator[Costed]:
        """A case is sized once for all arms that differ only in controller and balancer, to save time."""
        files, sized = Files(self.folder), dict[str, Cost]()
        for run in runs:
            cost = usual = self._usual[run.scenario, run.arm].cost
            if run.case:
                key = repr([item for item in self.parameters_of(run).items() if item[0] not in _PARTS])
                try:
                    cost = sized[key] = sized.get(key) or Cost.of(self._scenario(run, files))
                except EngineError:
                    cost = replace(usual, family=run.run_id)  # it goes alone, and its worker tells the error
                cost = replace(cost, parts=usual.parts)
            yield Costed(run, cost)

    def _answered(self, run: Run, answer: Any) -> Result:
        if isinstance(answer, str):
            return Result(run.run_id, "error", {}, answer)
        metrics, doubts = answer
        facts = (Fact(code, run.scenario, figures) for code, figures in doubts)
        return replace(
            self.result(run, metrics), facts=tuple(fact for fact in facts if fact not in self.facts)
        )

    def _note_unshared(self, trial: Costed, usual: Costed) -> None:
        """A trial that differs from the usual case in one key alone shows what that key does to a batch."""
        own, other = ((each.run.case or Case({})).settings for each in (trial, usual))
        changed = [key for key in own if own[key] != other[key]]
        if len(changed) == 1 and (trial.cost.family, trial.cost.parts) != (
            usual.cost.family,
            usual.cost.parts,
        ):
            self.note(trial.run, [Doubt("key-prevents-sharing", {"key": changed[0]})])


def _case_key(run: Run) -> tuple[str, int | None]:
    """Equal for all runs of a fixed scenario, and for the arms of one case."""
    return run.scenario, run.seed if run.case else None


def _parameters_key(run: Run) -> tuple[str, int | None, str]:
    return *_case_key(run), run.arm
