"""Single pairs: the worst of each scenario, and all of them for the appendix."""

import csv
import io
from collections.abc import Sequence

from heldout_prereg.wording import listing
from heldout_reports.charts.changes import Row, pair_chart
from heldout_reports.model.parts import Files, Table
from heldout_reports.sections.findings import MISSING, Finding
from heldout_reports.sections.results import chart_frame, value_cells
from heldout_reports.sections.sentences import describe_metric
from heldout_reports.text import command, spreadsheet_text
from heldout_validation.judging import JudgedScenario, Pair

MOST_PAIRS_LISTED = 1_000


def comparisons(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the hypotheses that judge the very same pairs, so that these are shown once."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        judged = finding.judged
        key = (judged.baseline, judged.candidate, judged.metric, judged.relative, finding.hypothesis.better)
        groups.setdefault((key, *(s.scenario for s in judged.scenarios)), []).append(finding)
    # A chart shows one margin, so each `worst_seed` hypothesis needs its own.
    return [
        part
        for group in groups.values()
        for part in ([[f] for f in group] if sum(f.per_seed for f in group) > 1 else [group])
    ]


def worst_section(place: int, group: Sequence[Finding], file_name: str, files: Files) -> dict[str, object]:
    finding = _lead(group)
    judged = finding.judged
    worst = [(scenario.scenario, _worst(scenario)) for scenario in judged.scenarios]
    frame = chart_frame(finding, f"Every pair's change in {judged.metric}", margin=finding.per_seed)
    rows = [_dot_row(finding, scenario) for scenario in judged.scenarios]
    drawn = any(row.dots for row in rows)
    # Left to itself, `explain` might take the metric and the baseline of another hypothesis.
    which = ["--hypothesis", judged.id] if len(finding.round.hypotheses) > 1 else []
    commands = []
    for name, pair in worst:
        if pair:
            arm = (
                judged.baseline if pair.baseline is None and pair.candidate is not None else judged.candidate
            )
            options = ["--scenario", name, "--arm", arm, "--seed", pair.seed, *which]
            commands.append(command("explain", file_name, *options))
    return {
        "title": _title(group),
        "figures": files.add_figures(f"pairs-{place}", pair_chart(frame, rows) if drawn else []),
        "table": _table(finding, worst),
        "commands": "\n".join(commands),
    }


def appendix(groups: Sequence[Sequence[Finding]], files: Files) -> dict[str, object]:
    """Every pair: in tables, or past MOST_PAIRS_LISTED in a CSV file."""
    total = sum(group[0].judged.pair_count for group in groups)
    if total > MOST_PAIRS_LISTED:
        return {"pairs": f"{total:,}", "csv": files.add("pairs.csv", _csv(groups)), "parts": []}
    parts = []
    for group in groups:
        pairs = [(s.scenario, pair) for s in group[0].judged.scenarios for pair in s.pairs]
        parts.append({"title": _title(group), "table": _table(_lead(group), pairs)})
    return {"pairs": f"{total:,}", "csv": None, "parts": parts}


def _worst(scenario: JudgedScenario) -> Pair | None:
    """A pair that ended with no usable result is worst of all."""
    if scenario.reason == "no_result":
        return next((pair for pair in scenario.pairs if pair.change is None), None)
    return scenario.worst_pair


def _lead(group: Sequence[Finding]) -> Finding:
    """The hypothesis whose margin is shown: only that of `worst_seed` applies to a single pair."""
    return next((finding for finding in group if finding.per_seed), group[0])


def _title(group: Sequence[Finding]) -> str:
    judged = group[0].judged
    unit = describe_metric(group[0].round, judged.metric)[1]
    metric = f"{judged.metric} in {unit}" if unit else judged.metric
    return f"{listing(finding.judged.id for finding in group)}: {metric}"


def _dot_row(finding: Finding, scenario: JudgedScenario) -> Row:
    worst = scenario.worst_pair
    return Row(
        name=scenario.scenario,
        label=f"seed {worst.seed}: {finding.change(worst.change)}" if worst else "results are missing",
        value=worst.change if worst else None,
        passed=not finding.per_seed or scenario.verdict == "PASS",
        dots=[pair.change for pair in scenario.pairs if pair.change is not None],
    )


def _table(finding: Finding, pairs: Sequence[tuple[str, Pair | None]]) -> Table:
    judged = finding.judged
    rows = [
        [name, str(pair.seed), finding.change(pair.change), *value_cells(pair.baseline, pair.candidate)]
        if pair
        else [name, *[MISSING] * 4]
        for name, pair in pairs
    ]
    arms = [f"{judged.baseline} (baseline)", f"{judged.candidate} (candidate)"]
    return Table(["Scenario", "Seed", "Change", *arms], rows)


def _csv(groups: Sequence[Sequence[Finding]]) -> str:
    out = io.StringIO()
    out.write(
        "hypothesis,scenario,metric,baseline_arm,candidate_arm,seed,baseline,candidate,change,change_in\n"
    )
    writer = csv.writer(out, lineterminator="\n")
    for judged in (finding.judged for group in groups for finding in group):
        scale = "percent" if judged.relative else "units"
        for scenario in judged.scenarios:
            names = [judged.id, scenario.scenario, judged.metric, judged.baseline, judged.candidate]
            names = [spreadsheet_text(name) for name in names]
            writer.writerows(
                [*names, p.seed, p.baseline, p.candidate, p.change, scale] for p in scenario.pairs
            )
    return out.getvalue()
