"""What a paper needs of a round: a paragraph for its methods, and every figure by name."""

from collections.abc import Iterator

from heldout_prereg.notices import warning_texts
from heldout_reports.model.inputs import ReportInput
from heldout_reports.model.scale import MISSING
from heldout_reports.numbers import number
from heldout_reports.sections import trust
from heldout_reports.sections.doubts import notices_of
from heldout_reports.sections.findings import Estimate, Finding, coverage, findings_of
from heldout_reports.sections.headline import counting, headline, notice_line, tally, verdict_of
from heldout_reports.sections.outcome import outcome
from heldout_reports.sections.registration import tried_sentence
from heldout_reports.sections.results import p_cell, summary_cells
from heldout_reports.sections.sentences import criterion_sentence, full_stop
from heldout_validation.judging import JudgedScenario

Named = Iterator[tuple[tuple[str, ...], str]]


def methods(report: ReportInput) -> Iterator[str]:
    """The sentences of the paragraph. It owns up to all that the report's first screen does."""
    attempt = report.current.attempt
    registration, round = attempt.registration, attempt.registration.spec
    yield (
        f"The hypotheses, their criteria and the plan of round {round.round} were frozen with heldout on "
        f"{trust.readable_time(registration.time)}, before any held-out seed was drawn "
        f"(SHA-256 digest {registration.digest})."
    )
    if any(round.baseline_of(hypothesis) for hypothesis in round.hypotheses):
        yield "Arms are compared in pairs, on the same seeds."
    for hypothesis in round.hypotheses:
        yield f"{hypothesis.id}: {criterion_sentence(round, hypothesis)}"
    yield tried_sentence(report)
    notices = notices_of(report)
    if report.current.verdicts:
        yield f"The verdict is {headline(report.current, notices)}."
        yield tally(report.current, report.replications)
    yield from (notice_line(notice) for notice in notices if notice.level == "warning")
    for entry in report.replications:
        if draw := entry.attempt.draw:
            own = notices_of(report, entry)
            gave = counting(verdict_of(entry), own)
            yield f"The replication by {draw.by}, with the phrase “{draw.phrase}”, gave {gave}."
            yield from (notice_line(notice) for notice in own if notice not in notices)
    if report.replications:
        yield "Names are as typed, and a phrase that the author chose proves nothing."
    yield from trust.topics(report).values()
    seal = attempt.seal
    yield f"The record's seal is {seal.hash} (SHA-256)." if seal else "The round has no seal yet."


def limits(report: ReportInput) -> Iterator[str]:
    """The sentences of a paragraph with the author's own limits, and those that follow from the record."""
    yield "These limits were frozen with the claims."
    yield from map(full_stop, report.current.round.limits)
    yield from (notice_line(notice) for notice in notices_of(report) if notice.level == "note")


def named_figures(report: ReportInput) -> Named:
    """Each figure with the parts of its name, such as (`H1`, `incast`, `estimate`)."""
    attempt, judged = report.current.attempt, report.current.verdicts
    seeds, runs = trust.planned_size(attempt.registration.spec)
    whole = {
        "title": attempt.registration.spec.title,
        "verdict": headline(report.current),
        "warnings": f"{len(warning_texts(notices_of(report))):,}",
        "digest": attempt.registration.digest,
        "seal": attempt.seal.hash if attempt.seal else MISSING,
        "seeds": f"{seeds:,}",
        "runs": f"{runs:,}",
        "saved": f"{judged.runs_saved if judged else 0:,}",
    }
    yield from (((name,), text) for name, text in whole.items())
    for finding in findings_of(report.current):
        id, rows = finding.judged.id, finding.rows
        own = {
            "claim": finding.hypothesis.claim,
            "verdict": finding.judged.verdict,
            "outcome": outcome(finding),
        }
        # Where one estimate decides, it needs no scenario in its name.
        if len(finding.tested) == 1:
            own = _figures(finding, finding.tested[0]) | own
        yield from (((id, name), text) for name, text in own.items())
        for scenario, row in rows:
            if isinstance(row, JudgedScenario):
                yield from (((id, scenario, name), text) for name, text in _figures(finding, row).items())


def _figures(finding: Finding, row: Estimate) -> dict[str, str]:
    scale = finding.scale
    low, high = row.interval or (None, None)
    found = {
        "verdict": row.verdict or MISSING,
        "estimate": scale.figure(row.estimate),
        "words": MISSING if row.estimate is None else scale.words(row.estimate),
        "low": scale.figure(low),
        "high": scale.figure(high),
        "interval": scale.interval(row.interval),
        "level": coverage(row),
        "p": p_cell(row.p_value, (1 - row.level) / 2),
        "n": f"{row.n:,}",
        "worst": finding.pair_scale.figure(row.worst),
    }
    if row.standard_error is not None:
        found["se"] = number(row.standard_error, 2)
    arms = {role: arm for role, arm in (("baseline", row.baseline), ("candidate", row.candidate)) if arm}
    cells = summary_cells(list(arms.values()), median=finding.shows_median(row))
    for role, cell in zip(arms, cells, strict=True):
        found[role], _, spread = cell.partition(" ± ")
        found[f"{role}-sd"] = spread or MISSING
    return found
