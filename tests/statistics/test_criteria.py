"""The four criteria under each test, with their reasons and traps."""

import json
import math
from dataclasses import asdict

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from heldout_prereg.errors import InputError
from heldout_validation.judging import compare
from support.judging import changed

seeded = settings(derandomize=True, max_examples=150, deadline=None, database=None)
INTERVAL_TESTS = ["t", "wilcoxon"]


def judged(arms, better="lower", alpha=0.05, deterministic=False, **criterion):
    return compare(*arms.values(), criterion, better=better, alpha=alpha, deterministic=deterministic)


def outcome(arms, **settings):
    comparison = judged(arms, **settings)
    return comparison.reason or comparison.verdict


def around(centre):
    """Under either test, the 90% interval is the centre plus or minus about 0.3."""
    return changed(*(centre + offset for offset in (-0.6, -0.4, -0.25, -0.1, 0.1, 0.25, 0.4, 0.6)))


@pytest.mark.parametrize("test", INTERVAL_TESTS)
@pytest.mark.parametrize(("better", "worse"), [("lower", 1), ("higher", -1)])
@pytest.mark.parametrize(
    ("harm", "improves_by", "no_worse_than", "within"),
    [
        (-3, "PASS", "PASS", "refuted"),
        (-2.1, "inconclusive", "PASS", "inconclusive"),
        (-1.9, "inconclusive", "PASS", "inconclusive"),
        (0, "refuted", "PASS", "PASS"),
        (1.9, "refuted", "inconclusive", "inconclusive"),
        (3, "refuted", "refuted", "refuted"),
    ],
)
def test_where_the_interval_lies_decides(test, better, worse, harm, improves_by, no_worse_than, within):
    arms = around(worse * harm)
    assert outcome(arms, better=better, test=test, improves_by="2%") == improves_by
    assert outcome(arms, better=better, test=test, no_worse_than="2%") == no_worse_than
    assert outcome(arms, better=better, test=test, within="2%") == within


@pytest.mark.parametrize(("old", "new", "change"), [(2455, 2530, 3.1), (2450, 2507, 2.3)])
def test_the_published_incast_means_fail(old, new, change):
    arms = {"old": [old - 40, old + 10, old + 30], "new": [new + 25, new - 60, new + 35]}
    comparison = judged(arms, within="±2%", test="point")
    assert (round(comparison.estimate, 1), comparison.verdict, comparison.reason) == (
        change,
        "FAIL",
        "refuted",
    )
    assert comparison.p_value is None
    assert comparison.interval == judged(arms, within="±2%").interval


def test_a_percentage_is_of_the_baseline_in_both_directions():
    assert outcome(changed(*[-49] * 3), improves_by="50%") == "refuted"
    assert outcome(changed(*[51] * 3), improves_by="50%", better="higher") == "PASS"
    assert outcome(changed(*[-49] * 3), no_worse_than="50%", better="higher") == "PASS"
    assert outcome(changed(*[51] * 3), within="50%") == "refuted"


def test_alpha_sets_the_level():
    assert outcome(around(1.7), no_worse_than="2%", alpha=0.1) == "PASS"
    assert outcome(around(1.7), no_worse_than="2%", alpha=0.01) == "inconclusive"
    assert judged(around(1.7), no_worse_than="2%", alpha=0.035).level == 0.93


def test_worst_seed_looks_at_every_pair():
    assert outcome(changed(-30, -30, 0.01), worst_seed="0%") == "refuted"
    assert outcome(changed(-30, -30, 0), worst_seed="0%") == "PASS"
    assert outcome(changed(30, 30, -5.01), worst_seed="5%", better="higher") == "refuted"
    comparison = judged(changed(30, 0, -5), worst_seed="5%", better="higher")
    assert (comparison.verdict, comparison.worst, comparison.p_value) == ("PASS", -5, None)
    assert (comparison.wins, comparison.ties, comparison.losses) == (1, 1, 1)


def test_twenty_clean_seeds_allow_fourteen_percent_bad_ones():
    assert round(judged(changed(*[-1] * 20), worst_seed="0%").unseen_percent) == 14
    assert judged(changed(*[1] * 20), worst_seed="0%").unseen_percent is None


EXACTLY_TWO_PERCENT = {
    "old": [6400, 5000, 7550, 5050, 5300, 9750],
    "new": [6528, 5100, 7701, 5151, 5406, 9945],
}


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ({"within": "2%", "test": "point"}, "PASS"),
        ({"no_worse_than": "2%", "test": "point", "summary": "median"}, "PASS"),
        ({"improves_by": "2%", "test": "point", "better": "higher"}, "PASS"),
        ({"worst_seed": "2%"}, "PASS"),
        ({"within": "2%"}, "refuted"),
        ({"no_worse_than": "2%", "test": "wilcoxon"}, "refuted"),
        ({"improves_by": "2%", "better": "higher"}, "refuted"),
        ({"improves_by": "2%", "better": "higher", "test": "wilcoxon"}, "refuted"),
    ],
)
def test_exactly_on_the_margin(criterion, expected):
    comparison = judged(EXACTLY_TWO_PERCENT, **criterion)
    assert (comparison.reason or comparison.verdict) == expected
    assert (comparison.estimate, comparison.worst, comparison.interval) == (2, 2, (2, 2))


def test_just_past_the_margin_is_past_it():
    assert outcome(changed(2 + 1e-9), within="2%", test="point") == "refuted"
    assert outcome({"old": [3e12], "new": [3e12 + 1]}, worst_seed="0%") == "refuted"
    assert outcome({"old": [3e12], "new": [3e12 + 1]}, worst_seed={"absolute": 0}) == "refuted"


def test_an_absolute_margin_is_not_missed_by_rounding():
    arms = {"old": [0.1, 0.7, 1000.3, -0.3, 0], "new": [0.4, 1.0, 1000.6, 0, 0.3]}
    assert outcome(arms, worst_seed={"absolute": 0.3}) == "PASS"
    assert outcome(arms, within={"absolute": 0.3}, test="point") == "PASS"
    assert outcome(arms, within={"absolute": 0.3}) == "refuted"


def test_one_huge_pair_does_not_hide_the_others():
    arms = {"old": [1e290, 1, 2, 3], "new": [1e290, 2, 1, 1]}
    assert outcome(arms, worst_seed={"absolute": 0.5}) == "refuted"
    assert outcome(arms, improves_by={"absolute": 0}) == "inconclusive"


@pytest.mark.parametrize("test", [*INTERVAL_TESTS, "point"])
def test_equal_arms_are_equivalent_and_no_improvement(test):
    old = [0.1 + 0.2, 0.1 + 0.2 + 0.3, 1.1 + 2.2, 0.1 * 7, 0.1 * 12]
    arms = {"old": old, "new": [0.3, 0.6, 3.3, 0.7, 1.2]}
    assert all(new < old for old, new in zip(*arms.values(), strict=True))
    assert outcome(arms, improves_by="0%", test=test) == "refuted"
    comparison = judged(arms, within="2%", test=test)
    assert (comparison.verdict, comparison.all_tied, comparison.ties) == ("PASS", True, 5)
    assert comparison.interval == (0, 0)


@pytest.mark.parametrize(("test", "p"), [("t", 0), ("wilcoxon", 1 / 32)])
def test_equal_differences_give_an_interval_of_one_point(test, p):
    comparison = judged(changed(*[-7] * 5), improves_by="2%", test=test)
    assert (comparison.verdict, comparison.p_value) == ("PASS", p)
    assert comparison.interval[0] == comparison.interval[1] == pytest.approx(-7)


@pytest.mark.parametrize("test", INTERVAL_TESTS)
@pytest.mark.parametrize(("new", "if_deterministic"), [(50, "PASS"), (150, "refuted")])
def test_constant_arms_are_inconclusive_unless_deterministic(test, new, if_deterministic):
    arms = {"old": [100] * 5 + [100 + 2e-14], "new": [new] * 6}
    comparison = judged(arms, improves_by="2%", test=test)
    assert (comparison.reason, comparison.p_value, comparison.seeds_needed) == ("inconclusive", None, None)
    assert "Was the seed ignored?" in comparison.detail
    assert outcome(arms, improves_by="2%", test=test, deterministic=True) == if_deterministic
    assert outcome(arms, improves_by="2%", test="point") == if_deterministic


def test_one_constant_arm_is_judged_as_usual():
    assert outcome({"old": [100] * 3, "new": [50, 51, 52]}, improves_by="2%") == "PASS"


def test_wilcoxon_shifts_before_it_drops_zeros():
    comparison = judged(changed(0, 0, 0, 0, 0, 0, 0.5), no_worse_than="2%", test="wilcoxon")
    assert (comparison.verdict, comparison.p_value) == ("PASS", 1 / 2**7)
    assert judged(changed(2, 2, 0, 0, 0, 0, 0.5), no_worse_than="2%", test="wilcoxon").p_value == 1 / 2**5


def test_a_few_wins_among_many_ties_do_not_pass_wilcoxon():
    comparison = judged(changed(*[0] * 30, *[-5] * 6), improves_by="0%", test="wilcoxon")
    assert (comparison.p_value, comparison.interval, comparison.verdict) == (1 / 2**6, (0, 0), "FAIL")
    comparison = judged(changed(*[0] * 10, *[-5] * 8), improves_by="0%", test="wilcoxon")
    assert (comparison.p_value, comparison.interval[1], comparison.reason) == (1 / 2**8, 0, "inconclusive")
    assert "the interval reaches the margin" in comparison.detail


def test_inconclusive_says_how_many_seeds_are_needed():
    """R's power.t.test: 13 pairs for a change of -3% and a spread of 0.04."""
    old = np.array([100.0, 110, 120])
    comparison = judged({"old": old, "new": old * 0.97 * np.exp([-0.04, 0, 0.04])}, improves_by="0%")
    assert (comparison.reason, comparison.seeds_needed) == ("inconclusive", 13)


@pytest.mark.parametrize(
    ("centre", "cause"), [(2.1, "A pass is not ruled out"), (2.0005, "so near the margin")]
)
def test_inconclusive_says_when_more_seeds_would_not_help(centre, cause):
    comparison = judged(around(centre), no_worse_than="2%")
    assert (comparison.reason, comparison.seeds_needed) == ("inconclusive", None)
    assert cause in comparison.detail


@pytest.mark.parametrize(
    ("old", "new", "settings", "message"),
    [
        ([1, 2], [1, 2, 3], {}, "baseline has 2 values and candidate 3"),
        ([], [], {}, "one number per pair"),
        ([[1, 2]], [[1, 2]], {}, "one number per pair"),
        ([1, "x"], [1, 2], {}, "must be a sequence of numbers"),
        ([1, 2], [1, math.nan], {}, r"candidate\[1\] is nan, which is not a finite number"),
        (np.ma.array([1, 2], mask=[0, 1]), [1, 2], {}, r"baseline\[1\] is nan"),
        ([1, 0], [1, 2], {}, r"baseline\[1\] is 0, .* use an absolute margin"),
        ([1, 2], [1, 1e305], {}, "too large"),
        ([1], [2], {}, "`t` needs at least 2 pairs"),
        ([1, 2], [1, 2], {"test": "wilcoxon"}, "`wilcoxon` needs at least 5 pairs for a 90% interval"),
        ([1, 2], [1, 2], {"within": 2}, "criterion.within: the bare number 2 is ambiguous"),
        ([1, 2], [1, 2], {"within": "0%"}, "no outcome could pass"),
        ([1, 2], [1, 2], {"alpha": 0.5}, "at most 0.1"),
        ([1, 2], [1, 2], {"tests": "t"}, "criterion.tests: unknown key; did you mean 'test'"),
        ([1, 1], [1, 1], {"deterministic": "false"}, "True or False"),
        ([1, 2], [1, 2], {"better": "less"}, "'lower' or 'higher'"),
    ],
)
def test_compare_refuses_what_it_cannot_judge(old, new, settings, message):
    with pytest.raises(InputError, match=message):
        judged({"old": old, "new": new}, **{"within": "2%"} | settings)


kinds = st.sampled_from(["improves_by", "no_worse_than", "within", "worst_seed"])
tests = st.sampled_from([*INTERVAL_TESTS, "point"])


def paired(values):
    pairs = st.lists(st.tuples(values, values), min_size=5, max_size=12)
    return pairs.map(lambda rows: dict(zip(("old", "new"), np.array(rows, dtype=float).T, strict=True)))


@seeded
@pytest.mark.filterwarnings("error")
@given(paired(st.floats(-1e300, 1e300)), kinds, tests, st.sampled_from(["2%", {"absolute": 1e-3}]))
def test_no_figure_is_nan_or_infinite(arms, kind, test, margin):
    if margin == "2%":
        arms = {arm: np.maximum(np.abs(values), 5e-324) for arm, values in arms.items()}
    comparison = judged(arms, test=test, **{kind: margin})
    json.dumps(asdict(comparison), allow_nan=False)
    assert comparison.interval[0] <= comparison.interval[1]


@seeded
@given(paired(st.integers(-5, 5)), kinds, tests, st.integers(0, 3), st.sampled_from([0.1, 1e-7, 3e11 + 1]))
def test_direction_unit_and_order_change_no_verdict(arms, kind, test, margin, unit):
    assume(margin or kind != "within")
    # Whole numbers have rules of their own, which do depend on the unit.
    arms = {arm: values + 1 / 8 for arm, values in arms.items()}
    plain = judged(arms, test=test, **{kind: {"absolute": margin}})
    mirrored = {arm: -unit * (values[::-1] + 17) for arm, values in arms.items()}
    other = judged(mirrored, better="higher", test=test, **{kind: {"absolute": margin * unit}})
    assert (other.verdict, other.reason, other.wins) == (plain.verdict, plain.reason, plain.wins)
    assert other.p_value == pytest.approx(plain.p_value)
