"""All the sections of a report together, as the plain data that templates get."""

from heldout_prereg.wording import count
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.parts import Files
from heldout_reports.sections import cautions, notes, pairs, registration
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.results import result_section
from heldout_reports.sections.sentences import full_stop
from heldout_reports.text import command


def contents(report: ReportInput, files: Files) -> dict[str, object]:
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
