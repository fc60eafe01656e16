"""The verdict on one sample, with its figures."""

from dataclasses import replace

from heldout_validation.judging.judged import Comparison
from heldout_validation.judging.methods.base import Assessment, Method
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.power import MOST_SEEDS
from heldout_validation.statistics.student import unseen_chance


def comparison_of(method: Method, sample: Sample, assessment: Assessment) -> Comparison:
    """The assessment as users see it."""
    rule, change = method.rule, method.scale.change
    estimate, interval, p_value, failed = assessment
    details = [failed and failed.detail, interval and method.remark(sample)]
    comparison = Comparison(
        verdict="FAIL" if failed else "PASS",
        reason=failed.reason if failed else None,
        detail=" ".join(detail for detail in details if detail) or None,
        method=method.name,
        n=sample.n,
        planned=sample.n,
        estimate=None if estimate is None else change(estimate),
        interval=None if interval is None else (change(interval[0]), change(interval[1])),
        level=rule.level,
        p_value=p_value,
        worst=rule.scale.pair_change(sample.worst),
        constant=sample.constant,
        unseen_percent=100 * unseen_chance(sample.n) if method.decided_by == "worst" and not failed else None,
        warnings=tuple(method.doubts(sample)) if rule.rules.warns and method.has_p and not failed else (),
    )
    if rule.one_arm:
        return replace(comparison, standard_error=method.standard_error(sample) if sample.seeds > 1 else None)
    harm = rule.harm(sample.differences)
    wins, ties, losses = (int(pairs.sum()) for pairs in (harm < 0, harm == 0, harm > 0))
    return replace(comparison, wins=wins, ties=ties, losses=losses, all_tied=ties == sample.n)


def with_seeds_needed(comparison: Comparison, method: Method, sample: Sample, family: int = 0) -> Comparison:
    """Adds what a new round would need, if this one was inconclusive, in a Holm family of that size."""
    if comparison.p_value is None or comparison.reason != "inconclusive":
        return comparison
    needed = PowerModel([sample], family).seeds_needed(at_least=sample.seeds + 1)
    if needed is not None or (estimate := method.estimate(sample)) is None:
        return replace(comparison, seeds_needed=needed)
    if method.admits(estimate):
        why = f"The estimate is so near the margin that a new round would need over {MOST_SEEDS:,} seeds."
    else:
        why = "The estimate itself misses the margin, so it gives no count of seeds. A pass is not ruled out."
    return replace(comparison, detail=f"{comparison.detail or ''} {why}".lstrip())
