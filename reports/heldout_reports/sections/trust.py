"""How far a verdict can be trusted: its scope and error rate, the plan's size, who chose the seeds, and git.

All this is said of every round, where a notice holds only for some.
"""

from collections.abc import Iterator
from decimal import ROUND_UP, Context

from heldout_prereg.record.views import Anchor, Attempt
from heldout_prereg.spec.cases import Pool
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count, listing
from heldout_reports.model.inputs import JudgedAttempt, ReportInput
from heldout_reports.numbers import exact
from heldout_reports.sections.findings import Finding, findings_of
from heldout_reports.sections.sentences import shared, unit_noun
from heldout_reports.text import command
from heldout_validation.judging import words_of
from heldout_validation.runners.traits import traits_of

_ROUNDED_UP = Context(prec=2, rounding=ROUND_UP)
_READABLE = "An author can read the pool. heldout knows only whether it ran these items before the freeze."
_UNPROVEN = (
    "Nothing rules out other freezes in private copies or, without a published seal, a cut-off record."
)
OWN_PHRASE = ("--phrase", "your own words", "--by", "your name")


def topics(report: ReportInput) -> dict[str, str]:
    """A few sentences for each topic on which there is something to say."""
    entry, round = report.current, report.current.round
    where = "" if len(round.drawn) == len(round.scenarios) else f", in {listing(round.drawn)}"
    picks = f" Each seed picks one {unit_noun(round, round.drawn)}{where}." if round.drawn else ""
    said = {
        "Scope": " ".join(scope(entry)),
        "Pool": _READABLE if round.pools else "",
        "Chance": " ".join([error_rate(entry), *assumptions(entry)]),
        "Size": totals(entry),
        "Code": " ".join(_code(entry.attempt)),
        "Seeds": seeds_sentence(entry.attempt) + picks,
        "Git": f"{anchor_sentence(report.anchor)} {_UNPROVEN}",
    }
    return {topic: text for topic, text in said.items() if text}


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
        return f"{what}, on average over these {len(names):,} scenarios: neither each one, nor others"
    return f"{what}, taken together and not one by one" if drawn else f"{what}, and no other scenario"


def error_rate(entry: JudgedAttempt) -> str:
    """How often luck alone would pass a false claim."""
    round = entry.round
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
        if shown := unpinned(round):
            yield f"They also see {listing(shown, len(shown))}: unpinned, and so free to change."
    elif traits.witnessed and registration.pins:
        yield "Runs start in place, in the author's folder. Only the pinned files were frozen."
    elif traits.own_program:
        yield "Runs start in place. No file is pinned, so the program was free to change after the freeze."
    yield from (f"Arm {arm} is commit {commit}." for arm, commit in registration.commits.items())


def witnessed(attempt: Attempt) -> bool:
    return traits_of(attempt.registration.spec).witnessed


def unpinned(round: Round) -> list[str]:
    given = round.runner.get("unpinned")
    return list(map(str, given)) if isinstance(given, list) else []


def seeds_sentence(attempt: Attempt) -> str:
    """Who chose the seeds, and what that does and does not prove."""
    registration, draw = attempt.registration, attempt.draw
    if beacon := registration.beacon:
        origin = f"The seeds {'came' if draw else 'will come'} from round {beacon.round}"
        if beacon.facts:
            return (
                f"{origin} of a beacon, with a key or a timestamp root that heldout does not ship, which "
                "proves nothing to a reader who does not trust that key and root."
            )
        return (
            f"{origin} of the public drand beacon, due only after the plan had been timestamped: that proves "
            "that the plan came before its seeds."
        )
    if draw:
        return (
            f"The seeds follow from the frozen plan and the phrase “{draw.phrase}”, recorded as chosen by "
            f"{draw.by}: if they chose it after seeing the digest, they know that the author could not pick "
            "the seeds, but others need their word for it, and a phrase that the author typed proves nothing."
        )
    if registration.seed_source == "challenge":
        return (
            "The seeds are not drawn yet: they will follow from a phrase that another person chooses after "
            "seeing the digest, and a phrase that the author typed would prove nothing."
        )
    return "The freeze drew random seeds on the author's machine, so an honest author cannot tune to them."


def anchor_sentence(anchor: Anchor) -> str:
    commit = f"commit {(anchor.commit or '')[:12]}, {readable_time(anchor.time or '')}"
    return {
        "no_repository": "The study is not in a git repository.",
        "uncommitted": "The registration is not committed to git.",
        "before_results": f"Git shows the registration committed before any result ({commit}).",
        "not_before_results": f"Git shows the registration committed, but not before the results ({commit}).",
        "unknown": f"Git cannot tell whether the registration came before the results: {anchor.reason}.",
    }[anchor.state]


def planned_size(round: Round) -> tuple[int, int]:
    """Seeds and runs. The plan itself is empty until the seeds are drawn."""
    return sum(map(round.seed_count, round.scenarios)), round.run_count


def totals(entry: JudgedAttempt) -> str:
    """The size of the plan, and what its looks saved."""
    round = entry.round
    seeds, runs = planned_size(round)
    # A test has only its own scenario's seeds, which the total would overstate.
    counts, noun = [round.seed_count(name) for name in round.scenarios], unit_noun(round)
    span = " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))
    where = f" in {len(counts):,} scenarios ({span} in each)" if counts[1:] else ""
    plan = f"{'at most ' if round.seeds.looks else ''}{count(runs, 'run')}"
    parts, attempt = [f"The plan has {plan} on {count(seeds, f'held-out {noun}')}{where}."], entry.attempt
    if entry.verdicts:
        clean = witnessed(attempt) and not attempt.kills and max(attempt.starts.values()) == 1
        parts.append(f"No {noun} was dropped or replaced{', and no run retried' if clean else ''}.")
    return " ".join([*parts, *early_stops(entry)])


def early_stops(entry: JudgedAttempt) -> Iterator[str]:
    if (judged := entry.verdicts) and judged.runs_saved:
        yield f"Stopping at planned looks saved {judged.runs_saved:,} of {count(judged.run_count, 'run')}."


def replicate_command(file_name: str) -> str:
    return command("replicate", file_name, *OWN_PHRASE)


def readable_time(time: str) -> str:
    return time.replace("T", " ").replace("Z", " UTC")
