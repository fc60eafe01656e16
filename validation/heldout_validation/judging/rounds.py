"""From the verdicts on scenarios to those on hypotheses and on the round."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from heldout_prereg.plan.runs import Result, Run, missing_runs
from heldout_prereg.spec.schema import Hypothesis, Round
from heldout_validation.judging.judged import (
    Comparison,
    JudgedHypothesis,
    JudgedRound,
    JudgedScenario,
    Reason,
    Verdict,
)
from heldout_validation.judging.methods import Method, holm_family, method_for
from heldout_validation.judging.pairing import Gap, ResultTable
from heldout_validation.judging.planning import PowerModel
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample
from heldout_validation.judging.verdict import judge_sample
from heldout_validation.judging.versions import RULES_VERSION
from heldout_validation.statistics.holm import holm

# In order of rank. One refuted scenario refutes a claim about all of them, whatever the others would show.
_VERDICTS: tuple[Verdict, ...] = ("FAIL", "INCOMPLETE", "PASS")
_REASONS: tuple[Reason | None, ...] = ("refuted", "no_result", "inconclusive", None)


def judge(
    round: Round, plan: Sequence[Run], results: Mapping[str, Result], rules_version: int = RULES_VERSION
) -> JudgedRound:
    """Judge whatever results there are, by run_id. The plan runs every arm on each seed of a scenario."""
    table, family = ResultTable(plan, results), holm_family(round)
    judged, samples = {}, {}
    for hypothesis in round.hypotheses:
        method = method_for(Rule.of(round, hypothesis, rules_version))
        judged[hypothesis.id], samples[hypothesis.id] = _hypothesis(
            round, hypothesis, method, table, len(family)
        )
    judged |= _corrected([judged[hypothesis.id] for hypothesis in family], round.alpha)
    hypotheses = tuple(_with_seeds_needed(judged[name], samples[name], len(family)) for name in judged)
    return JudgedRound(
        verdict=_overall(hypothesis.verdict for hypothesis in hypotheses),
        hypotheses=hypotheses,
        seed_count=len({(run.scenario, run.seed) for run in plan}),
        run_count=len(plan),
        missing_runs=len(missing_runs(plan, results)),
    )


def _overall(verdicts: Iterable[Verdict | None]) -> Verdict:
    return min(filter(None, verdicts), key=_VERDICTS.index)


def _hypothesis(
    round: Round, hypothesis: Hypothesis, method: Method, table: ResultTable, family: int
) -> tuple[JudgedHypothesis, list[Sample]]:
    """Before any correction, and with the samples of the scenarios that are complete."""
    rule, metric = method.rule, hypothesis.metric
    baseline, candidate = round.arms_of(hypothesis)[0], hypothesis.candidate
    scenarios, samples = [], []
    for name in round.scenarios_of(hypothesis):
        pairing = table.pair(method, name, baseline, candidate, metric)
        if isinstance(pairing.outcome, Gap):
            comparison, worst_pair = _unjudged(pairing.outcome, len(pairing.pairs), method), None
        else:
            samples.append(sample := pairing.outcome)
            comparison, worst_pair = judge_sample(sample, family), pairing.pairs[sample.worst_place]
        arms = {arm: table.summary(name, arm, metric) for arm in round.arms}
        scenarios.append(
            JudgedScenario(
                **vars(comparison),
                scenario=name,
                pairs=pairing.pairs,
                worst_pair=worst_pair,
                baseline=arms.pop(baseline),
                candidate=arms.pop(candidate),
                references=tuple(arms.values()),
            )
        )
    p_values = _p_values(scenarios)
    judged = JudgedHypothesis(
        id=hypothesis.id,
        verdict=_overall(scenario.verdict for scenario in scenarios),
        reason=min((scenario.reason for scenario in scenarios), key=_REASONS.index),
        detail=None,
        baseline=baseline,
        candidate=candidate,
        metric=metric,
        relative=rule.relative,
        pair_relative=rule.relative,
        pair_bounds=rule.scale.change_bounds,
        bounds=method.scale.change_bounds,
        p_value=max(p_values) if len(p_values) == len(scenarios) else None,
        adjusted_p=None,
        scenarios=tuple(scenarios),
    )
    return judged, samples


def _unjudged(gap: Gap, n: int, method: Method) -> Comparison:
    waiting = Comparison(
        verdict="INCOMPLETE", detail=gap.detail, method=method.name, n=n, level=method.rule.level
    )
    return replace(waiting, verdict="FAIL", reason="no_result") if gap.final else waiting


def _p_values(scenarios: Iterable[JudgedScenario]) -> list[float]:
    return [scenario.p_value for scenario in scenarios if scenario.p_value is not None]


def _corrected(family: list[JudgedHypothesis], alpha: float) -> dict[str, JudgedHypothesis]:
    """Holm's correction. A verdict stands only if it would, however the missing runs turn out."""
    at_worst = {member.id: _family_p(member, alpha) for member in family}
    unfinished = [member for member in family if member.verdict == "INCOMPLETE"]
    at_best = at_worst | {member.id: max(_p_values(member.scenarios), default=0.0) for member in unfinished}
    adjusted, hoped = holm(at_worst), holm(at_best)
    corrected = {}
    for member in family:
        p = adjusted[member.id]
        if member.verdict != "PASS" or p <= alpha:
            corrected[member.id] = replace(member, adjusted_p=None if member.p_value is None else p)
        elif hoped[member.id] <= alpha:
            detail = "Under Holm's correction the verdict depends on hypotheses that still lack results."
            corrected[member.id] = replace(member, verdict="INCOMPLETE", detail=detail)
        else:
            detail = (
                f"Every scenario passes alone, but Holm's correction for {len(family)} hypotheses "
                "lifts p above alpha."
            )
            corrected[member.id] = replace(
                member, verdict="FAIL", reason="inconclusive", detail=detail, adjusted_p=p
            )
    return corrected


def _family_p(member: JudgedHypothesis, alpha: float) -> float:
    """1 without a p, and for a failure in spite of a small one: it must not ease the steps that follow."""
    if member.p_value is None or (member.verdict == "FAIL" and member.p_value <= alpha):
        return 1.0
    return member.p_value


def _with_seeds_needed(judged: JudgedHypothesis, samples: list[Sample], family: int) -> JudgedHypothesis:
    if judged.reason != "inconclusive" or judged.p_value is None:
        return judged
    failed_with = min(scenario.n for scenario in judged.deciding or judged.scenarios)
    return replace(judged, seeds_needed=PowerModel(samples, family).seeds_needed(at_least=failed_with + 1))
