"""The verdict on one sample."""

from dataclasses import replace

from heldout_validation.judging.judged import Comparison
from heldout_validation.judging.methods import method_for
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.power import MOST_SEEDS, unseen_share


def judge_sample(sample: Sample, family: int = 0) -> Comparison:
    """The verdict with its figures. Seeds are planned for a Holm family of that size, if any."""
    rule, method = sample.rule, method_for(sample.rule)
    estimate, interval, p_value, failed = method.assess(sample)
    harm, change = rule.worse * sample.differences, method.scale.change
    comparison = Comparison(
        verdict="FAIL" if failed else "PASS",
        reason=failed.reason if failed else None,
        detail=failed.detail if failed else None,
        method=method.name,
        n=sample.n,
        estimate=None if estimate is None else change(estimate),
        interval=None if interval is None else (change(interval[0]), change(interval[1])),
        level=rule.level,
        p_value=p_value,
        worst=rule.scale.change(sample.worst),
        wins=int((harm < 0).sum()),
        ties=int((harm == 0).sum()),
        losses=int((harm > 0).sum()),
        all_tied=not harm.any(),
        constant=sample.constant,
        unseen_percent=100 * unseen_share(sample.n) if method.decided_by == "worst" and not failed else None,
    )
    if p_value is None or comparison.reason != "inconclusive":
        return comparison
    needed = PowerModel([sample], family).seeds_needed(at_least=sample.n + 1)
    if needed is None:
        promising = estimate is not None and method.admits(estimate)
        return replace(comparison, detail=comparison.detail or _out_of_reach(promising))
    return replace(comparison, seeds_needed=needed)


def _out_of_reach(promising: bool) -> str:
    if promising:
        return f"The estimate is so near the margin that {MOST_SEEDS:,} seeds would not be enough."
    return "The estimate itself does not meet the criterion: if it is right, no number of seeds would pass."
