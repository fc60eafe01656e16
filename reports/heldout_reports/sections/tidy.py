"""A round as tidy tables of unrounded figures: a row per run, per pair or per result."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal

from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.model.scale import Scale
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.text import Cell
from heldout_validation.judging import ArmSummary, Comparison, JudgedScenario

TableName = Literal["runs", "pairs", "results"]
Rows = list[dict[str, Cell]]

_RUN_COLUMNS = ("scenario", "arm", "seed", "run_id", "status", "error")


def run_rows(entry: JudgedAttempt) -> Rows:
    """Every run that has answered, in the plan's order. All rows have the same keys."""
    attempt, round = entry.attempt, entry.attempt.registration.spec
    answered = [(run, attempt.results[run.run_id]) for run in attempt.plan if run.run_id in attempt.results]
    cells = dict.fromkeys((run.scenario, run.arm) for run, _ in answered)
    settings = {cell: dict(_flat(round.parameters(*cell))) for cell in cells}
    returned = sorted({name for _, result in answered for name in result.metrics})
    taken = set(_RUN_COLUMNS)
    metrics = _columns([*round.all_metrics, *returned], "metric.", taken)
    parameters = _columns([name for values in settings.values() for name in values], "parameter.", taken)
    return [
        {
            "scenario": run.scenario,
            "arm": run.arm,
            "seed": run.seed,
            **{column: settings[run.scenario, run.arm].get(name) for name, column in parameters.items()},
            **{column: result.metrics.get(name) for name, column in metrics.items()},
            "status": result.status,
            "error": result.error,
            "run_id": run.run_id,
        }
        for run, result in answered
    ]


def _flat(parameters: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """`traffic: {hosts: 8}` becomes `traffic.hosts`. A list stays whole, as JSON."""
    for key, value in parameters.items():
        if isinstance(value, dict) and value and not any(k.startswith(f"{key}.") for k in parameters):
            yield from _flat(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, str | int | float):
            yield f"{prefix}{key}", value
        else:
            yield f"{prefix}{key}", json.dumps(value, ensure_ascii=False)


def _columns(names: Sequence[str], prefix: str, taken: set[str]) -> dict[str, str]:
    """A column for each name, with `prefix` where the name is taken. Adds the columns to `taken`."""
    columns = {}
    for name in dict.fromkeys(names):
        column = name
        while column in taken:
            column = prefix + column
        taken.add(column)
        columns[name] = column
    return columns


def pair_rows(findings: Sequence[Finding]) -> Rows:
    """Every pair that a hypothesis was judged on. A claim about one arm has neither baseline nor change."""
    return [
        {
            **_names(finding, scenario.scenario),
            "seed": pair.seed,
            "baseline": pair.baseline,
            "candidate": pair.candidate,
            "change": pair.change if finding.paired else None,
            "change_in": ("percent" if finding.pair_scale.relative else "units") if finding.paired else None,
        }
        for finding in findings
        for scenario in finding.judged.scenarios
        for pair in scenario.pairs
    ]


def result_rows(findings: Sequence[Finding]) -> Rows:
    """Every hypothesis in every scenario. The average of `across: mean` is a row without a scenario."""
    return [_result_row(finding, row) for finding in findings for _, row in finding.rows]


def _result_row(finding: Finding, row: Comparison) -> dict[str, Cell]:
    scenario = row if isinstance(row, JudgedScenario) else None
    low, high = row.interval or (None, None)
    return {
        **_names(finding, scenario.scenario if scenario else None),
        "verdict": row.verdict,
        "reason": row.reason,
        "n": row.n,
        "estimate": row.estimate,
        "interval_low": low,
        "interval_high": high,
        "unit": unit_name(finding.scale, finding.judged.metric),
        "level": row.level,
        "p_value": row.p_value,
        "standard_error": row.standard_error,
        "worst": row.worst,
        "method": row.method,
        **_arm_figures("baseline", scenario.baseline if scenario else None),
        **_arm_figures("candidate", scenario.candidate if scenario else None),
        "metric_unit": finding.unit or None,
        "adjusted_p": finding.judged.adjusted_p,
        "hypothesis_verdict": finding.judged.verdict,
    }


def unit_name(scale: Scale, metric: str) -> str:
    """What an estimate and its interval are measured in, for a reader who sees only this cell."""
    if scale.in_percent:
        return "percent of seeds" if scale.kind == "share" else "percent"
    return scale.unit or f"units of {metric}"


def _names(finding: Finding, scenario: str | None) -> dict[str, Cell]:
    judged = finding.judged
    return {
        "hypothesis": judged.id,
        "scenario": scenario,
        "metric": judged.metric,
        "baseline_arm": judged.baseline,
        "candidate_arm": judged.candidate,
    }


def _arm_figures(role: str, arm: ArmSummary | None) -> dict[str, Cell]:
    figures = (arm.mean, arm.spread, arm.median) if arm else (None, None, None)
    return dict(zip((f"{role}_mean", f"{role}_sd", f"{role}_median"), figures, strict=True))


TABLES: dict[TableName, Callable[[JudgedAttempt], Rows]] = {
    "runs": run_rows,
    "pairs": lambda entry: pair_rows(findings_of(entry)),
    "results": lambda entry: result_rows(findings_of(entry)),
}
