"""Holding a report file against the record.

A report that this release can write again must come out the same. One that it cannot, since an earlier
release wrote it or its templates are gone, has its verdicts and figures looked up in the record instead.
"""

from heldout_reports.audit import same_json, same_text, statements
from heldout_reports.audit.written import Written
from heldout_reports.formats.rendering import RENDERERS
from heldout_reports.model.inputs import ReportInput

__all__ = ["Written", "disagreement"]

_TODAYS_MARK = "heldout replicate"  # in every built-in report since the first release, and in none of that


def disagreement(report: ReportInput, written: Written) -> str | None:
    """The first thing that the file says otherwise than the record, as a clause; None if there is none."""
    # Only the first release froze under rules 1, so only such a round can have that release's reports.
    may_be_old = report.current.attempt.registration.rules_version == 1
    if written.format == "json":
        return same_json.disagreement(report, written.text, may_be_old=may_be_old)
    if written.template_dir:
        repeatable = written.template_dir.is_dir()
    else:
        is_old = may_be_old and RENDERERS[written.format].takes_templates and _TODAYS_MARK not in written.text
        repeatable = not is_old
    if repeatable:
        return same_text.disagreement(report, written)
    return statements.disagreement(report, written)
