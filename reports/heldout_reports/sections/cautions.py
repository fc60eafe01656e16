"""What the record says about a verdict's worth: the headline, its warnings, and the limits in plain sight."""

from collections.abc import Iterator

from heldout_prereg.record.history import Attempt
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count, listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.numbers import number
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.sections.sentences import by_interval, by_point
from heldout_validation.runners.traits import traits_of

FEW_SEEDS = 10


def headline(entry: JudgedAttempt) -> str:
    """`PASS`, `FAIL at attempt 3`, `Registered, not yet run`."""
    attempt = entry.attempt.registration.attempt
    at = f" at attempt {attempt}" if attempt > 1 else ""
    return f"{entry.verdicts.verdict}{at}" if entry.verdicts else f"Registered{at}, not yet run"


def tally(entry: JudgedAttempt) -> str:
    """How many hypotheses passed, and which did not."""
    judged = [finding.judged for finding in findings_of(entry)]
    if len(judged) == 1:
        outcome = {"PASS": "passed", "FAIL": "failed", "INCOMPLETE": "is incomplete"}[judged[0].verdict]
        return f"The one hypothesis {outcome}."
    passed = sum(hypothesis.verdict == "PASS" for hypothesis in judged)
    parts = [f"{passed:,} of {len(judged):,} hypotheses passed."]
    if failed := [hypothesis.id for hypothesis in judged if hypothesis.verdict == "FAIL"]:
        parts.append(f"{listing(failed)} failed.")
    if waiting := [hypothesis.id for hypothesis in judged if hypothesis.verdict == "INCOMPLETE"]:
        parts.append(f"{listing(waiting)} {'is' if len(waiting) == 1 else 'are'} incomplete.")
    return " ".join(parts)


def witnessed(attempt: Attempt) -> bool:
    return traits_of(attempt.registration.spec).witnessed


def retries(attempt: Attempt) -> dict[str, int]:
    """For every arm, the starts beyond each run's first."""
    by_arm = dict.fromkeys(attempt.registration.spec.arms, 0)
    for run in attempt.plan:
        by_arm[run.arm] += max(0, attempt.starts.get(run.run_id, 0) - 1)
    return by_arm


def warnings(report: ReportInput) -> Iterator[str]:
    """What nobody should miss who reads only the verdict."""
    attempt, judged = report.current.attempt, report.current.verdicts
    if report.earlier_attempts:
        outcomes = [
            f"{_number(e)} ({e.verdicts.verdict if e.verdicts else 'not run'})"
            for e in report.earlier_attempts
        ]
        yield f"This round was frozen before, as attempt{'s' if outcomes[1:] else ''} {listing(outcomes)}."
    # A new round number is as good a way to draw again as an amendment.
    repeats = [(f"attempt {_number(e)}", e) for e in report.earlier_attempts] + [
        (f"round {e.attempt.registration.number}", e)
        for e in report.earlier_rounds
        if e.verdicts and e.verdicts.verdict != "PASS"
    ]
    if same := [
        name for name, e in repeats if attempt.registration.same_arms_and_pins(e.attempt.registration)
    ]:
        yield (
            f"{listing(dict.fromkeys(same)).capitalize()} had the same arms and pinned files as this one. "
            "Each new draw of seeds gives the same code another chance to pass."
        )
    if judged is None:
        return
    suspects: dict[str, list[str]] = {}
    for finding in findings_of(report.current):
        for suspicion in _suspicions(finding):
            suspects.setdefault(suspicion, []).append(finding.judged.id)
    for suspicion, ids in suspects.items():
        yield f"For {listing(ids)}, {suspicion}"
    if judged.missing_runs:
        have = "has" if judged.missing_runs == 1 else "have"
        yield f"{judged.missing_runs:,} of {count(judged.run_count, 'run')} {have} no result yet."
    if any((by_arm := retries(attempt)).values()):
        counts = ", ".join(f"{times:,} for {arm}" for arm, times in by_arm.items())
        yield f"Some runs were started more than once. Retries per arm: {counts}."
    if not witnessed(attempt):
        yield "The runs were made elsewhere and imported. heldout did not witness them."


def _suspicions(finding: Finding) -> Iterator[str]:
    judged = finding.judged
    if tied := [s.scenario for s in judged.scenarios if s.all_tied]:
        yield (
            f"every pair is tied in {listing(tied)}. "
            f"Was a flag ignored, so that {judged.candidate} ran just as {judged.baseline} did?"
        )
    # Where an interval decides, the hypothesis's own sentence already asks this.
    constant = [s.scenario for s in judged.scenarios if s.constant]
    if constant and not finding.round.deterministic and not by_interval(finding.round, finding.hypothesis):
        yield f"neither arm varies across seeds in {listing(constant)}. Was the seed ignored?"


def visible_limits(report: ReportInput) -> Iterator[str]:
    """The limits that follow from the record itself."""
    attempt = report.current.attempt
    round = attempt.registration.spec
    tested = dict.fromkeys(name for h in round.hypotheses for name in round.scenarios_of(h))
    if few := [name for name in tested if round.seed_count(name) < FEW_SEEDS]:
        where = "every scenario" if len(few) == len(tested) > 1 else listing(few)
        yield f"There are fewer than {FEW_SEEDS} seeds in {where}. So few seeds say little about the spread."
    yield from point_rule(round)
    yield "No test sees rare blow-ups that its seeds miss."
    for finding in findings_of(report.current):
        if allowance := unseen_allowance(finding):
            yield f"{finding.judged.id} speaks of these seeds only. {allowance}"
    if round.correction == "holm":
        yield "Holm's correction adjusts the p-values, which decide. The intervals are unadjusted."
    if round.deterministic:
        yield "The author declared the runner deterministic, so results that never vary count as evidence."
    if report.earlier_attempts:
        tries = count(attempt.registration.attempt, "attempt")
        yield f"The error rate holds for one attempt. It is not corrected for {tries}."
    if any(retries(attempt).values()):
        yield "Some runs were retried. Retrying a noisy program selects results."
    if not witnessed(attempt):
        yield "The runner is external. Nothing shows that its results come from the frozen code and seeds."
    elif traits_of(round).own_program:
        yield (
            "Only the pinned files were frozen, and no other program, library or data that the runs used."
            if attempt.registration.pins
            else "No file is pinned, so nothing shows that the program stayed as it was at the freeze."
        )
    if witnessed(attempt) and any(not pin.copied for pin in attempt.registration.pins):
        yield "The record holds only the hash of large pinned files. Repeating a run needs the files too."
    if report.anchor.state != "before_results":
        yield f"There is no git anchor. {anchor_sentence(report)}"
    yield (
        "Whoever owns the folder could have tried several freezes in private copies and kept the best, or "
        "cut off the ledger's end. Git's history excludes neither. A cut shows only against a published seal."
    )


def point_rule(round: Round) -> Iterator[str]:
    if ids := [h.id for h in round.hypotheses if by_point(round, h)]:
        yield f"The point rule decides {listing(ids)}. It has no error control: noise alone can pass it."


def unseen_allowance(finding: Finding) -> str | None:
    """What the clean seeds of a `worst_seed` criterion still allow, in the scenario with the fewest."""
    clean = [(s.unseen_percent, s) for s in finding.judged.scenarios if s.unseen_percent is not None]
    if not clean:
        return None
    share, scenario = max(clean, key=lambda entry: entry[0])
    return (
        f"In {scenario.scenario}, {count(scenario.n, 'clean seed')} still "
        f"{'allows' if scenario.n == 1 else 'allow'} up to {number(share, 2)}% bad ones, at 95% confidence."
    )


def anchor_sentence(report: ReportInput) -> str:
    anchor = report.anchor
    commit = f"commit {(anchor.commit or '')[:12]}, {readable_time(anchor.time or '')}"
    return {
        "no_repository": "The study is not in a git repository.",
        "uncommitted": "The registration is not committed to git.",
        "before_results": f"Git shows the registration committed before any result ({commit}).",
        "not_before_results": f"Git shows the registration committed, but not before the results ({commit}).",
    }[anchor.state]


def readable_time(time: str) -> str:
    return time.replace("T", " ").replace("Z", " UTC")


def _number(entry: JudgedAttempt) -> str:
    return str(entry.attempt.registration.attempt)
