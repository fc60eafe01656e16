"""From a report's input to its files."""

import json
from pathlib import Path

from heldout_prereg.errors import InputError
from heldout_reports.formats.page import page_body
from heldout_reports.formats.templating import fill
from heldout_reports.model.inputs import Format, ReportInput
from heldout_reports.model.json_form import json_form
from heldout_reports.sections import cautions, notes, pairs, registration
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.results import Files, result_section
from heldout_reports.sections.sentences import full_stop
from heldout_reports.text import command, count


def render(report: ReportInput, format: Format, template_dir: Path | None = None) -> dict[str, str]:
    """The report and then the files that it links to, by their POSIX paths within the study."""
    form = json_form(report)
    name = f"REPORT{form['round']}.{format}"
    if format == "json":
        if template_dir is not None:
            raise InputError("the JSON report has no template: drop --template, or choose md or html")
        return {name: json.dumps(form, indent=1, ensure_ascii=False, allow_nan=False) + "\n"}
    files = Files(f"record/round{form['round']}/report")
    # Templates get plain data only. The sandbox would let them call any public method of a richer object.
    variables = {"report": form, **_variables(report, files)}
    markdown = fill("report.md.j2", variables, template_dir)
    if format == "md":
        return {name: markdown, **files.contents}
    body = page_body(markdown, files.contents)
    return {name: fill("page.html.j2", {**variables, "body": body}, template_dir)}


def _variables(report: ReportInput, files: Files) -> dict[str, object]:
    current, file_name = report.current, report.file_name
    round = current.attempt.registration.spec
    findings = findings_of(current)
    groups = pairs.comparisons(findings)
    seeds = count(sum(map(round.seed_count, round.scenarios)), "held-out seed")
    runs = count(len(current.attempt.plan), "run")
    return {
        "headline": cautions.headline(current),
        "tally": cautions.tally(current),
        "totals": f"The plan has {runs} on {seeds} in {count(len(round.scenarios), 'scenario')}.",
        "baseline": round.baseline,
        "claims": registration.claims(current),
        "registered": [{"id": h.id, "claim": full_stop(h.claim)} for h in round.hypotheses],
        "tried": registration.tried_section(report),
        "frozen": registration.frozen_section(report),
        "results": [result_section(place, finding, files) for place, finding in enumerate(findings, start=1)],
        "worst": [pairs.worst_section(place, g, file_name, files) for place, g in enumerate(groups, start=1)],
        "notes": notes.quoted(report.notes) if report.notes and report.notes.strip() else None,
        "appendix": pairs.appendix(groups, files),
        "commands": {
            "verify": command("verify", file_name),
            "rerun": command("verify", file_name, "--rerun", min(5, len(current.attempt.plan))),
            "run": command("run", file_name),
            "plan": command("plan", file_name),
        },
    }
