"""Each further kind of claim, and verdict rules 2, against figures worked out by hand or by SciPy."""

import json
import math
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heldout import InputError, compare
from heldout_validation.judging import assess_pilot, judge
from heldout_validation.statistics import proportions
from support.judging import changed, hypothesis, study

BINARY = {"m": {"type": "binary", "better": "lower"}}
BOUNDED = {"improves_by": "2%", "test": "bounded", "cap": "100%"}


def lower(old, new, **criterion):
    return compare(old, new, criterion, better="lower")


def only(arms, criterion, version=2, **settings):
    return judge(*study({"s": arms}, hypothesis(criterion), **settings), version).hypotheses[0]


def test_no_event_in_5000_pairs_is_a_result():
    found = lower([False] * 5000, [False] * 5000, no_worse_than={"absolute": 0.001})
    limit = 1 - 0.05 ** (1 / 5000)
    assert (found.verdict, found.method, found.constant) == ("PASS", "binary", True)
    assert (*found.interval, found.p_value) == pytest.approx((-limit, limit, 0.999**5000))


def test_the_melded_p_at_zero_is_mcnemars():
    found = lower([1] * 9 + [0] * 11, [0] * 9 + [1] * 2 + [0] * 9, improves_by={"absolute": 0})
    assert found.p_value == pytest.approx(stats.binomtest(2, 11, alternative="less").pvalue)


@pytest.mark.parametrize(
    ("rises", "falls", "n"), [(3, 9, 12), (0, 7, 30), (30_000, 29_000, 90_000), (9e3, 1, 1e5)]
)
def test_the_melded_limit_is_the_quantile_of_its_definition(rises, falls, n):
    rises, n, generator = int(rises), int(n), np.random.default_rng(0)
    m, rising = rises + falls, 2 * generator.beta(rises + 1, falls, 100_000) - 1
    most = generator.beta(m + 1, n - m, 100_000) if m < n else 1
    draws = rising * np.where(rising > 0, most, generator.beta(m, n - m + 1, 100_000))
    assert (draws > proportions.difference_limit(rises, falls, n, 0.05)).mean() == pytest.approx(
        0.05, abs=0.003
    )


def test_wrong_passes_of_a_rate_difference_summed_over_every_outcome():
    n, rise, fall = 25, 0.15, 0.05
    passing = [
        (r, f)
        for r in range(n + 1)
        for f in range(n + 1 - r)
        if proportions.difference_p(r, f, n, 0.1) <= 0.05
    ]
    chance = stats.multinomial(n, [rise, fall, 0.8]).pmf([(r, f, n - r - f) for r, f in passing]).sum()
    assert 0.005 < chance <= 0.05


def test_rules_1_keep_their_verdict_and_say_what_rules_2_would_do():
    arms, criterion = {"old": [0, 1] * 20, "new": [0, 1] * 20}, {"no_worse_than": {"absolute": 0.02}}
    old, new = (only(arms, criterion, version) for version in (1, 2))
    assert (old.verdict, old.scenarios[0].interval) == ("PASS", (0, 0))
    assert old.warnings[0].startswith("H1 in s:") and "would not pass it" in old.warnings[0]
    assert (new.verdict, new.reason, new.warnings) == ("FAIL", "inconclusive", ())
    assert only(changed(-9, -8, -10), {"improves_by": "2%"}, 1).warnings == ()


def test_zeros_and_ones_never_pass_by_a_method_for_continuous_values():
    criterion = {"no_worse_than": "10%", "average": "arithmetic"}
    arms = {"old": [0, 1] * 20, "new": [0, 1] * 20}
    assert (only(arms, criterion).reason, only(arms, criterion).p_value) == ("inconclusive", None)
    across = hypothesis({"no_worse_than": {"absolute": 0.5}}, across="mean")
    judged = judge(*study({"a": arms, "b": arms}, across)).hypotheses[0]
    assert (judged.reason, "drop `across`" in judged.across.detail) == ("inconclusive", True)


@pytest.mark.parametrize(("ties", "widened"), [(10, True), (9, False)])
def test_sparse_counts_widen_the_interval(ties, widened):
    old = np.arange(20.0) + 5
    rises = np.array([0] * ties + [1] * (20 - ties))
    half = stats.t.ppf(0.95, 19) * stats.sem(rises)
    half = math.hypot(half, 1 - 0.05 ** (1 / 20)) if widened else half
    found = lower(old, old + rises, no_worse_than={"absolute": rises.mean() + half + 1e-9})
    assert found.interval == pytest.approx((rises.mean() - half, rises.mean() + half))
    assert (found.verdict, found.p_value) == ("PASS", pytest.approx(0.05))  # p agrees, as Holm needs


def test_the_seeds_needed_allow_for_the_widening():
    old = np.arange(20.0) + 5
    needed = lower(old, old, within={"absolute": 0.05}).seeds_needed
    assert needed == pytest.approx(math.log(0.05) / math.log(0.95), abs=2)


def test_one_unit_is_a_relative_change_under_a_relative_margin():
    old = [10] * 20
    found = lower(old, old, within="2%")
    assert found.interval[1] == pytest.approx(100 * (1.1 ** (1 - 0.05 ** (1 / 20)) - 1))
    ratio = lower([5, 15] * 10, [5, 15] * 10, within="2%", average="arithmetic")
    assert ratio.interval[1] > 10 * (1 - 0.05 ** (1 / 20))


def test_a_pass_warns_when_the_plain_means_contradict_it():
    old, new = [1.0, 1.1] * 100, [0.5, 0.6] * 99 + [90, 90]
    found = lower(old, new, improves_by="5%")
    assert (found.verdict, "`average: arithmetic`" in found.warnings[0]) == ("PASS", True)
    ranked = lower(old, new, improves_by={"absolute": 0.1}, test="wilcoxon")
    assert (ranked.verdict, "`test: t`" in ranked.warnings[0]) == ("PASS", True)
    assert lower(old, new, improves_by="5%", average="arithmetic").verdict == "FAIL"
    assert only({"old": old, "new": new}, {"improves_by": "5%"}).warnings[0].startswith("H1 in s: The arms'")


SKEWED = stats.expon.ppf((np.arange(20) + 0.5) / 20) - 1
DRAWN = {"format": 2, "scenarios": {}, "cases": {"s": {"load": {"uniform": [0, 1]}}}}


def margin_by_hall(p, factor=1.0):
    """Against which SKEWED has this p after Hall's transformation, from its inverse; or so much further."""
    skew, edge = stats.skew(SKEWED) / math.sqrt(20), stats.t.ppf(p, 19)
    t = 3 / skew * (np.cbrt(1 + skew * (edge - skew / 6)) - 1)
    return {"no_worse_than": {"absolute": float(SKEWED.mean() - factor * t * stats.sem(SKEWED))}}


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
def test_a_pass_warns_when_halls_correction_would_undo_it(better, sign):
    for factor, warned in ((0.99, True), (1.01, False)):
        old = np.arange(20) + 0.5
        found = compare(old, old + sign * SKEWED, margin_by_hall(0.05, factor), better=better)
        assert (found.verdict, any("`test: bounded`" in each for each in found.warnings)) == ("PASS", warned)


@pytest.mark.parametrize(("better", "sign"), [("lower", 1), ("higher", -1)])
@pytest.mark.parametrize(("p", "verdict"), [(0.051, "FAIL"), (0.049, "PASS")])
def test_on_cases_a_pass_must_survive_halls_correction(better, sign, p, verdict):
    old = np.arange(20) + 0.5
    values = {"s": {"old": old.tolist(), "new": (old + sign * SKEWED).tolist()}}
    (judged,) = judge(*study(values, hypothesis(margin_by_hall(p), better=better), **DRAWN), 3).hypotheses
    assert (judged.verdict, judged.p_value, judged.warnings) == (verdict, pytest.approx(p), ())
    assert ("the cases' skew" in (judged.scenarios[0].detail or "")) == (verdict == "FAIL")


def test_the_seeds_that_a_skewed_failure_asks_for_are_enough_for_more_cases_like_its_own():
    def judged(differences):
        old = np.arange(len(differences)) + 0.5
        values = {"s": {"old": old.tolist(), "new": (old + differences).tolist()}}
        round = study(values, hypothesis(margin_by_hall(0.06), better="lower"), planned=len(old), **DRAWN)
        return judge(*round, 3).hypotheses[0].scenarios[0]

    needed, generator = judged(SKEWED).seeds_needed, np.random.default_rng(1)
    passes = [judged(generator.choice(SKEWED, needed)).verdict == "PASS" for _ in range(100)]
    assert 70 <= sum(passes) <= 95  # the aim is 80%


def test_one_arm_has_a_standard_error_and_no_wins():
    judged = only({"new": [4.5, 5.5, 6.5, 3.0]}, {"between": [2, 7.5]}, baseline=None)
    (scenario,) = judged.scenarios
    assert (judged.verdict, judged.baseline, scenario.baseline, judged.bounds) == (
        "PASS",
        None,
        None,
        (2, 7.5),
    )
    assert scenario.standard_error == pytest.approx(stats.sem([4.5, 5.5, 6.5, 3.0]))
    assert (scenario.wins, scenario.ties, scenario.losses, scenario.worst) == (0, 0, 0, 6.5)
    assert compare(None, [1] * 90 + [0] * 10, {"at_least": 0.8}).standard_error == pytest.approx(0.03)
    assert compare(None, [4.5, 5.5, 6.5], {"at_least": 9}).reason == "refuted"
    assert compare(None, [4.5] * 9, {"at_most": 9}).reason == "inconclusive"  # the seed may be ignored


def test_a_ratio_of_means_allows_zeros_and_may_be_unbounded():
    old, new = [0, 4.5, 6.5, 5.5] * 10, [0.5, 0, 3.5, 2.5] * 10
    found = lower(old, new, improves_by="5%", average="arithmetic")
    assert (found.verdict, found.estimate, found.worst) == (
        "PASS",
        pytest.approx(100 * (6.5 / 16.5 - 1)),
        None,
    )
    for old in ([0, 0, 0, 9.5], [0, 0, 0, 0]):
        found = lower(old, [0, 0.1, 0, 0.2], improves_by="5%", average="arithmetic")
        assert (found.reason, found.interval) == ("inconclusive", None)


def test_a_share_counts_the_bound_but_no_tie_as_an_improvement():
    arms = changed(*[5] * 28, 0, 5.1)
    assert lower(*arms.values(), no_worse_than="5%", share_of_seeds="50%").estimate == pytest.approx(290 / 3)
    assert lower(*changed(0, 0, -1, -1, -1).values(), improves_by="0%", share_of_seeds="10%").estimate == 60
    found = compare(None, np.arange(40) + 0.5, {"between": [2, 38], "share_of_seeds": "75%"})
    assert (found.estimate, found.p_value) == (90, pytest.approx(stats.binom.sf(35, 40, 0.75)))


def test_the_betting_p_is_one_over_the_average_wealth():
    percents = [-30, -10, -25, 20, -40, -35] * 3
    y = (math.log(0.98) - np.log1p(np.array(percents) / 100)) / (math.log(2) - math.log(0.98))
    wealth = np.mean([np.prod(1 + bet * y) for bet in np.arange(0.025, 1, 0.05)])
    old, new = changed(*percents).values()
    found = lower(old, new, **BOUNDED)
    assert found.p_value == pytest.approx(1 / wealth)
    on_edge = lower(old, new, **BOUNDED | {"improves_by": f"{-found.interval[1]:.12f}%"})
    assert on_edge.p_value == pytest.approx(0.05)
    mirrored = compare(new, old, BOUNDED | {"improves_by": f"{200 / 98:.12f}%"}, better="higher")
    assert mirrored.p_value == pytest.approx(found.p_value)


@pytest.mark.parametrize(
    ("usual", "last", "better", "cap", "verdict"),
    [
        (-50, 100, "lower", "100%", "PASS"),
        (-50, 101, "lower", "100%", "FAIL"),
        (90, -40, "higher", "40%", "PASS"),
        (90, -41, "higher", "40%", "FAIL"),
        (90, -51, "higher", "100%", "FAIL"),
    ],
)
def test_a_pair_beyond_the_cap_fails_the_claim(usual, last, better, cap, verdict):
    found = compare(*changed(*[usual] * 40, last).values(), BOUNDED | {"cap": cap}, better=better)
    assert (found.verdict, "beyond the cap" in (found.detail or "")) == (verdict, verdict == "FAIL")


def test_an_average_waits_for_every_scenario_and_fails_with_any():
    good, claim = changed(-9, -8, -10), hypothesis({"improves_by": "2%"}, across="mean")
    for fault, verdict in (("missing", "INCOMPLETE"), (math.nan, "FAIL")):
        other = {"old": [1, 2, 3], "new": [0.5, fault, 1]}
        (judged,) = judge(*study({"a": good, "b": other}, claim)).hypotheses
        assert (judged.verdict, judged.across.verdict, judged.across.estimate) == (verdict, verdict, None)


def test_holm_takes_every_kind_of_p():
    arms = {"old": [1] * 6, "new": [0] * 6}
    claims = [
        hypothesis({"improves_by": {"absolute": 0}}, "H1"),
        hypothesis({"at_most": 0.45}, "H2"),
        hypothesis({"improves_by": {"absolute": 0}, "share_of_seeds": "60%"}, "H3"),
    ]
    judged = judge(*study({"s": arms}, *claims, metrics=BINARY, correction="holm")).hypotheses
    assert [h.adjusted_p for h in judged] == pytest.approx([3 / 64, 2 * 0.55**6, 2 * 0.55**6])
    assert [h.verdict for h in judged] == ["PASS", "FAIL", "FAIL"]


def test_declared_metrics_are_described_where_nothing_judges_them():
    arms = {"old": [1.5, 2.5, 6.5], "new": [1, 2, 3.5]}
    claim = hypothesis({"improves_by": "2%"}, scenarios="a")
    (described,) = judge(*study({"a": arms, "b": arms}, claim, metrics={"m": None})).descriptions
    assert (described.metric, described.scenario, described.n) == ("m", "b", 3)
    assert asdict(described.arms[0]) == pytest.approx(
        {"arm": "old", "mean": 3.5, "median": 2.5, "spread": 7**0.5, "censored": None}
    )


NEW_CRITERIA = [
    BOUNDED,
    {"no_worse_than": {"absolute": 1}, "test": "bounded", "cap": {"absolute": 5}},
    {"improves_by": "5%", "average": "arithmetic"},
    {"within": "5%", "average": "arithmetic"},
    {"no_worse_than": "5%", "share_of_seeds": "30%"},
    {"within": {"absolute": 0.5}},
    {"no_worse_than": "5%"},
    {"at_most": 0.5},
]
VALUES = [st.integers(0, 1), st.integers(0, 3), st.floats(0, 1e300), st.floats(0.5, 2)]


@settings(max_examples=50, derandomize=True, deadline=None, database=None)
@pytest.mark.filterwarnings("error")
@given(
    st.sampled_from(VALUES).flatmap(
        lambda values: st.lists(st.tuples(values, values), min_size=3, max_size=6)
    ),
    st.sampled_from(NEW_CRITERIA),
)
def test_no_figure_of_a_verdict_or_a_pilot_is_nan_or_infinite(pairs, criterion):
    arms = {"old": [float(old) for old, _ in pairs], "new": [float(new) for _, new in pairs]}
    made = study({"s": arms}, hypothesis(criterion))
    json.dumps([asdict(judged := judge(*made)), asdict(assess_pilot(*made))], allow_nan=False)
    if (interval := judged.hypotheses[0].scenarios[0].interval) and None not in interval:
        assert interval[0] <= interval[1]


@pytest.mark.parametrize(
    ("old", "criterion", "message"),
    [
        (None, {"improves_by": "2%"}, "judges two arrays"),
        ([1, 2], {"at_most": 3}, "pass None as the baseline"),
        ([1, 2], {"no_worse_than": "2%", "share_of_seeds": "90%"}, "at least 29 pairs"),
        ([1, -2], {"no_worse_than": "2%", "average": "arithmetic"}, "zero or more"),
        ([1, 2], {"no_worse_than": "2%", "test": "bounded"}, "cap: 100%"),
    ],
)
def test_compare_refuses_as_a_study_would(old, criterion, message):
    with pytest.raises(InputError, match=message):
        compare(old, [1, 2], criterion, better="lower")


@pytest.mark.parametrize(
    ("criterion", "warned"),
    [
        ({"at_most": 5}, True),
        ({"at_most": 1}, True),
        ({"at_least": 0, "test": "point"}, True),
        ({"at_most": 5, "share_of_seeds": "80%"}, True),
        ({"no_worse_than": {"absolute": 2}}, True),
        ({"worst_seed": {"absolute": 1}}, True),
        ({"at_most": 0.99}, False),
        ({"no_worse_than": {"absolute": 0.99}}, False),
    ],
)
def test_a_pass_against_a_bound_that_no_rate_could_miss_is_warned_of(criterion, warned):
    old = None if {"at_most", "at_least"} & set(criterion) else [0] * 40
    found = compare(old, [1] * 32 + [0] * 8, criterion, better="lower")
    assert found.verdict == "PASS"
    assert ["no such results could miss" in warning for warning in found.warnings] == [True] * warned


def test_an_outcome_in_percent_keeps_its_verdict_and_is_warned_of():
    def judged(values):
        return lower(values, values, no_worse_than={"absolute": 2})

    found = judged([0, 100] * 5)
    assert found.verdict == "PASS" and len(found.warnings) == 1
    assert "values 0 and 100" in found.warnings[0] and "`type: binary`" in found.warnings[0]
    assert judged([0, 50, 100] * 4).warnings == ()
    steady = compare([10] * 5, [8] * 5, {"improves_by": "2%"}, better="lower", deterministic=True)
    assert (steady.verdict, steady.warnings) == ("PASS", ())
