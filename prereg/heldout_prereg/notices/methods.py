"""Notices about statistical methods and their assumptions.

A fact's subject is a hypothesis, and its figure `scenario`, if it has one, says where it was noticed.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from heldout_prereg.notices.base import Fact, Level, Wording
from heldout_prereg.wording import abridged, listing

_MAX_PLACES = 6


def _placed(level: Level, say: str | Callable[..., str]) -> Wording:
    """`H1 in a and b; H2: ` and then a sentence, which is a template or a function of the other figures."""

    def line(facts: Sequence[Fact]) -> str:
        places: dict[str, dict[str, list[str]]] = {}
        for fact in facts:
            figures = dict(fact.figures)
            scenario = figures.pop("scenario", None)
            sentence = say(**figures) if callable(say) else say.format_map(figures)
            places.setdefault(sentence, {}).setdefault(fact.subject, []).extend(filter(None, [scenario]))
        worded = (replace(facts[0], figures={"text": _at(at, text)}) for text, at in places.items())
        return Wording(level, "{text}").line(list(worded))

    return Wording(level, line)


def _at(scenarios: dict[str, list[str]], sentence: str) -> str:
    places = (f"{subject} in {listing(names)}" if names else subject for subject, names in scenarios.items())
    where = "; ".join(abridged(places, _MAX_PLACES))
    return f"{where}: {sentence}" if where else sentence


def chance_text(power: float) -> str:
    """Rounded down, so that too little power never reads as the target."""
    return "under 1%" if power < 0.01 else "over 99%" if power > 0.99 else f"{int(100 * power)}%"


def chance_sentence(power: float) -> str:
    return f"Going by the pilot, the planned seeds pass with a chance of {chance_text(power)}."


def _later_seeds(n: int, recorded: int, reason: str) -> str:
    outcomes = {"refuted": "would refute it", "inconclusive": "would be inconclusive"}
    outcome = outcomes.get(reason, "cannot be judged, since a later run has no usable result")
    return f"It passed at a look of {n:,} seeds, but all {recorded:,} on record {outcome}."


def _censored(metric: str, limit: float, counts: dict[str, int], seeds: int) -> str:
    by_arm = listing(f"{runs:,} of {seeds:,} with {arm}" for arm, runs in counts.items())
    return (
        f"The claim is about capped values: {metric} counts at most as {limit:,.12g}. "
        f"Runs at that limit: {by_arm}."
    )


def _too_few_seeds(power: float, needed: int | None) -> str:
    chance = chance_sentence(power)
    if needed is None:
        return f"{chance} Its estimate does not clear the margin by enough to give a count of seeds."
    return f"{chance} They are too few: 80% power takes about {needed:,} per scenario."


WORDINGS: dict[str, Wording] = {
    # Of a pass.
    "means-disagree": _placed(
        "warning",
        "The arms' plain means contradict the pass, which speaks only of the pairs' typical ratio. For a "
        "claim about the mean, use `average: arithmetic` in the next round, in each scenario.",
    ),
    "typical-seed-only": _placed(
        "warning",
        "The plain mean contradicts the pass, which speaks only of the typical seed. "
        "In the next round, use `test: t` for a claim about the mean.",
    ),
    "skewed": _placed(
        "warning",
        "The results are skewed, and the pass would not survive Hall's correction for that. In the next "
        "round, use `share_of_seeds` or, for two arms in each scenario, `test: bounded` with a `cap`.",
    ),
    "bound-beyond-rates": _placed(
        "warning",
        "The metric holds only 0 and 1, and no such results could miss this criterion. If it was meant "
        "in percent, write a share in the next round, such as 0.05 for 5%, and declare `type: binary`.",
    ),
    "two-values": _placed(
        "warning",
        "The metric takes only the values {low:g} and {high:g}, and this test passes an outcome of yes or "
        "no far too often. If it is one, give it as 0 or 1 in the next round, with `type: binary` and the "
        "margin or bound as a share, such as 0.05 for 5%.",
    ),
    "later-seeds-disagree": _placed("warning", _later_seeds),
    "mostly-censored": _placed(
        "warning",
        "On half the seeds or more every run is at `censor_at`, where no difference can show, so the pass "
        "rests on few results. In the next round, raise the limit.",
    ),
    "passed-by-older-rules": _placed(
        "warning",
        "It passed under verdict rules {frozen}, with which it was frozen. Rules {today}, which are stricter "
        "on outcomes of 0 or 1 and on counts that mostly tie, would not pass it.",
    ),
    # Of any verdict.
    "refuted-by-older-rules": _placed(
        "note",
        "It was refuted under verdict rules {frozen}, with which it was frozen. Rules {today}, which allow "
        "for the number of scenarios and for rare large gains, would not refute it.",
    ),
    "all-tied": _placed(
        "warning", "Every pair is tied. Was a flag ignored, so that {candidate} ran just as {baseline} did?"
    ),
    "constant-results": _placed("warning", "The results do not vary across seeds. Was the seed ignored?"),
    "same-in-every-run": _placed(
        "note",
        "Every seed gave the same result. That counts as evidence here, so make sure that the seed and the "
        "arms' parameters reach the program.",
    ),
    "censored": _placed("note", _censored),
    # Of a plan.
    "few-seeds-in-average": _placed(
        "warning",
        "With fewer than {enough} seeds in a scenario, the test of an average can pass a false claim more "
        "often than alpha says. Hold out at least {enough} in each.",
    ),
    "looks-cannot-stop": Wording(
        "warning",
        "`point` and `worst_seed` claims need all seeds, so no look stops the scenarios of {subject}.",
    ),
    "futility-unused": Wording(
        "warning",
        "`futility` acts from a quarter of the seeds on, and {subject} has no such look before its end.",
    ),
    "too-few-seeds": _placed("warning", _too_few_seeds),
    "pilot-unusable": _placed(
        "warning", "A run of the pilot had no usable result. One such held-out run fails the claim for good."
    ),
}
