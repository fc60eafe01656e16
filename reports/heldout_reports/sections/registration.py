"""What was frozen, now and earlier in the study, ready for the templates."""

import json
from collections.abc import Mapping

from heldout_prereg.record.history import Registration
from heldout_prereg.wording import count, listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.model.parts import Table
from heldout_reports.sections.cautions import anchor_sentence, readable_time
from heldout_reports.sections.findings import MISSING, findings_of
from heldout_reports.sections.sentences import full_stop
from heldout_reports.text import shorten

MOST_PINS_LISTED = 30
_LONGEST_SETTING = 300


def frozen_section(report: ReportInput) -> dict[str, object]:
    registration = report.current.attempt.registration
    round, pins = registration.spec, registration.pins
    candidates = {hypothesis.candidate for hypothesis in round.hypotheses}
    baselines = {round.baseline_of(hypothesis) for hypothesis in round.hypotheses}

    def role(arm: str) -> str:
        roles = [name for name, arms in (("baseline", baselines), ("candidate", candidates)) if arm in arms]
        return listing(roles) or "reference"

    arms = [[arm, role(arm), _settings(parameters)] for arm, parameters in round.arms.items()]
    scenarios = [[name, f"{round.seed_count(name):,}", _settings(p)] for name, p in round.scenarios.items()]
    return {
        "time": readable_time(registration.time),
        "anchor": anchor_sentence(report),
        "runner": _settings(round.runner),
        "defaults": _settings(round.defaults) if round.defaults else None,
        "arms": Table(["Arm", "Role", "Parameters"], arms, text_columns=3),
        "scenarios": Table(["Scenario", "Seeds", "Parameters"], scenarios, text_columns=3),
        "pins": [{"path": pin.path, "sha256": pin.sha256} for pin in pins[:MOST_PINS_LISTED]],
        "more_pins": count(len(pins) - MOST_PINS_LISTED, "more file") if pins[MOST_PINS_LISTED:] else None,
        "versions": _versions(registration),
    }


def tried_section(report: ReportInput) -> dict[str, object]:
    registration = report.current.attempt.registration
    pilots = count(report.pilots, "pilot") if report.pilots else "no pilot"
    return {
        "pilots": f"The ledger holds {pilots} of this round."
        + (" Pilots use design seeds, which are never held out." if report.pilots else ""),
        "rounds": [_earlier(entry, registration) for entry in report.earlier_rounds],
        "attempts": [_earlier(entry, registration) for entry in report.earlier_attempts],
        "amendment": _amendment(registration),
    }


def claims(entry: JudgedAttempt) -> list[dict[str, str]]:
    """Each judged hypothesis with its verdict and one sentence on its outcome."""
    return [
        {
            "id": finding.judged.id,
            "verdict": finding.judged.verdict,
            "claim": full_stop(finding.hypothesis.claim),
            "outcome": finding.sentence(),
        }
        for finding in findings_of(entry)
    ]


def _earlier(entry: JudgedAttempt, current: Registration) -> dict[str, object]:
    registration = entry.attempt.registration
    return {
        "round": registration.number,
        "attempt": registration.attempt,
        "title": full_stop(registration.spec.title),
        "verdict": entry.verdicts.verdict if entry.verdicts else "Not run",
        "time": readable_time(registration.time),
        "digest": registration.digest,
        "same_code": current.same_arms_and_pins(registration),
        "amendment": _amendment(registration),
        "claims": claims(entry),
    }


def _amendment(registration: Registration) -> dict[str, object] | None:
    if registration.amend_reason is None:
        return None
    changes = [full_stop(shorten(str(change), _LONGEST_SETTING)) for change in registration.changes]
    return {"reason": full_stop(registration.amend_reason), "changes": changes}


def _settings(parameters: Mapping[str, object]) -> str:
    """Parameters on one line, much as in the hypothesis file. Key order is not frozen, so it is sorted."""

    def written(value: object) -> str:
        if isinstance(value, Mapping):
            return "{" + ", ".join(f"{key}: {written(value[key])}" for key in sorted(value)) + "}"
        if isinstance(value, list):
            return f"[{', '.join(map(written, value))}]"
        return value if isinstance(value, str) and value else json.dumps(value)

    return shorten(written(parameters)[1:-1], _LONGEST_SETTING) or MISSING


def _versions(registration: Registration) -> str:
    versions = [f"verdict rules {registration.rules_version}"]
    if registration.model_version is not None:
        versions.append(f"engine model {registration.model_version}")
    versions += [
        f"{name.replace('_', ' ')} {value}" for name, value in sorted(registration.environment.items())
    ]
    return ", ".join(versions)
