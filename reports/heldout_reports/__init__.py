"""Turns a judged round into Markdown, HTML, JSON, charts and terminal tables. Computes no statistic."""

from heldout_reports.formats.json_form import report_schema
from heldout_reports.formats.rendering import render
from heldout_reports.formats.terminal import pilot_table, status_table, verdict_table
from heldout_reports.model.inputs import Format, JudgedAttempt, ReportInput, RoundStatus
from heldout_reports.sections.sentences import criterion_sentence

__all__ = [
    "Format",
    "JudgedAttempt",
    "ReportInput",
    "RoundStatus",
    "criterion_sentence",
    "pilot_table",
    "render",
    "report_schema",
    "status_table",
    "verdict_table",
]
