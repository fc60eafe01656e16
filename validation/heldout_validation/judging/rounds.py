"""From the verdicts on claims to those on hypotheses and on the round."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields, replace

from heldout_prereg.plan.runs import Result, Run
from heldout_prereg.spec.schema import Round
from heldout_prereg.wording import listing
from heldout_validation.judging.claims import Claim, TakenLook, claims_of
from heldout_validation.judging.holm import holm_corrected
from heldout_validation.judging.judged import (
    Comparison,
    Description,
    JudgedHypothesis,
    JudgedRound,
    JudgedScenario,
    Look,
    Reason,
    Verdict,
)
from heldout_validation.judging.methods import holm_family, method_for, scales_of
from heldout_validation.judging.methods.student import Student
from heldout_validation.judging.pairing import Gap, Pairing, ResultTable
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.schedule import RunSchedule
from heldout_validation.judging.verdict import comparison_of, with_seeds_needed
from heldout_validation.judging.versions import RULES_VERSION
from heldout_validation.statistics.student import unseen_chance

# In order of rank. One refuted scenario refutes a claim about all of them, whatever the others would show.
_VERDICTS: tuple[Verdict, ...] = ("FAIL", "INCOMPLETE", "PASS")
_REASONS: tuple[Reason | None, ...] = ("refuted", "no_result", "inconclusive", None)


def judge(
    round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int = RULES_VERSION
) -> JudgedRound:
    """Judge whatever results there are, by run_id. The plan runs every arm on each seed of a scenario."""
    table, schedule = ResultTable(plan, results), RunSchedule(round, plan, results, rules_version)
    hypotheses = _hypotheses(round, table, rules_version)
    if rules_version != RULES_VERSION and any(judged.verdict == "PASS" for judged in hypotheses):
        today = _hypotheses(round, table, RULES_VERSION)
        hypotheses = [_with_hindsight(*both, rules_version) for both in zip(hypotheses, today, strict=True)]
    return JudgedRound(
        verdict=_overall(judged.verdict for judged in hypotheses),
        hypotheses=tuple(hypotheses),
        seed_count=sum(map(table.seed_count, round.scenarios)),
        run_count=len(plan),
        missing_runs=len(schedule.wanted()),
        runs_saved=schedule.runs_saved,
        seeds_used=dict(schedule.seeds_used),
        descriptions=tuple(_descriptions(round, table, schedule.seeds_used)),
    )


def _overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    return min(filter(None, verdicts), key=_VERDICTS.index)


def _hypotheses(round: Round, table: ResultTable, rules_version: int) -> list[JudgedHypothesis]:
    family, judged, samples = holm_family(round), {}, {}
    for name, claims in claims_of(round, rules_version, table.seed_count).items():
        judged[name], samples[name] = _hypothesis(round, claims, table, len(family))
    if not round.seeds.looks:  # looks have divided alpha instead
        judged |= holm_corrected([judged[hypothesis.id] for hypothesis in family], round.alpha)
    return [_with_seeds_needed(judged[name], samples[name], len(family)) for name in judged]


def _hypothesis(
    round: Round, claims: list[Claim], table: ResultTable, family: int
) -> tuple[JudgedHypothesis, list[Sample]]:
    """Before Holm's correction, and with the samples of the claims that are complete."""
    hypothesis = claims[0].hypothesis
    comparisons, scenarios, samples = [], [], []
    for claim in claims:
        looks = list(claim.looks(table))
        comparison = _comparison(claim, looks, family, bool(round.seeds.looks))
        comparisons.append(comparison := _with_later_pairs(claim, comparison, table))
        if not isinstance(outcome := looks[-1].outcome, Gap):
            samples.append(outcome[0])
        for name, pairing in zip(claim.scenarios, looks[-1].pairings, strict=True):
            own = _described(claim, pairing, table.seed_count(name)) if hypothesis.across else comparison
            scenarios.append(_scenario(round, claim, name, own, pairing, table))
    p_values = [comparison.p_value for comparison in comparisons if comparison.p_value is not None]
    across = comparisons[0] if hypothesis.across else None
    judged = JudgedHypothesis(
        id=hypothesis.id,
        verdict=_overall(comparison.verdict for comparison in comparisons),
        reason=min((comparison.reason for comparison in comparisons), key=_REASONS.index),
        detail=None,
        baseline=round.baseline_of(hypothesis),
        candidate=hypothesis.candidate,
        metric=hypothesis.metric,
        **scales_of(round, hypothesis)._asdict(),
        p_value=max(p_values) if len(p_values) == len(comparisons) else None,
        adjusted_p=None,
        scenarios=tuple(scenarios),
        across=across,
        warnings=across.warnings if across else tuple(_grouped_warnings(scenarios)),
    )
    return judged, samples


def _comparison(claim: Claim, looks: list[TakenLook], family: int, round_has_looks: bool) -> Comparison:
    """That of the last look, with the figures of every look that had its results."""
    taken = [comparison_of(look.method, *look.outcome) for look in looks if not isinstance(look.outcome, Gap)]
    last, pairs = looks[-1], claim.design.pairs
    if isinstance(last.outcome, Gap):
        comparison = Comparison(
            verdict="FAIL" if last.outcome.final else "INCOMPLETE",
            reason="no_result" if last.outcome.final else None,
            detail=last.outcome.detail,
            method=last.method.name,
            n=pairs[last.place],
            level=last.method.rule.level,
        )
    else:
        comparison = with_seeds_needed(taken[-1], last.method, last.outcome[0], family)
    if comparison.verdict == "PASS" and comparison.n < pairs[-1]:
        comparison = replace(comparison, unseen_percent=100 * unseen_chance(comparison.n))
    listed = taken if round_has_looks and last.method.has_p else []
    figures = (Look(*(getattr(each, field.name) for field in fields(Look))) for each in listed)
    return replace(comparison, planned=pairs[-1], looks=tuple(figures))


def _with_later_pairs(claim: Claim, comparison: Comparison, table: ResultTable) -> Comparison:
    """Another claim may have kept the runs going. They reopen no early pass, but may speak against it."""
    if comparison.verdict != "PASS" or comparison.n == comparison.planned:
        return comparison
    counts = {name: table.answered(name, claim.arms) for name in claim.scenarios}
    if (recorded := sum(counts.values())) == comparison.n:
        return comparison
    metric = claim.hypothesis.metric
    sample = claim.sample([table.pair(claim.rule, name, claim.arms, metric, n) for name, n in counts.items()])
    if isinstance(sample, Gap):
        outcome = f"cannot be judged. {sample.detail}"
    elif failure := method_for(claim.rule, sample).assess(sample).failure:
        outcome = "would refute it." if failure.reason == "refuted" else "would be inconclusive."
    else:
        return comparison
    warning = f"It passed at a look of {comparison.n:,} seeds, but all {recorded:,} on record {outcome}"
    return replace(comparison, warnings=(warning, *comparison.warnings))


def _described(claim: Claim, pairing: Pairing, planned: int) -> Comparison:
    """One scenario of an average: its own figures, without a verdict."""
    method, sample = Student(claim.rule), pairing.outcome
    if isinstance(sample, Gap):
        n, level = len(pairing.pairs), claim.rule.level
        return Comparison(verdict=None, detail=sample.detail, n=n, planned=planned, level=level)
    figures = comparison_of(method, sample, method.assess(sample))
    return replace(
        figures, verdict=None, reason=None, detail=None, p_value=None, warnings=(), planned=planned
    )


def _scenario(
    round: Round, claim: Claim, name: str, comparison: Comparison, pairing: Pairing, table: ResultTable
) -> JudgedScenario:
    hypothesis, baseline = claim.hypothesis, round.baseline_of(claim.hypothesis)
    arms = {arm: table.summary(name, arm, hypothesis.metric, len(pairing.pairs)) for arm in round.arms}
    return JudgedScenario(
        **vars(comparison),
        scenario=name,
        pairs=pairing.pairs,
        worst_pair=None if isinstance(pairing.outcome, Gap) else pairing.pairs[pairing.outcome.worst_place],
        baseline=None if baseline is None else arms.pop(baseline),
        candidate=arms.pop(hypothesis.candidate),
        references=tuple(arms.values()),
    )


def _grouped_warnings(scenarios: Iterable[JudgedScenario]) -> Iterator[str]:
    places: dict[str, list[str]] = {}
    for scenario in scenarios:
        for warning in scenario.warnings:
            places.setdefault(warning, []).append(scenario.scenario)
    for warning, names in places.items():
        yield f"In {listing(names)}, {warning[0].lower()}{warning[1:]}"


def _with_seeds_needed(judged: JudgedHypothesis, samples: list[Sample], family: int) -> JudgedHypothesis:
    if judged.reason != "inconclusive" or judged.p_value is None:
        return judged
    failed_with = min(scenario.n for scenario in judged.deciding or judged.scenarios)
    return replace(judged, seeds_needed=PowerModel(samples, family).seeds_needed(at_least=failed_with + 1))


def _with_hindsight(judged: JudgedHypothesis, today: JudgedHypothesis, version: int) -> JudgedHypothesis:
    if judged.verdict != "PASS" or today.verdict == "PASS":
        return judged
    where = f" in {listing([each.scenario for each in today.deciding])}" if today.deciding else ""
    warning = (
        f"It passed under verdict rules {version}, with which it was frozen. Rules {RULES_VERSION}, which "
        f"are stricter on outcomes of 0 or 1 and on counts that mostly tie, would not pass it{where}."
    )
    return replace(judged, warnings=(*judged.warnings, warning))


def _descriptions(round: Round, table: ResultTable, seeds_used: Mapping[str, int]) -> Iterator[Description]:
    for metric in round.declared_metrics or {}:
        judged = {name for h in round.hypotheses if h.metric == metric for name in round.scenarios_of(h)}
        for scenario, n in seeds_used.items():
            if scenario not in judged:
                arms = tuple(table.summary(scenario, arm, metric, n) for arm in round.arms)
                yield Description(metric, scenario, n, arms)
