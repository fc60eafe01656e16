"""What was frozen, now and earlier in the study, ready for the templates."""

from collections.abc import Iterator, Mapping
from typing import Any

from heldout_prereg.notices import warning_texts
from heldout_prereg.record.views import Registration
from heldout_prereg.spec.cases import KINDS, Pool
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count, listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.model.parts import Table, VerdictText
from heldout_reports.model.scale import MISSING
from heldout_reports.sections.doubts import attempt_name, run_notices
from heldout_reports.sections.findings import findings_of, verdict_text
from heldout_reports.sections.headline import counting, tally, verdict_of, worded
from heldout_reports.sections.outcome import outcome
from heldout_reports.sections.sentences import full_stop, unit_noun
from heldout_reports.sections.trust import anchor_sentence, readable_time, seeds_sentence
from heldout_reports.text import shorten, written

MOST_PINS_LISTED = 30
_LONGEST_SETTING = 300
_LONGEST_LISTING = 4_000  # the JSON report has it whole


def frozen_section(report: ReportInput) -> dict[str, object]:
    registration = report.current.registration
    round, pins, draw = registration.spec, registration.pins, report.current.attempt.draw
    roles: dict[str, set[str | None]] = {
        "baseline": {round.baseline_of(h) for h in round.hypotheses},
        "candidate": {h.candidate for h in round.hypotheses if h.arm is None},
        "tested": {h.arm for h in round.hypotheses},
    }

    def role(arm: str) -> str:
        return listing(name for name, arms in roles.items() if arm in arms) or "reference"

    arms = [[arm, role(arm), _settings(parameters)] for arm, parameters in round.arms.items()]
    scenarios = [row for name in round.scenarios for row in _scenario_rows(round, name)]
    seeds_title = f"{unit_noun(round).title()}s{' at each look' if round.seeds.looks else ''}"
    listed = [[pin.path, pin.sha256] for pin in pins[:MOST_PINS_LISTED]]
    return {
        "time": readable_time(registration.time),
        "setup": Table(["Part", "As frozen"], list(_setup(registration)), text_columns=2),
        "pin_table": Table(["Pinned file", "SHA-256"], listed, text_columns=2),
        "anchor": anchor_sentence(report.anchor),
        "seeds": seeds_sentence(report.current.attempt),
        "draw": f"The held-out seeds were drawn {readable_time(draw.time)}." if draw else "",
        "runner": _settings(round.runner),
        "defaults": _settings(round.defaults) if round.defaults else None,
        "arms": Table(["Arm", "Role", "Parameters"], arms, text_columns=3),
        "scenarios": Table(["Scenario", seeds_title, "Parameters"], scenarios, text_columns=3),
        "pins": [{"path": path, "sha256": sha256} for path, sha256 in listed],
        "more_pins": count(len(pins) - MOST_PINS_LISTED, "more file") if pins[MOST_PINS_LISTED:] else None,
        "versions": _versions(registration),
    }


def tried_sentence(report: ReportInput) -> str:
    pilots = "no pilot of this round"
    if report.pilots:
        runs = count(report.pilot_runs, "run")
        pilots = f"{count(report.pilots, 'pilot')} of this round, with {runs} on design seeds"
    if rounds := len({entry.registration.number for entry in report.earlier_rounds}):
        return f"The record holds {pilots}, and {count(rounds, 'earlier round')}."
    return f"The record holds {pilots}{'' if report.lost_freezes else ', and no earlier round'}."


def tried_section(report: ReportInput) -> dict[str, object]:
    rounds = [_earlier(entry, report) for entry in report.earlier_rounds]
    attempts = [_earlier(entry, report) for entry in report.earlier_attempts]
    rows = [each["row"] for each in (*rounds, *attempts)]
    return {
        "pilots": tried_sentence(report),
        "rounds": rounds,
        "attempts": attempts,
        "table": Table(["Round", "Verdict", "Title", "Claims", "Frozen", "Digest"], rows, text_columns=6),
        "amendment": _amendment(report.current.registration),
    }


def claims(entry: JudgedAttempt) -> list[dict[str, object]]:
    """Each judged hypothesis with its verdict and a few sentences on its outcome."""
    return [
        {
            "id": finding.judged.id,
            "verdict": finding.judged.verdict,
            "claim": finding.claim,
            "inconclusive": finding.judged.reason == "inconclusive",
            "outcome": outcome(finding),
        }
        for finding in findings_of(entry)
    ]


def replication(entry: JudgedAttempt) -> dict[str, object]:
    draw, seal = entry.attempt.draw, entry.attempt.seal
    assert draw is not None
    notices = run_notices(entry)
    return {
        "verdict": counting(verdict_of(entry), notices),
        "by": draw.by,
        "phrase": draw.phrase,
        "time": readable_time(draw.time),
        "tally": tally(entry) if entry.verdicts else "",
        "claims": claims(entry),
        "warnings": warning_texts(notices),
        "notices": worded(notices),
        "seal": seal and seal.hash,
    }


def _scenario_rows(round: Round, name: str) -> Iterator[list[str]]:
    """Its fixed parameters, and a further row for each setting that it draws."""
    drawn, lines = round.drawn.get(name, {}), []
    if fixed := _fixed(round.scenarios[name]) if drawn else round.scenarios[name]:
        lines.append(_settings(fixed))
    for key, each in drawn.items():
        text = shorten(f"{key}: {each}", _LONGEST_LISTING)
        if isinstance(each, Pool):
            items = round.items_of(name)
            text += f"; {len(items.held_out):,} held out, and {len(items.design):,} for design"
        lines.append(text)
    yield [name, " / ".join(f"{n:,}" for n in round.looks_of(name)), lines[0] if lines else MISSING]
    yield from (["", "", line] for line in lines[1:])


def _fixed(entry: Mapping[str, object]) -> dict[str, object]:
    """An entry of `cases` without its distributions. One within a list stays, to show its place."""
    kept: dict[str, object] = {}
    for key, value in entry.items():
        if not isinstance(value, dict) or not value:
            kept[key] = value
        elif not value.keys() & KINDS and (inner := _fixed(value)):
            kept[key] = inner
    return kept


def _setup(registration: Registration) -> Iterator[list[str]]:
    round = registration.spec
    yield ["Runner", _settings(round.runner)]
    if round.defaults:
        yield ["Defaults", _settings(round.defaults)]
    yield ["heldout", _versions(registration)]
    for name, packages in registration.environments.items():
        listed = ", ".join(f"{package} {version}" for package, version in sorted(packages.items()))
        yield [f"Environment of the runs: {name}", shorten(listed, _LONGEST_LISTING)]


def _earlier(entry: JudgedAttempt, report: ReportInput) -> dict[str, Any]:
    own, current = entry.registration, report.current.registration
    attempt = attempt_name(entry, report) if own.number == current.number else own.attempt
    tries = sum(each.registration.number == own.number for each in report.earlier_rounds)
    name = str(own.number) if tries == 1 else f"{own.number}, attempt {attempt}"
    verdict, title, time = verdict_of(entry), full_stop(own.spec.title), readable_time(own.time)
    figures = ", ".join(
        f"{f.judged.id} {verdict_text(f.judged)}"
        + ("" if (figure := f.decisive(f.telling)) is None else f" ({f.scale.figure(figure)})")
        for f in findings_of(entry)
    )
    stressed = VerdictText(verdict) if entry.verdicts else verdict
    return {
        "row": [name, stressed, title, figures or MISSING, time, own.digest[:12]],
        "round": own.number,
        "attempt": attempt,
        "title": title,
        "verdict": verdict,
        "time": time,
        "digest": own.digest,
        "same_code": current.same_arms_and_pins(own),
        "amendment": _amendment(own),
        "claims": claims(entry),
    }


def _amendment(registration: Registration) -> dict[str, object] | None:
    if registration.amend_reason is None:
        return None
    changes = [full_stop(shorten(str(change), _LONGEST_SETTING)) for change in registration.changes]
    return {"reason": full_stop(registration.amend_reason), "changes": changes}


def _settings(parameters: Mapping[str, object]) -> str:
    return shorten(written(parameters)[1:-1], _LONGEST_SETTING) or MISSING


def _versions(registration: Registration) -> str:
    versions = [f"verdict rules {registration.rules_version}"]
    if registration.model_version is not None:
        versions.append(f"engine model {registration.model_version}")
    found = sorted(registration.environment.items())
    return ", ".join([*versions, *(f"{name.replace('_', ' ')} {value}" for name, value in found)])
