"""Where a verdict comes from: the size of the plan, who chose the seeds, and what git shows."""

from collections.abc import Iterator

from heldout_prereg.record.views import Anchor, Attempt
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import count
from heldout_reports.model.inputs import JudgedAttempt
from heldout_reports.sections.sentences import unit_noun
from heldout_reports.text import command
from heldout_validation.runners.traits import traits_of

OWN_PHRASE = ("--phrase", "your own words", "--by", "your name")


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
    seeds = sum(map(round.seed_count, round.scenarios))
    return seeds, seeds * len(round.arms)


def totals(entry: JudgedAttempt) -> str:
    """The size of the plan, and what its looks saved."""
    round = entry.attempt.registration.spec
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
