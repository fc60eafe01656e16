"""What a pilot on the design seeds says about the held-out seeds to plan. Never a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_validation.judging.judged import PilotAssessment, PilotHypothesis, PilotScenario, SeedRange
from heldout_validation.judging.methods import Method, holm_family, method_for
from heldout_validation.judging.methods.base import SEED_IGNORED
from heldout_validation.judging.pairing import Gap, Pairing, ResultTable
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.statistics.power import MOST_SEEDS, TARGET_POWER


def assess_pilot(round: Round, plan: Sequence[Run], results: Mapping[str, Result]) -> PilotAssessment:
    """`plan` and `results` are the pilot's; the planned held-out seeds are read from `round`."""
    table, family = ResultTable(plan, results), len(holm_family(round))
    return PilotAssessment(tuple(_hypothesis(round, each, table, family) for each in round.hypotheses))


def _hypothesis(round: Round, hypothesis: Hypothesis, table: ResultTable, family: int) -> PilotHypothesis:
    rule, baseline = Rule.of(round, hypothesis), round.arms_of(hypothesis)[0]
    method = method_for(rule)
    pairings = {
        name: table.pair(method, name, baseline, hypothesis.candidate, hypothesis.metric)
        for name in round.scenarios_of(hypothesis)
    }
    assessed = PilotHypothesis(
        id=hypothesis.id,
        metric=hypothesis.metric,
        relative=rule.relative,
        pair_relative=rule.relative,
        scenarios=tuple(_scenario(method, name, pairings[name], round.seed_count(name)) for name in pairings),
        seeds=None,
        power=None,
        too_few=False,
        advice="",
    )
    samples = []
    for name, pairing in pairings.items():
        sample = pairing.outcome
        if isinstance(sample, Gap) or sample.n < 2 or (method.has_p and sample.seed_ignored):
            return replace(assessed, advice=f"Scenario {name} gives no spread to plan seeds by.")
        samples.append(sample)
    model = PowerModel(samples, family)
    power = model.chance([scenario.planned for scenario in assessed.scenarios])
    chance = f"Going by the pilot, the planned seeds pass with a chance of {_chance(power)}."
    if method.decided_by == "worst":
        return replace(assessed, power=power, advice=f"Each further seed makes `worst_seed` harder. {chance}")
    seeds = model.seed_range()
    advice = f"{_need(method, seeds, dict(zip(pairings, samples, strict=True)))} {chance}"
    too_few = power < TARGET_POWER
    if too_few and seeds.likely:
        advice += " They are too few."
    return replace(assessed, seeds=seeds, power=power, too_few=too_few, advice=advice)


def _scenario(method: Method, name: str, pairing: Pairing, planned: int) -> PilotScenario:
    sample, n = pairing.outcome, len(pairing.pairs)
    if isinstance(sample, Gap):
        return PilotScenario(scenario=name, n=n, planned=planned, detail=sample.detail)
    rule, detail = sample.rule, None
    if n < 2:
        detail = "One design seed shows no spread: use at least three."
    elif sample.seed_ignored:
        detail = SEED_IGNORED
    elif not sample.differences.any():
        detail = "The arms are equal on every seed. Was a parameter ignored?"
    return PilotScenario(
        scenario=name,
        n=n,
        planned=planned,
        estimate=None if (estimate := method.estimate(sample)) is None else method.scale.change(estimate),
        spread=sample.spread * (100 if rule.relative else 1) if n > 1 else None,
        worst=rule.scale.change(sample.worst),
        detail=detail,
    )


def _need(method: Method, seeds: SeedRange, samples: Mapping[str, Sample]) -> str:
    goal = f"{TARGET_POWER:.0%} power"
    if seeds.likely is None:
        missed = next(
            (name for name, sample in samples.items() if not method.admits(method.estimate(sample) or 0)),
            None,
        )
        cause = (
            f"The pilot's change is too near the margin for {goal} with {MOST_SEEDS:,} seeds"
            if missed is None
            else f"The pilot's change in {missed} does not clear the margin, which more seeds do not mend"
        )
        return f"{cause}; if the pilot was unlucky, {seeds.low:,} may do." if seeds.low else f"{cause}."
    lead = f"Seeds per scenario for {goal}: {seeds.low:,}"
    if seeds.low == seeds.high:
        return f"{lead}."
    span = f"to {seeds.high:,}" if seeds.high else "or more (this pilot gives no upper end)"
    return f"{lead} {span}; {seeds.likely:,} if the pilot is exactly right."


def _chance(power: float) -> str:
    """Rounded down, so that too little power never reads as the target."""
    return "under 1%" if power < 0.01 else "over 99%" if power > 0.99 else f"{int(100 * power)}%"
