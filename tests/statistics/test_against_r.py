"""Every figure in r_figures.json, which base R gave, and a few more of R's for what that file leaves out."""

import json
import math
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from heldout_validation.judging import compare, judge
from heldout_validation.statistics import power
from heldout_validation.statistics.holm import holm
from support.judging import hypothesis, study

R = json.loads(Path(__file__).with_name("r_figures.json").read_text(encoding="utf-8"))
CASES = {case["name"]: case for case in R["cases"]}


def judged(case, alpha=0.05, **criterion):
    arms = {"old": case["baseline"], "new": case["candidate"]}
    return judge(*study({"s": arms}, hypothesis(criterion), alpha=alpha)).hypotheses[0].scenarios[0]


def plain(case):
    return judged(case, improves_by="0%")


def changes(case):
    return [pair.change for pair in plain(case).pairs]


def sign_p(case):
    """There is no sign test in the product, but it follows from the counts."""
    scenario = plain(case)
    return stats.binomtest(scenario.losses, scenario.wins + scenario.losses, alternative="less").pvalue


FIGURES = {
    "ratio_of_means_pct": lambda case: judged(case, within="2%", test="point").estimate,
    "ratio_of_medians_pct": lambda case: judged(case, within="2%", test="point", summary="median").estimate,
    "mean_paired_pct": lambda case: np.mean(changes(case)),
    "median_paired_pct": lambda case: np.median(changes(case)),
    "worst_pct": lambda case: plain(case).worst,
    "wins": lambda case: plain(case).wins,
    "ties": lambda case: plain(case).ties,
    "losses": lambda case: plain(case).losses,
    "geomean_pct": lambda case: plain(case).estimate,
    "t_ci90_pct": lambda case: plain(case).interval,
    "t_ci95_pct": lambda case: judged(case, alpha=0.025, improves_by="0%").interval,
    "t_p_less": lambda case: plain(case).p_value,
    "noninferior_p": lambda case: judged(case, no_worse_than="2%").p_value,
    "tost_p": lambda case: judged(case, within="2%").p_value,
    "sign_p_less": sign_p,
    "hl_pct": lambda case: judged(case, improves_by="0%", test="wilcoxon").estimate,
    "hl_ci90_pct": lambda case: judged(case, improves_by="0%", test="wilcoxon").interval,
    "wilcoxon_p_less": lambda case: judged(case, improves_by="0%", test="wilcoxon").p_value,
}


@pytest.mark.parametrize("name", CASES)
def test_every_figure(name):
    for key, expected in CASES[name]["expect"].items():
        assert FIGURES[key](CASES[name]) == pytest.approx(expected, rel=1e-9, abs=0), key


@pytest.mark.parametrize("name", [name for name in CASES if "tost_p" in CASES[name]["expect"]])
def test_verdicts_follow_rs_p_values(name):
    case = CASES[name]
    for key, criterion in [
        ("t_p_less", {"improves_by": "0%"}),
        ("noninferior_p", {"no_worse_than": "2%"}),
        ("tost_p", {"within": "2%"}),
    ]:
        assert judged(case, **criterion).verdict == ("PASS" if case["expect"][key] <= 0.05 else "FAIL"), key


def test_holm():
    adjusted = holm(dict(enumerate(R["holm"]["p"])))
    assert [adjusted[place] for place in range(len(adjusted))] == pytest.approx(R["holm"]["adjusted"])


@pytest.mark.parametrize("case", R["power"])
def test_power(case):
    standardised_margins = np.array([-math.log1p(case["change_pct"] / 100) / case["sd_of_log_ratio"]])

    def chance(n):
        return float(power.t_power(standardised_margins, n, case["alpha"]))

    assert power.fewest_seeds(chance, 2) == case["pairs_for_80_pct"]
    assert chance(case["pairs_for_80_pct"]) == pytest.approx(case["power_there"], rel=1e-9)


def test_wilcoxon_on_many_pairs():
    """R 4.6.1: wilcox.test with exact = FALSE for p, and with exact = TRUE for estimate and interval."""
    scenario = judged(CASES["many-pairs-200"], no_worse_than="2%", test="wilcoxon")
    assert scenario.p_value == pytest.approx(0.102988298415, rel=1e-9)
    assert scenario.estimate == pytest.approx(1.62698939549, rel=1e-9)
    assert scenario.interval == pytest.approx((1.14891010458, 2.11566474902), abs=1e-3)


def test_absolute_margins_and_higher_is_better():
    """R 4.6.1: t.test and wilcox.test with alternative = "greater"."""
    old = [12.1, 14.3, 9.8, 11.4, 13.9, 10.2, 12.8, 15.0]
    new = [13.0, 14.9, 11.1, 11.2, 15.6, 11.3, 13.3, 16.5]
    student = compare(old, new, {"improves_by": {"absolute": 0.5}}, better="higher")
    assert (student.verdict, student.estimate) == ("PASS", pytest.approx(0.925))
    assert student.interval == pytest.approx((0.512474425441, 1.337525574559))
    assert student.p_value == pytest.approx(0.045957071883)
    assert compare(old, new, {"improves_by": "2%"}, better="higher").p_value == pytest.approx(0.0095720296828)
    ranked = compare(old, new, {"improves_by": {"absolute": 0.25}, "test": "wilcoxon"}, better="higher")
    assert (ranked.estimate, *ranked.interval, ranked.p_value) == pytest.approx((0.975, 0.5, 1.4, 0.01953125))
