"""With the truth exactly on the margin, a pass is an error, and must be no more frequent than alpha."""

import math

import numpy as np
import pytest

from heldout_prereg.spec.schema import Criterion
from heldout_validation.judging.methods import method_for
from heldout_validation.judging.rule import Rule
from heldout_validation.judging.sample import Sample

STUDIES = 600


def pass_rate(criterion, truth, noise, alpha=0.05, higher=False):
    rule = Rule(Criterion.model_validate(criterion), higher, alpha, deterministic=False)
    old = np.linspace(100, 200, noise.shape[1])
    new = old * (1 + truth / 100) * np.exp(noise) if rule.relative else old + truth + noise
    return np.mean([method_for(rule).assess(Sample.of(rule, old, row)).failure is None for row in new])


def slack(alpha):
    return 3 * math.sqrt(alpha * (1 - alpha) / STUDIES)


@pytest.mark.parametrize(("test", "n"), [("t", 3), ("t", 60), ("wilcoxon", 5), ("wilcoxon", 60)])
@pytest.mark.parametrize(
    ("kind", "truth", "higher"),
    [("improves_by", -2, False), ("no_worse_than", -2, True), ("within", 2, False), ("within", -2, False)],
)
def test_wrong_passes_keep_to_alpha(test, n, kind, truth, higher):
    # So small a spread leaves the other bound of `within` no say, which is the hardest case.
    noise = np.random.default_rng([n, len(kind), truth + 2]).normal(0, 0.005, (STUDIES, n))
    rate = pass_rate({kind: "2%", "test": test}, truth, noise, higher=higher)
    assert 0.01 < rate <= 0.05 + slack(0.05)


@pytest.mark.parametrize("test", ["t", "wilcoxon"])
def test_so_they_do_with_ties_an_absolute_margin_and_another_alpha(test):
    noise = np.random.default_rng(1).integers(-2, 3, (STUDIES, 15))
    rate = pass_rate({"no_worse_than": {"absolute": 1}, "test": test}, 1, noise, alpha=0.1)
    assert 0.01 < rate <= 0.1 + slack(0.1)


def test_the_point_rule_passes_about_half_of_the_time():
    noise = np.random.default_rng(2).normal(0, 0.005, (STUDIES, 20))
    assert pass_rate({"within": "2%", "test": "point"}, 2, noise) == pytest.approx(0.5, abs=slack(0.5))
