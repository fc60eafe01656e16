"""Refuses criteria that no outcome could pass, before a seed is spent on them."""

from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_prereg.spec.source import Source
from heldout_validation.judging.methods import Method, holm_family, method_for, unknown_test
from heldout_validation.judging.rule import Rule
from heldout_validation.runners.traits import traits_of
from heldout_validation.statistics.holm import holm


def check_criteria(source: Source) -> None:
    round = source.round
    for index, hypothesis in enumerate(round.hypotheses):
        if cause := unknown_test(hypothesis.criterion.test):
            raise source.error(("hypotheses", index, "criterion", "test"), cause)
        # A runner that names its metrics knows their good direction.
        if "better" not in hypothesis.model_fields_set and not traits_of(round).metrics:
            cause = f"say `better: lower` or `better: higher` for {hypothesis.metric!r}"
            raise source.error(("hypotheses", index), cause)
    best_p = holm({h.id: _least_p(round, h) for h in holm_family(round)})
    for index, hypothesis in enumerate(round.hypotheses):
        method, path = method_for(Rule.of(round, hypothesis)), ("hypotheses", index, "criterion")
        if cause := margin_fault(method):
            raise source.error((*path, hypothesis.criterion.kind), cause)
        scenario = min(round.scenarios_of(hypothesis), key=round.seed_count)
        seeds = round.seed_count(scenario)
        if seeds < method.fewest_pairs:
            cause = (
                f"{too_few_pairs(method)}, and scenario {scenario!r} has {seeds}, so no outcome could pass"
            )
            raise source.error(path, f"{cause}; hold out more seeds, or choose another test")
    # After the loop, since one member's lack of seeds also lifts the adjusted p of others.
    for index, hypothesis in enumerate(round.hypotheses):
        if best_p.get(hypothesis.id, 0) > round.alpha:
            raise source.error(
                ("hypotheses", index, "criterion"),
                f"with so few seeds, `{hypothesis.criterion.test}` gives a p of {best_p[hypothesis.id]:.3g} "
                "at best after Holm's correction, so no outcome could pass at this alpha; "
                "hold out more seeds",
            )


def margin_fault(method: Method) -> str | None:
    """Why the margin makes no sense, however many seeds there are."""
    rule = method.rule
    if (
        (margin := rule.criterion.margin)
        and margin.relative
        and any(bound is not None and bound <= -100 for bound in rule.scale.change_bounds)
    ):
        could = "pass" if rule.criterion.kind == "improves_by" else "fall below that bound"
        return (
            f"a positive value cannot drop by {margin.value:g}%, so no outcome could {could}; "
            "use less than 100%, or an absolute margin"
        )
    if method.has_p and method.scale.bounds[0] == method.scale.bounds[1]:
        return (
            "no interval lies inside a margin of zero, so no outcome could pass; "
            "give the largest change that would not matter"
        )
    return None


def too_few_pairs(method: Method) -> str:
    level = 100 * method.rule.level
    return f"`{method.name}` needs at least {method.fewest_pairs} pairs for a {level:g}% interval"


def _least_p(round: Round, hypothesis: Hypothesis) -> float:
    seeds = min(map(round.seed_count, round.scenarios_of(hypothesis)))
    return method_for(Rule.of(round, hypothesis)).least_p(seeds)
