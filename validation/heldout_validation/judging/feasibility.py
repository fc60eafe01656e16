"""Refuses criteria that no outcome could pass, before a seed is spent on them."""

from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.spec.source import Source
from heldout_validation.judging.rule import Rule, holm_family
from heldout_validation.statistics.holm import holm


def check_criteria(source: Source) -> None:
    round = source.round
    best_p = holm({h.id: _least_p(round, h) for h in holm_family(round)})
    for index, hypothesis in enumerate(round.hypotheses):
        rule, path = Rule.of(round, hypothesis), ("hypotheses", index, "criterion")
        if cause := margin_fault(rule):
            raise source.error((*path, rule.criterion.kind), cause)
        scenario = min(round.scenarios_of(hypothesis), key=round.seed_count)
        seeds = round.seed_count(scenario)
        if seeds < rule.fewest_pairs:
            cause = f"{too_few_pairs(rule)}, and scenario {scenario!r} has {seeds}, so no outcome could pass"
            raise source.error(path, f"{cause}; hold out more seeds, or choose another test")
    # After the loop, since one member's lack of seeds also lifts the adjusted p of others.
    for index, hypothesis in enumerate(round.hypotheses):
        if best_p.get(hypothesis.id, 0) > round.alpha:
            raise source.error(
                ("hypotheses", index, "criterion"),
                f"with so few seeds, `wilcoxon` gives a p of {best_p[hypothesis.id]:.3g} at best after "
                f"Holm's correction, so no outcome could pass at this alpha; hold out more seeds",
            )


def margin_fault(rule: Rule) -> str | None:
    """Why the margin makes no sense, however many seeds there are."""
    if rule.relative and any(bound is not None and bound <= -100 for bound in rule.change_bounds):
        could = "pass" if rule.criterion.kind == "improves_by" else "fall below that bound"
        return (
            f"a positive value cannot drop by {rule.criterion.margin.value:g}%, so no outcome could {could}; "
            "use less than 100%, or an absolute margin"
        )
    if rule.has_p and rule.bounds[0] == rule.bounds[1]:
        return (
            "no interval lies inside a margin of zero, so no outcome could pass; "
            "give the largest change that would not matter"
        )
    return None


def too_few_pairs(rule: Rule) -> str:
    return f"`{rule.method}` needs at least {rule.fewest_pairs} pairs for a {100 * rule.level:g}% interval"


def _least_p(round: Round, hypothesis: Hypothesis) -> float:
    if hypothesis.criterion.test == "t":
        return 0.0
    return 0.5 ** min(map(round.seed_count, round.scenarios_of(hypothesis)))
