"""What the terminal shows. Users' text goes in as `Text`, which Rich never reads as markup."""

from collections.abc import Iterator, Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import listing
from heldout_reports.model.inputs import ReportInput, RoundStatus
from heldout_reports.numbers import MINUS, number, percent, signed
from heldout_reports.sections import cautions
from heldout_reports.sections.findings import MISSING, Finding, findings_of, reason_text, short_detail
from heldout_reports.sections.sentences import criterion_sentence, full_stop
from heldout_reports.text import one_line
from heldout_validation.judging import PilotAssessment, PilotScenario

MOST_ROWS = 8  # per hypothesis; the report has them all
_STYLES = {"PASS": "bold green", "FAIL": "bold red", "INCOMPLETE": "bold yellow"}


def verdict_table(report: ReportInput) -> RenderableType:
    """Every hypothesis with its scenarios, and last, where the eye rests, the round's verdict."""
    current = report.current
    findings = findings_of(current)
    parts: list[RenderableType] = []
    if findings:
        header = ["", "Scenario", "Seeds", "Change", findings[0].interval_label, "Verdict"]
        table = _table(*header, figures=range(2, 5))
        for finding in findings:
            for place, cells in enumerate(_scenario_rows(finding)):
                table.add_row(_text("" if place else finding.judged.id), *cells)
        parts += [table, Text()]
    for finding in findings:
        judged = finding.judged
        outcome = "" if judged.verdict == "PASS" else f" {finding.sentence()}"
        claim = _text(f"{judged.id}: {full_stop(finding.hypothesis.claim)}{outcome}")
        parts.append(Text.assemble(_verdict(judged.verdict), " ", claim))
    round = current.attempt.registration.spec
    notes = [*cautions.warnings(report), *cautions.point_rule(round)]
    parts += [_text(f"Note: {note}", "yellow") for note in notes]
    last = Text(f"Round {round.round}: ", "bold")
    last += _verdict(cautions.headline(current))
    return Group(*parts, Text(), last + Text(". ") + _text(cautions.tally(current)) if findings else last)


def pilot_table(round: Round, assessment: PilotAssessment) -> RenderableType:
    """Effects, spread and the seeds needed, per hypothesis. Never a verdict."""
    hypotheses = {hypothesis.id: hypothesis for hypothesis in round.hypotheses}
    parts: list[RenderableType] = []
    for pilot in assessment.hypotheses:
        header = ["Scenario", "Design seeds", "Change", "Spread", "Worst pair", "Planned seeds"]
        table = _table(*header, figures=range(1, 6))
        details: dict[str, list[str]] = {}
        for scenario in pilot.scenarios:
            table.add_row(*map(_text, _pilot_row(scenario, relative=pilot.relative)))
            if scenario.detail:
                details.setdefault(short_detail(scenario.detail), []).append(scenario.scenario)
        parts += [_text(f"{pilot.id}: {criterion_sentence(round, hypotheses[pilot.id])}", "bold"), table]
        parts += [_text(f"{listing(names)}: {detail}") for detail, names in details.items()]
        parts += [_text(pilot.advice, "yellow" if pilot.too_few else ""), Text()]
    return Group(*parts, Text("A pilot uses design seeds and gives no verdict."))


def status_table(rounds: Sequence[RoundStatus]) -> RenderableType:
    table = _table("Round", "File", "State", "Verdict", "Hypotheses", "Title")
    for row in rounds:
        findings = findings_of(row.latest) if row.latest else []
        verdicts = (Text.assemble(_text(f.judged.id), " ", _verdict(f.judged.verdict)) for f in findings)
        table.add_row(
            *map(_text, [str(row.number), row.file_name or MISSING, row.state]),
            _verdict(cautions.headline(row.latest) if row.latest and findings else MISSING),
            Text("\n").join(verdicts),
            _text(row.title),
        )
    return table


def _scenario_rows(finding: Finding) -> Iterator[list[Text]]:
    scenarios = finding.judged.scenarios
    shown = scenarios
    if len(scenarios) > MOST_ROWS:
        order = ("FAIL", "INCOMPLETE", "PASS")
        worst_first = sorted(scenarios, key=lambda s: (order.index(s.verdict), -finding.danger(s)))
        shown = tuple(worst_first[: MOST_ROWS - 1])
    for s in shown:
        figure = finding.change(finding.decisive(s))
        figures = (
            [f"worst {figure}", ""]
            if finding.per_seed and s.worst is not None
            else [figure, finding.interval(s)]
        )
        yield [*map(_text, [s.scenario, f"{s.n:,}", *figures]), _verdict(f"{s.verdict} {reason_text(s)}")]
    if hidden := len(scenarios) - len(shown):
        passed = sum(s.verdict == "PASS" for s in scenarios) - sum(s.verdict == "PASS" for s in shown)
        yield [*map(_text, [f"{hidden:,} more", "", "", "", f"{passed:,} of them passed"])]


def _pilot_row(scenario: PilotScenario, *, relative: bool) -> list[str]:
    change = percent if relative else signed
    estimate, worst = (MISSING if x is None else change(x) for x in (scenario.estimate, scenario.worst))
    spread = MISSING if scenario.spread is None else number(scenario.spread, 2) + ("%" if relative else "")
    return [scenario.scenario, f"{scenario.n:,}", estimate, spread, worst, f"{scenario.planned:,}"]


def _table(*header: str, figures: range = range(0)) -> Table:
    """No rules and no box, so that piped output is plain columns. Long cells wrap and are never cut."""
    table = Table(box=None, pad_edge=False)
    for place, title in enumerate(header):
        table.add_column(title, justify="right" if place in figures else "left", overflow="fold")
    return table


def _text(text: str, style: str = "") -> Text:
    # Scripts that read piped output know only the ASCII minus.
    return Text("-" if text == MISSING else one_line(text).replace(MINUS, "-"), style)


def _verdict(text: str) -> Text:
    return _text(text, _STYLES.get(text.split()[0], ""))
