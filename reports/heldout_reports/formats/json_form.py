"""The JSON report. Templates get the same data as `report`."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from heldout_prereg.notices import Notice, warning_texts
from heldout_prereg.record.views import Attempt
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.model.json_schema import Report
from heldout_reports.model.parts import Files
from heldout_reports.sections import doubts, metrics, trust
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.sections.sentences import criterion_sentence
from heldout_validation.judging import words_of


def write(report: ReportInput, files: Files, template_dir: Path | None) -> str:
    return json.dumps(json_form(report), allow_nan=False)


def json_form(report: ReportInput) -> dict[str, Any]:
    """The report as plain lists, dicts, strings and numbers."""
    entry, attempt, judged = report.current, report.current.attempt, report.current.verdicts
    round, notices = entry.round, doubts.notices_of(report)
    seed_count, run_count = trust.planned_size(round)
    notes = [notice.text for notice in notices if notice.level == "note"]
    fields = {
        **_attributes(round, "aim", "alpha", "correction", "limits"),
        **_attributes(entry.registration, "pins", "rules_version", "commits", "environments"),
        **_attributes(report, "anchor", "lost_freezes", "pilots", "pilot_runs"),
        **_attempt(entry),
        **_judgement(entry, notices),
        "seeds": _seeds(attempt),
        "witnessed": trust.witnessed(attempt),
        "from_copy": round.runs_from_copy,
        "unpinned": trust.unpinned(round),
        "drawn": {name: {key: str(each) for key, each in keys.items()} for name, keys in round.drawn.items()},
        "seed_count": seed_count,
        "run_count": run_count,
        "runs_saved": judged.runs_saved if judged else 0,
        "missing_runs": judged.missing_runs if judged else run_count,
        "answered_later": doubts.answered_later(attempt),
        "kills": attempt.kills,
        "retries": doubts.retries(attempt),
        "visible_limits": [*notes, *trust.topics(report).values()],
        "notes": "\n".join(report.notes.splitlines()) if report.notes and judged else None,
        "earlier_rounds": map(_attempt, report.earlier_rounds),
        "earlier_attempts": map(_attempt, report.earlier_attempts),
        "descriptions": judged.descriptions if judged else (),
        "replicate_command": trust.replicate_command(report.file_name),
        "replications": map(_replication, report.replications),
    }
    form = Report.model_validate(fields)
    return {"format": form.format} | form.model_dump(mode="json", exclude={"stamp"})


def _attributes(source: object, *names: str) -> dict[str, object]:
    """Each is None if there is no `source` yet."""
    return {name: None if source is None else getattr(source, name) for name in names}


def _attempt(entry: JudgedAttempt) -> dict[str, object]:
    return {
        **_attributes(entry.registration, "attempt", "digest", "amend_reason", "changes"),
        **_attributes(entry.round, "round", "title"),
        "verdict": entry.verdict,
        "frozen": entry.registration.time,
        "seal": entry.attempt.seal and entry.attempt.seal.hash,
        "verdicts": {finding.judged.id: finding.judged.verdict for finding in findings_of(entry)},
        "replication_verdicts": [each.verdict for each in entry.replications],
    }


def _seeds(attempt: Attempt) -> dict[str, object]:
    registration, draw = attempt.registration, attempt.draw
    return {
        **_attributes(draw, "phrase", "by", "signature"),
        "source": registration.seed_source,
        "drawn": registration.time if registration.seed_source == "local" else draw and draw.time,
        "beacon_round": registration.beacon and registration.beacon.round,
        "looks": registration.spec.seeds.looks or (),
        "spending": registration.spec.seeds.spending,
        "futility": bool(registration.spec.seeds.futility),
        "sentence": trust.seeds_sentence(attempt),
    }


def _replication(entry: JudgedAttempt) -> dict[str, object]:
    draw = _attributes(entry.attempt.draw, "phrase", "by", "time")
    return _attempt(entry) | _judgement(entry, doubts.run_notices(entry)) | draw


def _judgement(entry: JudgedAttempt, notices: Sequence[Notice]) -> dict[str, object]:
    found = {finding.judged.id: finding for finding in findings_of(entry)}
    hypotheses = [_hypothesis(entry.round, each, found.get(each.id)) for each in entry.round.hypotheses]
    return {"notices": notices, "warnings": warning_texts(notices), "hypotheses": hypotheses}


def _hypothesis(round: Round, hypothesis: Hypothesis, finding: Finding | None) -> dict[str, object]:
    judged = finding.judged if finding else None
    criterion, words = hypothesis.criterion, words_of(round, hypothesis)
    planned = (
        {"scenario": name, "method": words.name, "level": 1 - 2 * round.alpha}
        | dict.fromkeys(("n", "planned"), round.seed_count(name))
        for name in round.scenarios_of(hypothesis)
    )
    return {
        **_attributes(hypothesis, "id", "claim", "candidate", "metric", "better"),
        **_attributes(judged, "verdict", "reason", "detail", "p_value", "adjusted_p", "across"),
        **_attributes(judged, "seeds_needed", "assumption", "unseen_percent"),
        "baseline": round.baseline_of(hypothesis),
        "label": metrics.label_of(round, hypothesis.metric),
        "unit": metrics.unit_of(round, hypothesis.metric) or None,
        "figure": words.figure,
        "covers": finding and trust.covers(finding),
        "criterion": {
            **_attributes(criterion, "kind", "relative", "test", "summary", "average", "share_of_seeds"),
            "margin": criterion.margin.value if criterion.margin else None,
            "limits": None if criterion.margin else criterion.limits,
            "censor_at": round.metric(hypothesis.metric).censor_at,
            "cap": criterion.cap.value if criterion.cap else None,
            "sentence": criterion_sentence(round, hypothesis),
        },
        "warnings": judged.warnings if judged else (),
        "scenarios": judged.scenarios if judged else planned,
    }
