"""What the terminal shows. Users' text goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterator, Mapping, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from heldout_prereg.notices import Notice
from heldout_prereg.plan.seeds import design_plan
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput, RoundStatus
from heldout_reports.model.scale import MISSING, Scale
from heldout_reports.numbers import MINUS, number
from heldout_reports.sections import trust
from heldout_reports.sections.doubts import notices_of, run_notices
from heldout_reports.sections.findings import Finding, findings_of, seeds_text, short_detail, verdict_text
from heldout_reports.sections.headline import counting, headline, notice_line, tally, verdict_of
from heldout_reports.sections.metrics import heading, unit_of
from heldout_reports.sections.outcome import outcome
from heldout_reports.sections.sentences import case_text, criterion_sentence, shared, unit_noun
from heldout_reports.text import one_line
from heldout_validation.judging import PilotAssessment, PilotHypothesis, PilotScenario, words_of

MOST_ROWS = 8  # per hypothesis; the report has them all
_STYLES = {"PASS": "bold green", "FAIL": "bold red", "INCOMPLETE": "bold yellow"}


def verdict_table(report: ReportInput, replication: JudgedAttempt | None = None) -> RenderableType:
    """Every hypothesis with its scenarios, and last, where the eye rests, the round's verdict.

    Given one of the round's replications, it shows that one's figures and verdict, after the round's own.
    """
    shown, round = replication or report.current, report.current.round
    findings = findings_of(shown)
    parts: list[RenderableType] = [_estimates(findings), Text()] if findings else []
    for finding in findings:
        judged = finding.judged
        why = "" if judged.verdict == "PASS" else f" {outcome(finding)}"
        claim = _text(f"{judged.id}: {finding.claim}{why}")
        parts.append(Text.assemble(_verdict(finding.verdict), " ", claim))
    if limits := [*trust.scope(shown), *trust.assumptions(shown)]:
        parts.append(_text(" ".join(limits)))
    parts += map(_text, trust.early_stops(shown))
    notices = notices_of(report, replication)
    parts += map(_notice, notices)
    own = tally(report.current, report.replications) if report.current.verdicts else ""
    verdict = headline(report.current, notices_of(report) if replication else notices)
    parts += [Text(), _conclusion(f"Round {round.round}", verdict, own)]
    if replication and (draw := replication.attempt.draw):
        verdict, counted = counting(verdict_of(replication), notices), tally(replication) if findings else ""
        parts.append(_conclusion(f"Replication by {draw.by}", verdict, counted))
    return Group(*parts)


def pilot_table(
    round: Round, assessment: PilotAssessment, item_names: Mapping[str, str] | None = None
) -> RenderableType:
    """Effects, spread and the seeds needed, per hypothesis, and then any looks to plan. Never a verdict."""
    hypotheses = {hypothesis.id: hypothesis for hypothesis in round.hypotheses}
    cases = {(r.scenario, r.seed): case_text(r.case, item_names or {}) for r in design_plan(round) if r.case}
    parts: list[RenderableType] = []
    for pilot in assessment.hypotheses:
        hypothesis, unit = hypotheses[pilot.id], unit_of(round, pilot.metric)
        scale = Scale(words_of(round, hypothesis).figure, pilot.relative, unit)
        paired = round.baseline_of(hypothesis) is not None
        pair_scale = Scale("change" if paired else "value", pilot.pair_relative, unit)
        noun = unit_noun(round, [each.scenario for each in pilot.scenarios])
        worst = "Worst pair" if paired else f"Worst {noun}"
        header = ["Scenario", f"Design {noun}s", heading(scale.title, scale.unit), "Spread", worst]
        table = _table(*header, f"Planned {noun}s", figures=range(1, 6))
        details = shared({s.scenario: [short_detail(s.detail)] for s in pilot.scenarios if s.detail})
        for scenario in pilot.scenarios:
            table.add_row(*map(_text, _pilot_row(scenario, scale, pair_scale)))
        parts += [_text(f"{pilot.id}: {criterion_sentence(round, hypothesis)}", "bold"), table]
        parts += [_text(f"{listing(names)}: {detail}") for detail, names in details.items()]
        parts += _worst_cases(pilot, pair_scale, cases)
        parts += [_text(pilot.advice, "yellow" if pilot.too_few else ""), Text()]
    if assessment.looks:
        parts += [_text(assessment.looks.advice), Text()]
    caution = "A pilot uses design seeds and gives no verdict. Tuning on them makes its figures too hopeful."
    return Group(*parts, Text(caution))


def _worst_cases(pilot: PilotHypothesis, scale: Scale, cases: Mapping[tuple[str, int], str]) -> list[Table]:
    table = _table("Worst cases", "Seed", heading(scale.title, scale.unit), "Settings", figures=range(1, 3))
    for name, pair in ((each.scenario, pair) for each in pilot.scenarios for pair in each.worst_pairs):
        if case := cases.get((name, pair.seed)):
            table.add_row(*map(_text, [name, str(pair.seed), scale.figure(pair.change), case]))
    return [table] if table.rows else []


def status_table(rounds: Sequence[RoundStatus]) -> RenderableType:
    table = _table("Round", "File", "State", "Verdict", "Hypotheses", "Title")
    cautioned = []
    for row in rounds:
        findings = findings_of(row.latest) if row.latest else []
        verdicts = [_verdict(headline(row.latest, row.notices) if row.latest and findings else MISSING)]
        cautioned += [_notice(notice, f"Round {row.number}. ") for notice in row.notices]
        for place, each in enumerate(row.replications, start=1):
            own, lead = run_notices(each), f"Round {row.number}, replication {place}. "
            verdicts.append(Text("replication ") + _verdict(counting(verdict_of(each), own)))
            cautioned += [_notice(notice, lead) for notice in own if notice not in row.notices]
        claims = (Text.assemble(_text(f.judged.id), " ", _verdict(f.verdict)) for f in findings)
        table.add_row(
            *map(_text, [str(row.number), row.file_name or MISSING, row.state]),
            Text("\n").join(verdicts),
            Text("\n").join(claims),
            _text(row.title),
        )
    return Group(table, *cautioned)


def _notice(notice: Notice, lead: str = "") -> Text:
    return _text(lead + notice_line(notice), "yellow" if notice.level == "warning" else "")


def _conclusion(subject: str, verdict: str, counted: str) -> Text:
    return Text.assemble(
        _text(f"{subject}:", "bold"), " ", _verdict(verdict), _text(counted and f". {counted}")
    )


def _estimates(findings: Sequence[Finding]) -> Table:
    titles = {finding.scale.title for finding in findings}
    labels = {finding.interval_label for finding in findings}
    mixed, counted = len(labels) > 1, f"{unit_noun(findings[0].round).title()}s"
    header = [titles.pop() if len(titles) == 1 else "Estimate", "Interval" if mixed else labels.pop()]
    table = _table("", "Scenario", counted, *header, "Verdict", figures=range(2, 5))
    for finding in findings:
        for place, cells in enumerate(_scenario_rows(finding, with_level=mixed)):
            table.add_row(_text("" if place else finding.judged.id), *cells)
    return table


def _scenario_rows(finding: Finding, *, with_level: bool) -> Iterator[list[Text]]:
    rows, hidden = finding.rows, []
    if len(rows) > MOST_ROWS:
        order = ("FAIL", "INCOMPLETE", "PASS", None)
        rows.sort(key=lambda row: (order.index(row[1].verdict), -finding.danger(row[1])))
        rows, hidden = rows[: MOST_ROWS - 1], rows[MOST_ROWS - 1 :]
    for name, row in rows:
        figure = finding.decisive(row)
        figures = [finding.scale.figure(figure), finding.interval(row, level=with_level)]
        if figure is not None:
            share = f"of {finding.noun}s"
            figures[0] = f"{figures[0]} {share if finding.scale.kind == 'share' else finding.scale.unit}"
            figures = [f"worst {figures[0]}", ""] if finding.per_seed else figures
        yield [*map(_text, [name, seeds_text(row), *figures]), _verdict(verdict_text(row))]
    if hidden:
        passed = f"{sum(row.verdict == 'PASS' for _, row in hidden):,} of them passed"
        yield [*map(_text, [f"{len(hidden):,} more", "", "", "", "" if finding.judged.across else passed])]


def _pilot_row(scenario: PilotScenario, scale: Scale, pair_scale: Scale) -> list[str]:
    spread = MISSING
    if scenario.spread is not None:
        spread = number(scenario.spread, 2) + ("%" if pair_scale.relative else "")
    figures = [scale.figure(scenario.estimate), spread, pair_scale.figure(scenario.worst)]
    return [scenario.scenario, f"{scenario.n:,}", *figures, f"{scenario.planned:,}"]


def _table(*header: str, figures: range = range(0)) -> Table:
    """No rules and no box, so that piped output is plain columns. Long cells wrap and are never cut."""
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(_text(title), justify="right" if place in figures else "left", overflow="fold")
    return table


def _text(text: str, style: str = "") -> Text:
    # Scripts that read piped output know only the ASCII minus.
    return Text("-" if text == MISSING else one_line(text).replace(MINUS, "-"), style)


def _verdict(text: str) -> Text:
    return _text(text, _STYLES.get(text.split()[0].rstrip(","), ""))
