"""How far a verdict can be trusted: what holds for every round, where a notice holds only for some."""

from collections.abc import Iterator
from decimal import ROUND_UP, Context

from heldout_prereg.record.views import Attempt
from heldout_prereg.spec.cases import Pool
from heldout_prereg.wording import listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.numbers import exact
from heldout_reports.sections import provenance
from heldout_reports.sections.findings import Finding, findings_of, shared
from heldout_reports.sections.sentences import unit_noun
from heldout_validation.judging import words_of
from heldout_validation.runners.traits import traits_of

_ROUNDED_UP = Context(prec=2, rounding=ROUND_UP)
_READABLE = "An author can read the pool. heldout knows only whether it ran these items before the freeze."
_UNPROVEN = (
    "Nothing rules out other freezes in private copies or, without a published seal, a cut-off record."
)


def trust(report: ReportInput) -> dict[str, str]:
    """A few sentences for each topic on which there is something to say."""
    entry, round = report.current, report.current.attempt.registration.spec
    where = "" if len(round.drawn) == len(round.scenarios) else f", in {listing(round.drawn)}"
    picks = f" Each seed picks one {unit_noun(round, round.drawn)}{where}." if round.drawn else ""
    topics = {
        "Scope": " ".join(scope(entry)),
        "Pool": _READABLE if round.pools else "",
        "Chance": " ".join([error_rate(entry), *assumptions(entry)]),
        "Size": provenance.totals(entry),
        "Code": " ".join(_code(entry.attempt)),
        "Seeds": provenance.seeds_sentence(entry.attempt) + picks,
        "Git": f"{provenance.anchor_sentence(report.anchor)} {_UNPROVEN}",
    }
    return {topic: text for topic, text in topics.items() if text}


def scope(entry: JudgedAttempt) -> Iterator[str]:
    covered = shared({finding.judged.id: [covers(finding)] for finding in _passed(entry)})
    for what, ids in covered.items():
        subject = "Each PASS" if len(covered) == 1 and ids[1:] else f"The PASS of {listing(ids)}"
        yield f"{subject} covers {what}."


def _passed(entry: JudgedAttempt) -> list[Finding]:
    return [finding for finding in findings_of(entry) if finding.judged.verdict == "PASS"]


def covers(finding: Finding) -> str:
    """What a pass of the hypothesis speaks of."""
    round, names = finding.round, finding.round.scenarios_of(finding.hypothesis)
    if not finding.by_interval:
        return f"only the {finding.noun}s that were run"
    drawn = [each for name in names for each in round.drawn.get(name, {}).values()]
    kinds = {
        "new seeds of these fixed scenarios": any(name not in round.drawn for name in names),
        "new cases from these ranges": any(not isinstance(each, Pool) for each in drawn),
        "items like these": any(isinstance(each, Pool) for each in drawn),
    }
    what = listing(kind for kind, is_covered in kinds.items() if is_covered)
    if finding.hypothesis.across:
        return (
            f"{what}, on average over these {len(names):,} scenarios: neither each one, nor others like them"
        )
    return f"{what}, taken together and not one by one" if drawn else f"{what}, and no other scenario"


def error_rate(entry: JudgedAttempt) -> str:
    """How often luck alone would pass a false claim."""
    round = entry.attempt.registration.spec
    tested = [h.id for h in round.hypotheses if words_of(round, h).decided_by == "interval"]
    if not tested:
        return "No claim here has a known error rate."
    corrected = round.correction == "holm" and tested[1:]
    which = f", for {listing(tested)}" if len(tested) < len(round.hypotheses) else ""
    looks = ", over all planned looks together" if round.seeds.looks else ""
    text = (
        f"If the test's assumptions hold, luck passes {'even one' if corrected else 'a'} false claim in at "
        f"most {exact(100 * round.alpha)}% of tries{looks}{which}"
    )
    if corrected and round.seeds.looks:
        text += ", by Bonferroni's correction, which gives each claim an equal share"
    elif tested[1:] and not corrected:
        text += f", uncorrected for testing {len(tested):,} claims"
    return f"{text}."


def assumptions(entry: JudgedAttempt) -> Iterator[str]:
    """What the passes rest on, and what the one with the fewest seeds may have missed."""
    passed = _passed(entry)
    assumed = shared({f.judged.id: [f.judged.assumption] for f in passed if f.judged.assumption})
    for what, ids in assumed.items():
        yield f"{listing(ids)} {'assume' if ids[1:] else 'assumes'} {what}."
    if unseen := [finding for finding in passed if finding.judged.unseen_percent]:
        finding = max(unseen, key=lambda each: each.judged.unseen_percent or 0)
        share = _ROUNDED_UP.create_decimal_from_float(finding.judged.unseen_percent or 0)
        yield f"Up to {share:f}% of {finding.noun}s may be worse than the worst one seen (95% confidence)."


def _code(attempt: Attempt) -> Iterator[str]:
    registration = attempt.registration
    round, traits = registration.spec, traits_of(registration.spec)
    if round.runs_from_copy and (traits.own_program or registration.pins):
        yield "Runs see a private copy of the pinned files. Installed programs and libraries are not frozen."
        if unpinned := provenance.unpinned(round):
            yield f"They also see {listing(unpinned, len(unpinned))}: unpinned, and so free to change."
    elif traits.witnessed and registration.pins:
        yield "Runs start in place, in the author's folder. Only the pinned files were frozen."
    elif traits.own_program:
        yield "Runs start in place. No file is pinned, so the program was free to change after the freeze."
    yield from (f"Arm {arm} is commit {commit}." for arm, commit in registration.commits.items())
