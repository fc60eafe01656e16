"""The report as JUnit XML, for CI: a test case per hypothesis, and a further suite per replication."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from heldout_prereg.notices import Notice, warning_texts
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.model.parts import Files
from heldout_reports.sections import trust
from heldout_reports.sections.doubts import notices_of
from heldout_reports.sections.findings import Finding, findings_of, seeds_text, verdict_text
from heldout_reports.sections.headline import headline, notice_line
from heldout_reports.sections.outcome import outcome
from heldout_reports.sections.sentences import criterion_sentence
from heldout_reports.text import one_line

# An incomplete claim is an error and not a skip, since CI shows a skip as green.
_PROBLEMS = {"FAIL": "failure", "INCOMPLETE": "error"}
_COUNTED = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    name = f"round{report.current.registration.number}"
    notes = [
        *trust.topics(report).values(),
        f"To try the plan on seeds of your own: {trust.replicate_command(report.file_name)}",
    ]
    root = Element("testsuites", name="heldout")
    root.append(_suite(name, report.current, notices_of(report), notes))
    for place, entry in enumerate(report.replications, start=1):
        root.append(_suite(f"{name}.replication{place}", entry, notices_of(report, entry), ()))
    for element in (root, *root):
        element.attrib |= {key: str(len(element.findall(f".//{tag}"))) for key, tag in _COUNTED.items()}
    del root.attrib["skipped"]  # which the xUnit schema of Jenkins allows only on a single suite
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _suite(name: str, entry: JudgedAttempt, notices: Sequence[Notice], notes: Iterable[str]) -> Element:
    attempt, registration = entry.attempt, entry.registration
    suite, round = Element("testsuite", name=name), registration.spec
    facts = {
        "title": round.title,
        "verdict": headline(entry),
        "warnings": str(len(warning_texts(notices))),
        "attempt": str(registration.attempt),
        "digest": registration.digest,
        "seal": attempt.seal.hash if attempt.seal else None,
        "phrase": attempt.draw.phrase if attempt.draw else None,
        "by": attempt.draw.by if attempt.draw else None,
    }
    properties = SubElement(suite, "properties")
    for key, value in facts.items():
        if value is not None:
            SubElement(properties, "property", name=key, value=one_line(value))
    findings = {finding.judged.id: finding for finding in findings_of(entry)}
    for hypothesis in round.hypotheses:
        title = one_line(f"{hypothesis.id}: {hypothesis.claim}")
        case = SubElement(suite, "testcase", classname=name, name=title)
        lines = [criterion_sentence(round, hypothesis)]
        if (finding := findings.get(hypothesis.id)) is None:
            SubElement(case, "skipped", message="Registered, not yet run")
        else:
            judged, said = finding.judged, one_line(outcome(finding))
            lines += [said, *_estimates(finding)]
            if tag := _PROBLEMS.get(judged.verdict):
                SubElement(case, tag, type=judged.reason or "incomplete", message=said).text = _joined(lines)
        SubElement(case, "system-out").text = _joined(lines)
    lines = [f"Verdict: {headline(entry, notices)}", *map(notice_line, notices), *notes]
    SubElement(suite, "system-out").text = _joined(lines)
    return suite


def _estimates(finding: Finding) -> list[str]:
    return [
        f"{name}: {verdict_text(row)}, {finding.scale.figure(finding.decisive(row))}, "
        f"interval {finding.interval(row, level=True)}, n = {seeds_text(row)}"
        for name, row in finding.rows
    ]


def _joined(lines: Iterable[str]) -> str:
    """`one_line` also replaces the characters that XML cannot hold."""
    return "\n".join(map(one_line, lines))
