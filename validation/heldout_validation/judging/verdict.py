"""The verdict on one sample."""

from dataclasses import replace
from typing import NamedTuple

from heldout_validation.judging.judged import Comparison, Reason
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.power import MOST_SEEDS, unseen_share

SEED_IGNORED = (
    "Neither arm varies across seeds. Was the seed ignored? "
    "If the results are meant not to depend on it, say `deterministic: true`."
)


class Failure(NamedTuple):
    reason: Reason
    detail: str | None = None


def failure(sample: Sample) -> Failure | None:
    """Why the sample does not meet its criterion; None if it does."""
    return _failure_of_interval(sample) if sample.rule.has_p else _failure_of_figure(sample)


def judge_sample(sample: Sample, family: int = 0) -> Comparison:
    """The verdict with its figures. Seeds are planned for a Holm family of that size, if any."""
    rule, interval, failed = sample.rule, sample.interval, failure(sample)
    harm = rule.worse * sample.differences
    tested = rule.has_p and sample.n > 1 and not sample.seed_ignored
    comparison = Comparison(
        verdict="FAIL" if failed else "PASS",
        reason=failed.reason if failed else None,
        detail=failed.detail if failed else None,
        n=sample.n,
        estimate=rule.change(sample.estimate),
        interval=None if interval is None else (rule.change(interval[0]), rule.change(interval[1])),
        level=rule.level,
        p_value=sample.p_value if tested else None,
        worst=rule.change(sample.worst),
        wins=int((harm < 0).sum()),
        ties=int((harm == 0).sum()),
        losses=int((harm > 0).sum()),
        all_tied=not harm.any(),
        constant=sample.constant,
        unseen_percent=100 * unseen_share(sample.n) if rule.method == "worst_seed" and not failed else None,
    )
    if not tested or comparison.reason != "inconclusive":
        return comparison
    needed = PowerModel.of([sample], family).seeds_needed(at_least=sample.n + 1)
    if needed is None:
        return replace(comparison, detail=comparison.detail or _out_of_reach(sample))
    return replace(comparison, seeds_needed=needed)


def _failure_of_interval(sample: Sample) -> Failure | None:
    if sample.interval is None:
        return Failure("inconclusive", "The pairs are too few for an interval at this level.")
    if sample.seed_ignored:
        return Failure("inconclusive", SEED_IGNORED)
    rule = sample.rule
    (start, end), (low, high) = sample.interval, rule.bounds
    inside, rejected = rule.admits(start) and rule.admits(end), sample.p_value <= rule.alpha
    # Interval and p can differ only on ties and rounding. Then the more cautious of the two counts.
    if inside and rejected:
        return None
    if start == end and start in (low, high):
        return Failure("refuted", "The change is exactly on the margin, and the criterion excludes that.")
    if start >= high or end <= low:
        return Failure("refuted")
    if inside:
        return Failure(
            "inconclusive", "The interval clears the margin, but with these ties p is above alpha."
        )
    if rejected:
        return Failure("inconclusive", "Although p is within alpha, the interval reaches the margin.")
    return Failure("inconclusive")


def _failure_of_figure(sample: Sample) -> Failure | None:
    rule = sample.rule
    figure = sample.worst if rule.method == "worst_seed" else sample.estimate
    if rule.admits(figure):
        return None
    return Failure("refuted", "There is no change, so there is no improvement." if figure == 0 else None)


def _out_of_reach(sample: Sample) -> str:
    if sample.rule.admits(sample.estimate):
        return f"The estimate is so near the margin that {MOST_SEEDS:,} seeds would not be enough."
    return "The estimate itself does not meet the criterion: if it is right, no number of seeds would pass."
