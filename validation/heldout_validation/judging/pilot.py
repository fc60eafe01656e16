"""What a pilot on the design seeds says about the held-out seeds to plan. Never a verdict."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from heldout_prereg.notices import Fact
from heldout_prereg.notices.methods import chance_sentence
from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_validation.judging.claims import Claim, claims_of
from heldout_validation.judging.judged import PilotAssessment, PilotHypothesis, PilotScenario, SeedRange
from heldout_validation.judging.look_plans import look_plan
from heldout_validation.judging.methods import holm_family, method_for, scales_of
from heldout_validation.judging.methods.base import SEED_IGNORED
from heldout_validation.judging.pairing import Gap, Pairing, ResultTable
from heldout_validation.judging.planning import PowerModel, effective_seeds, forecast
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.versions import RULES_VERSION
from heldout_validation.statistics.differences import all_equal
from heldout_validation.statistics.power import MOST_SEEDS, TARGET_POWER


def assess_pilot(round: Round, plan: Sequence[Run], results: Mapping[str, Result]) -> PilotAssessment:
    """`plan` and `results` are the pilot's; the planned held-out seeds are read from `round`."""
    table, family = ResultTable(plan, results), len(holm_family(round))
    assessed, samples, facts = [], {}, list[Fact]()
    for name, claims in claims_of(round, RULES_VERSION, round.seed_count).items():
        first = claims[0]
        pairings = {
            scenario: table.pair(first.rule, scenario, first.arms, first.hypothesis.metric)
            for scenario in round.scenarios_of(first.hypothesis)
        }
        hypothesis, samples[name] = _hypothesis(round, claims, pairings, family)
        assessed.append(hypothesis)
        facts += (
            Fact("pilot-unusable", name, {"scenario": scenario})
            for scenario, pairing in pairings.items()
            if isinstance(pairing.outcome, Gap) and pairing.outcome.final
        )
    looks = look_plan(round, assessed, samples) if all(samples.values()) else None
    facts += (
        Fact("too-few-seeds", each.id, {"power": each.power, "needed": each.seeds and each.seeds.likely})
        for each in assessed
        if each.too_few
    )
    return PilotAssessment(tuple(assessed), looks, facts=tuple(facts))


def _hypothesis(
    round: Round, claims: list[Claim], pairings: dict[str, Pairing], family: int
) -> tuple[PilotHypothesis, list[Sample]]:
    """With a sample for each claim, or with none if one of them gives no spread."""
    hypothesis, rule = claims[0].hypothesis, claims[0].rule
    method, scales = method_for(rule), scales_of(round, hypothesis)
    assessed = PilotHypothesis(
        id=hypothesis.id,
        metric=hypothesis.metric,
        relative=scales.relative,
        pair_relative=scales.pair_relative,
        scenarios=tuple(_scenario(rule, name, pairings[name], round.seed_count(name)) for name in pairings),
        seeds=None,
        power=None,
        too_few=False,
        advice="",
    )
    by_scenario = []
    for name, pairing in pairings.items():
        sample = pairing.outcome
        if isinstance(sample, Gap) or sample.n < 2 or (method.has_p and sample.seed_ignored):
            return replace(assessed, advice=f"Scenario {name} gives no spread to plan seeds by."), []
        by_scenario.append(sample)
    samples = [Sample.joining(by_scenario)] if rule.across else by_scenario
    places = dict(zip(["the scenarios' average"] if rule.across else pairings, samples, strict=True))
    flawless = [place for place, sample in places.items() if _seems_certain(sample)]
    if alike := [place for place in flawless if not _has_spread(places[place])]:
        advice = f"For {alike[0]}, every design seed gave the same {'value' if rule.one_arm else 'change'}"
        return replace(assessed, advice=f"{advice}, so there is no spread to plan seeds by. Add more."), []
    model, both = PowerModel(samples, family), list(zip(claims, samples, strict=True))
    if round.seeds.looks:
        power = math.prod(forecast(claim.design, sample).passed[-1] for claim, sample in both)
    else:
        power = model.chance([effective_seeds(claim.design.seeds[-1], sample) for claim, sample in both])
    chance = chance_sentence(power)
    if method.decided_by == "worst":
        advice = f"Each further seed makes `worst_seed` harder. {chance}"
        return replace(assessed, power=power, advice=advice), samples
    seeds, too_few = model.seed_range(), power < TARGET_POWER
    if flawless and seeds.likely and not too_few:
        unknown = f"No design seed missed in {flawless[0]}, so the pilot cannot tell the chance of a pass."
        return replace(assessed, seeds=seeds, advice=f"{_need(seeds)} {unknown}"), []
    if seeds.likely and seeds.high is None and not too_few:
        chance = "The planned seeds are enough if the pilot's figure is the true one, but it may be luck."
    advice = f"{_need(seeds) if seeds.likely else _miss(seeds, places)} {chance}"
    if too_few and seeds.likely:
        advice += " They are too few."
    return replace(assessed, seeds=seeds, power=power, too_few=too_few, advice=advice), samples


def _seems_certain(sample: Sample) -> bool:
    """Whether more seeds like these could not fail, which a few seeds can suggest by chance."""
    margins = method_for(sample.rule, sample).standardised_margins(sample)
    return not sample.certain and min(margins) == math.inf


def _has_spread(sample: Sample) -> bool:
    """Whether the changes in a sample that seems certain differ, though they all count alike."""
    return method_for(sample.rule, sample).is_exact and not all_equal(sample.differences, sample.noise)


def _scenario(rule: Rule, name: str, pairing: Pairing, planned: int) -> PilotScenario:
    sample, n, worst_pairs = pairing.outcome, len(pairing.pairs), pairing.worst_pairs(rule)
    if isinstance(sample, Gap):
        return PilotScenario(
            scenario=name, n=n, planned=planned, detail=sample.detail, worst_pairs=worst_pairs
        )
    method, detail = method_for(replace(rule, across=False), sample), None
    if n < 2:
        detail = "One design seed shows no spread: use at least three."
    elif sample.seed_ignored:
        detail = SEED_IGNORED
    elif unsound := method_for(rule, sample).unsound_for(sample):
        detail = unsound
    elif not rule.one_arm and not sample.differences.any():
        detail = "The arms are equal on every seed. Was a parameter ignored?"
    estimate, has_spread = method.estimate(sample), n > 1 and all(p.change is not None for p in pairing.pairs)
    # A candidate of zero changes by -100%, but has no log ratio.
    has_spread &= not rule.relative or bool(sample.candidate.all())
    return PilotScenario(
        scenario=name,
        n=n,
        planned=planned,
        estimate=None if estimate is None else method.scale.change(estimate),
        spread=sample.spread * (100 if rule.relative else 1) if has_spread else None,
        worst=rule.scale.pair_change(sample.worst),
        detail=detail,
        worst_pairs=worst_pairs,
    )


def _need(seeds: SeedRange) -> str:
    lead = f"Seeds per scenario for {TARGET_POWER:.0%} power:"
    if seeds.low == seeds.high:
        return f"{lead} {seeds.low:,}."
    span = f"to {seeds.high:,}" if seeds.high else "or more; for an upper end, add design seeds"
    return f"{lead} about {seeds.likely:,} ({seeds.low:,} {span})."


def _miss(seeds: SeedRange, samples: Mapping[str, Sample]) -> str:
    """Why there is no count, by the claim that is furthest from passing."""
    shortfalls = {place: _shortfall(sample) for place, sample in samples.items()}
    place = max(shortfalls, key=shortfalls.__getitem__)
    refuted, missed, _ = shortfalls[place]
    lead = f"The pilot's {'value' if samples[place].rule.one_arm else 'change'} in {place}"
    if refuted:
        return f"{lead} does not clear the margin, which more seeds are unlikely to mend."
    hope = f"; if the pilot was unlucky, {seeds.low:,} may do." if seeds.low else "."
    if missed:
        return f"{lead} does not clear the margin, though its interval still allows a pass{hope}"
    return f"{lead} is too near the margin for {TARGET_POWER:.0%} power with {MOST_SEEDS:,} seeds{hope}"


def _shortfall(sample: Sample) -> tuple[bool, bool, float]:
    """Whether the pilot rules a pass out, whether its estimate misses the margin, and by how much."""
    method = method_for(sample.rule, sample)
    estimate, interval, _, failure = method.assess(sample)
    if estimate is None:
        return False, True, math.inf
    low, high = method.scale.bounds
    # A method without a test refutes by its estimate alone, which a pilot's luck can move.
    allowed = not method.has_p and interval is not None and interval[0] < high and interval[1] > low
    refuted = failure is not None and failure.reason == "refuted" and not allowed
    return refuted, not method.admits(estimate), max(low - estimate, estimate - high)
