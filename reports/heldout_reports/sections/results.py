"""The results of a report, ready for its templates: tables, captions and charts per hypothesis."""

from collections.abc import Iterator

from heldout_prereg.wording import count, listing
from heldout_reports.charts.changes import Frame, Row, change_chart
from heldout_reports.model.parts import Files, Table, VerdictText
from heldout_reports.numbers import apart, exact, probability
from heldout_reports.sections.cautions import unseen_allowance
from heldout_reports.sections.findings import MISSING, Finding, reason_text, short_detail
from heldout_reports.sections.sentences import (
    by_point,
    describe_metric,
    full_stop,
    interval_name,
)
from heldout_validation.judging import JudgedScenario

_REASONS = {
    "refuted": "The claim is refuted.",
    "inconclusive": "The result is inconclusive: the claim is neither shown nor refuted.",
    "no_result": "A run ended with no usable result, and no pair may be dropped.",
}


def result_section(place: int, finding: Finding, files: Files) -> dict[str, object]:
    """What the report shows of the hypothesis at that place in the file."""
    judged = finding.judged
    what = "worst pair" if finding.per_seed else "change"
    frame = chart_frame(finding, f"{judged.id}: {what} in {judged.metric}", margin=True)
    rows = [_bar_row(finding, scenario) for scenario in judged.scenarios]
    drawn = any(row.value is not None for row in rows)
    return {
        "id": judged.id,
        "claim": full_stop(finding.hypothesis.claim),
        "verdict": judged.verdict,
        "summary": " ".join(_summary(finding)),
        "figures": files.add_figures(f"change-{place}", change_chart(frame, rows) if drawn else []),
        "table": _table(finding),
        "caption": " ".join(_caption(finding)),
        "remarks": list(_remarks(finding)),
    }


def chart_frame(finding: Finding, title: str, *, margin: bool) -> Frame:
    judged = finding.judged
    unit = describe_metric(finding.round, judged.metric)[1]
    decisive = {"worst": "Every pair", "interval": "Interval", "estimate": "Change"}[finding.words.decided_by]
    return Frame(
        title=f"{title} ({unit})" if unit and not judged.relative else title,
        legend=f"{decisive} must be {finding.passing_range} (shaded)."
        if margin
        else "The diamond is the worst.",
        percent=judged.relative,
        lower_is_better=finding.hypothesis.better == "lower",
        bounds=judged.bounds if margin else None,
    )


def _verdict_cell(judged: JudgedScenario) -> VerdictText:
    return VerdictText(f"{judged.verdict} {reason_text(judged)}".rstrip())


def value_cells(*values: float | None) -> list[str]:
    """Metric values that stand side by side."""
    texts = iter(apart(*(value for value in values if value is not None)))
    return [MISSING if value is None else next(texts) for value in values]


def _bar_row(finding: Finding, scenario: JudgedScenario) -> Row:
    figure = finding.decisive(scenario)
    return Row(
        name=scenario.scenario,
        label=f"{'no result' if figure is None else finding.change(figure)} · {scenario.verdict}",
        value=figure,
        passed=scenario.verdict == "PASS",
        interval=None if finding.per_seed else scenario.interval,
    )


def _table(finding: Finding) -> Table:
    judged, median = finding.judged, finding.words.arm_summary == "median"
    # The verdict and its figures come first, since a phone shows only the left of a table.
    header = ["Scenario", "Verdict", *(["Worst pair"] if finding.per_seed else []), "Change"]
    header += [finding.interval_label, f"{judged.baseline} (baseline)", f"{judged.candidate} (candidate)"]
    header += [f"{arm.arm} (reference)" for arm in judged.scenarios[0].references]
    rows = [
        [
            s.scenario,
            _verdict_cell(s),
            *([finding.change(s.worst)] if finding.per_seed else []),
            finding.change(s.estimate),
            finding.interval(s),
            *value_cells(
                *(arm.median if median else arm.mean for arm in (s.baseline, s.candidate, *s.references))
            ),
            f"{s.n:,}",
            MISSING if s.estimate is None else f"{s.wins:,}/{s.ties:,}/{s.losses:,}",
        ]
        for s in judged.scenarios
    ]
    return Table([*header, "Seeds", "Wins/ties/losses"], rows, text_columns=2)


def _summary(finding: Finding) -> Iterator[str]:
    judged, alpha = finding.judged, finding.round.alpha
    if judged.reason == "refuted" and by_point(finding.round, finding.hypothesis):
        yield "The change is past the margin, which refutes the claim under the point rule."
    elif judged.reason:
        yield _REASONS[judged.reason]
    passed = sum(scenario.verdict == "PASS" for scenario in judged.scenarios)
    met = "Before the correction, the criterion" if judged.adjusted_p is not None else "The criterion"
    if len(judged.scenarios) > 1:
        yield f"{met} was met in {passed:,} of {len(judged.scenarios):,} scenarios."
    elif passed:
        yield f"{met} was met."
    if judged.verdict == "INCOMPLETE":
        yield "The verdict waits for runs that have no result yet."
    if judged.p_value is not None:
        # A bare p is read as a test of "no change", which for `within` is the opposite of this one.
        largest = "The largest p-value of a scenario" if len(judged.scenarios) > 1 else "The p-value"
        needed = f"; a pass needs {exact(alpha)} or less" if judged.adjusted_p is None else ""
        p = probability(judged.p_value, alpha)
        yield f"{largest}, against the criterion not being met, is {p}{needed}."
    if judged.adjusted_p is not None:
        yield f"Holm's adjusted p, {probability(judged.adjusted_p, alpha)}, is held against {exact(alpha)}."
    if judged.detail:
        yield short_detail(judged.detail)


def _caption(finding: Finding) -> Iterator[str]:
    hypothesis, words = finding.hypothesis, finding.words
    interval = interval_name(finding.round, hypothesis)
    meaning, unit = describe_metric(finding.round, hypothesis.metric)
    metric = f"{hypothesis.metric} ({meaning}, in {unit})" if meaning else hypothesis.metric
    yield f"Each arm's column is its {words.arm_summary} of {metric}; {hypothesis.better} is better."
    if by_point(finding.round, hypothesis):
        yield f"The change compares the arms' {words.arm_summary}s. This point rule has no error control."
        yield f"The {interval} of the paired changes is added for information."
        return
    yield f"The change is {words.estimate_name}, with its {interval}."
    if finding.per_seed:
        yield "Only the worst pair decides."


def _remarks(finding: Finding) -> Iterator[str]:
    """What the figures alone do not explain. Scenarios with the same remark share a line."""
    places: dict[str, list[str]] = {}
    for scenario in finding.judged.scenarios:
        remarks = [short_detail(scenario.detail)] if scenario.detail else []
        if scenario.seeds_needed:
            remarks.append(
                f"A new round would need about {count(scenario.seeds_needed, 'seed')} for 80% power."
            )
        if scenario.all_tied:
            remarks.append("Every pair is tied.")
        if blank := [arm.arm for arm in scenario.references if arm.mean is None]:
            remarks.append(
                f"Some runs of {listing(blank)} have no usable result. No verdict here needs them."
            )
        if remarks:
            places.setdefault(" ".join(remarks), []).append(scenario.scenario)
    for remark, names in places.items():
        yield f"{listing(names)}: {remark}"
    if allowance := unseen_allowance(finding):
        yield allowance
