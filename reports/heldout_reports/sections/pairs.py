"""Single seeds: the worst of each scenario, and all of them for the appendix."""

from collections.abc import Sequence

from heldout_prereg.wording import listing
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files, Table
from heldout_reports.model.scale import MISSING
from heldout_reports.sections import figures, metrics
from heldout_reports.sections.findings import Finding
from heldout_reports.sections.results import value_cells
from heldout_reports.sections.sentences import case_text
from heldout_reports.sections.tidy import pair_rows
from heldout_reports.text import command, csv_text, shorten
from heldout_validation.judging import JudgedScenario, Pair

MOST_PAIRS_LISTED = 100
MOST_PAIRS_EMBEDDED = 10_000  # as CSV, in a page that a browser must load whole
_LONGEST_CASE = 400


def comparisons(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Group the hypotheses that judge the very same pairs, so that these are shown once."""
    groups: dict[object, list[Finding]] = {}
    for finding in findings:
        judged = finding.judged
        # Which seed of one arm is the worst depends on the range that it should lie in.
        worst_by = finding.hypothesis.better if finding.paired else judged.pair_bounds
        key = (judged.baseline, judged.candidate, judged.metric, judged.pair_relative, worst_by)
        groups.setdefault((key, *((s.scenario, s.n) for s in judged.scenarios)), []).append(finding)
    # A chart shows one margin, so each hypothesis with a margin for single seeds needs its own.
    return [
        part
        for group in groups.values()
        for part in ([[f] for f in group] if sum(f.has_seed_margin for f in group) > 1 else [group])
    ]


def worst_section(
    place: int, group: Sequence[Finding], report: ReportInput, files: Files
) -> dict[str, object]:
    finding = _lead(group)
    judged = finding.judged
    worst = [(scenario.scenario, pair) for scenario in judged.scenarios for pair in _worst(finding, scenario)]
    telling = (judged.deciding or judged.scenarios)[0] if judged.across else finding.telling
    replay = ""
    if isinstance(telling, JudgedScenario) and (pair := _worst(finding, telling)[0]):
        baseline_failed = pair.baseline is None and pair.candidate is not None
        arm = (baseline_failed and judged.baseline) or judged.candidate
        # Left to itself, `explain` might take the metric and the baseline of another hypothesis.
        which = ["--hypothesis", judged.id] if len(finding.round.hypotheses) > 1 else []
        run = ("--scenario", telling.scenario, "--arm", arm, "--seed", pair.seed)
        replay = command("explain", report.file_name, *run, *which)
    return {
        "title": _title(group),
        "figures": files.add_figures(f"pairs-{place}", figures.pairs(finding)),
        "settings": files.add_figures(f"cases-{place}", figures.settings(finding)),
        "table": _table(finding, worst, report),
        "commands": replay,
        "passed": all(each.judged.verdict == "PASS" for each in group),
    }


def appendix(groups: Sequence[Sequence[Finding]], report: ReportInput, files: Files) -> dict[str, object]:
    """Every pair: in tables, or past MOST_PAIRS_LISTED in a CSV file."""
    total = sum(group[0].judged.pair_count for group in groups)
    parts, csv = [], None
    if total <= MOST_PAIRS_LISTED:
        for group in groups:
            pairs = [(s.scenario, pair) for s in group[0].judged.scenarios for pair in s.pairs]
            parts.append({"title": _title(group), "table": _table(_lead(group), pairs, report)})
    elif total <= MOST_PAIRS_EMBEDDED or not files.embedded:
        csv = files.add("pairs.csv", csv_text(pair_rows([finding for group in groups for finding in group])))
    return {"pairs": f"{total:,}", "csv": csv, "parts": parts}


def _worst(finding: Finding, scenario: JudgedScenario) -> Sequence[Pair | None]:
    """A few cases, or one seed. A pair that ended with no usable result is worst of all."""
    if scenario.reason != "no_result" and not scenario.worst_pair:
        return [None]
    return scenario.worst_pairs[: None if scenario.scenario in finding.round.drawn else 1]


def _lead(group: Sequence[Finding]) -> Finding:
    """The hypothesis whose margin is shown, if any has one for single seeds."""
    return next((finding for finding in group if finding.has_seed_margin), group[0])


def _title(group: Sequence[Finding]) -> str:
    return f"{listing(finding.judged.id for finding in group)}: {group[0].judged.metric}"


def _table(finding: Finding, pairs: Sequence[tuple[str, Pair | None]], report: ReportInput) -> Table:
    judged, scale = finding.judged, finding.pair_scale
    arms = [f"{judged.baseline} (baseline)", f"{judged.candidate} (candidate)"]
    columns = [metrics.heading(arm, finding.unit) for arm in (arms if finding.paired else [judged.candidate])]
    if finding.paired:
        columns.insert(0, metrics.heading("Change", scale.unit))

    def cells(name: str, pair: Pair | None) -> list[str]:
        case = finding.cases.get((name, pair.seed)) if pair else None
        text = shorten(case_text(case, report.item_names), _LONGEST_CASE) if case else MISSING
        lead = [name, text] if drawn else [name]
        if pair is None:
            return [*lead, *[MISSING] * (1 + len(columns))]
        values = value_cells(pair.baseline, pair.candidate) if finding.paired else []
        return [*lead, str(pair.seed), scale.figure(pair.change), *values]

    drawn = ["Case"] if any(name in finding.round.drawn for name, _ in pairs) else []
    return Table(["Scenario", *drawn, "Seed", *columns], [cells(*each) for each in pairs], 1 + len(drawn))
