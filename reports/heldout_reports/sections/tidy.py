"""A round as tidy tables of unrounded figures: a row per run, per pair or per result."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from posixpath import commonpath, dirname
from typing import Literal

from heldout_prereg.plan.runs import Case, Run
from heldout_prereg.spec.schema import Round
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.sections.findings import Estimate, Finding, findings_of
from heldout_reports.text import Cell
from heldout_validation.judging import ArmSummary, JudgedScenario

TableName = Literal["runs", "pairs", "results"]
Rows = list[dict[str, Cell]]

_RUN_COLUMNS = ("scenario", "arm", "seed", "run_id", "status", "error")
_NAME_COLUMNS = ("hypothesis", "scenario", "metric", "baseline_arm", "candidate_arm")
_PAIR_COLUMNS = (*_NAME_COLUMNS, "seed", "baseline", "candidate", "change", "change_in")


def run_rows(entry: JudgedAttempt) -> Rows:
    """Every run that has answered, in the plan's order. All rows have the same keys."""
    attempt, round = entry.attempt, entry.round
    answered = [(run, attempt.results[run.run_id]) for run in attempt.plan if run.run_id in attempt.results]
    fixed = cache(lambda scenario, arm: dict(_flat(round.parameters(scenario, arm))))
    settings = [_of_case(round, r, r.case) if r.case else fixed(r.scenario, r.arm) for r, _ in answered]
    returned = sorted({name for _, result in answered for name in result.metrics})
    keeps = bool(round.runner.get("keep"))
    taken, rows = {*_RUN_COLUMNS, *(["outputs"] if keeps else [])}, Rows()
    metrics = _columns([*round.all_metrics, *returned], "metric.", taken)
    parameters = _columns((name for values in settings for name in values), "parameter.", taken)
    for (run, result), values in zip(answered, settings, strict=True):
        row: dict[str, Cell] = {"scenario": run.scenario, "arm": run.arm, "seed": run.seed}
        row |= {column: values.get(name) for name, column in parameters.items()}
        answers: dict[str, Cell] = {**result.metrics, **{name: list(c) for name, c in result.curves.items()}}
        row |= {column: answers.get(name) for name, column in metrics.items()}
        row |= {"status": result.status, "error": result.error, "run_id": run.run_id}
        if keeps:
            row["outputs"] = folder_of(result.outputs)
        rows.append(row)
    return rows


def folder_of(kept: Collection[str]) -> str | None:
    """That of a run's kept files, from the study's."""
    return commonpath(map(dirname, kept)) if kept else None


def _of_case(round: Round, run: Run, case: Case) -> dict[str, Cell]:
    """A value that is drawn within a list gets a column of its own as well."""
    drawn = {key: _cell(value) for key, value in case.settings.items()}
    return dict(_flat(round.parameters(run.scenario, run.arm, case.settings))) | drawn


def _cell(value: object) -> Cell:
    return value if isinstance(value, str | int | float | None) else json.dumps(value, ensure_ascii=False)


def _flat(parameters: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, Cell]]:
    """`traffic: {hosts: 8}` becomes `traffic.hosts`. A list stays whole, as JSON."""
    for key, value in parameters.items():
        if isinstance(value, dict) and value and not any(k.startswith(f"{key}.") for k in parameters):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", _cell(value)


def _columns(names: Iterable[str], prefix: str, taken: set[str]) -> dict[str, str]:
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
    keys = (key for finding in findings for drawn in finding.round.drawn.values() for key in drawn)
    columns, rows = _columns(keys, "parameter.", set(_PAIR_COLUMNS)), Rows()
    for finding in findings:
        change_in = ("percent" if finding.pair_scale.relative else "units") if finding.paired else None
        for scenario in finding.judged.scenarios:
            for pair in scenario.pairs:
                case = finding.cases.get((scenario.scenario, pair.seed))
                figures = (pair.seed, pair.baseline, pair.candidate, pair.change if finding.paired else None)
                cells = (*_names(finding, scenario.scenario).values(), *figures, change_in)
                drawn = {column: _cell(case and case.settings.get(key)) for key, column in columns.items()}
                rows.append(dict(zip(_PAIR_COLUMNS, cells, strict=True)) | drawn)
    return rows


def result_rows(findings: Sequence[Finding]) -> Rows:
    """Every hypothesis in every scenario. The average of `across: mean` is a row without a scenario."""
    return [_result_row(finding, row) for finding in findings for _, row in finding.rows]


def _result_row(finding: Finding, row: Estimate) -> dict[str, Cell]:
    scale, (low, high) = finding.scale, row.interval or (None, None)
    percent = "percent of seeds" if scale.kind == "share" else "percent"
    return {
        **_names(finding, row.scenario if isinstance(row, JudgedScenario) else None),
        "verdict": row.verdict,
        "reason": row.reason,
        "n": row.n,
        "estimate": row.estimate,
        "interval_low": low,
        "interval_high": high,
        "unit": percent if scale.in_percent else scale.unit or f"units of {finding.judged.metric}",
        "level": row.level,
        "p_value": row.p_value,
        "standard_error": row.standard_error,
        "worst": row.worst,
        "method": row.method,
        **_arm_figures("baseline", row.baseline),
        **_arm_figures("candidate", row.candidate),
        "metric_unit": finding.unit or None,
        "adjusted_p": finding.judged.adjusted_p,
        "hypothesis_verdict": finding.judged.verdict,
        "repeated_level": row.repeated_level,
    }


def _names(finding: Finding, scenario: str | None) -> dict[str, Cell]:
    judged = finding.judged
    names = (judged.id, scenario, judged.metric, judged.baseline, judged.candidate)
    return dict(zip(_NAME_COLUMNS, names, strict=True))


def _arm_figures(role: str, arm: ArmSummary | None) -> dict[str, Cell]:
    figures = (arm.mean, arm.spread, arm.median) if arm else (None, None, None)
    return dict(zip((f"{role}_mean", f"{role}_sd", f"{role}_median"), figures, strict=True))


TABLES: dict[TableName, Callable[[JudgedAttempt], Rows]] = {
    "runs": run_rows,
    "pairs": lambda entry: pair_rows(findings_of(entry)),
    "results": lambda entry: result_rows(findings_of(entry)),
}
