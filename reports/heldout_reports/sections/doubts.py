"""A round's notices: the facts that the record holds, and those that are worked out afresh."""

from collections.abc import Iterator

from heldout_prereg.notices import Fact, Notice, notices
from heldout_prereg.record.views import Attempt
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.sections.findings import findings_of
from heldout_reports.sections.headline import verdict_of
from heldout_reports.sections.trust import witnessed
from heldout_validation.judging import words_of
from heldout_validation.runners.units import mixed_units

FEW_SEEDS = 10


def notices_of(report: ReportInput, replication: JudgedAttempt | None = None) -> tuple[Notice, ...]:
    """What every command and format shows beside the round's verdict, or beside that replication's."""
    own = [*_other_tries(report), *report.facts]
    return run_notices(replication) if replication else notices([*own, *_of_the_runs(report.current)])


def run_notices(entry: JudgedAttempt) -> tuple[Notice, ...]:
    """Those that concern one set of runs, whatever else the study has tried."""
    return notices(_of_the_runs(entry))


def retries(attempt: Attempt) -> dict[str, int]:
    """For every arm, the starts beyond each run's first."""
    by_arm = dict.fromkeys(attempt.registration.spec.arms, 0)
    for run in attempt.plan:
        by_arm[run.arm] += max(0, attempt.starts.get(run.run_id, 0) - 1)
    return by_arm


def answered_later(attempt: Attempt) -> int:
    """How many runs came empty in an import, and have a final result now."""
    return sum(attempt.results[run_id].final for run_id in attempt.came_empty)


def attempt_name(entry: JudgedAttempt, report: ReportInput) -> str:
    """`2`, or `2 of another branch` for a freeze that the current one did not know of."""
    own, current = entry.registration, report.current.registration
    return f"{own.attempt} of another branch" if own.attempt >= current.attempt else str(own.attempt)


def _other_tries(report: ReportInput) -> Iterator[Fact]:
    registration, others = report.current.registration, report.earlier_attempts
    for entry in others:
        merged = entry.registration.attempt >= registration.attempt
        figures: dict[str, object] = {"verdict": entry.verdict or "not run", "merged": merged}
        yield Fact("frozen-before", attempt_name(entry, report), figures)
    yield from (Fact("run-on-another-branch", each.verdict or "no verdict") for each in report.other_copies)
    # A new round number is as good a way to draw again as an amendment.
    repeats = [(f"attempt {attempt_name(e, report)}", e) for e in others] + [
        (f"round {e.registration.number}", e)
        for e in report.earlier_rounds
        if e.verdict not in (None, "PASS")
    ]
    for name, entry in repeats:
        if registration.same_arms_and_pins(entry.registration):
            yield Fact("same-code-again", name)
    # Neither an amendment nor a new round may put a failed replication out of sight.
    for entry in (*report.earlier_rounds, *others):
        if failed := [verdict_of(each) for each in entry.replications if each.verdict == "FAIL"]:
            own = entry.registration
            figures = {"failed": len(failed), "refuted": "FAIL" in failed, "of": len(entry.replications)}
            yield Fact("failed-replication", f"attempt {own.attempt} of round {own.number}", figures)


def _of_the_runs(entry: JudgedAttempt) -> Iterator[Fact]:
    attempt, judged, round = entry.attempt, entry.verdicts, entry.round
    yield from attempt.facts
    if judged:
        yield from judged.facts
        yield from mixed_units(attempt.results.values())
        for finding in findings_of(entry):
            decided = (row for row in finding.tested if row.verdict != "INCOMPLETE")
            if any(row.looks and row.n < row.planned for row in decided):
                yield Fact("early-stop", finding.judged.id)
        if any(hypothesis.seeds_needed for hypothesis in judged.hypotheses):
            yield Fact("more-seeds")
        if judged.missing_runs:
            planned = None if round.seeds.looks else judged.run_count
            yield Fact("runs-missing", figures={"missing": judged.missing_runs, "planned": planned})
        if not witnessed(attempt):
            yield Fact("not-witnessed")
    if late := answered_later(attempt):
        yield Fact("answered-later", figures={"runs": late})
    if any((by_arm := retries(attempt)).values()):
        yield from (Fact("retried", arm, {"retries": times}) for arm, times in by_arm.items())
    measured = any(metric.measure for metric in (round.declared_metrics or {}).values())
    yield from (Fact("not-repeatable", figures={"jobs": jobs, "measured": measured}) for jobs in attempt.jobs)
    yield from _of_the_design(entry)


def _of_the_design(entry: JudgedAttempt) -> Iterator[Fact]:
    round, judged = entry.round, entry.verdicts
    used = judged.seeds_used if judged and judged.runs_saved else {}
    for name in dict.fromkeys(name for h in round.hypotheses for name in round.scenarios_of(h)):
        if used.get(name, round.seed_count(name)) < FEW_SEEDS:
            yield Fact("few-seeds", name, {"least": FEW_SEEDS})
    for hypothesis in round.hypotheses:
        if words_of(round, hypothesis).decided_by == "estimate":
            yield Fact("point-rule", hypothesis.id)
    if round.deterministic:
        yield Fact("declared-deterministic")
    if witnessed(entry.attempt):
        yield from (Fact("large-pins", pin.path) for pin in entry.registration.pins if not pin.copied)
