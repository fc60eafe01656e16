"""The figures of every further kind of claim are those of R, with its packages exact2x2 and gsDesign."""

import json
from pathlib import Path

import pytest

from heldout import compare
from heldout_validation.judging import judge
from heldout_validation.statistics.spending import nominal_levels
from support.judging import hypothesis, study

R = json.loads((Path(__file__).parent / "r_claims.json").read_text())


def assert_figures(comparison, estimate, interval, tolerance=1e-8):
    assert (comparison.estimate, *comparison.interval) == pytest.approx((estimate, *interval), abs=tolerance)


@pytest.mark.parametrize("case", R["binary_pairs"])
def test_a_difference_of_rates(case):
    found = compare(case["baseline"], case["candidate"], {"within": {"absolute": 0.05}}, better="lower")
    # R finds the ends by a search of its own, to about this precision.
    assert_figures(found, case["estimate"], case["ci90"], 2e-5)


@pytest.mark.parametrize("case", R["binary_one_arm"] + R["one_arm"])
def test_one_arm(case):
    assert_figures(compare(None, case["values"], {"at_most": 0.5}), case["estimate"], case["ci90"])


@pytest.mark.parametrize("case", R["arithmetic"])
def test_a_ratio_of_means(case):
    criterion = {"improves_by": "5%", "average": "arithmetic"}
    found = compare(case["baseline"], case["candidate"], criterion, better="lower")
    assert_figures(found, case["estimate_pct"], case["ci90_pct"])


@pytest.mark.parametrize("case", R["share"])
def test_a_share_of_seeds(case):
    criterion = {"no_worse_than": f"{case['no_worse_than_pct']}%", "share_of_seeds": "90%"}
    found = compare(case["baseline"], case["candidate"], criterion, better="lower")
    assert_figures(found, case["estimate_pct"], case["ci90_pct"])
    assert (found.verdict == "PASS") == (case["ci90_pct"][0] > 90)


@pytest.mark.parametrize("case", R["across"])
def test_the_average_over_scenarios(case):
    values = {
        f"s{place}": {"old": each["baseline"], "new": each["candidate"]}
        for place, each in enumerate(case["scenarios"])
    }
    (judged,) = judge(*study(values, hypothesis({"improves_by": "3%"}, across="mean"))).hypotheses
    assert_figures(judged.across, case["estimate_pct"], case["ci90_pct"])
    assert (judged.verdict == "PASS") == (case["ci90_pct"][1] < -3)
    assert {scenario.verdict for scenario in judged.scenarios} == {None}


@pytest.mark.parametrize("spending", ["pocock", "obrien-fleming"])
@pytest.mark.parametrize("case", R["one_sided_level_at_each_look"])
def test_the_level_of_each_look(case, spending):
    assert nominal_levels(tuple(case["seeds"]), case["alpha"], spending) == pytest.approx(
        case[spending], rel=1e-4
    )
