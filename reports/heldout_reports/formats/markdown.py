"""The Markdown report."""

from pathlib import Path

from markupsafe import Markup

from heldout_reports import text
from heldout_reports.formats.json_form import json_form
from heldout_reports.formats.templating import fill
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files, Prose, VerdictText
from heldout_reports.sections.contents import contents


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    return fill("report.md.j2", variables(report, files), escape, template_dir)


def variables(report: ReportInput, files: Files) -> dict[str, object]:
    # Templates get plain data only. The sandbox would let them call any public method of a richer object.
    return {"report": json_form(report), **contents(report, files)}


def escape(value: object) -> Markup:
    if isinstance(value, VerdictText):
        verdict, space, reason = value.partition(" ")
        return Markup(f"**{verdict}**{space}{text.markdown(reason)}")
    if isinstance(value, Prose):
        return Markup(text.marked_up(value, text.markdown, text.code))
    return text.markdown(str(value))
