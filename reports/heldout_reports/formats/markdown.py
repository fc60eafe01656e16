"""The Markdown report: what its templates get, and how they escape it."""

from pathlib import Path

from markupsafe import Markup

from heldout_reports import text
from heldout_reports.charts.changes import forest_chart
from heldout_reports.formats.json_form import json_form
from heldout_reports.formats.templating import fill
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files, Prose, VerdictText
from heldout_reports.sections import figures, headline, notes, pairs, registration, results, trust
from heldout_reports.sections.doubts import notices_of
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.sentences import full_stop, unit_noun


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    return fill("report.md.j2", variables(report, files), escape, template_dir)


def variables(report: ReportInput, files: Files) -> dict[str, object]:
    """Plain data only: the sandbox would let templates call any public method of a richer object.

    Users have copied earlier releases' templates, so what those read stays, even if today's do not read it.
    """
    current, round = report.current, report.current.round
    findings, notices = findings_of(current), notices_of(report)
    groups = pairs.comparisons(findings)
    return {
        "report": json_form(report),
        "headline": headline.headline(current, notices),
        "notices": headline.worded(notices),
        "trust": trust.topics(report),
        "tally": headline.tally(current, report.replications),
        "totals": trust.totals(current),
        "noun": unit_noun(round),
        "baseline": round.baseline or "",
        "claims": registration.claims(current),
        "registered": [{"id": h.id, "claim": full_stop(h.claim)} for h in round.hypotheses],
        "replications": [registration.replication(each) for each in report.replications],
        "error_rate": trust.error_rate(current),
        "tried": registration.tried_section(report),
        "frozen": registration.frozen_section(report),
        "forest": files.add("forest.svg", forest_chart(figures.forest(findings))) if findings else None,
        "results": [results.result_section(place, f, files) for place, f in enumerate(findings, start=1)],
        "reading": results.reading(findings),
        "curves": files.add_figures("curves-1", figures.curves(current)),
        "described": results.described_section(current),
        "worst": [pairs.worst_section(place, g, report, files) for place, g in enumerate(groups, start=1)],
        "notes": notes.quoted(report.notes) if report.notes and report.notes.strip() else None,
        "appendix": pairs.appendix(groups, report, files),
        "commands": _commands(report),
    }


def _commands(report: ReportInput) -> dict[str, str]:
    file_name = report.file_name
    _, runs = trust.planned_size(report.current.round)
    phrase = () if report.current.registration.beacon else trust.OWN_PHRASE
    return {
        "verify": text.command("verify", file_name),
        "rerun": text.command("verify", file_name, "--rerun", min(5, runs)),
        "run": text.command("run", file_name),
        "plan": text.command("plan", file_name),
        "export": text.command("export", file_name, "--table", "pairs"),
        "draw": text.command("draw", file_name, *phrase),
        "replicate": trust.replicate_command(file_name),
    }


def escape(value: object) -> Markup:
    if isinstance(value, VerdictText):
        verdict, space, reason = value.partition(" ")
        return Markup(f"**{verdict}**{space}{text.markdown(reason)}")
    if isinstance(value, Prose):
        return Markup(text.marked_up(value, text.markdown, text.code))
    return text.markdown(str(value))
