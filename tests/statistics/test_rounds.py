"""Hypotheses over several scenarios, missing results, Holm's correction and impossible criteria."""

import json
import math

import numpy as np
import pytest
from scipy import stats

from heldout_prereg.errors import InputError
from heldout_prereg.spec.source import read_source
from heldout_validation.judging import ArmSummary, Pair, check_criteria, judge
from support.judging import changed, hypothesis, study

IMPROVES = {"improves_by": "0%"}
PASSING, REFUTED, UNCLEAR = changed(-10, -11, -12), changed(10, 11, 12), changed(-10, 5, -3)


def ending_in(value, arms=PASSING):
    return arms | {"new": [*arms["new"][:-1], value]}


def only(arms, criterion=IMPROVES, **more):
    return judge(*study({"s": arms}, hypothesis(criterion, **more))).hypotheses[0].scenarios[0]


@pytest.mark.parametrize(
    ("first", "second", "verdict", "reason", "deciding"),
    [
        (PASSING, PASSING, "PASS", None, "ab"),
        (PASSING, UNCLEAR, "FAIL", "inconclusive", "b"),
        (UNCLEAR, REFUTED, "FAIL", "refuted", "b"),
        (UNCLEAR, ending_in(None), "FAIL", "no_result", "b"),
        (REFUTED, ending_in(None), "FAIL", "refuted", "a"),
        (PASSING, ending_in("error"), "INCOMPLETE", None, "b"),
        (UNCLEAR, ending_in("missing"), "FAIL", "inconclusive", "a"),
    ],
)
def test_a_hypothesis_needs_every_scenario(first, second, verdict, reason, deciding):
    judged = judge(*study({"a": first, "b": second}, hypothesis(IMPROVES)))
    (result,) = judged.hypotheses
    assert (judged.verdict, result.verdict, result.reason) == (verdict, verdict, reason)
    assert "".join(scenario.scenario for scenario in result.deciding) == deciding


@pytest.mark.parametrize(("names", "verdict"), [("a", "PASS"), ("ab", "INCOMPLETE"), ("abc", "FAIL")])
def test_a_round_needs_every_hypothesis(names, verdict):
    values = {"a": PASSING, "b": ending_in("missing"), "c": REFUTED}
    judged = judge(*study(values, *(hypothesis(IMPROVES, name, scenarios=[name]) for name in names)))
    assert (judged.verdict, judged.seed_count, judged.run_count, judged.missing_runs) == (verdict, 9, 18, 1)


@pytest.mark.parametrize("criterion", [IMPROVES, {"worst_seed": "0%"}, IMPROVES | {"test": "point"}])
@pytest.mark.parametrize(
    ("value", "outcome", "cause"),
    [
        ("missing", "INCOMPLETE", "has no result yet."),
        ("error", "INCOMPLETE", "failed and may be tried again: exit status 9."),
        ("unfinished", "no_result", "ended with unfinished flows."),
        (None, "no_result", "gave no finite value for m."),
        (math.inf, "no_result", "gave no finite value for m."),
        (0.0, "no_result", "gave m = 0, but a relative margin needs positive values; use an absolute margin"),
        (-2.5, "no_result", "gave m = -2.5, but a relative margin needs positive values"),
    ],
)
def test_no_pair_is_dropped(criterion, value, outcome, cause):
    scenario = only(ending_in(value), criterion)
    assert (scenario.reason or scenario.verdict) == outcome
    assert scenario.detail.startswith(f"Run s-new-103 (scenario s, arm new, seed 103) {cause}")
    assert (scenario.n, scenario.estimate, scenario.interval, scenario.worst_pair) == (3, None, None, None)
    assert [pair.change for pair in scenario.pairs] == pytest.approx([-10, -11, None])


def test_a_final_fault_outranks_runs_that_may_be_retried():
    scenario = only({"old": ["error", "missing", 3.0], "new": [1.0, 2.0, None]})
    assert (scenario.reason, scenario.detail.split()[1]) == ("no_result", "s-new-103")


def test_before_any_run_everything_is_incomplete():
    round, plan, _ = study({"s": PASSING}, hypothesis(IMPROVES), correction="holm")
    (scenario,) = judge(round, plan, {}).hypotheses[0].scenarios
    assert scenario.detail.endswith("has no result yet. 5 more runs have no result yet.")
    assert scenario.pairs == tuple(Pair(seed, None, None, None) for seed in (101, 102, 103))


def test_zero_and_negative_values_suit_an_absolute_margin():
    assert (
        only({"old": [0, 1, -1], "new": [-5, -4.1, -6.1]}, {"improves_by": {"absolute": 4}}).verdict == "PASS"
    )


def test_own_baseline_reference_arms_and_worst_pair():
    arms = {"old": [1, 2, 9], "new": [5, 6, 10], "other": [10, 10, 25], "broken": [1, "error", 1]}
    scenario = only(arms, {"worst_seed": "0%"}, baseline="other")
    assert (scenario.verdict, scenario.worst_pair) == ("PASS", Pair(102, 10, 6, pytest.approx(-40)))
    assert (scenario.baseline, scenario.candidate) == (
        ArmSummary("other", 15, 10, pytest.approx(75**0.5)),
        ArmSummary("new", 7, 6, pytest.approx(7**0.5)),
    )
    old = ArmSummary("old", 4, 2, pytest.approx(19**0.5))
    assert scenario.references == (old, ArmSummary("broken", None, None))


def test_pairs_join_by_seed_whatever_the_order_of_runs():
    round, plan, results = study({"s": PASSING}, hypothesis(IMPROVES))
    assert judge(round, plan[:3] + plan[:2:-1], results) == judge(round, plan, results)


def with_p(p):
    """Three pairs whose one-sided t test gives p."""
    old = np.array([100.0, 110, 120])
    logs = 0.01 * (stats.t.ppf(p, 2) / math.sqrt(3) + np.array([-1, 0, 1]))
    return {"old": old.tolist(), "new": (old * np.exp(logs)).tolist()}


def family(*scenarios, more=(), correction="holm"):
    values = {f"s{place}": arms for place, arms in enumerate(scenarios)}
    hypotheses = [hypothesis(IMPROVES, name, scenarios=[name]) for name in values]
    return judge(*study(values, *hypotheses, *more, correction=correction)).hypotheses


def test_holm_lets_the_adjusted_p_decide():
    scenarios = with_p(0.04), with_p(0.01), with_p(0.03)
    judged = family(*scenarios)
    assert [h.adjusted_p for h in judged] == pytest.approx([0.06, 0.03, 0.06])
    assert [h.reason or h.verdict for h in judged] == ["inconclusive", "PASS", "inconclusive"]
    assert "Holm" in judged[0].detail and judged[0].seeds_needed > 3
    plain = family(*scenarios, correction="none")
    assert [(h.verdict, h.adjusted_p) for h in plain] == [("PASS", None)] * 3
    assert [h.scenarios[0].interval for h in judged] == [h.scenarios[0].interval for h in plain]


def test_a_hypothesis_has_the_largest_p_of_its_scenarios():
    *_, both = family(with_p(0.001), with_p(0.002), more=[hypothesis(IMPROVES, "both")])
    assert both.p_value == pytest.approx(0.002)


def test_rules_without_a_p_stay_outside_the_family():
    more = [hypothesis({"worst_seed": "0%"}, "worst"), hypothesis(IMPROVES | {"test": "point"}, "point")]
    judged = family(with_p(0.04), more=more)
    assert [h.adjusted_p for h in judged] == pytest.approx([0.04, None, None])
    assert {h.verdict for h in judged} == {"PASS"}


@pytest.mark.parametrize(
    ("p", "other", "verdict"),
    [(0.02, "missing", "PASS"), (0.04, "missing", "INCOMPLETE"), (0.02, None, "PASS"), (0.04, None, "FAIL")],
)
def test_a_member_without_results_does_not_shrink_the_family(p, other, verdict):
    assert family(with_p(p), ending_in(other))[0].verdict == verdict


def test_holm_fails_early_where_no_missing_result_could_help():
    assert family(with_p(0.04), with_p(0.5), ending_in("missing"))[0].verdict == "FAIL"


def test_a_failure_with_a_small_p_does_not_ease_the_next_step():
    ranked = hypothesis(IMPROVES | {"test": "wilcoxon"}, "ranked", scenarios=["ties"])
    values = {"s": with_p(0.04), "ties": changed(*[0] * 10, *[-5] * 8)}
    judged = judge(*study(values, hypothesis(IMPROVES, scenarios=["s"]), ranked, correction="holm"))
    assert [h.adjusted_p for h in judged.hypotheses] == pytest.approx([0.08, 1])


def checked(tmp_path, seeds, *criteria, better="lower", **settings):
    hypotheses = [hypothesis(each, f"H{place}", better=better) for place, each in enumerate(criteria)]
    round, _, _ = study({"s": PASSING}, *hypotheses, planned=seeds, **settings)
    path = tmp_path / "round.yaml"
    path.write_text(json.dumps(round.model_dump(mode="json", exclude_unset=True), indent=1), encoding="utf-8")
    check_criteria(read_source(path))


RANKED = IMPROVES | {"test": "wilcoxon"}


@pytest.mark.parametrize(
    ("enough", "criteria", "settings", "message"),
    [
        (2, [IMPROVES], {}, "`t` needs at least 2 pairs"),
        (2, [IMPROVES], {"deterministic": True}, "`t` needs at least 2 pairs"),
        (5, [RANKED], {}, "at least 5 pairs for a 90% interval, and scenario 's' has 4"),
        (7, [RANKED], {"alpha": 0.01}, "at least 7 pairs for a 98% interval"),
        (6, [RANKED, RANKED], {"correction": "holm"}, "0.0625 at best after Holm's correction"),
        (5, [RANKED, IMPROVES], {"correction": "holm"}, "at least 5 pairs"),
    ],
)
def test_too_few_seeds_are_refused_with_the_line(tmp_path, enough, criteria, settings, message):
    checked(tmp_path, enough, *criteria, **settings)
    with pytest.raises(InputError, match=rf"round.yaml:\d+: hypotheses\[0\].criterion: .*{message}"):
        checked(tmp_path, enough - 1, *criteria, **settings)


@pytest.mark.parametrize(
    ("criterion", "better"),
    [
        ({"within": "0%"}, "lower"),
        ({"within": {"absolute": 0}, "test": "wilcoxon"}, "lower"),
        ({"improves_by": "100%"}, "lower"),
        ({"within": "150%"}, "lower"),
        ({"worst_seed": "100%"}, "higher"),
    ],
)
def test_senseless_margins_are_refused(tmp_path, criterion, better):
    with pytest.raises(InputError, match="no outcome could"):
        checked(tmp_path, 20, criterion, better=better)


def test_one_seed_serves_rules_without_an_interval(tmp_path):
    criteria = [{"within": "0%", "test": "point"}, {"worst_seed": "150%"}]
    checked(tmp_path, 1, *criteria)
    for criterion in criteria:
        scenario = only(changed(0), criterion)
        assert (scenario.verdict, scenario.interval, scenario.constant) == ("PASS", None, False)
