"""Looks up the verdicts, figures and hashes of a report of release 0.1.0 or 0.2.0 in the record.

Each line is about some attempt, hypotheses and scenarios, as the line itself or the heading above it names
them. Its verdicts must be theirs, and each of its figures must be one of theirs, rounded.
"""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal

from heldout_prereg.errors import InputError
from heldout_reports.audit.differences import Written
from heldout_reports.audit.old_reports.lines import HEADINGS, Line, lines_of
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.numbers import MINUS
from heldout_reports.sections.findings import Estimate, Finding, findings_of
from heldout_reports.sections.trust import planned_size
from heldout_reports.text import one_line, shorten
from heldout_validation.judging import ArmSummary, Comparison, Look

_VERDICT = re.compile(r"\b(?:PASS|FAIL|INCOMPLETE)\b")
_DIGITS = r"(?>\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]\d+)?)(?!\w)"
_ANY_FIGURE = re.compile(rf"(?<![\w.])[+{MINUS}-]?{_DIGITS}%?")
_SIGNED_FIGURE = re.compile(
    rf"(?:(?<![\w.…])[+{MINUS}]|(?<=met, is )|(?<=adjusted p, )|(?<=p-value is )){_DIGITS}"
)
_DIRECTED = re.compile(rf"(?<![\w.+…-])({_DIGITS}%?)(?: to ({_DIGITS}%?))?(?: \S+)?? (lower|higher)\b")
# An outcome or a criterion, up to where other words may follow; or a label of the forest plot.
_FIGURES_ONLY = re.compile(r".* To pass, .*?(?:\. |$)|.* must be .*? with |\S+ \[\S+ to \S+\]$")
OTHER_TRIES = re.compile(r"This (round was frozen|attempt was also run)[^.]*")


def unfounded(report: ReportInput, written: Written, *, is_whole: bool) -> Iterator[str]:
    """A clause for each wrong statement. A report that `is_whole` must also tell of every other try."""
    true = set()
    if written.template_dir:
        with suppress(InputError):  # what a user's templates give today is true, whatever it looks like
            true = {tuple(line.cells) for line in lines_of(replace(written, text=written.anew(report)), [])}
    if (verdict := report.current.verdict) and verdict not in written.text and not true:
        yield f"it does not give the verdict, which is {verdict}"
    earlier = [*report.earlier_rounds, *report.earlier_attempts]
    entries = [report.current, *earlier, *report.replications]
    # The other tries, in the report's order, each with the words that introduce it.
    untold = [(f"with the phrase “{d.phrase}”", e) for e in report.replications if (d := e.attempt.draw)]
    if written.format in ("md", "html"):
        untold += [(f", digest {e.registration.digest[:12]}.", e) for e in earlier]
    authors = sorted({_plain(t) for e in entries for t in _authors_text(e) if t}, key=len, reverse=True)
    hashes = {value for entry in entries for value in _hashes(entry)}
    entry, chapter, section = report.current, "", list[Finding]()
    for line in lines_of(written, findings_of(report.current)):
        said = _plain(" ".join(line.cells))
        if line.tag in HEADINGS:
            entry, chapter = report.current, said if line.tag == "h2" else chapter
        if told := next((each for each in untold if _plain(each[0]) in said), None):
            untold, entry, section = [each for each in untold if each is not told], told[1], []
        known = findings_of(entry)
        if line.tag in (*HEADINGS, "testcase"):
            section = _named(known, said)
        if OTHER_TRIES.search(said) or tuple(line.cells) in true:
            continue
        findings = [f for f in known if f.judged.id == line.hypothesis] or section
        if not findings and line.tag != "tr":
            findings = known if line.tag == "text" else _named(known, said)
        text = _plain(" ".join(line.cells[1:])) if line.tag == "tr" else said
        for own in authors:
            text = _without(own, text)
        wrong = [value for value in re.findall(r"\b[0-9a-f]{64}\b", text) if value not in hashes]
        if line.tag == "tr":
            wrong += _wrong_in_row(line, _signed(text), entry, findings, chapter.startswith("Other metrics"))
        else:
            wrong += _wrong_in_prose(line, _signed(text), entry, findings)
            wrong += _wrong_counts(text, entry, findings)
        yield from (f"the record does not give {each} in {shorten(said, 160)!r}" for each in wrong)
    if is_whole and untold:
        yield "it does not tell of every earlier try and replication"


def _wrong_in_row(
    line: Line, text: str, entry: JudgedAttempt, findings: Sequence[Finding], described: bool
) -> list[str]:
    name, seed = (_plain(cell) for cell in [*line.cells, "", ""][:2])
    rows = [row for finding in findings for own, row in finding.rows if _plain(own) == name]
    known = [figure for row in rows for figure in _of_row(row, seed)]
    for each in entry.verdicts.descriptions if entry.verdicts and described else ():
        known += _of_arms(each.arms, each.n) if _plain(each.scenario) == name else []
    if not known:
        return list(_wrong_in_prose(line, text, entry, findings or _named(findings_of(entry), f"{name}: ")))
    words = re.findall(rf"{_VERDICT.pattern}|refuted|inconclusive", text)
    wrong = [word for word in words if not any(word in (row.verdict, row.reason) for row in rows)]
    return wrong + [figure for figure in _ANY_FIGURE.findall(text) if not _is_rounded(figure, known)]


def _of_row(row: Estimate, seed: str) -> list[float | None]:
    """The figures of the seed that the row names, or else all of its own."""
    if pair := next((pair for pair in getattr(row, "pairs", ()) if str(pair.seed) == seed), None):
        return [pair.seed, pair.baseline, pair.candidate, pair.change]
    known = [row.worst, row.p_value, row.standard_error, row.planned, row.wins, row.ties, row.losses]
    looks: list[Comparison | Look] = [row, *row.looks]
    for look in looks:
        known += [look.n, look.estimate, *(look.interval or ()), 100 * look.level]
    if row.p_value is not None and not 0.001 <= row.p_value <= 0.999:  # shown as a bound
        known += [0.999] if row.p_value > 0.5 else [0.001, (1 - row.level) / 2]
    return known + _of_arms([arm for arm in (row.baseline, row.candidate, *row.references) if arm], row.n)


def _of_arms(arms: Sequence[ArmSummary], n: int) -> list[float | None]:
    return [n, *(x for arm in arms for x in (arm.mean, arm.median, arm.spread, (arm.mean or 0) * n))]


def _wrong_in_prose(
    line: Line, text: str, entry: JudgedAttempt, findings: Sequence[Finding]
) -> Iterator[str]:
    rows = [row for finding in findings for _, row in finding.rows]
    verdicts = [row.verdict for row in rows] if line.tag == "text" else [f.judged.verdict for f in findings]
    yield from (each for each in _VERDICT.findall(text) if each not in (verdicts or [entry.verdict]))
    if all(f.judged.reason != "inconclusive" for f in findings or findings_of(entry)):
        yield from re.findall(r"FAIL \(inconclusive\)", text)
    known = [
        x for row in rows for x in (row.estimate, *(row.interval or ()), row.standard_error, 100 * row.level)
    ]
    counts = [*range(len(rows) + 1), *(count for row in rows for count in (row.n, row.planned))]
    for finding in findings:
        judged = finding.judged
        known += [*judged.bounds, *judged.pair_bounds, judged.p_value, judged.adjusted_p]
        known += [row.worst for row in rows if finding.per_seed or line.tag == "text"]
        counts.append(judged.pair_count)
    plain = _FIGURES_ONLY.match(text)
    stated = _ANY_FIGURE.findall(plain[0]) if plain else _SIGNED_FIGURE.findall(text)
    for figure in [*stated, *re.findall(r"([\d.]+)% interval", text)] if findings else ():
        if figure not in (f"{count:,}" for count in counts) and not _is_rounded(figure, known):
            yield figure


def _wrong_counts(text: str, entry: JudgedAttempt, findings: Sequence[Finding]) -> Iterator[str]:
    seeds, runs = planned_size(entry.round)
    passed = sum(finding.judged.verdict == "PASS" for finding in findings_of(entry))
    counts = {
        r"(?:The plan has (?:at most )?|^runs= )([\d,]+)": runs,
        r"(?:^seeds= |runs on (?=\S+ held-out))([\d,]+)": seeds,
        r"(?:planned looks saved |^saved= )([\d,]+)": entry.verdicts.runs_saved if entry.verdicts else 0,
        r"([\d,]+) of \S+ hypotheses passed": passed,
        r"was met in ([\d,]+) of": sum(row.verdict == "PASS" for f in findings for row in f.tested),
    }
    for pattern, count in counts.items():
        yield from (figure for figure in re.findall(pattern, text) if figure != f"{count:,}")
    yield from re.findall(f"The one hypothesis {'failed' if passed else 'passed'}", text)


def _signed(text: str) -> str:
    """`2% to 3% lower` becomes `−2% −3%`."""

    def with_signs(found: re.Match[str]) -> str:
        return " ".join((MINUS if found[3] == "lower" else "+") + size for size in found.group(1, 2) if size)

    return _DIRECTED.sub(with_signs, text)


def _is_rounded(figure: str, known: Sequence[float | None]) -> bool:
    """Whether one of `known` gives `figure`, at as many digits as that has."""
    written = Decimal(figure.replace(MINUS, "-").replace(",", "").rstrip("%"))
    half = Decimal("0.500001").scaleb(int(written.as_tuple().exponent))
    return any(abs(Decimal(value) - written) <= half for value in known if value is not None)


def _named(findings: Sequence[Finding], text: str) -> list[Finding]:
    """Those in the list before the first colon, as in `FAIL H3: ...` or `H1 and H2: ...`."""

    def is_named(id: str) -> bool:
        listed = re.search(rf"(?<!\S){re.escape(id)}(?:: |(?:, | and ).*: )", text)
        return listed is not None and ": " not in text.partition(id)[0]

    return [finding for finding in findings if is_named(_plain(finding.judged.id))]


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", one_line(text))


def _without(own: str, text: str) -> str:
    alone = rf"(?<![\w+{MINUS}.])(?<!\d,){re.escape(own)}(?![\w%]|[.,]\d)"
    return re.sub(alone, "_", text) if own in text else text


def _authors_text(entry: JudgedAttempt) -> Iterator[str | None]:
    """What the author or a program wrote, in which a figure or the word PASS states nothing of the record."""
    registration, draw = entry.registration, entry.attempt.draw
    round = registration.spec
    yield from (round.title, round.aim, *round.limits, *round.arms, *round.scenarios)
    yield from (registration.amend_reason, *map(str, registration.changes))
    yield from (draw.phrase, draw.by) if draw else ()
    for hypothesis in round.hypotheses:
        metric = round.metric(hypothesis.metric)
        yield from (hypothesis.id, hypothesis.claim, hypothesis.metric, metric.label, metric.unit)
    yield from (row.detail for finding in findings_of(entry) for _, row in finding.rows)


def _hashes(entry: JudgedAttempt) -> list[str]:
    registration, seal = entry.registration, entry.attempt.seal
    return [registration.digest, *(pin.sha256 for pin in registration.pins), *([seal.hash] if seal else [])]
