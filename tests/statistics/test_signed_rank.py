"""The signed-rank test against enumeration and SciPy."""

import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from heldout_prereg.spec.schema import Criterion
from heldout_validation.judging.methods.wilcoxon import Wilcoxon
from heldout_validation.judging.rule import Rule
from heldout_validation.statistics import signed_rank


def p_below(values):
    values = np.asarray(values, dtype=float)
    return signed_rank.p_below(values, np.full(len(values), 1e-14))


def walsh_table(values):
    rows, columns = np.triu_indices(len(values))
    return np.sort((values[rows] + values[columns]) / 2)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.integers(-4, 4), min_size=1, max_size=9))
def test_p_with_ties_and_zeros_is_that_of_all_sign_flips(values):
    kept = np.array([value for value in values if value])
    ranks = stats.rankdata(np.abs(kept))
    sums = [np.dot(ranks, flips) for flips in itertools.product((0, 1), repeat=len(kept))]
    assert p_below(values) == np.mean(np.array(sums) <= ranks[kept > 0].sum())


@pytest.mark.parametrize("n", [5, 20, 50])
def test_exact_p_is_scipys(n):
    values = np.random.default_rng(n).normal(-0.2, 1, n)
    assert p_below(values) == pytest.approx(stats.wilcoxon(values, alternative="less", method="exact").pvalue)


def test_rounding_noise_does_not_break_ties():
    noisy = [0.3 - 0.2, 0.1 - 0.2, 0.7 - 0.8, 1.1 - 1.2, -0.2, -0.3]
    assert len({abs(value) for value in noisy[:4]}) == 4
    # The first four share rank 2.5. A sum of 2.5 or less: no positive sign, or one among those four.
    assert p_below(noisy) == 5 / 64


@pytest.mark.parametrize(("alpha", "pairs"), [(0.1, 4), (0.0625, 4), (0.05, 5), (0.025, 6), (0.01, 7)])
def test_fewest_pairs_for_an_interval(alpha, pairs):
    assert Wilcoxon(Rule(Criterion(within="2%"), False, alpha, False)).fewest_pairs == pairs
    assert signed_rank.interval(np.arange(pairs - 1.0), alpha) is None
    assert signed_rank.interval(np.arange(float(pairs)), alpha) == (0, pairs - 1)


@pytest.mark.parametrize("n", [7, 33, 50, 51, 120, 400])
def test_the_interval_ends_where_scipys_test_starts_to_reject(n):
    values = np.random.default_rng(n).standard_t(3, n)
    low, high = signed_rank.interval(values, 0.05)

    def rejects(centre, alternative):
        return stats.wilcoxon(values - centre, alternative=alternative, correction=True).pvalue <= 0.05

    assert rejects(high + 1e-10, "less") and not rejects(high - 1e-10, "less")
    assert rejects(low - 1e-10, "greater") and not rejects(low + 1e-10, "greater")


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, n: rng.normal(size=n),
        lambda rng, n: rng.standard_cauchy(n) ** 5,
        lambda rng, n: rng.integers(-2, 3, n) / 10,
        lambda rng, n: np.where(rng.random(n) < 0.9, 0, rng.normal(size=n)),
        lambda rng, n: 1 + rng.integers(0, 3, n) * 2.0**-52,
        lambda rng, n: np.append(rng.normal(size=n - 2), [1e300, -1e300]),
        lambda rng, n: np.full(n, 0.1),
    ],
)
@pytest.mark.parametrize("n", [201, 500])
def test_the_search_finds_what_the_full_table_holds(draw, n):
    values = draw(np.random.default_rng(n), n)
    table = walsh_table(values)
    cut = int(len(table) / 2 - 1.6448536269514722 * np.sqrt(n * (n + 1) * (2 * n + 1) / 24) - 0.5)
    assert signed_rank.estimate(values) == pytest.approx(np.median(table), rel=1e-13, abs=1e-16)
    assert signed_rank.interval(values, 0.05) == pytest.approx(
        (table[cut], table[-1 - cut]), rel=1e-13, abs=1e-16
    )


def test_many_pairs_need_no_table():
    values = np.random.default_rng(1).permutation(50_000) + 0.0
    tracemalloc.start()
    try:
        estimate = signed_rank.estimate(values)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert estimate == 24_999.5
    assert peak < 20 * values.nbytes
