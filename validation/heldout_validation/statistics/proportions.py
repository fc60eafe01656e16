"""Exact intervals and tests for one rate, and for the difference of two paired ones."""

from functools import cache, lru_cache

import numpy as np

from heldout_validation.statistics.differences import Floats

# Tails of a beta distribution that are smaller than this are left out of integrals.
_NEGLIGIBLE = 1e-16


def rate_interval(events: int, n: int, alpha: float) -> tuple[float, float]:
    """Clopper and Pearson's (1934) interval at level 1 - 2 alpha."""
    from scipy.special import betainccinv, betaincinv

    low = float(betaincinv(events, n - events + 1, alpha)) if events else 0.0
    return low, float(betainccinv(events + 1, n - events, alpha)) if events < n else 1.0


def rate_p(events: int, n: int, side: int, bound: float) -> float:
    """The binomial p for a rate below the bound if `side` is 1, or above it if -1."""
    from scipy.special import betaincc

    if side < 0:
        events, bound = n - events, 1 - bound
    if not 0 < bound <= 1:
        return float(bound <= 0)
    return float(betaincc(events + 1, n - events, bound)) if events < n else 1.0


def rate_miss(rate: Floats, n: Floats, side: int, bound: float, alpha: float) -> Floats:
    """The chance that `rate_p` stays above alpha, at that true rate."""
    from scipy.stats import binom

    if side < 0:
        rate, bound = 1 - rate, 1 - bound
    if not 0 < bound < 1:
        return np.full_like(rate, bound <= 0)
    counts = n.astype(np.int64)
    return np.asarray(binom.sf(binom.ppf(alpha, counts, bound) - 1, counts, rate))


def difference_p(rises: int, falls: int, n: int, bound: float) -> float:
    """The melded p (Fay and Lumbard, 2021) for a difference of rates below the bound.

    Of n pairs, `rises` go from 0 to 1 and `falls` from 1 to 0. The difference is T * (2B - 1), where T is the
    chance that a pair differs and B the chance that it then rises. Each gets the beta distribution that gives
    its Clopper-Pearson limits, on the side that makes the difference larger.
    """
    differing = rises + falls
    if bound >= 0:
        return _product_tail((differing + 1, n - differing), (rises + 1, falls), bound)
    return 1 - _product_tail((differing, n - differing + 1), (falls, rises + 1), -bound)


@lru_cache(maxsize=4096)
def difference_limit(rises: int, falls: int, n: int, alpha: float) -> float:
    """The melded interval's upper end. With rises and falls swapped, it is the lower one negated."""
    from scipy.optimize import brentq

    if rises == n:
        return 1.0
    return float(brentq(lambda bound: difference_p(rises, falls, n, bound) - alpha, -1, 1, xtol=1e-13))


def _product_tail(t: tuple[int, int], b: tuple[int, int], size: float) -> float:
    """P(T * (2B - 1) >= size), for beta variables with these parameters and a size that is not negative.

    A first parameter of zero puts a variable at 0, and a second one of zero at 1.
    """
    from scipy.special import betaincc, betaln

    if not t[0] or not b[0] or size > 1:
        return 0.0
    if not b[1]:
        return float(betaincc(*t, size)) if t[1] else 1.0
    if not t[1] or not size:
        return float(betaincc(*b, (1 + size) / 2))
    # Below `start` no likely B is large enough, and above `stop` every likely B is. Between them the
    # integrand is smooth, however large the sample.
    (least_t, most_t), (least_b, most_b) = _likely(t), _likely(b)
    start, stop = (
        min(max(size / (2 * share - 1) if share > 0.5 else 1, least_t), most_t) for share in (most_b, least_b)
    )
    tail = float(betaincc(*t, stop))
    if start < stop:
        nodes, weights = _quadrature()
        points = (start + (stop - start) * nodes).clip(max=1 - _NEGLIGIBLE)
        density = np.exp((t[0] - 1) * np.log(points) + (t[1] - 1) * np.log1p(-points) - betaln(*t))
        enough = betaincc(*b, ((1 + size / points) / 2).clip(max=1))
        tail += (stop - start) * float(weights @ (density * enough))
    return min(tail, 1.0)


def _likely(shape: tuple[int, int]) -> tuple[float, float]:
    from scipy.special import betainccinv, betaincinv

    return float(betaincinv(*shape, _NEGLIGIBLE)), float(betainccinv(*shape, _NEGLIGIBLE))


@cache
def _quadrature() -> tuple[Floats, Floats]:
    """Gauss-Legendre nodes and weights on 0 to 1."""
    nodes, weights = np.polynomial.legendre.leggauss(96)
    return (nodes + 1) / 2, weights / 2
