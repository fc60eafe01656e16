"""Looks up a page's verdicts, figures and hashes in the record, whatever words stand around them.

Each line is about some attempt, hypotheses and scenarios, as the line itself or the heading above it names
them. Its verdicts must be theirs, and each of its figures must be one of theirs, rounded.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from html.parser import HTMLParser

from heldout_reports.audit.written import Written
from heldout_reports.formats.html import page_body
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.numbers import MINUS
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.text import one_line, shorten
from heldout_validation.judging import JudgedScenario

_VERDICT = re.compile(r"\b(?:PASS|FAIL|INCOMPLETE)\b")
_DIGITS = r"\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]\d+)?"
_ANY_FIGURE = re.compile(rf"(?<![\w.])[+{MINUS}-]?{_DIGITS}")
_STATED_FIGURE = re.compile(rf"(?<![\w.…])[+{MINUS}]{_DIGITS}|(?:(?<=met, is )|(?<=adjusted p, )){_DIGITS}")
_ATTEMPT = re.compile(r"(?:Round (\d+), a|A)ttempt (\d+)[.:](?: |$)")
_BEFORE = re.compile(r"(\d+) \((PASS|FAIL|INCOMPLETE)\)")
_TALLY = re.compile(r"(\d+) of \d+ hypotheses passed|The one hypothesis (?:(passed)|failed)")
_CHART = re.compile(r"\]\(([\w/-]+\.svg)\)")
_HEADINGS = ("h1", "h2", "h3", "h4")


@dataclass
class _Line:
    """A heading, paragraph, list item, table row or label of a chart."""

    tag: str
    cells: list[str] = field(default_factory=lambda: [""])


class _Lines(HTMLParser):
    """Leaves out quotations, which hold the author's notes, and commands and the scales of charts."""

    def __init__(self, page: str) -> None:
        super().__init__()
        self.lines = [_Line("p")]
        self._skipped: list[str] = []
        self.feed(page)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in ("blockquote", "pre", "style") or (tag == "text" and ("class", "soft small") in attrs):
            self._skipped.append(tag)
        elif tag in (*_HEADINGS, "title", "p", "li", "tr", "text"):
            self.lines.append(_Line(tag, [] if tag == "tr" else [""]))
        elif tag in ("td", "th"):
            self.lines[-1].cells.append("")

    def handle_endtag(self, tag: str) -> None:
        if self._skipped[-1:] == [tag]:
            self._skipped.pop()

    def handle_data(self, data: str) -> None:
        if not self._skipped and self.lines[-1].cells:
            self.lines[-1].cells[-1] += data


def disagreement(report: ReportInput, written: Written) -> str | None:
    page = written.text
    if written.format == "md":
        page = page_body(page, {path: written.linked(path) or "" for path in _CHART.findall(page)})
    entries = [report.current, *report.earlier_attempts, *report.earlier_rounds, *report.replications]
    if (judged := report.current.verdicts) and judged.verdict not in page:
        return f"it does not give the verdict, which is {judged.verdict}"
    before = {(str(_key(e)[1]), e.verdicts.verdict) for e in report.earlier_attempts if e.verdicts}
    for attempt, verdict in _BEFORE.findall("".join(re.findall("frozen before, as .*", page))):
        if (attempt, verdict) not in before:
            return f"the record does not give {verdict} for attempt {attempt}"
    authors = sorted(
        {one_line(text) for e in entries for text in _authors_text(e) if text}, key=len, reverse=True
    )
    hashes = {value for entry in entries for value in _hashes(entry)}
    entry, section = report.current, list[Finding]()
    for line in _Lines(page).lines:
        text = said = one_line(" ".join(line.cells))
        for own in authors:
            text = _without(own, text)
        if line.tag in _HEADINGS:
            entry, section = report.current, _named(findings_of(report.current), said)
        if named := _ATTEMPT.search(text):
            key = (int(named[1] or report.current.attempt.registration.number), int(named[2]))
            entry = next((each for each in entries if _key(each) == key), entry)
        unknown = [value for value in re.findall(r"\b[0-9a-f]{64}\b", text) if value not in hashes]
        findings = section or _named(findings_of(entry), said)
        if wrong := next(iter(unknown), None) or next(_unfounded(line, text, entry, findings), None):
            return f"the record does not give {wrong} in {shorten(said, 160)!r}"
    return None


def _unfounded(line: _Line, text: str, entry: JudgedAttempt, findings: Sequence[Finding]) -> Iterator[str]:
    """The verdicts and figures in `text` that are not those of what the line is about."""
    scenarios = [scenario for finding in findings for scenario in finding.judged.scenarios]
    row = [s for s in scenarios if line.tag == "tr" and one_line(s.scenario) == one_line(line.cells[0])]
    verdicts: set[str | None] = {finding.judged.verdict for finding in findings}
    if entry.verdicts and not findings:
        verdicts = {entry.verdicts.verdict}
    if row or line.tag == "text":
        verdicts = {scenario.verdict for scenario in row or scenarios}
    yield from (verdict for verdict in _VERDICT.findall(text) if verdict not in verdicts)
    passed = sum(finding.judged.verdict == "PASS" for finding in findings_of(entry))
    if (tally := _TALLY.search(text)) and int(tally[1] or bool(tally[2])) != passed:
        yield repr(tally[0])
    if row:
        stated, known = _ANY_FIGURE.findall(" ".join(line.cells[1:])), _of_row(row, line.cells[1:])
    else:
        named = [s for s in scenarios if re.search(rf" in {re.escape(s.scenario)}[ ,;.]", line.cells[0])]
        stated = _STATED_FIGURE.findall(text) if findings else []
        per_seed = line.tag == "text" or any(finding.per_seed for finding in findings)
        known = [scenario.worst for scenario in named or scenarios if per_seed]
        known += [x for s in named or scenarios for x in (s.estimate, *(s.interval or ()))]
        known += [x for f in findings for x in (*f.judged.bounds, f.judged.p_value, f.judged.adjusted_p)]
    yield from (figure for figure in stated if not _is_rounded(figure, known))


def _of_row(scenarios: Sequence[JudgedScenario], cells: Sequence[str]) -> list[float | None]:
    """The figures of the seed that the row names, or else those of its scenario."""
    seed = "".join(cells[:1]).strip()
    if pairs := [pair for scenario in scenarios for pair in scenario.pairs if str(pair.seed) == seed]:
        return [x for pair in pairs for x in (pair.seed, pair.baseline, pair.candidate, pair.change)]
    known: list[float | None] = []
    for s in scenarios:
        arms = [arm for arm in (s.baseline, s.candidate, *s.references) if arm]
        known += [s.estimate, *(s.interval or ()), s.worst, s.p_value, s.standard_error]
        known += [s.n, s.planned, s.wins, s.ties, s.losses]
        known += [arm.mean * s.n for arm in arms if arm.mean is not None]  # the count behind a rate
        known += [
            0.001,
            0.999,
            100 * s.level,
            *(x for arm in arms for x in (arm.mean, arm.median, arm.spread)),
        ]
    return known


def _is_rounded(figure: str, known: Sequence[float | None]) -> bool:
    """Whether one of `known` gives `figure`, at as many digits as that has."""
    written = Decimal(figure.replace(MINUS, "-").replace(",", ""))
    half = Decimal("0.500001").scaleb(int(written.as_tuple().exponent))
    return any(abs(Decimal(value) - written) <= half for value in known if value is not None)


def _named(findings: Sequence[Finding], text: str) -> list[Finding]:
    """Those in the list before the first colon, as in `FAIL H3: ...` or `H1 and H2: ...`."""
    head = f"{text.partition(': ')[0]} " if ": " in text else ""
    return [f for f in findings if re.search(rf"(?<!\S){re.escape(one_line(f.judged.id))}[ ,]", head)]


def _without(own: str, text: str) -> str:
    return re.sub(rf"(?<![\w+{MINUS}.]){re.escape(own)}(?![\w%]|\.\d)", "_", text) if own in text else text


def _authors_text(entry: JudgedAttempt) -> Iterator[str | None]:
    """What the author wrote, in which a figure or the word PASS states nothing of the record."""
    registration, round = entry.attempt.registration, entry.attempt.registration.spec
    yield from (
        round.title,
        round.aim,
        *round.limits,
        registration.amend_reason,
        *map(str, registration.changes),
    )
    yield from (*round.arms, *round.scenarios, *(hypothesis.claim for hypothesis in round.hypotheses))


def _hashes(entry: JudgedAttempt) -> list[str]:
    registration, seal = entry.attempt.registration, entry.attempt.seal
    return [registration.digest, *(pin.sha256 for pin in registration.pins), *([seal.hash] if seal else [])]


def _key(entry: JudgedAttempt) -> tuple[int, int]:
    return entry.attempt.registration.number, entry.attempt.registration.attempt
