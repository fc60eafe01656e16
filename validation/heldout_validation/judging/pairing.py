"""Lines results up by scenario, arm and seed, and says which run is at fault where a pair is not whole."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from heldout_prereg.plan.runs import Result, Run
from heldout_validation.judging.judged import ArmSummary, Pair
from heldout_validation.judging.methods import Method
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.differences import LARGEST_VALUE

_ERROR_LENGTH = 200


class Gap(NamedTuple):
    """Why a scenario cannot be judged, and whether that is for good."""

    final: bool
    detail: str


@dataclass(frozen=True)
class Pairing:
    """Every planned pair, and either the sample that they make or the gap that prevents it."""

    pairs: tuple[Pair, ...]
    outcome: Sample | Gap


class ResultTable:
    def __init__(self, plan: Sequence[Run], results: Mapping[str, Result]) -> None:
        self._results = results
        self._runs: defaultdict[tuple[str, str], dict[int, Run]] = defaultdict(dict)
        self._summaries: dict[tuple[str, str, str], ArmSummary] = {}
        for run in plan:
            self._runs[run.scenario, run.arm][run.seed] = run

    def pair(self, method: Method, scenario: str, baseline: str, candidate: str, metric: str) -> Pairing:
        seeds = list(self._runs[scenario, baseline])
        runs = [self._runs[scenario, arm][seed] for seed in seeds for arm in (baseline, candidate)]
        values = [self._value(run, metric) for run in runs]
        usable = np.array([value is not None and method.fault(value) is None for value in values])
        whole = usable[::2] & usable[1::2]
        sample = Sample.of(method.rule, *np.array(values, dtype=np.float64).reshape(-1, 2)[whole].T)
        changes = map(method.rule.scale.change, sample.differences.tolist())
        pairs = tuple(
            Pair(seed, first, second, next(changes) if is_whole else None)
            for seed, first, second, is_whole in zip(seeds, values[::2], values[1::2], whole, strict=True)
        )
        if whole.all():
            return Pairing(pairs, sample)
        return Pairing(pairs, self._gap(method, [runs[place] for place in np.flatnonzero(~usable)], metric))

    def summary(self, scenario: str, arm: str, metric: str) -> ArmSummary:
        key = scenario, arm, metric
        if key not in self._summaries:
            runs = self._runs[scenario, arm].values()
            values = np.array([self._value(run, metric) for run in runs], dtype=np.float64)  # None gives NaN
            if (np.abs(values) <= LARGEST_VALUE).all():
                self._summaries[key] = ArmSummary(arm, float(values.mean()), float(np.median(values)))
            else:
                self._summaries[key] = ArmSummary(arm, None, None)
        return self._summaries[key]

    def _value(self, run: Run, metric: str) -> float | None:
        result = self._results.get(run.run_id)
        value = result.metrics.get(metric) if result and result.status == "ok" else None
        return value if value is not None and math.isfinite(value) else None

    def _gap(self, method: Method, runs: list[Run], metric: str) -> Gap:
        """A final fault comes first, since no retry of the other runs can mend it."""
        final = [run for run in runs if run.run_id in self._results and self._results[run.run_id].final]
        run, *others = final or runs
        name = f"Run {run.run_id} (scenario {run.scenario}, arm {run.arm}, seed {run.seed})"
        detail = f"{name} {self._fault(method, run, metric)}."
        if others:
            more = "1 more run has" if len(others) == 1 else f"{len(others):,} more runs have"
            detail += f" {more} {'no usable result' if final else 'no result yet'}."
        return Gap(bool(final), detail)

    def _fault(self, method: Method, run: Run, metric: str) -> str:
        result, value = self._results.get(run.run_id), self._value(run, metric)
        if result is None:
            return "has no result yet"
        if not result.final:
            cause = (result.error or "").strip().partition("\n")[0][:_ERROR_LENGTH].rstrip(".")
            return f"failed and may be tried again{': ' if cause else ''}{cause}"
        if result.status == "unfinished":
            return "ended with unfinished flows"
        if value is None:
            return f"gave no finite value for {metric}"
        return f"gave {metric} = {value:g}, {method.fault(value)}"
