"""Planned looks: their levels, the runs that they want, and what a pilot proposes."""

import math
import random

import numpy as np
import pytest
from scipy import stats

from heldout_validation.judging import RunSchedule, assess_pilot, judge, wanted_runs
from heldout_validation.statistics.spending import nominal_levels, passed_by
from support.judging import changed, hypothesis, study

IMPROVES = {"improves_by": "2%"}
SEEDS = {"heldout": 80, "looks": [10, 20, 40]}
POCOCK = [0.0097283647274, 0.010986729078, 0.017904530932, 0.027429604687]  # from R's gsDesign
SPENT = np.diff([0.05 * math.log1p((math.e - 1) * n / 80) for n in (0, 10, 20, 40, 80)])


def around(percent, spread=4, n=80):
    return changed(*(percent + spread * (-1) ** place for place in range(n)))


def looked(values, *hypotheses, seeds=SEEDS, **settings):
    return study(values, *(hypotheses or [hypothesis(IMPROVES)]), seeds=seeds, **settings)


def test_a_claim_is_settled_at_the_first_look_that_passes_or_refutes():
    values = {"clear": around(-20), "later": around(-5), "never": around(-2), "refuted": around(9)}
    judged = judge(*looked(values))
    found = [(s.verdict, s.reason, s.n, s.planned, len(s.pairs)) for s in judged.hypotheses[0].scenarios]
    assert found == [
        ("PASS", None, 10, 80, 10),
        ("PASS", None, 20, 80, 20),
        ("FAIL", "inconclusive", 80, 80, 80),
        ("FAIL", "refuted", 10, 80, 10),
    ]
    assert (judged.runs_saved, judged.missing_runs, judged.run_count) == (2 * (70 + 60 + 70), 0, 640)
    _, later, never, _ = judged.hypotheses[0].scenarios
    assert [(1 - look.level) / 2 for look in never.looks] == pytest.approx(POCOCK, rel=1e-4)
    logs = np.log([0.99, 0.91] * 10)
    ends = stats.t.interval(1 - 2 * POCOCK[1], 19, logs.mean(), stats.sem(logs))
    assert later.interval == later.looks[-1].interval == pytest.approx(100 * np.expm1(ends), rel=1e-5)
    assert later.unseen_percent == pytest.approx(13.9, abs=0.05)


@pytest.mark.parametrize(
    ("late", "told"),
    [
        ([300, 301], "all 80 on record would refute it"),
        ([30, -20], "all 80 on record would be inconclusive"),
        ([-20, math.nan], "all 80 on record cannot be judged"),
        ([-16, -24], None),
    ],
)
def test_an_early_pass_is_warned_of_if_all_recorded_pairs_would_not_pass(late, told):
    arms = changed(*[-16, -24] * 5, *late * 35)
    going_on = hypothesis({"worst_seed": "9%"}, "H2")
    first, _ = judge(*looked({"s": arms}, hypothesis(IMPROVES), going_on)).hypotheses
    assert (first.verdict, first.scenarios[0].n) == ("PASS", 10)
    assert [told in warning for warning in first.warnings] == [True] * bool(told)


@pytest.mark.parametrize("late", [1e6, math.nan, "error", "missing"])
def test_later_seeds_do_not_reopen_a_claim(late):
    arms = around(-20)
    arms["new"][10:] = [late] * 70
    judged = judge(*looked({"s": arms}))
    assert (judged.verdict, judged.missing_runs) == ("PASS", 0)


@pytest.mark.parametrize(("fault", "verdict", "wanted"), [("error", "INCOMPLETE", 1), (math.nan, "FAIL", 0)])
def test_a_look_takes_no_other_seed_in_place_of_a_faulty_one(fault, verdict, wanted):
    arms = around(-20)
    arms["new"][3] = fault
    made = looked({"s": arms})
    assert (judge(*made).verdict, len(wanted_runs(*made, 2))) == (verdict, wanted)


@pytest.mark.parametrize(
    ("criterion", "arms", "levels"),
    [
        ({"improves_by": "0%", "test": "wilcoxon"}, changed(*(i * (-1) ** i for i in range(80))), SPENT),
        (IMPROVES | {"share_of_seeds": "50%"}, around(-2), SPENT),
        ({"improves_by": {"absolute": 0}}, {"old": [0, 1] * 40, "new": [1, 0] * 40}, SPENT),
        ({"at_most": 0.5}, {"old": [0] * 80, "new": [1, 0] * 40}, SPENT),
        (IMPROVES | {"test": "bounded", "cap": "100%"}, around(-2), [0.05] * 4),
        (IMPROVES | {"average": "arithmetic"}, around(-2), POCOCK),
    ],
)
def test_each_method_has_its_level(criterion, arms, levels):
    scenario = judge(*looked({"s": arms}, hypothesis(criterion))).hypotheses[0].scenarios[0]
    assert [(1 - look.level) / 2 for look in scenario.looks] == pytest.approx(levels, rel=1e-4)


def test_holm_divides_alpha_and_a_scenario_uses_the_looks_below_its_count():
    claims = [hypothesis(IMPROVES | {"test": "wilcoxon"}, name) for name in ("H1", "H2")]
    judged = judge(*looked({"s": around(-2, n=20)}, *claims, correction="holm")).hypotheses[0]
    first = 0.025 * math.log1p((math.e - 1) / 2)
    assert [(look.n, (1 - look.level) / 2) for look in judged.scenarios[0].looks] == [
        (10, pytest.approx(first)),
        (20, pytest.approx(0.025 - first)),
    ]


def test_a_worst_seed_claim_needs_every_seed_and_an_average_moves_as_one():
    values = {"a": around(-20), "b": around(-20, 1), "c": around(10, 9)}
    claims = [
        hypothesis(IMPROVES, "H1", scenarios="a"),
        hypothesis({"worst_seed": "0%"}, "H2", scenarios="a"),
        hypothesis({"improves_by": "4%"}, "H3", scenarios=["b", "c"], across="mean"),
    ]
    judged = judge(*looked(values, *claims))
    assert [h.scenarios[0].n for h in judged.hypotheses] == [10, 80, 20]
    assert judged.seeds_used == {"a": 80, "b": 20, "c": 20}
    assert [look.n for look in judged.hypotheses[2].across.looks] == [20, 40]


@pytest.mark.parametrize("order", range(4))
def test_the_runs_made_and_the_verdicts_depend_on_no_order_and_no_restart(order):
    values = {"a": around(-20), "b": around(-5), "c": around(-3.5), "d": around(-2, n=30), "idle": around(0)}
    claims = [
        hypothesis(IMPROVES, "H1", scenarios=["a", "b", "c"]),
        hypothesis({"improves_by": "10%"}, "H2", scenarios=["a", "d"], across="mean"),
    ]
    round, plan, answers = looked(values, *claims)
    results, shuffler, waiting = {}, random.Random(order), []
    while waiting or (waiting := (schedule := RunSchedule(round, plan, results, 2)).wanted()):
        run = waiting.pop(shuffler.randrange(len(waiting)))
        assert run.run_id not in results
        results[run.run_id] = answers[run.run_id]
        waiting += schedule.after(run.run_id)
        if order and shuffler.random() < 0.03:
            waiting = []  # killed
        elif not waiting:
            assert not wanted_runs(round, plan, results, 2)
    judged = judge(round, plan, results)
    assert judged == judge(round, plan, answers)
    assert len(results) == len(plan) - judged.runs_saved == 2 * sum(judged.seeds_used.values()) < len(plan)


@pytest.mark.parametrize("counts", [(5, 6, 7), (99, 100), (5, 5000)])
@pytest.mark.parametrize("spending", ["pocock", "obrien-fleming"])
def test_the_levels_spend_alpha_exactly_however_the_looks_are_spaced(counts, spending):
    limits = stats.norm.isf(levels := nominal_levels(counts, 0.05, spending))
    shared = np.sqrt(np.minimum.outer(counts, counts) / np.maximum.outer(counts, counts))
    assert stats.multivariate_normal(cov=shared, seed=0).cdf(limits) == pytest.approx(0.95, abs=1e-4)
    assert passed_by(counts, levels)[-1] == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("spending", ["pocock", "obrien-fleming"])
def test_normal_levels_on_the_t_distribution_keep_wrong_passes_near_alpha(spending):
    counts, generator = (10, 20, 40, 80), np.random.default_rng(0)
    total, squares, passed = 0, 0, False
    for n, more, level in zip(counts, (10, 10, 20, 40), nominal_levels(counts, 0.05, spending), strict=True):
        # The sum and the sum of squares of that many more standard normal values, in 200,000 studies.
        z = generator.standard_normal(200_000)
        total, squares = total + z * more**0.5, squares + z**2 + generator.chisquare(more - 1, 200_000)
        passed |= total / np.sqrt(n * (squares - total**2 / n) / (n - 1)) < stats.t.ppf(level, n - 1)
    assert 0.048 < passed.mean() < 0.054


def test_a_pilot_gives_the_power_and_cost_of_looks():
    # A true -5% with a spread of 4% takes 19 seeds on average, by simulation.
    logs = math.log(0.95) + 0.04 * stats.zscore(np.arange(10), ddof=1)
    arms = changed(*(100 * np.expm1(logs)))
    planned = assess_pilot(*looked({"s": arms})).looks
    assert (planned.most_runs, planned.expected_runs) == (160, pytest.approx(38, abs=2))
    proposed = assess_pilot(*looked({"s": arms}, seeds={"heldout": 10})).looks
    assert f"`heldout: {proposed.heldout}` and `looks: {list(proposed.looks)}`" in proposed.advice
    assert proposed.power > 0.9
    assert assess_pilot(*looked({"s": around(-1, n=10)}, seeds={"heldout": 10})).looks is None


def test_looks_are_not_proposed_where_the_planned_seeds_are_enough_and_cheaper():
    clear = {"s": around(-30, n=10)}
    assert assess_pilot(*looked(clear, seeds={"heldout": 4})).looks is None
    assert assess_pilot(*looked(clear, seeds={"heldout": 40})).looks.expected_runs < 80


@pytest.mark.parametrize("order", [1, -1])
def test_a_pilot_names_the_scenario_that_is_furthest_from_passing(order):
    values = {"noisy": around(9, 40, 6), "hopeless": around(3, 0.01, 6), "near": around(-1.9, 3, 6)}
    advice = (
        assess_pilot(*study(dict(list(values.items())[::order]), hypothesis(IMPROVES))).hypotheses[0].advice
    )
    assert "change in hopeless does not clear the margin, which more seeds are unlikely to mend" in advice
    del values["hopeless"]
    advice = assess_pilot(*study(values, hypothesis(IMPROVES))).hypotheses[0].advice
    assert "change in noisy does not clear the margin, though its interval still allows a pass" in advice


def test_a_pilot_plans_a_rate_by_the_binomial_distribution():
    made = study({"s": {"old": [0] * 20, "new": [1] * 19 + [0]}}, hypothesis({"at_least": 0.8}), planned=30)
    # 28 of 30 is the least count whose p is within 5%.
    assert stats.binom.sf(27, 30, 0.8) < 0.05 < stats.binom.sf(26, 30, 0.8)
    assert assess_pilot(*made).hypotheses[0].power == pytest.approx(stats.binom.sf(27, 30, 0.95))
