"""Checks the reports of releases 0.1.0 and 0.2.0, which have no stamp, by reading them.

The words that this package looks for are those releases' own, and so never change.
"""

import json
import re
from collections.abc import Iterator
from xml.etree.ElementTree import ParseError

from heldout_reports.audit.differences import MAY_DIFFER, Written, differences
from heldout_reports.audit.old_reports.statements import OTHER_TRIES, unfounded
from heldout_reports.formats.json_form import json_form
from heldout_reports.model.inputs import ReportInput
from heldout_reports.sections.doubts import notices_of

_LAST_RULES = 2  # those releases refuse a round that was frozen under later ones
# By today's code, words with which release 0.2.0 gave that warning.
_WARNINGS = {
    "frozen-before": "This round was frozen",
    "run-on-another-branch": "This attempt was also run",
    "same-code-again": "had the same arms and pinned files as this one",
    "failed-replication": " of round ",
    "retried": "Some runs were started more than once",
    "answered-later": "came empty in one import",
    "not-witnessed": "did not witness them",
    "unpinned-changed": "Changed after the freeze, and not pinned",
    "killed": "was killed",
    "lost-freeze": "that the record no longer has",
    "lost-results": "that the record no longer has",
    "beacon-not-shipped": "whose key heldout does not ship",
    "timestamp-root-not-shipped": "which heldout does not ship",
    "packages-changed": "Packages changed after the freeze",
    "all-tied": "Was a flag ignored",
}


def may_be_one(report: ReportInput) -> bool:
    return report.current.registration.rules_version <= _LAST_RULES


def disagreement(report: ReportInput, written: Written) -> str | None:
    try:
        return next(_disagreements(report, written), None)
    except (ValueError, ParseError) as error:
        return f"it cannot be read as a report: {error}"


def _disagreements(report: ReportInput, written: Written) -> Iterator[str]:
    text, attempt, anchor = written.text, report.current.attempt, report.anchor
    # Only release 0.2.0 tells a reader how to replicate, and only it froze under rules 2.
    is_second = "heldout replicate" in text or attempt.registration.rules_version == _LAST_RULES
    is_whole = is_second and not written.template_dir
    if written.format == "json":
        yield from differences(json.loads(text), json_form(report), MAY_DIFFER)
    else:
        yield from unfounded(report, written, is_whole=is_whole)
    hashes = {"digest": attempt.registration.digest, "seal": attempt.seal and attempt.seal.hash}
    for name, value in hashes.items():
        if value and value not in text and not written.template_dir:
            yield f"it does not give the {name}, which is {value}"
    for notice in notices_of(report) if is_whole else ():
        if _WARNINGS.get(notice.code, "") not in text:
            yield f"it lacks this warning: {notice.text}"
    missing = report.current.verdicts.missing_runs if report.current.verdicts and is_whole else 0
    says_missing = rf"(?<![\d,])(?<!of ){missing:,} (of \S+ )?runs? [a-z ]*no result yet"
    if missing and not re.search(says_missing, text):
        yield f"it does not say how many runs have no result yet, which is {missing:,}"
    for told in OTHER_TRIES.finditer(text):
        others = report.earlier_attempts if told[1].startswith("round") else report.other_copies
        verdicts = re.findall("PASS|FAIL|INCOMPLETE", told[0])
        if verdicts != [each.verdict for each in others if each.verdict][: len(verdicts)]:
            yield f"the record does not give {told[0]!r}"
    flattery = rf'(?:before any result \(commit |"before_results",\s*"commit": "){anchor.commit!s:.12}'
    if anchor.state == "not_before_results" and re.search(flattery, text):
        yield "git does not show the registration committed before the results"
