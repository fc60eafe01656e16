"""What each chart shows. The drawing is in charts/."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from heldout_prereg.spec.cases import Choice, Range
from heldout_reports.charts.changes import Frame, Interval, Panel, Row, estimate_chart, pair_chart
from heldout_reports.charts.panels import Band, Setting, curve_chart, settings_chart
from heldout_reports.charts.sweep import sweep_chart
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.numbers import exact
from heldout_reports.sections import metrics
from heldout_reports.sections.findings import Estimate, Finding, seeds_text
from heldout_reports.sections.sentences import demand
from heldout_reports.text import written
from heldout_validation.judging import Ends, JudgedScenario

MOST_CURVES = 12  # of one sweep; past this, its table says more than its chart
Curve = Sequence[float | None]
_LARGEST = 1e150  # so that no square overflows


def estimates(finding: Finding) -> list[str]:
    """Each scenario's estimate and interval against the margin, look by look where there were looks."""
    rows = [_judged_row(finding, name, row) for name, row in finding.rows]
    frame = _frame(finding)
    if any(row.steps for row in rows):
        frame = replace(frame, legend=f"A line per look. {frame.legend}")
    return estimate_chart(frame, rows) if any(row.value is not None or row.steps for row in rows) else []


def forest(findings: Sequence[Finding]) -> list[Panel]:
    """Every claim's estimates, with no verdict in words or in marks."""
    panels = list[Panel]()
    for finding in findings:
        frame = _frame(finding)
        if finding.by_interval:
            frame = replace(frame, legend=f"{finding.interval_label}. {frame.legend}")
        panels.append((frame, [_plain_row(finding, name, row) for name, row in finding.rows]))
    return panels


def pairs(finding: Finding) -> list[str]:
    """Every seed as a dot. Only a margin that applies to single seeds is drawn."""
    rows = [_dot_row(finding, scenario) for scenario in finding.judged.scenarios]
    if not any(row.dots for row in rows) or finding.is_binary:
        return []
    return pair_chart(_pair_frame(finding, "The diamond is the worst"), rows)


def settings(finding: Finding) -> Iterator[str]:
    """For each scenario that draws from ranges, every case's change against each of its settings."""
    frame = _pair_frame(finding, "Dots are cases")
    for scenario in finding.judged.scenarios:
        name, panels = scenario.scenario, []
        pairs = [(pair.seed, pair.change) for pair in scenario.pairs if pair.change is not None]
        for key, drawn in finding.round.drawn.get(name, {}).items() if pairs else ():
            points = [(finding.cases[name, seed].settings[key], change) for seed, change in pairs]
            if isinstance(drawn, Range):
                panels.append(Setting(key, points, logarithmic=drawn.is_log))
            elif isinstance(drawn, Choice):
                places = {text: at for at, text in enumerate(dict.fromkeys(map(written, drawn.options)))}
                panels.append(Setting(key, [(places[written(x)], y) for x, y in points], list(places)))
        if panels:
            named = replace(frame, title=f"{name}: {frame.title}", legend=f"Lines are means. {frame.legend}")
            yield settings_chart(named, panels)


def _pair_frame(finding: Finding, legend: str) -> Frame:
    scale, label = finding.pair_scale, finding.label
    title = f"Each {finding.noun}'s {'change in' if finding.paired else 'value of'} {label}"
    if finding.has_seed_margin:
        legend = f"The margin: {demand(finding.round, finding.hypothesis)}"
    else:
        scale = replace(scale, bounds=(None, None))
    return Frame(metrics.heading(title, scale.unit), legend, scale, _better(finding))


def sweeps(finding: Finding) -> list[str]:
    """For each sweep among the scenarios, the estimate against the swept value."""
    swept, by_sweep = finding.round.swept, dict[str, list[JudgedScenario]]()
    for scenario in finding.judged.scenarios:
        if scenario.scenario in swept and finding.decisive(scenario) is not None:
            by_sweep.setdefault(swept[scenario.scenario].sweep, []).append(scenario)
    charts = (_sweep(finding, scenarios) for scenarios in by_sweep.values() if len(scenarios) > 1)
    return [chart for chart in charts if chart]


def _sweep(finding: Finding, scenarios: Sequence[JudgedScenario]) -> str | None:
    swept = [finding.round.swept[scenario.scenario].values for scenario in scenarios]

    def fitness(key: str) -> tuple[bool, int]:
        taken = {written(values[key]) for values in swept}
        return len(taken) > 1 and all(type(values[key]) in (int, float) for values in swept), len(taken)

    # The numeric key with the most values runs along the axis. Each combination of the others gets a panel.
    along = max(swept[0], key=fitness)
    numeric, _ = fitness(along)
    lines: dict[str, list[Row]] = {}
    for scenario, values in zip(scenarios, swept, strict=True):
        others = ", ".join(f"{key} = {written(value)}" for key, value in values.items() if key != along)
        row = _judged_row(finding, written(values[along]), scenario)
        lines.setdefault(others, []).append(replace(row, at=values[along]) if numeric else row)
    return sweep_chart(_frame(finding), along, lines) if len(lines) <= MOST_CURVES else None


def _frame(finding: Finding) -> Frame:
    round, judged, scale = finding.round, finding.judged, finding.scale
    label, needs = finding.label, demand(round, finding.hypothesis)
    title = f"{'worst pair' if finding.per_seed else 'change'} in {label}" if finding.paired else label
    if (share := finding.hypothesis.criterion.share_of_seeds) is not None:
        title = f"share of {finding.noun}s with {label} {needs}"
        needs = f"above {exact(share)}%"
    title = metrics.heading(f"{judged.id}: {title}", scale.unit)
    better = "higher" if scale.kind == "share" else _better(finding)
    return Frame(title, f"To pass: {needs}", scale, better)


def _better(finding: Finding) -> str | None:
    """A claim about one arm names a range, and no good direction."""
    return finding.hypothesis.better if finding.paired else None


def _plain_row(finding: Finding, name: str, row: Estimate) -> Row:
    figure, interval = finding.decisive(row), row.interval if finding.by_interval else None
    label = "no result" if figure is None else finding.scale.figure(figure)
    label += f" [{finding.scale.interval(interval)}]" if interval else ""
    return Row(name, label, figure, _reach(interval))


def _judged_row(finding: Finding, name: str, row: Estimate) -> Row:
    figure, looks = finding.decisive(row), row.looks if row.verdict else ()
    label = "no result" if figure is None else finding.scale.figure(figure)
    return Row(
        name=name,
        label=" · ".join(filter(None, [label, f"n = {seeds_text(row)}" if looks else "", row.verdict])),
        value=figure,
        interval=None if finding.per_seed else _reach(row.interval),
        passed=None if row.verdict is None else row.verdict == "PASS",
        steps=[Row(f"{look.n:,}", "", look.estimate, _reach(look.interval)) for look in looks],
    )


def _reach(interval: Ends | None) -> Interval | None:
    """An open end leaves any scale."""
    low, high = interval or (None, None)
    return interval and (-math.inf if low is None else low, math.inf if high is None else high)


def _dot_row(finding: Finding, scenario: JudgedScenario) -> Row:
    worst, dots = scenario.worst_pair, [pair.change for pair in scenario.pairs if pair.change is not None]
    label = f"seed {worst.seed}: {finding.pair_scale.figure(worst.change)}" if worst else None
    name, passed = scenario.scenario, not finding.per_seed or scenario.verdict == "PASS"
    return Row(name, label or "results are missing", worst.change if worst else None, None, passed, dots)


def curves(entry: JudgedAttempt) -> Iterator[str]:
    """For each metric of `type: curve` and each scenario, every arm's mean and spread, step by step."""
    round, results = entry.round, entry.attempt.results
    found: dict[tuple[str, str], dict[str, list[Curve]]] = {}
    for run in (run for run in entry.attempt.plan if run.run_id in results):
        for metric, curve in results[run.run_id].curves.items():
            found.setdefault((metric, run.scenario), {}).setdefault(run.arm, []).append(curve)
    for metric, scenario in sorted(found, key=lambda key: key[0]):
        if bands := {arm: band for arm, own in found[metric, scenario].items() if (band := _band(own))}:
            where = f", in {scenario}" if len(round.scenarios) > 1 else ""
            yield curve_chart(metrics.full_name(round, metric, unit=True) + where, bands)


def _band(curves: Sequence[Curve]) -> Band:
    """Each step has the runs that have a value there."""
    values = np.full((len(curves), max(map(len, curves))), np.nan)
    for row, curve in zip(values, curves, strict=True):
        row[: len(curve)] = np.array(curve, dtype=np.float64).clip(-_LARGEST, _LARGEST)  # None gives NaN
    known = (column[~np.isnan(column)] for column in values.T)
    return [
        (step, float(at.mean()), float(at.std(ddof=1)) if at.size > 1 else 0.0)
        for step, at in enumerate(known, start=1)
        if at.size
    ]
