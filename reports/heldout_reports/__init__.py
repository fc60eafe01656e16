"""Turns a judged round into Markdown, HTML, JSON, charts and terminal tables. Computes no statistic."""

from heldout_reports.inputs import Format, JudgedAttempt, ReportInput, RoundStatus
from heldout_reports.json_form import report_schema
from heldout_reports.rendering import render
from heldout_reports.sentences import criterion_sentence
from heldout_reports.terminal import pilot_table, status_table, verdict_table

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
